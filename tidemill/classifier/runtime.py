"""Classifying texts with a folder of packages: by Core ML on a Mac, and by the MIL evaluator elsewhere."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tidemill.classifier.buckets import Arrays, Bucket
from tidemill.classifier.encoding import Encoder
from tidemill.classifier.package import Predict, packages_in
from tidemill.classifier.tasks import Decision, Task, parse_tasks
from tidemill.core.errors import TidemillError

_PREFERRED = ("fp16", "fp32", "int8", "lut6")


class DoesNotFit(TidemillError, ValueError):
    """The text or its tasks are too large for every input shape that the packages were converted for."""


@dataclass(frozen=True)
class Prepared:
    """A text that is ready for the model: the chosen bucket, the padded input arrays and the tasks."""

    bucket: Bucket
    inputs: Arrays
    tasks: list[Task]
    truncated: bool


@dataclass(frozen=True)
class Result:
    """What the classifier decided about one text, with the bucket used and whether anything was cut to fit."""

    decisions: dict[str, Decision]
    """The decision of each task, by its name. A sequence classifier has one, named `label`."""
    bucket: Bucket
    truncated: bool

    @property
    def labels(self) -> dict[str, list[str]]:
        """The chosen labels of each task, by its name."""
        return {name: decision.labels for name, decision in self.decisions.items()}


class Classifier:
    """Classifies texts with a released folder of Core ML packages.

    Without a `precision`, fp16 is taken if it is there. Each bucket is loaded when it is first needed.
    """

    def __init__(self, folder: str | PathLike[str], precision: str | None = None) -> None:
        packages = packages_in(Path(folder))
        present = [each for each in _PREFERRED if any(package.contract.precision == each for package in packages)]
        self.precision = (precision or present[0]).lower()
        if self.precision not in present:
            raise TidemillError(f"{folder} has no {precision} package. Choose from: {', '.join(present)}.")
        self._functions = {
            bucket: (package, function)
            for package in packages
            if package.contract.precision == self.precision
            for function, bucket in package.contract.buckets.items()
        }
        self.buckets = sorted(self._functions)
        self._contract = self._functions[self.buckets[0]][0].contract
        self._encoder = Encoder.open(Path(folder))
        self._loaded: dict[Bucket, Predict] = {}

    def classify(self, text: str, tasks: Any = None, *, truncate: bool = False) -> Result:
        """Return the labels and probabilities of the text for each task.

        With `truncate`, the last tasks, labels and words that do not fit are left out, and the result says so.
        """
        prepared = self.prepare(text, tasks, truncate=truncate)
        package, function = self._functions[prepared.bucket]
        if prepared.bucket not in self._loaded:
            self._loaded[prepared.bucket] = package.load(function)
        logits = self._loaded[prepared.bucket](prepared.inputs)["logits"]
        if not np.isfinite(logits).all():
            raise TidemillError(f"{package.path.name} gave NaN or infinity. Run `tidemill verify-coreml` on it.")
        rows = zip(prepared.tasks, logits.reshape(-1, logits.shape[-1]), strict=False)
        return Result({task.name: task.decide(row) for task, row in rows}, prepared.bucket, prepared.truncated)

    def prepare(self, text: str, tasks: Any = None, *, truncate: bool = False) -> Prepared:
        """Return the smallest bucket that the text fits and the input arrays for it, without running the model."""
        fixed = self._contract.fixed_task
        if fixed and tasks:
            raise TidemillError(f"{self._contract.source_model} has fixed labels, and takes no tasks.")
        asked = [] if fixed else parse_tasks(tasks)
        kept = self._within_limits(asked, truncate)
        options = max((len(task.labels) for task in kept), default=0)
        roomy = [each for each in self.buckets if each.heads >= len(kept) and each.options >= options]
        longest = roomy[-1].length
        encoded, cut = self._encoder.encode(text, kept, longest)
        if len(encoded.ids) > longest:
            raise DoesNotFit(f"The tasks alone fill the limit of {longest} tokens. Ask fewer, or shorten their labels.")
        if cut and not truncate:
            what = "The text is" if fixed else "The text and its tasks are"
            raise DoesNotFit(f"{what} longer than the limit of {longest} tokens. Shorten it, or pass truncate=True.")
        bucket = next(each for each in roomy if each.fits(encoded))
        inputs = bucket.inputs(encoded, self._contract.pad_token_id)
        return Prepared(bucket, inputs, [fixed] if fixed else kept, cut or kept != asked)

    def _within_limits(self, tasks: list[Task], truncate: bool) -> list[Task]:
        heads = max(each.heads for each in self.buckets)
        if len(tasks) > heads and not truncate:
            raise DoesNotFit(f"{len(tasks)} tasks are more than the limit of {heads}. Ask them in several calls.")
        options = max(each.options for each in self.buckets if each.heads >= len(tasks[:heads]))
        for task in tasks:
            if len(task.labels) > options and not truncate:
                raise DoesNotFit(
                    f"Task {task.name!r} has {len(task.labels)} labels, and the limit is {options}. "
                    "Give fewer, or build with more classifier.options."
                )
        return [task.model_copy(update={"labels": task.labels[:options]}) for task in tasks[:heads]]
