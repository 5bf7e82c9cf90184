"""The `qlora_adapter_comparison` build: the adapter against earlier releases, on text that none saw."""

import math
import re
from collections import Counter
from typing import Any

from tidemill.core.build import Outcome, Work
from tidemill.core.files import read_jsonl, write_json
from tidemill.core.views import table
from tidemill.data.instructions.overlap import Leaks
from tidemill.data.instructions.questions import contains
from tidemill.data.instructions.settings import DeviceSettings
from tidemill.data.retrieval.metrics import paired_interval
from tidemill.data.text.sentences import sentences_of
from tidemill.products.adapter import data
from tidemill.products.adapter.intervals import change, share, written
from tidemill.products.adapter.knowledge import ANSWERS, closed_book
from tidemill.products.adapter.model import load_adapter
from tidemill.products.adapter.scoring import labelled_tokens, summed_loss


def compare(settings: DeviceSettings, work: Work) -> Outcome:
    """Measure the candidate's and each earlier release's loss on held-out text that none saw, and their knowledge."""
    candidate = work.inputs["candidate"]
    earlier_releases = [name for name in work.inputs if re.fullmatch(r"v\d+", name)]
    scored = list(read_jsonl(work.inputs["evaluation"].path / "losses.jsonl"))
    leaks = Leaks(map(_answer_sentences, scored))
    for name in earlier_releases:
        for sample in read_jsonl(work.inputs[f"{name}.instruction_dataset"].path / "train.jsonl"):
            if sample["kind"] == "continuation":  # the other kinds are made of the same text
                leaks.train_on(_answer_sentences(sample))
    unseen = [
        sample
        for sample in scored
        if sample["kind"] != "continuation" or not any(leaks.leaked(_answer_sentences(sample)))
    ]

    model, chat = load_adapter(candidate, settings.device)
    samples = list(data.encode(unseen, chat, candidate.manifest.settings["max_length"], Counter()))
    losses, surely_worse, knowledge = {}, {}, {}
    quiz = work.inputs["qlora_adapter_knowledge"]
    asked = [row for row in read_jsonl(quiz.path / ANSWERS) if row["side"] == "train"]
    for name in earlier_releases:
        model.load_adapter(work.inputs[name].path, adapter_name=name, torch_device=str(model.device))
        model.set_adapter(name)
        model.eval()
        theirs = [summed_loss(model, each) for each in work.track(f"Scoring {name}", samples, len(samples))]
        losses[name] = sum(theirs)
        # The loss on a few short answers moves by more than the tolerance from one seed to the next.
        is_noisy = any(sample["kind"] != "continuation" for sample in unseen)
        surely_worse[name] = not (is_noisy and paired_interval([each["loss"] for each in unseen], theirs).low <= 0)
        if asked:
            dataset = work.inputs[f"{name}.instruction_dataset"]
            replies = closed_book(
                model, chat, dataset, asked, quiz.manifest.settings["knowledge_answer_tokens"], work, name
            )
            right = [contains(reply, row["answers"]) for reply, row in zip(replies, asked, strict=True)]
            knowledge[name] = {
                "accuracy": share(right),
                "change": change(right, [row["adapter_right"] for row in asked]),
            }

    ours = sum(sample["loss"] for sample in unseen)
    rises = {name: ours / loss - 1 if loss else math.nan for name, loss in losses.items()}
    best = min(losses, key=losses.__getitem__)
    write_json(work.out / "losses.json", {"candidate": ours, **losses})
    return Outcome(
        metrics={
            "summary": "validation loss " + ", ".join(f"{rise:+.1%} against {name}" for name, rise in rises.items()),
            "compared_tokens": labelled_tokens(samples),
            "samples_a_release_saw": len(scored) - len(unseen),
            "loss_rise_over": rises,
            "surely_worse_than": surely_worse,
            "best_release": int(best[1:]) if losses[best] < ours else None,
            "release_knowledge": knowledge,
        },
        views={
            "knowledge_of_releases": table(
                {"release": name, "right": written(each["accuracy"])} for name, each in knowledge.items()
            )
        },
    )


def _answer_sentences(sample: dict[str, Any]) -> list[str]:
    return sentences_of(sample["messages"][-1]["content"])
