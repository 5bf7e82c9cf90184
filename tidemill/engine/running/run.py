"""What one run does for each step: reuse or build, evaluate, judge, release."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol, TypeVar

from tidemill.core.build import Build, Inputs, Lookup
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.release.releaser import Decision, Judgement, Releaser
from tidemill.core.step import Step
from tidemill.core.store import Artifact, ArtifactId, ArtifactRef, Reading, Store
from tidemill.core.store.artifact import read_earlier
from tidemill.core.store.locks import locked
from tidemill.core.store.repair import retry_after_repair, verify_or_remove
from tidemill.core.views import SIDE_BY_SIDE, Table
from tidemill.core.worker.request import BuildRequest
from tidemill.engine.graph import release_of
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running import journal
from tidemill.engine.running.comparisons import EarlierReleases, earlier_releases
from tidemill.engine.running.history import record_verdicts
from tidemill.engine.running.ownership import claim_store
from tidemill.engine.running.pins import note_use, shared_gc_lock
from tidemill.engine.running.readings import next_reading_number
from tidemill.engine.running.requests import (
    find_reusable,
    model_inputs,
    released_inputs,
    request_for,
    resolved_for,
    with_warm_start,
)
from tidemill.engine.running.rules import (
    comparison_inputs,
    gated_inputs,
    judgement_of,
    passed_over,
    require_buildable,
    require_releasable,
)
from tidemill.engine.sources.deletions import Source
from tidemill.engine.sources.losses import corpus_behind

T = TypeVar("T")


class Executor(Protocol):
    """Runs a build in a worker: a local process, a Ray job or a Kubernetes pod."""

    def __call__(self, request: BuildRequest, lock: int) -> str:
        """Have a worker perform the request, and return the fingerprint that it committed."""


@dataclass(frozen=True)
class BuildResult:
    """A step's artifact, and whether it was reused from the store instead of being built."""

    artifact: Artifact
    reused: bool


