"""Gathering an artifact's evaluations from the store, with what the gates said in the run that judged it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tidemill.core.build import Build
from tidemill.core.gates import Verdict
from tidemill.core.release.ledger import Release
from tidemill.core.step import Step
from tidemill.core.store import Manifest, Store
from tidemill.engine.running.history import last_verdicts


@dataclass(frozen=True)
class JudgedArtifact:
    """An artifact with its evaluations, their combined metrics, and the gates' verdicts on them."""

    manifest: Manifest
    evaluations: Sequence[Manifest]
    metrics: Mapping[str, Any]
    verdicts: Sequence[Verdict]
    judged: bool
    """False if no run got as far as its gates. The verdicts then only say so."""


def judged_artifact(store: Store, step: Step, manifest: Manifest, release: Release | None = None) -> JudgedArtifact:
    """Return the artifact with its evaluations and verdicts.

    `release` is the release that it became, if it did, whose metrics and verdicts stay when the store's are gone.
    """
    found = (_evaluation(store, build, manifest) for build in step.measuring_builds)
    evaluations = [each for each in found if each]
    metrics = manifest.metrics | (release.metrics if release else {})
    for evaluation in evaluations:
        metrics |= evaluation.metrics
    verdicts = last_verdicts(store, manifest) or (release.verdicts if release else [])
    unjudged = [
        Verdict(gate=gate.name, mode=gate.mode, status="not_applicable", text="no run has judged it")
        for gate in step.gates
    ]
    return JudgedArtifact(manifest, evaluations, metrics, verdicts or unjudged, judged=bool(verdicts))


def _evaluation(store: Store, build: Build[Any], candidate: Manifest) -> Manifest | None:
    """Return the manifest of the build's latest evaluation, unless that measured another artifact."""
    last = store.latest_manifest(build.key)
    return last if last and last.inputs["candidate"].digest == candidate.digest else None
