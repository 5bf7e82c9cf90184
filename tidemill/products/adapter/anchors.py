"""Guarding against forgetting by keeping the adapter close to its base model on text that the base model wrote."""

from itertools import chain, cycle, islice
from pathlib import Path
from random import Random
from typing import Any

import torch
from safetensors.torch import save

from tidemill.core.files import write_atomically
from tidemill.data.instructions.chat import Chat
from tidemill.data.instructions.decoding import complete

TOKENS = 64
_TEXTS, _BATCH, _LIKELIEST = 192, 64, 48
_OPENING = 24


@torch.inference_mode()
def write_anchors(model: Any, chat: Chat, seed: int, path: Path) -> None:
    """Sample texts from the base model, and save them with its likeliest next tokens at every position."""
    rng, words = Random(seed), _words(chat)
    parts: dict[str, list[torch.Tensor]] = {"ids": [], "tokens": [], "log_probs": []}
    for batch in range(_TEXTS // _BATCH):
        openings = [_opening(chat, rng.choice(words), as_chat=batch % 3 == 2) for _ in range(_BATCH)]
        written = complete(model, chat, openings, TOKENS - min(map(len, openings)), temperature=1, seed=seed + batch)
        # One that ends early is filled from the next, as texts are in pre-training.
        texts = [[*opening, *each.ids] for opening, each in zip(openings, written, strict=True)]
        filled = [list(islice(chain.from_iterable(cycle(texts[at:] + texts[:at])), TOKENS)) for at in range(_BATCH)]
        ids = torch.tensor(filled, device=model.device)
        for rows in ids.split(8):
            log_probs, tokens = model(rows, use_cache=False).logits.float().log_softmax(-1).topk(_LIKELIEST)
            for name, value in (("ids", rows), ("tokens", tokens), ("log_probs", log_probs)):
                parts[name].append(value.cpu())
    write_atomically(path, save({name: torch.cat(each) for name, each in parts.items()}))


def kl_divergence(logits: torch.Tensor, tokens: torch.Tensor, log_probs: torch.Tensor) -> torch.Tensor:
    """Return the mean KL divergence from the base model, over its likeliest tokens and all the others as one."""
    theirs, ours = log_probs.exp(), logits.float().softmax(-1).gather(-1, tokens)
    theirs, ours = (torch.cat([each, 1 - each.sum(-1, keepdim=True)], -1).clamp(min=1e-8) for each in (theirs, ours))
    return (theirs * (theirs.log() - ours.log())).sum(-1).mean()


def _words(chat: Chat) -> list[str]:
    """Return the long words that are common enough to be a single token in the vocabulary."""
    spelt = chat.plain.decode_batch([[id] for id in range(min(chat.plain.get_vocab_size(), 30_000))])
    return [text.strip() for text in spelt if text.strip().isalpha() and len(text) > 5] or ["the"]


def _opening(chat: Chat, word: str, as_chat: bool) -> list[int]:
    if as_chat:
        request = {"role": "user", "content": f"Tell me about: {word}"}
        return chat.encode([request], to_answer=True).input_ids[-_OPENING:]
    return list(chat.tokenizer(f"The {word}").input_ids[:_OPENING])
