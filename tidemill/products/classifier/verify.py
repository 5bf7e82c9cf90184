"""Repeating the check of a released folder's packages, wherever it has been copied to."""

from pathlib import Path
from typing import Any

import numpy as np

from tidemill.classifier.encoding import Encoder
from tidemill.classifier.package import Contract, Package
from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import MANIFEST, Artifact
from tidemill.products.classifier.examples import digest_of_examples, read_examples, spread_over
from tidemill.products.classifier.parity import (
    EvaluationSet,
    Track,
    check_packages,
    metrics_of,
    native_answers,
    no_progress,
)
from tidemill.products.classifier.reference import REFERENCE, ReferenceAnswers
from tidemill.products.classifier.source_model import SourceModel, load_source_model

_COMMIT_LENGTH = 40  # a folder's revision is a longer digest


def verify(
    folder: Path, examples: Path | None = None, track: Track = no_progress, trust_remote_code: bool = False
) -> dict[str, Any]:
    """Check a released folder's packages again, and return the metrics that the gates judge.

    The native model is needed only for examples that the build never saw.
    """
    if not (folder / REFERENCE).is_file():
        raise UsageError(
            f"{folder} has no {REFERENCE}. Name the folder that holds the packages, "
            "which `tidemill path coreml_packages_release` prints."
        )
    reference, encoder = ReferenceAnswers.read(folder / REFERENCE), Encoder.open(folder)
    packages = [Package.open(folder / name) for name in reference.packages]
    buckets = [bucket for package in packages for bucket in package.contract.buckets.values()]
    chosen, answers = reference.shipped, reference.shipped_answers
    if examples:
        given = read_examples(examples, reference.fixed_task, min(bucket.options for bucket in buckets))
        chosen, answers = spread_over(given, reference.max_examples), reference.own_answers
        if digest_of_examples(chosen) != reference.own_digest:
            source = load_source_model(_source(folder, packages[0].contract), trust_remote_code)
            _require_same(source, reference)
            answers = native_answers(source.answer, chosen, encoder, buckets, track)
            del source
    evaluation_set = EvaluationSet(chosen, answers, reference.fixed_task, encoder)
    return metrics_of(check_packages(packages, evaluation_set, track), evaluation_set)


def _source(folder: Path, contract: Contract) -> PinnedModel:
    if len(contract.source_revision) == _COMMIT_LENGTH:
        return PinnedModel(name=contract.source_model, revision=contract.source_revision)
    if (folder / MANIFEST).is_file():
        pin = PinnedModel.model_validate(Artifact.open(folder).manifest.resolved["model"])
        if pin.folder and pin.folder.is_dir():
            return pin
    raise TidemillError(
        f"The build never saw these examples, and its model, the folder {contract.source_model}, is not here "
        "to answer them. Give the build's examples file, or none."
    )


def _require_same(source: SourceModel, reference: ReferenceAnswers) -> None:
    answered = [each for each in reference.shipped if each.number in reference.shipped_answers]
    for example, answers in source.answer(answered[:2]):
        now = [logit for head in answers for logit in head.logits]
        then = [logit for head in reference.shipped_answers[example.number] for logit in head.logits]
        if len(now) != len(then) or not np.allclose(now, then, atol=0.01):
            raise TidemillError("The source model has changed since these packages were made. Build them again.")
