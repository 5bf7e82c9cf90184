"""A task is one question about a text: its labels, and how logits become a decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator
from scipy.special import expit, softmax

from tidemill.core.errors import TidemillError, nearest
from tidemill.core.settings import Record

FIXED_TASK = "label"
"""The name of a sequence classifier's only task."""
_SEPARATORS = ("[SEP_TEXT]", "[SEP_STRUCT]")
_OTHER_NAMES = {"task": "name", "cls_threshold": "threshold", "label_descriptions": "descriptions"}


@dataclass(frozen=True)
class Decision:
    """The labels that were chosen for one task, and the probability of every label."""

    labels: list[str]
    """The chosen labels: exactly one, unless the task is multi-label."""
    probabilities: dict[str, float]


class Task(Record):
    """One question to classify a text by: its labels, and the rule that chooses among them."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    labels: tuple[str, ...] = Field(min_length=1)
    multi_label: bool = False
    threshold: float = Field(default=0.5, ge=0, le=1)
    top_k: int | None = Field(default=None, ge=1)
    class_act: Literal["auto", "softmax", "sigmoid"] = "auto"
    prompt: str = ""
    descriptions: dict[str, str] = {}
    examples: tuple[tuple[str, str], ...] = ()
    allow_none: bool = False
    """Whether a multi-label task may choose nothing when no label reaches the threshold. GLiNER2's may not."""

    @field_validator("labels")
    @classmethod
    def _distinct(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(labels)) < len(labels) or not all(label.strip() for label in labels):
            raise ValueError("must differ from each other, and none may be blank")
        return labels

    @model_validator(mode="after")
    def _no_separators(self) -> Self:
        if reserved := set(_SEPARATORS) & {self.name, *self.labels}:
            raise ValueError(f"{min(reserved)} is reserved, and cannot name a task or a label")
        return self

    @property
    def independent(self) -> bool:
        """Whether each label has a sigmoid of its own, in place of one softmax."""
        return self.multi_label if self.class_act == "auto" else self.class_act == "sigmoid"

    def probabilities(self, logits: Any) -> np.ndarray:
        """Return the probability of each of the task's labels, ignoring any logits of padding."""
        own = np.asarray(logits, np.float64)[: len(self.labels)]
        with np.errstate(invalid="ignore"):
            return expit(own) if self.independent else softmax(own)

    def decide(self, logits: Any) -> Decision:
        """Choose the task's labels from the model's logits."""
        probabilities = self.probabilities(logits)
        chosen = [int(probabilities.argmax())]
        if self.multi_label:
            chosen = np.flatnonzero(probabilities >= self.threshold).tolist() or ([] if self.allow_none else chosen)
            if self.top_k:
                chosen = sorted(chosen, key=lambda index: -probabilities[index])[: self.top_k]
        by_label = dict(zip(self.labels, probabilities.tolist(), strict=True))
        return Decision([self.labels[index] for index in chosen], by_label)


def parse_tasks(written: Any) -> list[Task]:
    """Parse tasks in the forms that GLiNER2 takes: a mapping from name to labels or options, or a list."""
    if isinstance(written, Mapping):
        written = [
            {"name": name, **(each if _has_labels(each) else {"labels": each})} for name, each in written.items()
        ]
    if isinstance(written, str) or not isinstance(written, Sequence) or not written:
        raise TidemillError('tasks must name each task and its labels, as in {"topic": ["billing", "delivery"]}.')
    tasks = [each if isinstance(each, Task) else _task(each) for each in written]
    if len({task.name for task in tasks}) < len(tasks):
        raise TidemillError("two tasks have the same name. Rename one.")
    return tasks


def _has_labels(value: Any) -> bool:
    return isinstance(value, Mapping) and any(str(key).lower() == "labels" for key in value)


def _task(written: Any) -> Task:
    if not isinstance(written, Mapping):
        raise TidemillError('each task in a list must be a table, as in {"task": "topic", "labels": ["a", "b"]}.')
    lowered = {str(key).lower(): value for key, value in written.items() if value is not None}
    fields = {_OTHER_NAMES.get(key, key): value for key, value in lowered.items()}
    name = fields.get("name", "")
    options = Task.model_fields.keys() - {"allow_none"}
    for key in sorted(fields.keys() - options):
        raise TidemillError(f"task {name!r}: {key} is not an option. {nearest(key, options)}")
    if isinstance(fields.get("labels"), Mapping):
        fields |= {"labels": list(fields["labels"]), "descriptions": fields["labels"]}
    try:
        return Task(**fields)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("valid tuple", "list").replace("Tuple", "List")
        raise TidemillError(": ".join([f"task {name!r}", *map(str, first["loc"][:1]), problem]) + ".") from None
