"""The `qlora_adapter_knowledge` build: what the saved adapter and its base model know without the documents."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from more_itertools import chunked, map_reduce

from tidemill.core.build import Outcome, Work
from tidemill.core.files import write_jsonl
from tidemill.core.store import Artifact
from tidemill.core.views import counted, table
from tidemill.data.instructions.questions import Question, contains
from tidemill.data.instructions.samples import system_turns
from tidemill.products.adapter.intervals import change, share, written
from tidemill.products.adapter.questions import Row, choose_questions
from tidemill.products.adapter.settings import KnowledgeSettings

log = logging.getLogger(__name__)
ANSWERS = "answers.jsonl"
_BATCH = 64
_SHOWN = 24


def quiz(settings: KnowledgeSettings, work: Work) -> Outcome:
    """Ask the adapter and its base model closed-book questions, and measure how many more the adapter gets right."""
    dataset, own = work.inputs["instruction_dataset"], [Question(**each) for each in work.resolved["questions"]]
    rows, seen = choose_questions(dataset.path, own, settings.knowledge_questions)
    if seen:
        log.warning("Left out %s that training has in the same words.", counted(seen, "question"))
    if rows:
        _ask(rows, settings, work)
    write_jsonl(work.out / ANSWERS, rows)
    if not (own or rows or dataset.manifest.resolved.get("teacher")):
        nothing = {"questions_asked": 0, "knowledge": None, "teaches_facts": "qa" in dataset.metrics["samples_of_kind"]}
        return Outcome(metrics={"summary": "no closed-book questions to ask", **nothing})

    trained, control = ([row for row in rows if row["side"] == split] for split in ("train", "validation"))
    scores = {"trained": _scores(trained), "control": _scores(control)}
    # An adapter that has only unlearnt the control gets no credit for that.
    net = scores["trained"]["gain"]["value"] - max(scores["control"]["gain"]["value"], 0)
    by_document = map_reduce(trained, keyfunc=lambda row: row["source"] or "(not found in a document)")
    documents = sorted(
        ((name, _scores(each)) for name, each in by_document.items()), key=lambda each: each[1]["gain"]["value"]
    )
    before, after = (scores["trained"][name]["value"] for name in ("base", "adapter"))
    return Outcome(
        metrics={
            "summary": f"right answers {before:.0%} → {after:.0%} of {counted(len(trained), 'question')}",
            "questions_asked": len(rows),
            "knowledge": scores
            | {"net_gain": net, "seen_in_training": seen, "questions_by": "user" if own else "teacher"},
        },
        views={
            "knowledge_accuracy": table({"passages": name} | _shown(each) for name, each in scores.items()),
            "knowledge_by_document": table({"source": name} | _shown(each) for name, each in documents),
            "knowledge_answers": table(map(_sample, trained[:_SHOWN] + control[: _SHOWN // 4])),
        },
    )


def closed_book(
    model: Any, chat: Any, dataset: Artifact, rows: Sequence[Row], tokens: int, work: Work, name: str
) -> list[str]:
    """Return the model's greedy answer to each question, given the dataset's system line and no passage."""
    from tidemill.products.adapter.scoring import answer

    order = sorted(range(len(rows)), key=lambda at: len(rows[at]["question"]))
    replies: dict[int, Any] = {}
    for batch in chunked(order, _BATCH):
        work.progress(f"Questioning {name}", len(replies), len(order))
        requests = [[*system_turns(dataset), {"role": "user", "content": rows[at]["question"]}] for at in batch]
        replies |= dict(zip(batch, answer(model, chat, requests, tokens, temperature=0), strict=True))
    return [replies[at].text for at in range(len(rows))]


def _ask(rows: Sequence[Row], settings: KnowledgeSettings, work: Work) -> None:
    from tidemill.products.adapter.model import load_adapter  # with no questions, the import would be the whole build

    model, chat = load_adapter(work.inputs["candidate"], settings.device)
    dataset, tokens = work.inputs["instruction_dataset"], settings.knowledge_answer_tokens
    for name, label, which in (
        ("base", "the base model", model.disable_adapter),
        ("adapter", "the adapter", nullcontext),
    ):
        with which():
            for row, reply in zip(rows, closed_book(model, chat, dataset, rows, tokens, work, label), strict=True):
                row |= {name: reply, f"{name}_right": contains(reply, row["answers"])}


def _scores(rows: Sequence[Row]) -> dict[str, Any]:
    base, adapter = ([row[f"{name}_right"] for row in rows] for name in ("base", "adapter"))
    return {"questions": len(rows), "base": share(base), "adapter": share(adapter), "gain": change(base, adapter)}


def _shown(scores: dict[str, Any]) -> dict[str, Any]:
    intervals = {name: written(scores[name]) if scores["questions"] else "" for name in ("base", "adapter", "gain")}
    return {"questions": scores["questions"]} | intervals


def _sample(row: Row) -> dict[str, Any]:
    marked = {name: f"{'✓' if row[f'{name}_right'] else '✗'} {row[name]}" for name in ("base", "adapter")}
    passage = "trained" if row["side"] == "train" else "control"
    return {"passage": passage, "question": row["question"], "true answer": row["answers"][0]} | marked
