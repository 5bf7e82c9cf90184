"""Working out what a run would do for each step, why and where. Nothing is built, and no pointer moves."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

from pydantic import Field

from tidemill.core.build import Build, Estimate, Inputs, Lookup
from tidemill.core.errors import Refused, TidemillError
from tidemill.core.execution.gpus import find_gpus
from tidemill.core.redaction import redact
from tidemill.core.release.audit import audit_all
from tidemill.core.release.releaser import Judgement
from tidemill.core.s3 import connect
from tidemill.core.settings import Record
from tidemill.core.step import Step
from tidemill.core.store import Artifact
from tidemill.core.views import listed
from tidemill.core.worker.request import BuildRequest
from tidemill.data.documents import CORPUS
from tidemill.engine.graph import Graph, release_of
from tidemill.engine.planning.changes import changes_since
from tidemill.engine.planning.estimates import estimate_of
from tidemill.engine.planning.places import Place, place_of
from tidemill.engine.project import Project
from tidemill.engine.running.comparisons import EarlierReleases, earlier_releases
from tidemill.engine.running.requests import (
    find_reusable,
    model_inputs,
    released_inputs,
    request_for,
    resolved_for,
    settings_for,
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

Action = Literal["reuse", "build", "maybe", "release", "wait", "refuse", "blocked"]
_STOPPED = ("refuse", "blocked")
_MOST_REASONS = 8


class PlanEntry(Record):
    """What a run would do about one build, evaluation or release, and why."""

    key: str
    action: Action
    """`maybe` means that it depends on what an input turns out to be; `blocked`, that something before it stops."""
    reasons: list[str] = []
    place: Place | None = None
    start: str = ""
    """A line that says whether it would start from the current release or from scratch."""
    estimate: Estimate | None = None
    refusal: str = ""
    artifact: Any = Field(default=None, exclude=True)
    """The artifact that would be reused, or else the last one as the best guess at it, if there is one."""


class Plan(Record):
    """All that a run would do, in the order in which it would do it."""

    builds: list[PlanEntry]
    warnings: list[str]


def plan_of(project: Project, names: Sequence[str] = ()) -> Plan:
    """Return what `tidemill build` would do for these assets or products, or for all."""
    graph, planner = Graph.of(project.settings), _Planner(replace(project, read_only=True))
    for key in graph.select(names):
        if key in graph.steps:
            planner.materialize(graph.steps[key])
            planner.judge(graph.steps[key])
        else:
            planner.release(graph.steps[key.removesuffix("_release")])
    return Plan(builds=list(planner.planned.values()), warnings=list(dict.fromkeys(map(redact, planner.warnings))))


@dataclass
class _Planner:
    """Goes through the steps as `Run` does, under the same rules, and notes what would happen instead of doing it."""

    project: Project
    planned: dict[str, PlanEntry] = field(default_factory=dict)
    judged: dict[str, Judgement] = field(default_factory=dict)
    """The verdicts on each step whose artifact and evaluations are all in the store already."""
    warnings: list[str] = field(default_factory=list)
    resolved: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.s3 = partial(connect, self.project.settings.s3)
        self.gpus = cache(find_gpus)

    def materialize(self, step: Step) -> None:
        """Plan the step's own build, as `Run.materialize` would do it."""
        inputs = {each.key: self.planned[each.key] for each in step.inputs}
        releases = filter(None, (self.planned.get(release_of(key)) for key in step.releases))
        awaited = [each for each in releases if step.awaits_releases or each.action in ("release", "maybe")]
        judged = {each.key: self.judged[each.key] for each in gated_inputs(step) if each.key in self.judged}
        settled = [each.artifact.manifest for each in inputs.values() if each.action == "reuse"]
        refusal = _refusal(partial(require_buildable, self.project, step, judged, self._corpus(step), settled))
        inputs = {key: each for key, each in inputs.items() if key not in passed_over(step, judged)}
        for build in step.preparations:
            inputs[build.key] = self._plan_build(step, build, dict(inputs))
        self._plan_build(step, step.build, inputs, released_inputs(self.project, step), awaited, refusal)

    def judge(self, step: Step) -> None:
        """Plan the step's evaluations, and judge its gates now if every result is in the store already."""
        candidate = self.planned[step.key]

        def inputs_of(build: Build[Any]) -> dict[str, PlanEntry]:
            keys = [*(data.key for data in step.data_for(build)), *(each.key for each in step.preparations)]
            return {"candidate": candidate} | {key: self.planned[key] for key in keys}

        evaluations = [self._plan_build(step, build, inputs_of(build)) for build in step.evaluations]
        ledger, earlier = self.project.release_dir(step.key).read(), EarlierReleases()
        if step.comparison and candidate.action == "reuse":
            documents = (self._corpus(step) or candidate.artifact).manifest.documents
            earlier = earlier_releases(step.comparison, candidate.artifact, documents, ledger, self.project.store)
            if earlier.inputs:
                inputs = inputs_of(step.comparison.build) | comparison_inputs(evaluations, step)
                evaluations.append(self._plan_build(step, step.comparison.build, inputs, earlier.inputs))
        elif step.comparison and ledger.current and candidate.action not in _STOPPED:
            key = step.comparison.build.key
            reason = f"if {step.key} differs from v{ledger.current}, and can be compared with it"
            self.planned[key] = PlanEntry(key=key, action="maybe", reasons=[reason])
        if all(each.action == "reuse" for each in (candidate, *evaluations)):
            measured = [each.artifact for each in evaluations]
            self.judged[step.key] = judgement_of(self.project, step, candidate.artifact, measured, earlier.reason)

    def release(self, step: Step) -> None:
        """Plan the release of the step's artifact, as `Run.release` would do it."""
        key = release_of(step.key)
        if any(self.planned[build.key].action in _STOPPED for build in (step.build, *step.evaluations)):
            self.planned[key] = PlanEntry(key=key, action="blocked", reasons=[f"it needs {step.key} and its gates"])
            return
        try:
            action, reasons = self._predict_release(step)
            self.planned[key] = PlanEntry(key=key, action=action, reasons=reasons)
        except Refused as refusal:
            self.planned[key] = PlanEntry(key=key, action="refuse", reasons=["a gate or a guard"], refusal=str(refusal))

    def _predict_release(self, step: Step) -> tuple[Action, list[str]]:
        """Return what the release step would do and the reasons, or raise the refusal that it would meet."""
        candidate, releaser = self.planned[step.key], self.project.releaser(step.key, self.s3)
        ledger = releaser.release_dir.read()
        audit = audit_all(releaser.destinations, releaser.release_dir, ledger)
        self.warnings += map(str, audit.errors.values())
        if candidate.action == "reuse":
            require_releasable(Source(self.project, self.s3), candidate.artifact.manifest, self._corpus(step))
        if step.key in self.judged:
            self.judged[step.key].require_pass(f"{step.key} is not released.")
        also = [f"the unfinished v{ledger.intent} is finished first"] if ledger.intent else []
        ledger.current = ledger.intent or ledger.current
        digest = candidate.artifact.manifest.digest if candidate.action in ("reuse", "maybe") else None
        outcome = releaser.outcome_for(ledger, digest, {})  # the run reads the sources anew, so nothing supersedes it
        names = [each.name for each in releaser.destinations]
        if outcome == "released":
            gates = "" if step.key in self.judged else " if its gates pass"
            where = [f"to {listed(names)}"] if names else []
            return "release", [f"as v{releaser.next_version(ledger)}{gates}", *where, *also]
        behind = [name for name in names if name in audit.faults or ledger.published.get(name) != ledger.current]
        if behind and ledger.current:
            also.append(f"v{ledger.current} is published to {listed(behind)}")
        if outcome == "waiting":
            return "wait", [f"for `tidemill approve {step.key}`", *also]
        if candidate.action == "maybe":
            return "maybe", [f"as v{releaser.next_version(ledger)}, if {step.key} changes and its gates pass", *also]
        return "reuse", [f"v{ledger.current} stays current", *also]

    def _plan_build(
        self,
        step: Step,
        build: Build[Any],
        upstream: Mapping[str, PlanEntry],
        fixed: Inputs | None = None,
        awaited: Iterable[PlanEntry] = (),
        refusal: str = "",
    ) -> PlanEntry:
        """Add the entry for one build to the plan, and return it.

        `fixed` are inputs that no step of this run makes, and `awaited` are the releases that may replace them.
        """
        inputs = {name: each.artifact for name, each in upstream.items() if each.artifact} | dict(fixed or {})
        pending = [each for each in (*upstream.values(), *awaited) if each.action != "reuse"]
        try:
            planned = self._predict_build(step, build, inputs, pending, has_all_inputs=upstream.keys() <= inputs.keys())
        except TidemillError as error:
            last = self.project.store.find_latest(build.key)
            planned = PlanEntry(key=build.key, action="refuse", refusal=redact(str(error)), artifact=last)
        refusal = planned.refusal or refusal
        stopped = [each.key for each in pending if each.action in ("refuse", "blocked", "wait")]
        if refusal:
            planned = planned.model_copy(update={"action": "refuse", "refusal": refusal})
        elif stopped:
            planned = planned.model_copy(update={"action": "blocked", "reasons": [f"it needs {listed(stopped)}"]})
        self.planned[build.key] = planned
        return planned

    def _predict_build(
        self, step: Step, build: Build[Any], inputs: Inputs, pending: list[PlanEntry], has_all_inputs: bool
    ) -> PlanEntry:
        """Return whether the build would be reused or run, and why.

        An input that is yet to be built is taken as it last was. If the result is stale even then, it is certain to
        be built; otherwise it is a `maybe`.
        """
        project, last = self.project, self.project.store.find_latest(build.key)
        lookup = Lookup(project.store, self.s3, self.warnings.append, model_inputs(step, build, inputs))
        resolved = resolved_for(project, build, lookup)
        asked = request_for(project, step, build, inputs, resolved)
        self.resolved[build.key] = asked.resolved
        request, stored = find_reusable(project, build, asked, inputs) if has_all_inputs else (asked, None)
        if stored and not pending:
            earlier = last and last.manifest.fingerprint != stored.manifest.fingerprint
            reasons = ["an earlier artifact has these settings and inputs"] if earlier else []
            return PlanEntry(key=build.key, action="reuse", reasons=reasons, artifact=stored)
        if stored:
            keys = listed([each.key for each in pending], "or")
            reasons = [f"if its input {keys} changes{' enough for a new draw' if build.keep else ''}"]
        elif request != asked:
            reasons = ["it was started from a release that saw a document which is gone"]
        elif last:
            reasons = list(changes_since(last.manifest, project, build, resolved, inputs))
            if len(reasons) > _MOST_REASONS:
                reasons[_MOST_REASONS:] = [f"and {len(reasons) - _MOST_REASONS} more changes"]
            reasons = reasons or [_other_reason(last, request)]
        else:
            was_built = project.store.refs.latest(build.key)
            reasons = ["its last artifact has left the store" if was_built else "never built"]
        place = place_of(project.settings.execution, step.group, settings_for(project, build), self.gpus)
        if place.lack:
            self.warnings.append(place.lack)
        estimate = estimate_of(project, step, build, self.resolved, inputs, place) if build.estimate else None
        return PlanEntry(
            key=build.key,
            action="maybe" if stored else "build",
            reasons=reasons,
            place=place,
            start=self._describe_start(build, request, inputs, settled=not pending) if has_all_inputs else "",
            estimate=estimate,
            refusal=estimate.refusal if estimate else "",
            artifact=stored or (last and _with_todays_recipe(last, request)),
        )

    def _describe_start(self, build: Build[Any], request: BuildRequest, inputs: Inputs, settled: bool) -> str:
        """Return a line on whether the build would start from the current release, if it is a build that can."""
        if not build.warm_start:
            return ""
        because = with_warm_start(self.project, build, request, inputs).cold_because
        if because:
            return f"from scratch: {because}"
        start = f"from the release v{self.project.release_dir(build.key).read().current}"
        return start if settled else f"{start}, unless it saw a document that is gone, or a full run is due"

    def _corpus(self, step: Step) -> Artifact | None:
        """Return the corpus that the step is built from, if the run would reuse it unchanged."""
        corpus = self.planned.get(CORPUS.key) if _descends_from(step, CORPUS.key) else None
        return corpus.artifact if corpus and corpus.action == "reuse" else None


def _refusal(check: Callable[[], None]) -> str:
    """Return the message with which the check refuses, or nothing if it passes."""
    try:
        check()
    except TidemillError as error:
        return str(error)
    return ""


def _with_todays_recipe(last: Artifact, request: BuildRequest) -> Artifact:
    """Return the last artifact with today's settings and versions, as the best guess at the one to be built."""
    recipe = {name: getattr(request, name) for name in ("version", "basis", "settings", "resolved")}
    return replace(last, manifest=last.manifest.model_copy(update=recipe))


def _descends_from(step: Step, key: str) -> bool:
    return any(each.key == key or _descends_from(each, key) for each in step.inputs)


def _other_reason(last: Artifact, request: BuildRequest) -> str:
    """Return why the last artifact is not reused, when no setting, file or input has changed."""
    if last.manifest.basis != request.basis:
        return "tidemill has dropped a setting since"
    if last.manifest.inputs.keys() != request.inputs.keys():
        return "it has other inputs now"
    return "its last result was provisional, and is tried again"
