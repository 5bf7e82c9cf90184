"""The examples that packages are checked on: the user's file, or the set that ships with tidemill."""

import logging
import random
from collections.abc import Mapping, Sequence
from importlib import resources
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from tidemill.classifier.tasks import FIXED_TASK, Task, parse_tasks
from tidemill.core.errors import TidemillError, nearest
from tidemill.core.files import digest_of
from tidemill.core.settings import Record
from tidemill.data.sources import read_records

log = logging.getLogger(__name__)

_TRUTH = ("label", "labels", "true_label", "true_labels")
_TASKS = parse_tasks(
    {
        "sentiment": ["positive", "negative"],
        "topic": ["money", "travel", "food", "health", "sport", "software", "arts", "news"],
        "tone": {"labels": ["angry", "polite", "joking", "worried"], "multi_label": True},
        "form": ["question", "request", "opinion", "fact"],
        "urgent": {"labels": ["yes", "no"], "prompt": "must someone act today?"},
        "team": ["billing", "delivery", "security", "support", "sales"],
        "mentions": {"labels": ["price", "time", "place"], "multi_label": True, "threshold": 0.4},
        "spam": {"spam": "unwanted advertising", "genuine": "a real message"},
        "language": ["English", "other"],
    }
)
_SENTENCES_JOINED = (2, 2, 3, 2, 4, 2, 3, 7, 2, 3, 2, 14, 2, 3, 28)


class Example(Record):
    """A text to check packages on, with its tasks and any true labels."""

    number: int
    """Its position in the file, counted from 1."""
    text: str
    tasks: tuple[Task, ...] = ()
    """Empty for a sequence classifier, whose task is fixed."""
    truth: dict[str, list[str]] = {}
    """The true labels of each task that has any, by the task's name."""


def shipped_examples(with_tasks: bool) -> list[Example]:
    """Return the examples that come with tidemill: each sentence alone, and joined into longer texts."""
    sentences = (resources.files(__package__) / "examples.txt").read_text(encoding="utf-8").splitlines()
    texts = []
    for start, (sentence, count) in enumerate(zip(sentences, cycle(_SENTENCES_JOINED))):
        texts += [sentence, " ".join(sentences[(start + 7 * step) % len(sentences)] for step in range(count))]
    return [
        Example(number=number, text=text, tasks=_shipped_tasks(number) if with_tasks else ())
        for number, text in enumerate(texts, start=1)
    ]


def read_examples(path: Path, fixed_task: Task | None, options: int) -> list[Example]:
    """Read the user's examples. A task that is made up for a row without one has at most `options` labels."""
    rows = list(read_records(path))
    if not rows:
        raise TidemillError(f'{path} holds no examples. Write one a line, as in {{"text": "Where is my card?"}}.')
    if fixed_task and any(row.get("tasks") for _, row in rows):
        log.warning(f"{path.name}: its tasks are not used, as this model has fixed labels.")
    loose = sorted({str(label) for _, row in rows if not row.get("tasks") for label in _listed(_truth_in(row))})
    examples = []
    for number, (line, row) in enumerate(rows, start=1):
        try:
            examples.append(_example(number, row, fixed_task, loose, options))
        except TidemillError as error:
            raise TidemillError(f"{path}, line {line}: {error}") from None
    return examples


