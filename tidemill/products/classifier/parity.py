"""Running each function of a saved package on the examples, and comparing with the native model's answers."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from more_itertools import map_reduce

from tidemill.classifier.buckets import Arrays, Bucket, Encoded
from tidemill.classifier.encoding import Encoder
from tidemill.classifier.evaluator import Evaluator
from tidemill.classifier.package import Package, runtime
from tidemill.classifier.tasks import Task
from tidemill.products.classifier.examples import Example
from tidemill.products.classifier.reference import Answering, Answers

Track = Callable[[str, Iterable[Any], int], Iterable[Any]]
SMALLEST_TASK = Task(name="a", labels=("a", "b"))


@dataclass(frozen=True)
class EvaluationSet:
    """The examples that packages are checked on, with the native model's answers to them."""

    examples: Sequence[Example]
    answers: Answers
    fixed_task: Task | None
    encoder: Encoder


@dataclass(frozen=True)
class ComparedDecision:
    """The labels that a package and the native model each chose for one task of one example."""

    example: Example
    task: Task
    native: frozenset[str]
    chosen: frozenset[str]
    native_probabilities: np.ndarray
    error: float
    """The largest difference from a native probability; infinite if an output is not finite."""

    @property
    def changed(self) -> bool:
        """Whether the package chose other labels than the native model, or gave NaN or infinity."""
        return self.chosen != self.native or math.isinf(self.error)


@dataclass(frozen=True)
class BucketResult:
    """How one bucket of one package did against the native model, on the examples that fit it."""

    package: Package
    bucket: Bucket
    cases: dict[int, list[ComparedDecision]]
    """The compared decisions of each example, by its number."""
    overflow: str | None
    """The operation or output that is not finite on an input of almost only padding, if there is one."""

    @property
    def name(self) -> str:
        return f"{self.package.contract.precision}_{self.bucket.name}"

    @property
    def heads(self) -> list[ComparedDecision]:
        return [head for heads in self.cases.values() for head in heads]

    def metrics(self) -> dict[str, Any]:
        """Return the figures of this bucket that the gates judge."""
        heads = self.heads
        known = [head for head in heads if head.task.name in head.example.truth]
        labelled = [(head, set(head.example.truth[head.task.name])) for head in known]
        return {
            "precision": self.package.contract.precision,
            "fitting": len(self.cases),
            "decisions": len(heads),
            "changed": sum(head.changed for head in heads),
            "changed_share": _mean([head.changed for head in heads]),
            "confidence_error": finite(max((head.error for head in heads), default=math.inf)),
            "mean_confidence_error": _mean([head.error for head in heads]),
            "not_finite": sum(any(math.isinf(head.error) for head in case) for case in self.cases.values()),
            "overflow": self.overflow,
            "labelled": len(labelled),
            "accuracy": _mean([head.chosen == truth for head, truth in labelled]),
            "native_accuracy": _mean([head.native == truth for head, truth in labelled]),
            **_variety(heads),
        }


def examples_that_fit(
    examples: Iterable[Example], encoder: Encoder, buckets: Sequence[Bucket]
) -> list[tuple[Example, Encoded]]:
    """Return the examples that fit one of the buckets without being cut, each with its token ids."""
    longest = max(bucket.length for bucket in buckets)
    encoded = ((example, *encoder.encode(example.text, example.tasks, longest)) for example in examples)
    return [(example, ids) for example, ids, cut in encoded if not cut and any(each.fits(ids) for each in buckets)]


def no_progress(label: str, items: Iterable[Any], total: int) -> Iterable[Any]:
    """Return the items as they are, showing no progress."""
    return items


def native_answers(
    answer: Answering,
    examples: Sequence[Example],
    encoder: Encoder,
    buckets: Sequence[Bucket],
    track: Track,
) -> Answers:
    """Return the native model's answers to those examples that fit a bucket, by the example's number."""
    asked = [example for example, _ in examples_that_fit(examples, encoder, buckets)]
    answered = track("Asking the native model", answer(asked), len(asked))
    return dict(sorted((example.number, answers) for example, answers in answered))


