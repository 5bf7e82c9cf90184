"""The native model's answers, kept beside the packages so that the check can be repeated without the model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Self

from pydantic import ConfigDict

from tidemill.classifier.tasks import Task
from tidemill.core.settings import Record
from tidemill.core.store.versioned import Versioned
from tidemill.products.classifier.examples import Example

REFERENCE = "reference.json"


class Answer(Record):
    """The native model's logits for one task of one example, and the indices of the labels that it chose.

    The labels' names are left out, since the folder is published and they may be the user's words.
    """

    model_config = ConfigDict(ser_json_inf_nan="strings")

    logits: list[float]
    chosen: list[int]

    @classmethod
    def of(cls, task: Task, logits: list[float], labels: Sequence[str]) -> Self:
        return cls(logits=logits, chosen=sorted(map(task.labels.index, labels)))


Answering = Callable[[Sequence[Example]], Iterator[tuple[Example, list[Answer]]]]
Answers = dict[int, list[Answer]]
"""The native answers to each example's tasks, by the example's number. One that fits no bucket has none."""


class ReferenceAnswers(Versioned):
    """The contents of `reference.json`: the native model's answers to the shipped and the user's examples."""

    packages: list[str]
    fixed_task: Task | None
    shipped: list[Example]
    shipped_answers: Answers
    max_examples: int
    own_digest: str | None = None
    """One digest of all the user's examples, by which the same file is recognised later."""
    own_answers: Answers = {}