@dataclass(frozen=True)
class Run:
    """One Dagster run of a project. It builds, judges and releases steps, and keeps to the artifacts that it chose."""

    project: Project
    id: str
    execute: Executor
    s3: Callable[[], Any]
    log: logging.Logger
    retry_of: str | None = None
    """The id of the run that this one re-executes, whose artifacts it goes on with."""

    @property
    def store(self) -> Store:
        return self.project.store

    def materialize(self, step: Step) -> BuildResult:
        """Return the step's artifact for today's settings and this run's inputs, building it if need be."""
        started = datetime.now(UTC)
        number = 0 if step.inputs else next_reading_number(self.project)
        inputs, sources = self._inputs(step)
        # Dagster forgets a failed check when the next asset is launched alone, so the inputs are judged again here.
        judged = {each.key: self.judge(each) for each in gated_inputs(step)}
        manifests = [each.manifest for each in inputs.values()]
        require_buildable(self.project, step, judged, self._corpus(sources), manifests)
        inputs = {name: each for name, each in inputs.items() if name not in passed_over(step, judged)}
        result = self._reuse_or_build(step, step.build, inputs | self._prepared(step, inputs))
        if not step.inputs:
            claim_store(self.project)
            sources = {step.key: Reading(fingerprint=result.artifact.manifest.fingerprint, at=started, number=number)}
        self._record(result, sources)
        return result

    def judge(self, step: Step) -> Judgement:
        """Return the gates' verdicts on the step's artifact under this run's thresholds, evaluating it if need be."""
        candidate, reference = self._pinned_artifact(step.key)

        def pinned(steps: Iterable[Step]) -> dict[str, Artifact]:
            return {each.key: self._pinned_artifact(each.key)[0] for each in steps}

        def inputs_of(build: Build[Any]) -> dict[str, Artifact]:
            prepared = self._prepared(step, pinned(step.inputs)) if step.preparations else {}
            return {"candidate": candidate} | pinned(step.data_for(build)) | prepared

        evaluations = [self._side_artifact(step, build, inputs_of(build)) for build in step.evaluations]
        earlier = self._earlier_releases(step, candidate, reference)
        if step.comparison and earlier.inputs:
            inputs = inputs_of(step.comparison.build) | comparison_inputs(evaluations, step) | earlier.inputs
            evaluations.append(self._side_artifact(step, step.comparison.build, inputs))
        judgement = judgement_of(self.project, step, candidate, evaluations, earlier.reason)
        for verdict in judgement.verdicts:
            journal.record("verdict", step.key, verdict.text, gate=verdict.gate, status=verdict.status)
        record_verdicts(self.store, candidate.manifest, judgement.verdicts)
        return judgement

    def release(self, step: Step, releaser: Releaser) -> Decision:
        """Offer the step's artifact for release, judging its gates again, and return what the releaser decided."""
        candidate, reference = self._pinned_artifact(step.key)
        self._require_intact([candidate])

        def judge() -> Judgement:
            judgement = self.judge(step)
            require_releasable(Source(self.project, self.s3), candidate.manifest, self._corpus(reference.sources))
            return judgement

        decision = releaser.offer(candidate, reference.sources, judge)
        for name, fault in decision.repaired.items():
            self._report("warning", release_of(step.key), f"{name}: {fault}. It now holds the current release.")
        return decision

    def _inputs(self, step: Step) -> tuple[Inputs, dict[str, Reading]]:
        """Return the step's inputs, and the earliest reading of each source behind them."""
        with shared_gc_lock(self.store):
            inputs = self._with_repair(released_inputs, self.project, step)
            self._keep_from_gc(each.id for each in inputs.values())
        sources: dict[str, Reading] = {}
        for upstream in step.inputs:
            inputs[upstream.key], reference = self._pinned_artifact(upstream.key)
            for key, reading in reference.sources.items():
                sources[key] = min(reading, sources.get(key, reading), key=lambda each: each.order)
        return inputs, sources

    def _prepared(self, step: Step, inputs: Inputs) -> dict[str, Artifact]:
        """Return the artifact of each of the step's preparations by its key, building them if need be."""
        prepared: dict[str, Artifact] = {}
        for build in step.preparations:
            prepared[build.key] = self._side_artifact(step, build, {**inputs, **prepared})
        return prepared

    def _pinned_artifact(self, key: str) -> tuple[Artifact, ArtifactRef]:
        """Return this run's artifact for the key. If the run has none yet, pin the latest one to it."""
        reference = self.store.refs.pinned(self.id, key)
        if not reference:
            with shared_gc_lock(self.store):
                retried = self.store.refs.pinned(self.retry_of, key) if self.retry_of else None
                reference = retried or self.store.refs.latest(key)
                if reference:
                    self.store.refs.pin(self.id, reference)
        artifact = self._with_repair(self.store.find, key, reference.fingerprint) if reference else None
        if not reference or not artifact:
            raise TidemillError(f"{key} has not been built yet. Run `tidemill build {key}`.")
        return artifact, reference

    def _corpus(self, sources: dict[str, Reading]) -> Artifact | None:
        return self._with_repair(corpus_behind, self.store, sources)

    def _earlier_releases(self, step: Step, candidate: Artifact, reference: ArtifactRef) -> EarlierReleases:
        if not step.comparison:
            return EarlierReleases()
        documents = (self._corpus(reference.sources) or candidate).manifest.documents
        with shared_gc_lock(self.store):
            ledger = self.project.release_dir(step.key).read()
            earlier = self._with_repair(earlier_releases, step.comparison, candidate, documents, ledger, self.store)
            self._keep_from_gc(each.id for each in earlier.inputs.values())
        return earlier

    def _side_artifact(self, step: Step, build: Build[Any], inputs: Inputs) -> Artifact:
        """Return the artifact of a preparation or an evaluation, which is no asset of its own."""
        result = self._reuse_or_build(step, build, inputs)
        self._record(result, {})
        return result.artifact

    def _reuse_or_build(self, step: Step, build: Build[Any], inputs: Inputs) -> BuildResult:
        warn = partial(self._report, "warning", build.key)
        lookup = Lookup(self.store, self.s3, warn, model_inputs(step, build, inputs))
        request = request_for(self.project, step, build, inputs, resolved_for(self.project, build, lookup))
        request, stored = self._find_intact(build, request, inputs)
        if stored:
            return BuildResult(stored, reused=True)
        self._require_intact(inputs.values())
        waiting = "Another run is building the same thing; waiting for it."
        lock_file = self.store.local.lock_file(build.key, request.fingerprint)
        with locked(lock_file, lambda: self._report("note", build.key, waiting)) as lock:
            if stored := self.store.find(build.key, request.fingerprint):
                return BuildResult(stored, reused=True)
            fingerprint = self.execute(self._with_verified_parent(build, request, inputs), lock)
            built = self.store.find(build.key, fingerprint)
        if not built:
            raise TidemillError(f"{build.key}: the worker's artifact is not in the store at {self.store.root}.")
        return BuildResult(built, reused=False)

    def _find_intact(
        self, build: Build[Any], request: BuildRequest, inputs: Inputs
    ) -> tuple[BuildRequest, Artifact | None]:
        """Return the request to perform, and an undamaged artifact that is its result already, if there is one."""
        while True:
            with shared_gc_lock(self.store):
                request, stored = self._with_repair(find_reusable, self.project, build, request, inputs)
                self._keep_from_gc([stored.id if stored else (build.key, request.fingerprint)])
            if not stored:
                return request, None
            if intact := self._verified(stored.id):
                return request, intact

    def _with_verified_parent(self, build: Build[Any], request: BuildRequest, inputs: Inputs) -> BuildRequest:
        """Return the request with the release to warm-start from, once that release's files have been verified."""
        while True:
            with shared_gc_lock(self.store):
                started = self._with_repair(with_warm_start, self.project, build, request, inputs)
                lineage = [(each.key, each.fingerprint) for each in started.lineage.values()]
                self._keep_from_gc(lineage)
            if all(map(self._verified, lineage)):
                return started

    def _require_intact(self, artifacts: Iterable[Artifact]) -> None:
        """Hash these artifacts, and raise if one is damaged. It is then removed, so that a retry builds it again."""
        for artifact in artifacts:
            if not self._verified(artifact.id):
                key = artifact.manifest.key
                raise Outage(f"{key} was damaged in the store, and has been removed. Run `tidemill build {key}`.")

    def _verified(self, id: ArtifactId) -> Artifact | None:
        """Return the artifact if its files match their digests. Remove it if they do not, and return None."""
        return verify_or_remove(self.store, *id, self._report_damage)

    def _with_repair(self, look_up: Callable[..., T], *arguments: Any) -> T:
        """Call a function that reads the store, and call it again after removing any garbled artifact that it met."""
        return retry_after_repair(self.store, partial(look_up, *arguments), self._report_damage)

    def _report_damage(self, key: str, fingerprint: str, text: str) -> None:
        self._report("warning", key, f"{key} {fingerprint}: {text}.")

    def _keep_from_gc(self, ids: Iterable[ArtifactId]) -> None:
        note_use(self.store, self.id, ids)

    def _record(self, result: BuildResult, sources: dict[str, Reading]) -> None:
        """Pin the artifact for this run, make it the latest of its key, and log it."""
        manifest = result.artifact.manifest
        reference = ArtifactRef(key=manifest.key, fingerprint=manifest.fingerprint, sources=sources)
        self.store.refs.pin(self.id, reference)
        # A slow run must not replace the latest corpus or index with one that has documents which a later run saw
        # deleted. A product's artifact always becomes the latest, so that the report can show it as superseded.
        latest = self.store.refs.latest(manifest.key)
        if manifest.key in RELEASED_KEYS or not (latest and read_earlier(sources, latest.sources)):
            self.store.refs.set_latest(reference)
        summary = manifest.metrics.get("summary", "")
        self.log.info(f"{'Reused' if result.reused else 'Built'} {manifest.key} {manifest.fingerprint}. {summary}")
        journal.record("artifact", manifest.key, summary, reused=result.reused, seconds=manifest.seconds)
        if not result.reused and isinstance(answers := manifest.views.get(SIDE_BY_SIDE), Table):
            journal.record_answers(manifest.key, answers)

    def _report(self, kind: journal.Kind, key: str, text: str) -> None:
        """Write a message to Dagster's log and to the terminal's journal."""
        self.log.log(logging.WARNING if kind == "warning" else logging.INFO, text)
        journal.record(kind, key, text)
