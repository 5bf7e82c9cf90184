"""Grounded samples on everyday subjects, which a model wrote and which ship with tidemill.

Rules ask in a sentence's own words, and a few documents give few questions. From those alone, an adapter declines
whatever is worded as people word it. In `primer.txt` a subject has four passages, each followed by its questions.
"""

from collections.abc import Iterator, Sequence
from importlib import resources
from random import Random

from tidemill.data.instructions.edits import with_id
from tidemill.data.instructions.samples import Sample, cited, grounded_request, turns

_UNANSWERED = 3


def primer_samples(system: str, no_answer: str) -> Iterator[Sample]:
    """Yield, for each half of a subject's passages, its own questions and a few that only the other half answers."""
    chance = Random(0)
    for subject in (resources.files(__package__) / "primer.txt").read_text(encoding="utf-8").split("# ")[1:]:
        title, _, body = subject.strip().partition("\n")
        passages = chance.sample([each.splitlines() for each in body.split("\n\n")], 4)
        for shown, others in ((passages[:2], passages[2:]), (passages[2:], passages[:2])):
            texts = [f"{title}\n{lines[0]}" for lines in shown]
            for number, question, answer in _questions(shown):
                yield _sample(system, texts, question, cited(answer, number), [answer])
            for _, question, _ in chance.sample(_questions(others), _UNANSWERED):
                yield _sample(system, texts, question, no_answer, [])


def _questions(passages: Sequence[Sequence[str]]) -> list[tuple[int, str, str]]:
    """Return each question with its passage's number, from 1, and its answer."""
    pairs = ((number, line.split(" | ")) for number, lines in enumerate(passages, 1) for line in lines[1:])
    return [(number, question, answer) for number, (question, answer) in pairs]


def _sample(system: str, passages: Sequence[str], question: str, reply: str, answers: list[str]) -> Sample:
    about = {"kind": "grounded", "type": "primer", "by": "model", "source": "tidemill's primer"}
    messages = turns(system, grounded_request(question, passages), reply)
    return with_id({"messages": messages, **about, "question": question, "answers": answers})
