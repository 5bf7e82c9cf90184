"""What the store holds on an asset's last artifact, and what the gates said of it in the run that judged it."""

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
class Evidence:
    manifest: Manifest
    evaluations: Sequence[Manifest]
    metrics: Mapping[str, Any]
    verdicts: Sequence[Verdict]
    judged: bool
    """If not, no run got as far as its gates, and each verdict only says so."""


def evidence_of(store: Store, step: Step, manifest: Manifest, release: Release | None = None) -> Evidence:
    """`release` is the one that the artifact became, if it did. Its metrics and verdicts outlast the store's."""
    evaluations = [each for build in step.builds[1:] if (each := _evaluation(store, build, manifest))]
    metrics = manifest.metrics | (release.metrics if release else {})
    for evaluation in evaluations:
        metrics |= evaluation.metrics
    verdicts = last_verdicts(store, manifest) or (release.verdicts if release else [])
    unjudged = [
        Verdict(gate=g.name, mode=g.mode, status="not_applicable", text="no run has judged it") for g in step.gates
    ]
    return Evidence(manifest, evaluations, metrics, verdicts or unjudged, judged=bool(verdicts))


def _evaluation(store: Store, build: Build[Any], candidate: Manifest) -> Manifest | None:
    """The last one made, unless that is of another candidate."""
    last = store.latest_manifest(build.key)
    return last if last and last.inputs["candidate"].digest == candidate.digest else None
