"""What the store holds on an asset's last artifact, and what its gates say of that today."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tidemill.build import Build
from tidemill.gates import Gate, Verdict
from tidemill.project.loading import Project
from tidemill.project.step import Step
from tidemill.store import Manifest, Store

UNMEASURED = "not measured yet"


@dataclass(frozen=True)
class Evidence:
    manifest: Manifest
    evaluations: Sequence[Manifest]
    metrics: Mapping[str, Any]
    verdicts: Sequence[Verdict]

    @property
    def measured(self) -> bool:
        return all(each.text != UNMEASURED for each in self.verdicts)


def latest(store: Store, key: str) -> Manifest | None:
    reference = store.latest(key)
    return store.manifest(key, reference.fingerprint) if reference else None


def evidence_of(project: Project, step: Step, manifest: Manifest, recorded: Mapping[str, Any]) -> Evidence:
    """`recorded` are the metrics that it was released with, if it was. They outlast the evaluations."""
    builds = filter(
        None, (step.evaluation, *step.further_evaluations, step.comparison.build if step.comparison else None)
    )
    found = {build.key: each for build in builds if (each := _evaluation(project.store, build, manifest))}
    metrics = manifest.metrics | dict(recorded)
    for evaluation in found.values():
        metrics |= evaluation.metrics
    if step.comparison and step.comparison.build.key in found:
        metrics.pop("not_compared", None)
    elif step.comparison and not recorded:
        metrics["not_compared"] = "it has not been compared with a release"
    thresholds = getattr(project.settings, step.build.sections[0])
    modes = project.settings.gates.get(step.key, {})

    def verdict(gate: Gate) -> Verdict:
        try:
            return gate.verdict(metrics, thresholds, modes.get(gate.name))
        except KeyError:  # the run ended before the evaluation did
            mode = modes.get(gate.name, gate.mode)
            return Verdict(gate=gate.name, mode=mode, status="not_applicable", text=UNMEASURED)

    return Evidence(manifest, list(found.values()), metrics, list(map(verdict, step.gates)))


def _evaluation(store: Store, build: Build[Any], candidate: Manifest) -> Manifest | None:
    """The last one made, unless that is of another candidate."""
    last = latest(store, build.key)
    return last if last and last.inputs["candidate"].digest == candidate.digest else None
