"""The `coreml_packages_evaluation` build: the saved packages against the native model, on the examples."""

import gc
import logging
from collections.abc import Sequence
from typing import Any

from tidemill.classifier.encoding import Encoder
from tidemill.classifier.package import Package, packages_in
from tidemill.core.build import Outcome, Work
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store.artifact import ATTACHED
from tidemill.core.views import table
from tidemill.products.classifier import TRAINED_EXAMPLES, report
from tidemill.products.classifier.examples import digest_of_examples, read_examples, shipped_examples, spread_over
from tidemill.products.classifier.parity import EvaluationSet, check_packages, metrics_of, native_answers
from tidemill.products.classifier.reference import REFERENCE, ReferenceAnswers
from tidemill.products.classifier.settings import EvaluationSettings
from tidemill.products.classifier.source_model import load_source_model

log = logging.getLogger(__name__)

_SHIPPED_BESIDE_OWN = 64  # enough for `verify-coreml` to run where the user's examples are not at hand


def evaluate(settings: EvaluationSettings, work: Work) -> Outcome:
    """Check every package, and write the reports and the native answers that are released beside them."""
    candidate = work.inputs["candidate"]
    packages = packages_in(candidate.path)
    (work.out / ATTACHED).mkdir()
    evaluation_set, origin = _ask_native_model(settings, packages, work)
    gc.collect()  # the native model makes room for the packages
    results = check_packages(packages, evaluation_set, work.track)
    for package in packages:
        facts = candidate.metrics["conversion"] | {"examples": origin}
        report.write_report(work.out / ATTACHED, package, results, facts)

    metrics = metrics_of(results, evaluation_set)
    changed = [head.changed for result in results for head in result.heads]
    return Outcome(
        metrics={
            "summary": f"{sum(changed):,} of {len(changed):,} decisions changed ({metrics['runtime']})",
            **metrics,
        },
        views={
            "packages": table(report.overview(results)),
            "furthest_from_native": table(report.furthest_from_native(results)),
        },
    )


def _ask_native_model(
    settings: EvaluationSettings, packages: Sequence[Package], work: Work
) -> tuple[EvaluationSet, dict[str, Any]]:
    """Record the native model's answers. Return the examples to check, and where they came from for the reports."""
    candidate = work.inputs["candidate"]
    pin = PinnedModel.model_validate(candidate.manifest.resolved["model"])
    source, encoder = load_source_model(pin, settings.trust_remote_code), Encoder.open(candidate.path)
    buckets = [bucket for package in packages for bucket in package.contract.buckets.values()]
    fewest_options = min(bucket.options for bucket in buckets)
    given = read_examples(settings.examples, source.fixed_task, fewest_options) if settings.examples else []
    if pin.stored and not given:  # its labels would flatter a model that was trained on them
        rows = read_examples(pin.fetch() / TRAINED_EXAMPLES, source.fixed_task, fewest_options)
        given = [each.model_copy(update={"truth": {}}) for each in spread_over(rows, settings.max_examples)]
    if len(given) > settings.max_examples:
        log.warning(f"Checking {settings.max_examples:,} of {len(given):,} examples; see classifier.max_examples.")
    own = spread_over(given, settings.max_examples)
    shipped = shipped_examples(with_tasks=not source.fixed_task)[: settings.max_examples]
    if own:
        shipped = shipped[:_SHIPPED_BESIDE_OWN]

    reference = ReferenceAnswers(
        packages=[package.path.name for package in packages],
        fixed_task=source.fixed_task,
        shipped=shipped,
        shipped_answers=native_answers(source.answer, shipped, encoder, buckets, work.track),
        max_examples=settings.max_examples,
        own_digest=digest_of_examples(own) if own else None,
        own_answers=native_answers(source.answer, own, encoder, buckets, work.track) if own else {},
    )
    reference.write(work.out / ATTACHED / REFERENCE)
    examples, answers = (own, reference.own_answers) if own else (shipped, reference.shipped_answers)
    origin = {"source": "own" if own else "shipped", "given": len(given or shipped), "checked": len(examples)}
    return EvaluationSet(examples, answers, source.fixed_task, encoder), origin
