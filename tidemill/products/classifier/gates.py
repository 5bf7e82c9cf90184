"""What every bucket of every package must show to be released."""

from collections.abc import Callable

from tidemill.core.gates import Finding, Metrics, at_least, at_most, gate, not_applicable, too_little, worst
from tidemill.products.classifier.settings import ClassifierSettings


@gate()
def labels_agree(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """Each package chooses the labels that the native model chooses."""

    def judge(bucket: Metrics) -> Finding:
        what = f"the changed share of {bucket['decisions']:,} decisions"
        return at_most(what, bucket["changed_share"], getattr(limits.max_changed_share, bucket["precision"]))

    return _each_that_ran(metrics, judge)


@gate()
def confidence_is_close(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """No probability is far from the native model's."""

    def judge(bucket: Metrics) -> Finding:
        limit = getattr(limits.max_confidence_error, bucket["precision"])
        return at_most("the largest confidence error", bucket["confidence_error"], limit)

    return _each_that_ran(metrics, judge)


@gate()
def outputs_are_finite(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """No output is NaN or infinite, on the examples or when almost all of the input is padding."""

    def judge(bucket: Metrics) -> Finding:
        if bucket["overflow"]:
            return _failed(f"an input that is almost all padding gives NaN or infinity in {bucket['overflow']}")
        return at_most("the number of examples with NaN or infinity", bucket["not_finite"], 0)

    return _each_that_ran(metrics, judge)


@gate()
def accuracy_holds(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """Where the examples have true labels, each package gets about as many as the native model."""

    def judge(bucket: Metrics) -> Finding:
        if not bucket["labelled"]:
            return not_applicable("no example has a true label")
        # Rounded, or a drop of exactly the tolerance would pass or fail by the last bit.
        floor = max(limits.min_accuracy, round(bucket["native_accuracy"] - limits.max_accuracy_drop, 9))
        return at_least(f"accuracy on {bucket['labelled']:,} true labels", round(bucket["accuracy"], 9), floor)

    return _each_that_ran(metrics, judge)


@gate()
def size_is_within_limit(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """No package is larger than the limit."""
    sizes = metrics["package_bytes"].items()
    return worst(*(at_most(f"{name}: the size in MB", size / 1e6, limits.max_package_mb) for name, size in sizes))


@gate()
def examples_fit(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """Enough of the examples fit each bucket for the check to mean something."""

    def judge(bucket: Metrics) -> Finding:
        if not bucket["fitting"]:
            return _failed(f"none of the {metrics['examples']:,} examples fits. Use a larger bucket or shorter texts")
        if bucket["fitting"] < limits.min_examples:
            return too_little("examples that fit", bucket["fitting"], limits.min_examples, "Add shorter examples")
        share = bucket["fitting"] / metrics["examples"]
        return at_least(f"the share of {metrics['examples']:,} examples that fit", share, limits.min_fit_share)

    return _each(metrics, judge)


@gate()
def native_answers_vary(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """The native model's answer depends on the text; if not, agreeing with it proves nothing."""

    def judge(bucket: Metrics) -> Finding:
        if not bucket["fitting"]:
            return not_applicable("no example fits")
        if bucket["native_answers"] < 2 or (bucket["native_spread"] or 0) < limits.min_confidence_spread:
            return _failed(
                "the native model gives the same answer to every example, so agreeing with it proves nothing. "
                "Use a trained model, and examples of more than one class"
            )
        return at_least("the spread of native probabilities", bucket["native_spread"], limits.min_confidence_spread)

    return _each(metrics, judge)


ALL = (
    labels_agree,
    confidence_is_close,
    outputs_are_finite,
    accuracy_holds,
    size_is_within_limit,
    examples_fit,
    native_answers_vary,
)


def _each(metrics: Metrics, judge: Callable[[Metrics], Finding]) -> Finding:
    findings = {name: judge(bucket) for name, bucket in metrics["buckets"].items()}
    return worst(*(each.model_copy(update={"text": f"{name}: {each.text}"}) for name, each in findings.items()))


def _each_that_ran(metrics: Metrics, judge: Callable[[Metrics], Finding]) -> Finding:
    # A bucket that nothing fits fails here too: turning `examples_fit` off must not release it unchecked.
    return _each(metrics, lambda bucket: judge(bucket) if bucket["fitting"] else _failed("no example fits"))


def _failed(text: str) -> Finding:
    return Finding(status="failed", text=text)
