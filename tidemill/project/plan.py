"""What a run would do for each step, why and where. It builds nothing and moves no reference."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

from pydantic import Field

from tidemill.build import Build, Estimate, Inputs, Lookup
from tidemill.documents import CORPUS
from tidemill.errors import TidemillError, UsageError, nearest
from tidemill.execution.gpus import find_gpus
from tidemill.project.changes import changes_since
from tidemill.project.estimates import estimate_of
from tidemill.project.loading import Project
from tidemill.project.losses import require_confirmed
from tidemill.project.places import Place, place_of
from tidemill.project.preview import Preview
from tidemill.project.products import RELEASED
from tidemill.project.requests import past_deletions, request_of, resolved_for, reusable, settings_for, with_start
from tidemill.project.step import Step, with_upstream
from tidemill.redaction import redact
from tidemill.release.rivals import rivals
from tidemill.s3 import connect
from tidemill.settings import Record
from tidemill.store import Artifact
from tidemill.views import listed
from tidemill.worker.request import Request

Action = Literal["reuse", "build", "maybe", "release", "wait", "refuse", "blocked"]
_MOST_REASONS = 8


class Planned(Record):
    key: str
    action: Action
    """`maybe` hangs on what an input turns out to be, and `blocked` on something that is refused."""
    reasons: list[str] = []
    place: Place | None = None
    start: str = ""
    """Whether it would start from the current release."""
    estimate: Estimate | None = None
    refusal: str = ""
    artifact: Any = Field(default=None, exclude=True)
    """The one that is reused; else the best guess at it, if there is one."""


class Plan(Record):
    builds: list[Planned]
    warnings: list[str]


def plan_of(project: Project, graph: dict[str, Step], names: Sequence[str] = ()) -> Plan:
    """For the assets or products named, or for all, with what they depend on."""
    planner = _Planner(Preview(**vars(project)))
    steps, releases = _selection(graph, names)
    for step in steps:
        planner.make(step)
        planner.judge(step)
        if step.key in releases:
            planner.release(step)
    return Plan(builds=list(planner.planned.values()), warnings=list(dict.fromkeys(map(redact, planner.warnings))))


def _selection(graph: dict[str, Step], names: Sequence[str]) -> tuple[list[Step], set[str]]:
    """The steps in order, and the keys that are to be released."""
    released = {name: key for product, key in RELEASED.items() if key in graph for name in (product, f"{key}_release")}
    keys = {key: key for key in graph} | released
    for name in names:
        if name.lower() not in keys:
            raise UsageError(f"{name} is no asset of this project's products. {nearest(name, keys)}")
    chosen = [name.lower() for name in names or keys]
    steps = with_upstream(graph[keys[name]] for name in chosen)
    releases = {released[name] for name in chosen if name in released}
    releases |= {released[name] for step in steps.values() for name in step.awaited_releases}
    steps |= with_upstream(graph[key] for key in releases)
    for step in graph.values():  # the index comes with a product, and follows a release that it reads
        follows = step.urgent and (RELEASED.keys() & set(chosen) or releases & set(step.releases))
        if follows and all(each.key in steps for each in step.upstream):
            steps[step.key] = step
    return [step for key, step in graph.items() if key in steps], releases


@dataclass
class _Planner:
    project: Preview
    planned: dict[str, Planned] = field(default_factory=dict)
    failed_gates: dict[str, str] = field(default_factory=dict)
    """By the key of each step whose gates can be judged already; empty if they pass."""
    warnings: list[str] = field(default_factory=list)
    resolved: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.s3 = partial(connect, self.project.settings.s3)
        self.gpus = cache(find_gpus)

    def make(self, step: Step) -> None:
        inputs = {each.key: self.planned[each.key] for each in step.inputs}
        releases = filter(None, (self.planned.get(f"{key}_release") for key in step.releases))
        awaited = [each for each in releases if not step.urgent or each.action in ("release", "maybe")]
        refusal = ""
        for key in () if step.urgent else inputs:
            if failed := self.failed_gates.get(key):
                refusal = f"{step.key} is not built from this {key}. {failed}"
        if step.released and not refusal:
            refusal = self._unconfirmed(step)
        self._build(step, step.build, inputs, step.released_inputs(self.project), awaited, refusal)

    def judge(self, step: Step) -> None:
        candidate, evaluations = self.planned[step.key], []
        if step.evaluation:
            inputs = {"candidate": candidate} | {data.key: self.planned[data.key] for data in step.test_data}
            evaluations = [self._build(step, build, inputs) for build in (step.evaluation, *step.further_evaluations)]
            inputs |= {"evaluation": evaluations[0]} | {each.key: each for each in evaluations[1:]}
        compared = self._compare(step, inputs) if step.evaluation and step.comparison else ""
        evaluations += [compared] if isinstance(compared, Planned) else []
        if all(each.action == "reuse" for each in (candidate, *evaluations)):
            metrics = {"not_compared": compared} if compared and isinstance(compared, str) else {}
            for each in (candidate, *evaluations):
                metrics |= each.artifact.metrics
            thresholds = getattr(self.project.settings, step.build.sections[0])
            modes = self.project.settings.gates.get(step.key, {})
            verdicts = [gate.verdict(metrics, thresholds, modes.get(gate.name)) for gate in step.gates]
            failed = "; ".join(f"{each.gate}: {each.text}" for each in verdicts if each.status == "failed")
            self.failed_gates[step.key] = failed and f"{failed.rstrip('.')}."

    def release(self, step: Step) -> None:
        key, candidate = f"{step.key}_release", self.planned[step.key]
        releaser = self.project.releaser(step.key, self.s3)
        ledger = releaser.shelf.read()
        current = ledger.release(ledger.current)
        digest = candidate.artifact.manifest.digest if candidate.action in ("reuse", "maybe") else None
        version = max({each.version for each in ledger.releases} | releaser.shelf.versions(), default=0) + 1
        gates = "" if step.key in self.failed_gates else " if its gates pass"
        action: Action = "release"
        refusal, reasons = "", [f"as v{version}{gates}"]
        if any(each.action in ("refuse", "blocked") for each in (candidate, *self._evaluations(step))):
            action, reasons = "blocked", [f"it needs {step.key} and its gates"]
        elif failed := self.failed_gates.get(step.key):
            refusal, action, reasons = f"{step.key} is not released. {failed}", "refuse", ["a gate fails"]
        elif current and digest == current.digest and candidate.action == "reuse":
            action, reasons = "reuse", [f"v{current.version} stays current"]
        elif current and digest == current.digest:
            action, reasons = "maybe", [f"as v{version}, if {step.key} changes and its gates pass"]
        elif ledger.held or (releaser.needs_approval and (not digest or ledger.approved != digest)):
            action, reasons = "wait", [f"for `tidemill approve {step.key}`"]
        elif releaser.destinations:
            reasons.append(f"to {', '.join(each.name for each in releaser.destinations)}")
        if ledger.intent:
            reasons.append(f"the unfinished v{ledger.intent} is finished first")
        elif current:
            behind = [each.name for each in releaser.destinations if ledger.published.get(each.name) != current.version]
            reasons += [f"v{current.version} is published to {', '.join(behind)}"] if behind else []
        self.planned[key] = Planned(key=key, action=action, reasons=reasons, refusal=refusal)

    def _compare(self, step: Step, inputs: dict[str, Planned]) -> Planned | str:
        """The comparison with earlier releases, or the reason that there is none."""
        assert step.comparison
        build, candidate = step.comparison.build, inputs["candidate"]
        ledger = self.project.shelf(step.key).read()
        if candidate.action == "reuse":
            documents = (self._corpus(step) or candidate.artifact).manifest.documents
            others = rivals(step.comparison, candidate.artifact, documents, ledger, self.project.store)
            return others if isinstance(others, str) else self._build(step, build, inputs, others)
        if ledger.current is None or candidate.action in ("refuse", "blocked"):
            return ""
        reason = f"if {step.key} differs from v{ledger.current}, and can be compared with it"
        self.planned[build.key] = Planned(key=build.key, action="maybe", reasons=[reason])
        return self.planned[build.key]

    def _build(
        self,
        step: Step,
        build: Build[Any],
        upstream: Mapping[str, Planned],
        fixed: Inputs | None = None,
        awaited: Iterable[Planned] = (),
        refusal: str = "",
    ) -> Planned:
        """`fixed` are inputs that no step of this run makes, and `awaited` the releases that may replace them."""
        inputs = {name: each.artifact for name, each in upstream.items() if each.artifact} | dict(fixed or {})
        unsettled = [each for each in (*upstream.values(), *awaited) if each.action != "reuse"]
        try:
            planned = self._foresee(step, build, inputs, unsettled, whole=upstream.keys() <= inputs.keys())
        except TidemillError as error:
            planned = Planned(key=build.key, action="refuse", refusal=redact(str(error)), artifact=self._last(build))
        if refusal := planned.refusal or refusal:
            planned = planned.model_copy(update={"action": "refuse", "refusal": refusal})
        elif stopped := [each.key for each in unsettled if each.action in ("refuse", "blocked", "wait")]:
            planned = planned.model_copy(update={"action": "blocked", "reasons": [f"it needs {listed(stopped)}"]})
        self.planned[build.key] = planned
        return planned

    def _foresee(self, step: Step, build: Build[Any], inputs: Inputs, unsettled: list[Planned], whole: bool) -> Planned:
        """An input that is yet to be built counts as it last was: what is stale even so is built for certain."""
        project, last = self.project, self._last(build)
        resolved = resolved_for(project, build, Lookup(project.store, self.s3, self.warnings.append))
        request = request_of(project, build, step.group, inputs, resolved)
        self.resolved[build.key] = request.resolved
        known = reusable(project, build, request, inputs) if whole else None
        forgets = False
        while known and (another := past_deletions(build, request, inputs, known)):
            request, known, forgets = another, reusable(project, build, another, inputs), True
        if known and not unsettled:
            earlier = last and last.manifest.fingerprint != known.manifest.fingerprint
            reasons = ["an earlier artifact has these settings and inputs"] if earlier else []
            return Planned(key=build.key, action="reuse", reasons=reasons, artifact=known)
        if known:
            keys = listed([each.key for each in unsettled], "or")
            reasons = [f"if its input {keys} changes{' enough for a new draw' if build.keep else ''}"]
        elif forgets:
            reasons = ["it was started from a release that saw a document which is gone"]
        elif last:
            reasons = list(changes_since(last.manifest, project, build, resolved, inputs))
            if len(reasons) > _MOST_REASONS:
                reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS} more changes"]
            reasons = reasons or [_why_else(last, request)]
        else:
            reasons = ["its last artifact has left the store" if project.store.latest(build.key) else "never built"]
        place = place_of(project.settings.execution, step.group, settings_for(project, build), self.gpus)
        self.warnings += [place.lack] if place.lack else []
        estimate = estimate_of(project, step, build, self.resolved, inputs, place) if build.estimate else None
        return Planned(
            key=build.key,
            action="maybe" if known else "build",
            reasons=reasons,
            place=place,
            start=self._start(build, request, inputs, settled=not unsettled) if whole else "",
            estimate=estimate,
            refusal=estimate.refusal if estimate else "",
            artifact=known or (last and _as_if(last, request)),
        )

    def _start(self, build: Build[Any], request: Request, inputs: Inputs, settled: bool) -> str:
        if not build.warm_start:
            return ""
        if because := with_start(self.project, build, request, inputs).cold_because:
            return f"from scratch: {because}"
        start = f"from the release v{self.project.shelf(build.key).read().current}"
        return start if settled else f"{start}, unless it saw a document that is gone, or a full run is due"

    def _unconfirmed(self, step: Step) -> str:
        try:
            settled = (self.planned[each.key] for each in step.inputs if self.planned[each.key].action == "reuse")
            require_confirmed(self.project, step.key, self._corpus(step), (each.artifact.manifest for each in settled))
        except TidemillError as error:
            return str(error)
        return ""

    def _corpus(self, step: Step) -> Artifact | None:
        """The corpus that the step is built from, if that is settled."""
        corpus = self.planned.get(CORPUS.key) if _descends_from(step, CORPUS.key) else None
        return corpus.artifact if corpus and corpus.action == "reuse" else None

    def _evaluations(self, step: Step) -> list[Planned]:
        return [self.planned[build.key] for build in (step.evaluation, *step.further_evaluations) if build]

    def _last(self, build: Build[Any]) -> Artifact | None:
        latest = self.project.store.latest(build.key)
        return self.project.store.find(build.key, latest.fingerprint) if latest else None


def _as_if(last: Artifact, request: Request) -> Artifact:
    """The last content under today's recipe, which is all that later steps can know of the next."""
    recipe = {name: getattr(request, name) for name in ("version", "basis", "settings", "resolved")}
    return replace(last, manifest=last.manifest.model_copy(update=recipe))


def _descends_from(step: Step, key: str) -> bool:
    return any(each.key == key or _descends_from(each, key) for each in step.inputs)


def _why_else(last: Artifact, request: Request) -> str:
    if last.manifest.basis != request.basis:
        return "tidemill has dropped a setting since"
    if last.manifest.inputs.keys() != request.inputs.keys():
        return "it has other inputs now"
    return "its last result was provisional, and is tried again"
