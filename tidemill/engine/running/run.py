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
from tidemill.core.worker.request import BuildRequest
from tidemill.engine.graph import release_of
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running import journal
from tidemill.engine.running.comparisons import EarlierReleases, earlier_releases
from tidemill.engine.running.history import record_verdicts
from tidemill.engine.running.pins import claim_store, note_use, shared_gc_lock
from tidemill.engine.running.readings import next_reading
from tidemill.engine.running.requests import (
    find_reusable,
    models_among,
    released_inputs,
    request_for,
    resolved_for,
    with_start,
)
from tidemill.engine.running.rules import (
    comparison_inputs,
    gated_inputs,
    judgement_of,
    require_buildable,
    require_releasable,
)
from tidemill.engine.sources.deletions import Source
from tidemill.engine.sources.losses import corpus_behind

T = TypeVar("T")


class Executor(Protocol):
    def __call__(self, request: BuildRequest, lock: int) -> str:
        """Have a worker perform the request, and return the fingerprint that it committed."""


@dataclass(frozen=True)
class Made:
    artifact: Artifact
    reused: bool


@dataclass(frozen=True)
class Run:
    project: Project
    id: str
    execute: Executor
    s3: Callable[[], Any]
    log: logging.Logger
    retry_of: str | None = None

    @property
    def store(self) -> Store:
        return self.project.store

    def materialize(self, step: Step) -> Made:
        """Return the step's artifact for today's settings and this run's inputs, building it if need be."""
        started, number = datetime.now(UTC), 0 if step.inputs else next_reading(self.project)
        inputs, sources = self._inputs(step)
        # Dagster forgets a failed check when the next asset is launched alone, so the inputs are judged again here.
        judged = {each.key: self.judge(each) for each in gated_inputs(step)}
        require_buildable(self.project, step, judged, self._corpus(sources), (e.manifest for e in inputs.values()))
        made = self._make(step, step.build, inputs)
        if not step.inputs:
            claim_store(self.project)
            sources = {step.key: Reading(fingerprint=made.artifact.manifest.fingerprint, at=started, number=number)}
        self._remember(made, sources)
        return made

    def judge(self, step: Step) -> Judgement:
        """Evaluate the step's artifact, unless that has been done, and hold it to this run's thresholds."""
        candidate, reference = self._read(step.key)
        inputs = {"candidate": candidate} | {data.key: self._read(data.key)[0] for data in step.test_data}
        evaluations = [self._evaluate(step, build, inputs) for build in step.evaluations]
        earlier = self._earlier_releases(step, candidate, reference)
        if step.comparison and earlier.inputs:
            inputs |= comparison_inputs(evaluations, step) | earlier.inputs
            evaluations.append(self._evaluate(step, step.comparison.build, inputs))
        judgement = judgement_of(self.project, step, candidate, evaluations, earlier.reason)
        for verdict in judgement.verdicts:
            journal.record("verdict", step.key, verdict.text, gate=verdict.gate, status=verdict.status)
        record_verdicts(self.store, candidate.manifest, judgement.verdicts)
        return judgement

    def release(self, step: Step, releaser: Releaser) -> Decision:
        """Offer the step's artifact to the releaser, which has it judged again."""
        candidate, reference = self._read(step.key)
        self._require_whole([candidate])

        def judge() -> Judgement:
            judgement = self.judge(step)
            require_releasable(Source(self.project, self.s3), candidate.manifest, self._corpus(reference.sources))
            return judgement

        decision = releaser.offer(candidate, reference.sources, judge)
        for name, fault in decision.repaired.items():
            self._say("warning", release_of(step.key), f"{name}: {fault}. It now holds the current release.")
        return decision

    def _inputs(self, step: Step) -> tuple[Inputs, dict[str, Reading]]:
        """Return the step's inputs, and the earliest reading of each source behind them."""
        with shared_gc_lock(self.store):
            inputs = self._mending(released_inputs, self.project, step)
            self._use(each.id for each in inputs.values())
        sources: dict[str, Reading] = {}
        for upstream in step.inputs:
            inputs[upstream.key], reference = self._read(upstream.key)
            for key, reading in reference.sources.items():
                sources[key] = min(reading, sources.get(key, reading), key=lambda each: each.order)
        return inputs, sources

    def _read(self, key: str) -> tuple[Artifact, ArtifactRef]:
        """What this run made of the key; else what was last materialized, from now on pinned."""
        reference = self.store.refs.pinned(self.id, key)
        if not reference:
            with shared_gc_lock(self.store):
                retried = self.store.refs.pinned(self.retry_of, key) if self.retry_of else None
                if reference := retried or self.store.refs.latest(key):
                    self.store.refs.pin(self.id, reference)
        if not reference or not (artifact := self._mending(self.store.find, key, reference.fingerprint)):
            raise TidemillError(f"{key} has not been built yet. Run `tidemill build {key}`.")
        return artifact, reference

    def _corpus(self, sources: dict[str, Reading]) -> Artifact | None:
        return self._mending(corpus_behind, self.store, sources)

    def _earlier_releases(self, step: Step, candidate: Artifact, reference: ArtifactRef) -> EarlierReleases:
        if not step.comparison:
            return EarlierReleases()
        documents = (self._corpus(reference.sources) or candidate).manifest.documents
        with shared_gc_lock(self.store):
            ledger = self.project.release_dir(step.key).read()
            earlier = self._mending(earlier_releases, step.comparison, candidate, documents, ledger, self.store)
            self._use(each.id for each in earlier.inputs.values())
        return earlier

    def _evaluate(self, step: Step, build: Build[Any], inputs: Inputs) -> Artifact:
        made = self._make(step, build, inputs)
        self._remember(made, {})
        return made.artifact

    def _make(self, step: Step, build: Build[Any], inputs: Inputs) -> Made:
        lookup = Lookup(
            self.store, self.s3, partial(self._say, "warning", build.key), models_among(step, build, inputs)
        )
        request = request_for(self.project, step, build, inputs, resolved_for(self.project, build, lookup))
        request, known = self._reusable(build, request, inputs)
        if known:
            return Made(known, reused=True)
        self._require_whole(inputs.values())
        waiting = "Another run is building the same thing; waiting for it."
        lock_file = self.store.local.lock_file(build.key, request.fingerprint)
        with locked(lock_file, lambda: self._say("note", build.key, waiting)) as lock:
            if known := self.store.find(build.key, request.fingerprint):
                return Made(known, reused=True)
            built = self.store.find(build.key, self.execute(self._with_start(build, request, inputs), lock))
        if not built:
            raise TidemillError(f"{build.key}: the worker's artifact is not in the store at {self.store.root}.")
        return Made(built, reused=False)

    def _reusable(
        self, build: Build[Any], request: BuildRequest, inputs: Inputs
    ) -> tuple[BuildRequest, Artifact | None]:
        """Return the request to perform, and an undamaged artifact that answers it already, if there is one."""
        while True:
            with shared_gc_lock(self.store):
                request, known = self._mending(find_reusable, self.project, build, request, inputs)
                self._use([known.id if known else (build.key, request.fingerprint)])
            whole = known and self._sound(known.id)
            if whole or not known:
                return request, whole

    def _with_start(self, build: Build[Any], request: BuildRequest, inputs: Inputs) -> BuildRequest:
        while True:
            with shared_gc_lock(self.store):
                started = self._mending(with_start, self.project, build, request, inputs)
                lineage = [(each.key, each.fingerprint) for each in started.lineage.values()]
                self._use(lineage)
            if all(map(self._sound, lineage)):
                return started

    def _require_whole(self, artifacts: Iterable[Artifact]) -> None:
        for key, fingerprint in (each.id for each in artifacts):
            if not self._sound((key, fingerprint)):
                raise Outage(f"{key} was damaged in the store, and has been removed. Run `tidemill build {key}`.")

    def _sound(self, name: ArtifactId) -> Artifact | None:
        return verify_or_remove(self.store, *name, self._tell_of_damage)

    def _mending(self, look_up: Callable[..., T], *arguments: Any) -> T:
        return retry_after_repair(self.store, partial(look_up, *arguments), self._tell_of_damage)

    def _tell_of_damage(self, key: str, fingerprint: str, text: str) -> None:
        self._say("warning", key, f"{key} {fingerprint}: {text}.")

    def _use(self, names: Iterable[ArtifactId]) -> None:
        note_use(self.store, self.id, names)

    def _remember(self, made: Made, sources: dict[str, Reading]) -> None:
        """Pin the artifact for this run, make it the latest of its key, and tell of it."""
        manifest = made.artifact.manifest
        reference = ArtifactRef(key=manifest.key, fingerprint=manifest.fingerprint, sources=sources)
        self.store.refs.pin(self.id, reference)
        # A slow run must not bring back into the index what a later one saw deleted. Its candidate still shows.
        latest = self.store.refs.latest(manifest.key)
        if manifest.key in RELEASED_KEYS or not (latest and read_earlier(sources, latest.sources)):
            self.store.refs.set_latest(reference)
        summary = manifest.metrics.get("summary", "")
        self.log.info(f"{'Reused' if made.reused else 'Built'} {manifest.key} {manifest.fingerprint}. {summary}")
        journal.record("artifact", manifest.key, summary, reused=made.reused, seconds=manifest.seconds)

    def _say(self, kind: journal.Kind, key: str, text: str) -> None:
        self.log.log(logging.WARNING if kind == "warning" else logging.INFO, text)
        journal.record(kind, key, text)
