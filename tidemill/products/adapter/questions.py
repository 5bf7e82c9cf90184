"""Choosing the knowledge gate's questions, and telling those about trained passages from the control."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tidemill.core.files import digest_of, read_jsonl
from tidemill.data.instructions.questions import Question, contains, plain_words
from tidemill.data.instructions.teaching.checks import stems
from tidemill.data.text.sentences import sentences_of

Row = dict[str, Any]
"""A question to ask: `question`, `answers`, `source`, and its split under `side`. "validation" marks the control."""

_ENOUGH_CONTROL = 20
_LEAST_OVERLAP = 0.3


def choose_questions(dataset: Path, own: Sequence[Question], most: int) -> tuple[list[Row], int]:
    """Return the knowledge gate's questions, and how many were dropped because training has their wording."""
    generated = {split: _drawn(dataset, split, most) for split in ("train", "validation")}
    rows = list(_located(own, dataset)) if own else generated["train"]
    if sum(row["side"] == "validation" for row in rows) < _ENOUGH_CONTROL:
        rows += generated["validation"]
    wordings = {tuple(plain_words(row["question"])) for row in rows}
    seen = wordings.intersection(_requests(dataset)) if rows else set()
    unseen = [row for row in rows if tuple(plain_words(row["question"])) not in seen]
    return unseen, len(rows) - len(unseen)


def _drawn(dataset: Path, split: str, most: int) -> list[Row]:
    file = dataset / "questions.jsonl"
    rows = (row for row in (read_jsonl(file) if file.exists() else ()) if row["side"] == split)
    drawn = heapq.nsmallest(most, rows, key=lambda row: digest_of(row["question"]))
    return [{name: row[name] for name in ("question", "answers", "source", "side")} for row in drawn]


def _requests(dataset: Path) -> Iterator[tuple[str, ...]]:
    for sample in read_jsonl(dataset / "train.jsonl"):
        if sample["kind"] != "continuation":
            yield from (tuple(plain_words(turn["content"])) for turn in sample["messages"] if turn["role"] == "user")


def _located(questions: Sequence[Question], dataset: Path) -> Iterator[Row]:
    """Yield the user's questions, each in the split of the sentence that has its answer and most of its words.

    One whose answer stands nowhere in those words is taken to be about the trained text, as the user says.
    """
    by_first_word = defaultdict(set)
    for at, question in enumerate(questions):
        for answer in question.answers:
            by_first_word[plain_words(answer)[0]].add(at)
    asked = [stems(question.question) for question in questions]
    best: dict[int, tuple[float, str, str]] = {}
    for split, source, sentence in _sentences(dataset):
        for at in {at for word in plain_words(sentence) for at in by_first_word.get(word, ())}:
            if questions[at].source in ("", source) and contains(sentence, questions[at].answers):
                overlap = len(asked[at] & stems(sentence)) / max(len(asked[at]), 1)
                if overlap > best.get(at, (_LEAST_OVERLAP,))[0]:
                    best[at] = overlap, split, source
    for at, question in enumerate(questions):
        _, split, source = best.get(at, (0, "train", question.source))
        yield {"question": question.question, "answers": question.answers, "source": source, "side": split}


def _sentences(dataset: Path) -> Iterator[tuple[str, str, str]]:
    for split in ("train", "validation"):
        for sample in read_jsonl(dataset / f"{split}.jsonl"):
            if sample["kind"] == "continuation":
                text = sample["messages"][-1]["content"]
                yield from ((split, sample["source"], sentence) for sentence in sentences_of(text))
