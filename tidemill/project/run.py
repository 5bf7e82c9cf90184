"""What one run does for each step: reuse or build, evaluate, judge, release."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol, TypeVar

from tidemill.build import Build, Inputs, Lookup
from tidemill.damage import mending, readable, sound
from tidemill.errors import Outage, TidemillError
from tidemill.project import journal
from tidemill.project.deletions import Source, require_undeleted
from tidemill.project.history import record_verdicts
from tidemill.project.loading import Project
from tidemill.project.losses import corpus_behind, require_confirmed
from tidemill.project.pins import Name, claim_store, note_use, undisturbed
from tidemill.project.readings import next_reading
from tidemill.project.requests import past_deletions, request_for, reusable, with_start
from tidemill.project.step import Step
from tidemill.release.releaser import Decision, Judgement, Releaser
from tidemill.release.rivals import Comparison, rivals
from tidemill.store import Artifact, Reading, Reference, Store
from tidemill.store.locks import locked
from tidemill.worker.request import Request

T = TypeVar("T")


class Executor(Protocol):
    def __call__(self, request: Request, lock: int) -> str:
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
        """The step's artifact for today's settings and this run's inputs."""
        started, number = datetime.now(UTC), 0 if step.inputs else next_reading(self.project)
        inputs, sources = self._inputs(step)
        if step.released:
            require_confirmed(self.project, step.key, self._corpus(sources), (e.manifest for e in inputs.values()))
        made = self._make(step.build, step.group, inputs)
        if not step.inputs:
            claim_store(self.project)
            sources = {step.key: Reading(fingerprint=made.artifact.manifest.fingerprint, at=started, number=number)}
        self._remember(made.artifact, sources)
        self._announce(made)
        return made

    def judge(self, step: Step) -> Judgement:
        """Evaluate the step's artifact, unless that has been done, and hold it to today's thresholds."""
        candidate, reference = self._read(step.key)
        metrics = dict(candidate.metrics)
        evaluations = []
        if step.evaluation:
            inputs = {"candidate": candidate} | {data.key: self._read(data.key)[0] for data in step.test_data}
            evaluations.append(self._evaluate(step.evaluation, step.group, inputs))
            further = {build.key: self._evaluate(build, step.group, inputs) for build in step.further_evaluations}
            evaluations += further.values()
            if step.comparison:
                others = self._rivals(step.comparison, candidate, reference)
                if isinstance(others, str):
                    metrics["not_compared"] = others
                else:
                    inputs |= {"evaluation": evaluations[0]} | further | others
                    evaluations.append(self._evaluate(step.comparison.build, step.group, inputs))
        for evaluation in evaluations:
            metrics |= {name: value for name, value in evaluation.metrics.items() if name != "summary"}
        thresholds = getattr(self.project.settings, step.build.sections[0])
        modes = self.project.settings.gates.get(step.key, {})
        verdicts = [gate.verdict(metrics, thresholds, modes.get(gate.name)) for gate in step.gates]
        for verdict in verdicts:
            journal.record("verdict", step.key, verdict.text, gate=verdict.gate, status=verdict.status)
        record_verdicts(self.store, candidate.manifest, verdicts)
        return Judgement(verdicts, metrics, evaluations)

    def release(self, step: Step, releaser: Releaser) -> Decision:
        candidate, reference = self._read(step.key)
        self._require_whole([candidate])

        def judge() -> Judgement:
            corpus, ledger = self._corpus(reference.sources), releaser.shelf.read()
            inputs = (readable(self.store, each.key, each.fingerprint) for each in candidate.manifest.inputs.values())
            require_confirmed(self.project, step.key, corpus, filter(None, inputs))
            judgement = self.judge(step)
            if not (current := ledger.release(ledger.current)) or current.digest != candidate.manifest.digest:
                require_undeleted(
                    Source(self.project, self.s3), candidate.manifest, corpus.manifest if corpus else None
                )
            return judgement

        decision = releaser.offer(candidate, reference.sources, judge)
        for name, fault in decision.mended.items():
            self._say("warning", f"{step.key}_release", f"{name}: {fault}. It now holds the current release.")
        return decision

    def _inputs(self, step: Step) -> tuple[Inputs, dict[str, Reading]]:
        with undisturbed(self.store):
            inputs = self._mending(step.released_inputs, self.project)
            self._use(map(_name, inputs.values()))
        sources: dict[str, Reading] = {}
        for upstream in step.inputs:
            inputs[upstream.key], reference = self._read(upstream.key)
            # Dagster forgets a failed check when the next asset is launched alone, so it is judged here.
            if not step.urgent:
                self.judge(upstream).require_pass(f"{step.key} is not built from this {upstream.key}.")
            for key, reading in reference.sources.items():
                sources[key] = min(reading, sources.get(key, reading), key=lambda each: each.order)
        return inputs, sources

    def _read(self, key: str) -> tuple[Artifact, Reference]:
        """What this run made of the key; else what was last materialized, from now on pinned."""
        reference = self.store.pinned(self.id, key)
        if not reference:
            with undisturbed(self.store):
                retried = self.store.pinned(self.retry_of, key) if self.retry_of else None
                if reference := retried or self.store.latest(key):
                    self.store.pin(self.id, reference)
        if not reference or not (artifact := self._mending(self.store.find, key, reference.fingerprint)):
            raise TidemillError(f"{key} has not been built yet. Run `tidemill build {key}`.")
        return artifact, reference

    def _corpus(self, sources: dict[str, Reading]) -> Artifact | None:
        return self._mending(corpus_behind, self.store, sources)

    def _rivals(self, comparison: Comparison, candidate: Artifact, reference: Reference) -> dict[str, Artifact] | str:
        documents = (self._corpus(reference.sources) or candidate).manifest.documents
        with undisturbed(self.store):
            ledger = self.project.shelf(reference.key).read()
            others = self._mending(rivals, comparison, candidate, documents, ledger, self.store)
            self._use(() if isinstance(others, str) else map(_name, others.values()))
        return others

    def _evaluate(self, build: Build[Any], group: str, inputs: Inputs) -> Artifact:
        made = self._make(build, group, inputs)
        self._remember(made.artifact, {})
        self._announce(made)
        return made.artifact

    def _make(self, build: Build[Any], group: str, inputs: Inputs) -> Made:
        lookup = Lookup(self.store, self.s3, lambda text: self._say("warning", build.key, text))
        request = request_for(self.project, build, group, inputs, lookup)
        request, known = self._reusable(build, request, inputs)
        if known:
            return Made(known, reused=True)
        self._require_whole(inputs.values())
        waiting = "Another run is building the same thing; waiting for it."
        lock_file = self.store.lock_file(build.key, request.fingerprint)
        with locked(lock_file, lambda: self._say("note", build.key, waiting)) as lock:
            if known := self.store.find(build.key, request.fingerprint):
                return Made(known, reused=True)
            built = self.store.find(build.key, self.execute(self._with_start(build, request, inputs), lock))
        if not built:
            raise TidemillError(f"{build.key}: the worker's artifact is not in the store at {self.store.root}.")
        return Made(built, reused=False)

    def _reusable(self, build: Build[Any], request: Request, inputs: Inputs) -> tuple[Request, Artifact | None]:
        """A whole artifact that answers the request, if there is one; and the request to perform if not."""
        while True:
            with undisturbed(self.store):
                known = self._mending(reusable, self.project, build, request, inputs)
                self._use([_name(known) if known else (build.key, request.fingerprint)])
            if not known:
                return request, None
            if another := past_deletions(build, request, inputs, known):
                request = another
            elif whole := self._sound(_name(known)):
                return request, whole

    def _with_start(self, build: Build[Any], request: Request, inputs: Inputs) -> Request:
        while True:
            with undisturbed(self.store):
                started = self._mending(with_start, self.project, build, request, inputs)
                lineage = [(each.key, each.fingerprint) for each in started.lineage.values()]
                self._use(lineage)
            if all(map(self._sound, lineage)):
                return started

    def _require_whole(self, artifacts: Iterable[Artifact]) -> None:
        for key, fingerprint in map(_name, artifacts):
            if not self._sound((key, fingerprint)):
                raise Outage(f"{key} was damaged in the store, and has been removed. Run `tidemill build {key}`.")

    def _sound(self, name: Name) -> Artifact | None:
        return sound(self.store, *name, self._tell_of_damage)

    def _mending(self, look_up: Callable[..., T], *arguments: Any) -> T:
        return mending(self.store, partial(look_up, *arguments), self._tell_of_damage)

    def _tell_of_damage(self, key: str, fingerprint: str, text: str) -> None:
        self._say("warning", key, f"{key} {fingerprint}: {text}.")

    def _use(self, names: Iterable[Name]) -> None:
        note_use(self.store, self.id, names)

    def _remember(self, artifact: Artifact, sources: dict[str, Reading]) -> None:
        reference = Reference(key=artifact.manifest.key, fingerprint=artifact.manifest.fingerprint, sources=sources)
        self.store.pin(self.id, reference)
        self.store.set_latest(reference)

    def _announce(self, made: Made) -> None:
        manifest = made.artifact.manifest
        summary = manifest.metrics.get("summary", "")
        self.log.info(f"{'Reused' if made.reused else 'Built'} {manifest.key} {manifest.fingerprint}. {summary}")
        journal.record("artifact", manifest.key, summary, reused=made.reused, seconds=manifest.seconds)

    def _say(self, kind: journal.Kind, key: str, text: str) -> None:
        self.log.log(logging.WARNING if kind == "warning" else logging.INFO, text)
        journal.record(kind, key, text)


def _name(artifact: Artifact) -> Name:
    return artifact.manifest.key, artifact.manifest.fingerprint
