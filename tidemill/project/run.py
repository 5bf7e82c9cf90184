"""What one run does for each step: reuse or build, evaluate, judge, release."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Protocol

from tidemill.build import Build, Inputs, Lookup
from tidemill.errors import TidemillError
from tidemill.project import journal
from tidemill.project.loading import Project
from tidemill.project.losses import corpus_behind, require_confirmed
from tidemill.project.requests import request_for, reusable, with_start
from tidemill.project.step import Step
from tidemill.release.releaser import Decision, Judgement, Releaser
from tidemill.release.rivals import rivals
from tidemill.store import Artifact, Reading, Reference, Store
from tidemill.store.locks import locked
from tidemill.worker.request import Request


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
        started = datetime.now(UTC)
        inputs, sources = self._inputs(step)
        if step.released:
            require_confirmed(self.project, step.key, corpus_behind(self.store, sources))
        made = self._make(step.build, step.group, inputs)
        if not step.inputs:
            sources = {step.key: Reading(fingerprint=made.artifact.manifest.fingerprint, at=started)}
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
                corpus = corpus_behind(self.store, reference.sources) or candidate
                ledger = self.project.shelf(step.key).read()
                others = rivals(step.comparison, candidate, corpus.manifest.documents, ledger, self.store)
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
        return Judgement(verdicts, metrics, evaluations)

    def release(self, step: Step, releaser: Releaser) -> Decision:
        candidate, reference = self._read(step.key)

        def judge() -> Judgement:
            require_confirmed(self.project, step.key, corpus_behind(self.store, reference.sources))
            return self.judge(step)

        return releaser.offer(candidate, reference.sources, judge)

    def _inputs(self, step: Step) -> tuple[Inputs, dict[str, Reading]]:
        inputs = step.released_inputs(self.project)
        sources: dict[str, Reading] = {}
        for upstream in step.inputs:
            inputs[upstream.key], reference = self._read(upstream.key)
            # Dagster forgets a failed check when the next asset is launched alone, so it is judged here.
            if not step.urgent:
                self.judge(upstream).require_pass(f"{step.key} is not built from this {upstream.key}.")
            for key, reading in reference.sources.items():
                sources[key] = min(reading, sources.get(key, reading), key=lambda each: each.at)
        return inputs, sources

    def _read(self, key: str) -> tuple[Artifact, Reference]:
        """What this run made of the key; else what was last materialized, from now on pinned."""
        reference = self.store.pinned(self.id, key)
        if not reference:
            reference = (self.store.pinned(self.retry_of, key) if self.retry_of else None) or self.store.latest(key)
            if reference:
                self.store.pin(self.id, reference)
        if not reference or not (artifact := self.store.find(key, reference.fingerprint)):
            raise TidemillError(f"{key} has not been built yet. Run `tidemill build {key}`.")
        return artifact, reference

    def _evaluate(self, build: Build[Any], group: str, inputs: Inputs) -> Artifact:
        made = self._make(build, group, inputs)
        self._remember(made.artifact, {})
        self._announce(made)
        return made.artifact

    def _make(self, build: Build[Any], group: str, inputs: Inputs) -> Made:
        lookup = Lookup(self.store, self.s3, lambda text: self._say("warning", build.key, text))
        request = request_for(self.project, build, group, inputs, lookup)
        if known := reusable(self.project, build, request, inputs):
            return Made(known, reused=True)
        waiting = "Another run is building the same thing; waiting for it."
        lock_file = self.store.lock_file(build.key, request.fingerprint)
        with locked(lock_file, lambda: self._say("note", build.key, waiting)) as lock:
            if known := self.store.find(build.key, request.fingerprint):
                return Made(known, reused=True)
            built = self.store.find(build.key, self.execute(with_start(self.project, build, request, inputs), lock))
        if not built:
            raise TidemillError(f"{build.key}: the worker's artifact is not in the store at {self.store.root}.")
        return Made(built, reused=False)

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
