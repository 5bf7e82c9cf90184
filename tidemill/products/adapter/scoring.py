"""Measuring a model: its loss on samples, and its answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tidemill.data.instructions.chat import IGNORED, Chat, Encoded, Messages
from tidemill.data.instructions.decoding import complete


@dataclass(frozen=True)
class Answer:
    """A model's answer to one request, and how repetitive it is."""

    text: str
    repetition: float
    """The share of its 3-token runs that occurred earlier in it."""


def loss_on_labels(model: Any, labels: torch.Tensor, **row: Any) -> torch.Tensor:
    """Return the summed cross-entropy of one unpadded row, computing logits only where there are labels."""
    targets = labels[0, 1:]
    places = torch.nonzero(targets != IGNORED).squeeze(1)
    # Without a cache, transformers reads from the positions where each packed sample starts, and masks by that.
    logits = model(**row, use_cache=False, logits_to_keep=places).logits[0]
    if len(logits) != len(places):  # an architecture that ignores the argument
        logits = logits[places]
    return torch.nn.functional.cross_entropy(logits.float(), targets[places].to(logits.device), reduction="sum")


@torch.inference_mode()
def summed_loss(model: Any, sample: Encoded) -> float:
    """Return the model's cross-entropy on one sample, summed over its labelled tokens."""
    ids, labels = (torch.tensor([each], device=model.device) for each in (sample.input_ids, sample.labels))
    return float(loss_on_labels(model, labels, input_ids=ids))


def labelled_tokens(samples: Iterable[Encoded]) -> int:
    """Return the number of tokens in the samples that the loss is computed on."""
    return sum(label != IGNORED for sample in samples for label in sample.labels[1:])


def answer(
    model: Any, chat: Chat, requests: Sequence[Messages], max_new_tokens: int, temperature: float
) -> list[Answer]:
    """Generate the model's answer to each conversation, in one batch."""
    prompts = [chat.encode(messages, to_answer=True).input_ids for messages in requests]
    return [
        Answer(each.text, repetition(each.ids)) for each in complete(model, chat, prompts, max_new_tokens, temperature)
    ]


def repetition(ids: Sequence[int]) -> float:
    """Return the share of the 3-token runs in a sequence that repeat an earlier one."""
    runs = list(zip(ids, ids[1:], ids[2:], strict=False))
    return 1 - len(set(runs)) / len(runs) if runs else 0.0
