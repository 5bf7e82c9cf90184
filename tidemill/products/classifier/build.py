"""The `coreml_packages` build: convert, or take over an earlier conversion, and prove the saved packages."""

import gc
import logging
import shutil
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tidemill.classifier.buckets import Bucket
from tidemill.classifier.encoding import Encoder
from tidemill.classifier.package import packages_in
from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import MANIFEST, Artifact
from tidemill.core.views import counted, table
from tidemill.products.classifier import Conversion, report
from tidemill.products.classifier.card import license_of, write_card
from tidemill.products.classifier.convert import Probe, buckets_of, convert
from tidemill.products.classifier.examples import (
    Example,
    digest_of_examples,
    read_examples,
    shipped_examples,
    spread_over,
)
from tidemill.products.classifier.native import Native, load_native
from tidemill.products.classifier.proof import SMALLEST_TASK, Exam, fitting, metrics_of, native_answers, prove
from tidemill.products.classifier.reference import REFERENCE, ReferenceAnswers
from tidemill.products.classifier.settings import ProofSettings

log = logging.getLogger(__name__)

_CONVERSION_FACTS = ("native_parameters", "exported_parameters", "wrapper_errors", "versions")
_SHIPPED_BESIDE_OWN = 64  # enough for `verify-coreml` to run where the user's examples are not at hand


def build(settings: ProofSettings, work: Work) -> Outcome:
    exam, facts = _packages_and_answers(settings, work)
    gc.collect()  # the native model makes room for the packages
    packages = packages_in(work.out)
    trials = prove(packages, exam, work.track)
    for package in packages:
        report.write_report(work.out, package, trials, facts)
    metrics = metrics_of(trials, exam)
    heads = [head for trial in trials for head in trial.heads]
    summary = (
        f"{counted(len(packages), 'package')}, {sum(metrics['package_bytes'].values()) / 1e6:,.1f} MB; "
        f"{sum(head.changed for head in heads):,} of {len(heads):,} decisions changed ({metrics['runtime']})"
    )
    return Outcome(
        metrics={"summary": summary, **metrics, "conversion": {name: facts[name] for name in _CONVERSION_FACTS}},
        views={"packages": table(report.overview(trials)), "furthest_from_native": table(report.furthest(trials))},
        # The same packages, proven on other examples, are not a new release.
        incidental=(report.REPORTS, REFERENCE),
    )


def _packages_and_answers(settings: ProofSettings, work: Work) -> tuple[Exam, dict[str, Any]]:
    """All that needs the native model."""
    pin = PinnedModel.model_validate(work.resolved["model"])
    native = load_native(pin, settings.trust_remote_code)
    settings = settings.model_copy(update={"license": settings.license or license_of(pin)})
    buckets = buckets_of(settings, native)
    native.tokenizer.save_pretrained(work.out)
    encoder = Encoder.open(work.out)

    shipped = shipped_examples(with_tasks=not native.fixed_task)
    given = read_examples(settings.examples, native.fixed_task, min(settings.options)) if settings.examples else []
    if len(given) > settings.max_examples:
        log.warning(f"Checking {settings.max_examples:,} of {len(given):,} examples; see classifier.max_examples.")
    own = spread_over(given, settings.max_examples)

    earlier = Conversion.model_validate(work.resolved["conversion"]).earlier
    facts = _take_over(earlier, work.out) or {
        "native_parameters": sum(each.numel() for each in native.model.parameters()),
        "exported_parameters": sum(each.numel() for each in native.wrapper.parameters()),
        "wrapper_errors": convert(
            native, pin, settings, {each: _probes(native, encoder, each, shipped) for each in buckets}, work
        ),
        "versions": report.versions(),
    }

    packages = packages_in(work.out)
    pin.copy_licences(work.out)
    write_card(work.out, packages, pin, settings.license)
    shipped = shipped[: min(settings.max_examples, _SHIPPED_BESIDE_OWN if own else len(shipped))]
    reference = ReferenceAnswers(
        packages=[package.path.name for package in packages],
        fixed_task=native.fixed_task,
        shipped=shipped,
        shipped_answers=native_answers(native.answer, shipped, encoder, buckets, work.track),
        max_examples=settings.max_examples,
        own_digest=digest_of_examples(own) if own else None,
        own_answers=native_answers(native.answer, own, encoder, buckets, work.track) if own else {},
    )
    reference.write(work.out / REFERENCE)
    exam = Exam(own or shipped, reference.own_answers if own else reference.shipped_answers, native.fixed_task, encoder)
    source = {"source": "own" if own else "shipped", "given": len(given or shipped), "checked": len(exam.examples)}
    return exam, facts | {"examples": source}


def _take_over(earlier: Path | None, out: Path) -> dict[str, Any] | None:
    """Copy the packages of an artifact that differs only in its examples, if it is here and whole."""
    if not earlier or not (earlier / MANIFEST).is_file() or (artifact := Artifact.open(earlier)).damaged_files():
        return None
    log.info("The packages are converted already; checking them on these examples.")
    for package in earlier.glob("*.mlpackage"):
        shutil.copytree(package, out / package.name, copy_function=shutil.copyfile)
    return dict(artifact.metrics["conversion"])


def _probes(native: Native, encoder: Encoder, bucket: Bucket, shipped: Sequence[Example]) -> list[Probe]:
    """Inputs for checking the wrapper: one that is all but empty, one that fills the bucket, and two between."""
    words = " ".join(example.text for example in shipped).split()

    def opening(count: int) -> Example:
        return Example(number=0, text=" ".join(words[:count]), tasks=() if native.fixed_task else (SMALLEST_TASK,))

    too_many = bisect_left(range(bucket.length), True, key=lambda n: not fitting([opening(n)], encoder, [bucket]))
    if not too_many:
        raise TidemillError(f"classifier.lengths: no example fits in {bucket.length} tokens. Use a larger length.")
    between = sorted(fitting(shipped[:32], encoder, [bucket]), key=lambda each: -len(each[0].tasks))[:2]
    chosen = [*fitting([opening(0), opening(too_many - 1)], encoder, [bucket]), *between]
    return [(bucket.inputs(encoded, native.pad_id), next(native.answer([example]))[1]) for example, encoded in chosen]
