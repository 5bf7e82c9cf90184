"""The rules that a run and a plan share: how an artifact is judged, and what may be built or released."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from tidemill.core.gates import Verdict
from tidemill.core.release.releaser import Judgement
from tidemill.core.step import Step
from tidemill.core.store import Artifact, Manifest
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.sources.deletions import Source, require_undeleted
from tidemill.engine.sources.losses import input_manifests, require_confirmed

T = TypeVar("T")
_NOT_USED = "The stock model is used in its place."


def judgement_of(
    project: Project, step: Step, candidate: Artifact, evaluations: Sequence[Artifact], not_compared: str
) -> Judgement:
    """Return the gates' verdicts on the metrics of an artifact and its evaluations, under the project's thresholds.

    `not_compared` is the reason that the step's comparison with earlier releases did not run, if it did not.
    """
    metrics = dict(candidate.metrics) | ({"not_compared": not_compared} if not_compared else {})
    for evaluation in evaluations:
        metrics |= {name: value for name, value in evaluation.metrics.items() if name != "summary"}
    modes = project.settings.gates.get(step.key, {})
    verdicts = [
        gate.verdict(metrics, getattr(project.settings, gate.table or step.build.sections[0]), modes.get(gate.name))
        for gate in step.gates
    ]
    return Judgement([_as_advice(each) for each in verdicts] if step.optional else verdicts, metrics, evaluations)


def _as_advice(verdict: Verdict) -> Verdict:
    """Return a verdict on an optional step, which only warns where another step's would fail."""
    if not _rules_out(verdict):
        return verdict
    return verdict.model_copy(update={"status": "warned", "text": f"{verdict.text.rstrip('.')}. {_NOT_USED}"})


def passed_over(step: Step, judged: Mapping[str, Judgement]) -> set[str]:
    """Return the keys of the optional inputs that the step does without, since they have not passed their gates."""
    optional = (each.key for each in step.inputs if each.optional and each.key in judged)
    return {key for key in optional if any(map(_rules_out, judged[key].verdicts))}


def _rules_out(verdict: Verdict) -> bool:
    return verdict.mode == "block" and verdict.status in ("failed", "warned")


def gated_inputs(step: Step) -> Sequence[Step]:
    """Return the inputs that must pass their gates before the step is built."""
    return step.inputs if step.needs_passed_inputs else ()


def require_buildable(
    project: Project, step: Step, judged: Mapping[str, Judgement], corpus: Artifact | None, inputs: Iterable[Manifest]
) -> None:
    """Refuse to build from an input that fails a gate, or to build a product from a source that has shrunk."""
    for key, judgement in judged.items():
        judgement.require_pass(f"{step.key} is not built from this {key}.")
    if step.key in RELEASED_KEYS:
        require_confirmed(project, step.key, corpus, inputs)


def require_releasable(source: Source, candidate: Manifest, corpus: Artifact | None) -> None:
    """Refuse to release what was built from a source that has shrunk, or from a document that has been deleted."""
    project = source.project
    require_confirmed(project, candidate.key, corpus, input_manifests(project.store, candidate))
    ledger = project.release_dir(candidate.key).read()
    current = ledger.release(ledger.current)
    if not current or current.digest != candidate.digest:
        require_undeleted(source, candidate, corpus.manifest if corpus else None)


def comparison_inputs(evaluations: Sequence[T], step: Step) -> dict[str, T]:
    """Return a step's evaluations by the names that its comparison expects: `evaluation`, and then their keys."""
    names = ["evaluation", *(build.key for build in step.evaluations[1:])]
    return dict(zip(names, evaluations, strict=True))
