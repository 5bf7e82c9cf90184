"""The `qlora_adapter_evaluation` build: the saved adapter against its base model."""

import math
from collections import Counter
from contextlib import nullcontext
from functools import partial
from importlib import resources
from typing import Any

from tidemill.core.build import Outcome, Work
from tidemill.core.files import write_jsonl
from tidemill.core.store import Cache
from tidemill.core.views import table
from tidemill.data.instructions.chat import IGNORED, Chat, Encoded
from tidemill.data.instructions.samples import system_turns
from tidemill.products.adapter import data
from tidemill.products.adapter.model import base_id, load_adapter
from tidemill.products.adapter.scoring import answer, labelled_tokens, summed_loss
from tidemill.products.adapter.settings import EvaluationSettings

_UNSCORED_OPENING = 4  # how a text begins shows what format the model expects, not what it knows


def evaluate(settings: EvaluationSettings, work: Work) -> Outcome:
    """Measure validation loss, loss on general text and sample answers, with the adapter and without it."""
    candidate, dataset = work.inputs["candidate"], work.inputs["instruction_dataset"]
    model, chat = load_adapter(candidate, settings.device)
    limit = candidate.manifest.settings["max_length"]
    held_out = [
        (sample, encoded)
        for sample in data.held_out(dataset, settings.validation_samples)
        for encoded in data.encode([sample], chat, limit, Counter())
    ]
    validation, general = [encoded for _, encoded in held_out], _general_text(chat, limit)
    system = system_turns(dataset)
    requests = [[*system, {"role": "user", "content": prompt}] for prompt in settings.prompts]

    losses, answers = {}, {}
    remembered = partial(_remembered_loss, work.cache("base-losses"), base_id(candidate, model, chat))
    for name, which, score in (
        ("base model", model.disable_adapter, remembered),
        ("adapter", nullcontext, summed_loss),
    ):
        with which():
            samples = work.track(f"Scoring the {name}", validation + general, len(validation + general))
            losses[name] = [score(model, sample) for sample in samples]
            work.progress(f"Asking the {name}", 0, len(requests))
            answers[name] = answer(model, chat, requests, settings.max_new_tokens, settings.temperature)

    boundary, tokens = len(validation), labelled_tokens(validation)
    before, after = (sum(each[:boundary]) / tokens if tokens else math.nan for each in losses.values())
    general_before, general_after = (sum(each[boundary:]) / labelled_tokens(general) for each in losses.values())
    scored = zip(held_out, losses["adapter"], strict=False)
    write_jsonl(
        work.out / "losses.jsonl",
        ({"messages": row["messages"], "kind": row["kind"], "loss": loss} for (row, _), loss in scored),
    )
    said = [
        {"prompt": prompt, "before": base.text, "after": tuned.text}
        for prompt, base, tuned in zip(settings.prompts, *answers.values(), strict=True)
    ]
    write_jsonl(work.out / "answers.jsonl", said)
    return Outcome(
        metrics={
            "summary": f"validation loss {before:.3f} → {after:.3f} ({after / before - 1:+.1%}), "
            f"general {general_before:.3f} → {general_after:.3f}",
            "validation_tokens": tokens,
            "base_validation_loss": before,
            "validation_loss": after,
            "improvement": 1 - after / before,
            "base_general_loss": general_before,
            "general_loss": general_after,
            "general_loss_rise": general_after / general_before - 1,
            "answers": len(said),
            "shortest_answer": min((_meaningful_length(each.text) for each in answers["adapter"]), default=0),
            "answer_repetition": max((each.repetition for each in answers["adapter"]), default=0.0),
        },
        views={"answers_before_and_after": table(said)},
    )


def _remembered_loss(cache: Cache, id: str, model: Any, sample: Encoded) -> float:
    """Return the base model's loss on a sample, which an earlier candidate may have measured. No text is cached."""
    if (loss := cache.get(id, vars(sample))) is None:
        cache.put(id, vars(sample), loss := summed_loss(model, sample))
    return float(loss)


def _general_text(chat: Chat, limit: int) -> list[Encoded]:
    """Return shipped paragraphs on general topics, tokenised without the chat format, which training teaches."""
    paragraphs = (resources.files(__package__) / "general.txt").read_text(encoding="utf-8").split("\n\n")
    encoded = (chat.tokenizer(paragraph.strip()).input_ids[:limit] for paragraph in paragraphs)
    return [Encoded(ids, [IGNORED] * _UNSCORED_OPENING + ids[_UNSCORED_OPENING:]) for ids in encoded]


def _meaningful_length(text: str) -> int:
    """Return the answer's length in characters, or 0 if it has neither a letter nor a digit."""
    return len(text) if any(character.isalnum() for character in text) else 0