def check_packages(packages: Sequence[Package], evaluation_set: EvaluationSet, track: Track) -> list[BucketResult]:
    """Run every function of every package on the examples, and compare each with the native answers."""
    functions = [(package, function) for package in packages for function in package.contract.buckets]
    functions.sort(key=lambda each: (each[0].contract.precision, each[0].contract.buckets[each[1]]))
    return [_check_function(package, function, evaluation_set, track) for package, function in functions]


def metrics_of(results: Sequence[BucketResult], evaluation_set: EvaluationSet) -> dict[str, Any]:
    """Return the metrics that the gates judge: each package's size and each bucket's figures."""
    return {
        "runtime": runtime(),
        "examples": len(evaluation_set.examples),
        "package_bytes": {result.package.name: result.package.size for result in results},
        "buckets": {result.name: result.metrics() for result in results},
    }


def finite(value: float) -> float | None:
    """Return the value, or None for NaN and infinity, which JSON cannot hold."""
    return float(value) if math.isfinite(value) else None


def _check_function(package: Package, function: str, evaluation_set: EvaluationSet, track: Track) -> BucketResult:
    contract, bucket = package.contract, package.contract.buckets[function]
    predict, chosen = (
        package.load(function),
        examples_that_fit(evaluation_set.examples, evaluation_set.encoder, [bucket]),
    )
    cases = {}
    for example, encoded in track(f"Checking {contract.precision} {bucket.name}", chosen, len(chosen)):
        outputs = predict(bucket.inputs(encoded, contract.pad_token_id))
        cases[example.number] = _heads(example, outputs, contract.fixed_task, evaluation_set)

    emptiest, _ = evaluation_set.encoder.encode("", [] if evaluation_set.fixed_task else [SMALLEST_TASK], bucket.length)
    padded = bucket.inputs(emptiest, contract.pad_token_id)
    if isinstance(predict, Evaluator):
        overflow = predict.first_overflow(padded)
    else:
        overflow = next((name for name, values in predict(padded).items() if not np.isfinite(values).all()), None)
    return BucketResult(package, bucket, cases, overflow)


def _heads(
    example: Example, outputs: Arrays, own_task: Task | None, evaluation_set: EvaluationSet
) -> list[ComparedDecision]:
    logits, probabilities = (outputs[name].reshape(-1, outputs[name].shape[-1]) for name in ("logits", "probabilities"))
    broken = not (np.isfinite(logits).all() and np.isfinite(probabilities).all())
    tasks = [evaluation_set.fixed_task] if evaluation_set.fixed_task else example.tasks
    heads = []
    for row, (task, answer) in enumerate(zip(tasks, evaluation_set.answers[example.number], strict=True)):
        # Labels are read from the package's own metadata, as an app reads them, and compared by name.
        decision = (own_task or task).decide(logits[row])
        native = task.probabilities(answer.logits)
        given = [decision.probabilities]
        if own_task or not task.independent:
            given.append(dict(zip(decision.probabilities, probabilities[row].tolist(), strict=False)))
        error = np.abs([[each.get(label, math.inf) for label in task.labels] for each in given] - native).max()
        expected = frozenset(task.labels[index] for index in answer.chosen)
        error = math.inf if broken or np.isnan(error) else float(error)
        heads.append(ComparedDecision(example, task, expected, frozenset(decision.labels), native, error))
    return heads


def _variety(heads: Sequence[ComparedDecision]) -> dict[str, Any]:
    """Measure how much the native answers to one task differ from text to text.

    Tasks that are asked only once are compared by the positions of their labels.
    """
    asked = map_reduce(heads, keyfunc=lambda head: (head.task.name, head.task.labels, head.task.multi_label))
    groups: dict[Any, list[ComparedDecision]] = defaultdict(list)
    for key, alike in asked.items():
        task = alike[0].task
        groups[key if len(alike) > 1 else (len(task.labels), task.multi_label)] += alike
    answers = [{frozenset(map(head.task.labels.index, head.native)) for head in group} for group in groups.values()]
    spreads = [np.ptp([head.native_probabilities for head in group], axis=0).max() for group in groups.values()]
    return {"native_answers": max(map(len, answers), default=0), "native_spread": finite(max(spreads, default=0))}


def _mean(values: Sequence[float]) -> float | None:
    return finite(sum(values) / len(values)) if values else None