def spread_over(examples: Sequence[Example], most: int) -> list[Example]:
    """Return at most `most` examples at even steps through the list, which may be sorted by label."""
    count = min(most, len(examples))
    return [examples[step * len(examples) // count] for step in range(count)]


def digest_of_examples(examples: Sequence[Example]) -> str:
    """Return a digest of the examples' texts and tasks. True labels do not count: the model never sees them."""
    return digest_of([example.model_dump(mode="json", exclude={"truth"}) for example in examples])


def _example(number: int, row: Mapping[str, Any], fixed_task: Task | None, loose: list[str], options: int) -> Example:
    if "text" not in row:
        raise TidemillError(f"there is no `text`, only {', '.join(islice(row, 10)) or 'an empty row'}.")
    if not isinstance(row["text"], str):
        raise TidemillError("`text` must be a string.")
    truth, written = _truth_in(row), row.get("tasks")
    tasks: Sequence[Task]
    if fixed_task:
        tasks = []
    elif written:
        written, inner = _without_truth(written)
        tasks, truth = parse_tasks(written), inner or truth
    elif _listed(truth) and not isinstance(truth, Mapping):
        tasks = [_task_around(number, truth, loose, options)]
    else:
        tasks = _shipped_tasks(number)
    known = _true_labels(truth, [fixed_task] if fixed_task else tasks)
    return Example(number=number, text=row["text"], tasks=tuple(tasks), truth=known)


def _shipped_tasks(number: int) -> tuple[Task, ...]:
    heads = (1, 2, 1, 3, 1, 2, 4)[number % 7]
    return tuple(_TASKS[(number + 2 * head) % len(_TASKS)] for head in range(heads))


def _task_around(number: int, truth: Any, labels: list[str], options: int) -> Task:
    """Make a task for a row that has only a true label: a choice between that label and others of the file."""
    if len(labels) < 2:
        raise TidemillError("there are no `tasks`, and the file has only one label to make a task of. Add tasks.")
    true = set(map(str, _listed(truth)))
    others = [label for label in labels if label not in true]
    drawn = random.Random(number).sample(others, max(0, min(options - len(true), len(others))))
    return parse_tasks({FIXED_TASK: {"labels": sorted([*true, *drawn]), "multi_label": len(true) > 1}})[0]


def _truth_in(row: Mapping[str, Any]) -> Any:
    return next((row[key] for key in _TRUTH if row.get(key) not in (None, "")), None)


def _listed(truth: Any) -> list[Any]:
    if truth is None or isinstance(truth, Mapping):
        return []
    return truth if isinstance(truth, list) else [truth]


def _without_truth(tasks: Any) -> tuple[Any, dict[str, Any]]:
    """Return the tasks without the `true_label` that GLiNER2's training data puts in each, and those labels."""
    truth = {}

    def strip(name: Any, task: Any) -> Any:
        if not isinstance(task, Mapping) or "true_label" not in task:
            return task
        truth[str(name or task.get("task") or task.get("name"))] = task["true_label"]
        return {key: value for key, value in task.items() if key != "true_label"}

    if isinstance(tasks, Mapping):
        return {name: strip(name, task) for name, task in tasks.items()}, truth
    return [strip(None, task) for task in tasks] if isinstance(tasks, list) else tasks, truth


def _true_labels(truth: Any, tasks: Sequence[Task]) -> dict[str, list[str]]:
    if truth is None:
        return {}
    if not isinstance(truth, Mapping):
        if len(tasks) > 1:
            raise TidemillError('with several tasks, give true labels by task, as in "labels": {"topic": "billing"}.')
        truth = {tasks[0].name: truth}
    by_name = {task.name: task for task in tasks}
    known = {}
    for name, labels in truth.items():
        task = by_name[_among(name, list(by_name), "a task")]
        if labels is not None:
            known[task.name] = sorted(
                {_among(each, task.labels, f"a label of {task.name!r}") for each in _listed(labels)}
            )
            if isinstance(labels, Mapping) or (len(known[task.name]) != 1 and not task.multi_label):
                raise TidemillError(f"task {task.name!r} takes one true label, or a list if it is multi-label.")
    return known


def _among(written: Any, names: Sequence[str], what: str) -> str:
    """Return the name that the user means: as written, in another letter case, or by its index. Raise if none is."""
    text = str(written)
    if text in names:
        return text
    alike = [name for name in names if name.casefold() == text.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    if indexed := {str(index): name for index, name in enumerate(names)}.get(text.strip()):
        return indexed
    raise TidemillError(f"{text[:80]!r} is not {what}. {nearest(text[:80], names)}")
