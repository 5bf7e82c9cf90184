"""Measuring a model: its loss on samples, and its answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tidemill.instructions.chat import IGNORED, Chat, Encoded, Messages


@dataclass(frozen=True)
class Answer:
    text: str
    repetition: float
    """The share of its 3-token runs that occurred earlier in it."""


def loss_on_labels(model: Any, labels: torch.Tensor, **row: torch.Tensor) -> torch.Tensor:
    """The summed loss of one row without padding, with logits computed only where there are labels."""
    targets = labels[0, 1:]
    places = torch.nonzero(targets != IGNORED).squeeze(1)
    # Without a cache, transformers reads from the positions where each packed sample starts, and masks by that.
    logits = model(**row, use_cache=False, logits_to_keep=places).logits[0]
    if len(logits) != len(places):  # an architecture that ignores the argument
        logits = logits[places]
    return torch.nn.functional.cross_entropy(logits.float(), targets[places], reduction="sum")


@torch.inference_mode()
def summed_loss(model: Any, sample: Encoded) -> float:
    ids, labels = (torch.tensor([each], device=model.device) for each in (sample.input_ids, sample.labels))
    return float(loss_on_labels(model, labels, input_ids=ids))


def labelled_tokens(samples: Iterable[Encoded]) -> int:
    return sum(label != IGNORED for sample in samples for label in sample.labels[1:])


@torch.inference_mode()
def answer(
    model: Any, chat: Chat, requests: Sequence[Messages], max_new_tokens: int, temperature: float
) -> list[Answer]:
    """All at once, since a step of a 4-bit model costs about the same for one row as for several."""
    if not requests:
        return []
    prompts = [chat.encode(messages, to_answer=True).input_ids for messages in requests]
    batch = chat.tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt").to(model.device)
    ends = model.generation_config.eos_token_id
    ends = {*(ends if isinstance(ends, list) else [ends]), chat.tokenizer.eos_token_id} - {None}
    torch.manual_seed(0)
    generated = model.generate(
        **batch,
        max_new_tokens=max_new_tokens,
        eos_token_id=sorted(ends),
        pad_token_id=chat.tokenizer.pad_token_id,
        remove_invalid_values=True,  # a ruined adapter must reach its gates
        **({"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}),
    )
    answers = []
    for row in generated[:, batch["input_ids"].shape[1] :].tolist():
        ids = row[: next((at for at, id in enumerate(row) if id in ends), len(row))]
        answers.append(Answer(chat.tokenizer.decode(ids, skip_special_tokens=True).strip(), repetition(ids)))
    return answers


def repetition(ids: Sequence[int]) -> float:
    runs = list(zip(ids, ids[1:], ids[2:], strict=False))
    return 1 - len(set(runs)) / len(runs) if runs else 0.0
