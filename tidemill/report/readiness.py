"""Deciding whether a product can ship, and whether answering with the released products works."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tidemill.core.errors import Refused
from tidemill.core.gates import Verdict
from tidemill.core.release.ledger import Ledger
from tidemill.core.store.artifact import read_earlier
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.engine.running.history import Attempt
from tidemill.engine.sources.deletions import corpus_manifest, require_undeleted
from tidemill.engine.sources.live_state import DestinationFault, LiveState
from tidemill.report.evidence import JudgedArtifact

Tone = Literal["good", "caution", "bad", "none"]


@dataclass(frozen=True)
class Readiness:
    """Whether something can ship, as a short label and a sentence that says why."""

    tone: Tone
    """The colour in which the page shows it."""
    label: str
    """A word or two, such as "Refused" or "Released v3"."""
    text: str
    can_ship: bool = False
    """True if nothing is known that keeps it from shipping."""


@dataclass(frozen=True)
class ProductState:
    """All that the report knows of one product when it decides whether the product can ship."""

    key: str
    ledger: Ledger
    candidate: JudgedArtifact | None
    """The product's newest artifact."""
    verdicts: Sequence[Verdict]
    """The verdicts on the candidate and on the artifacts that it is built from."""
    attempts: Mapping[str, Attempt]
    """The last attempt at each of the product's assets, by key."""
    destination_faults: Sequence[DestinationFault]


def product_readiness(state: ProductState, live: LiveState) -> Readiness:
    """Return whether the product can ship. If it cannot, the label is that of the gravest obstacle."""
    key, ledger, candidate = state.key, state.ledger, state.candidate
    current = ledger.release(ledger.current)
    obstacles = list(_obstacles(state, live))
    if obstacles:
        stays = f"v{current.version} stays current." if current else "There is no release to ship."
        texts = dict.fromkeys(each.text for each in obstacles)
        return replace(obstacles[0], text=" ".join([*texts, stays]))
    if not candidate:
        return Readiness("none", "Not built", f"Run `tidemill build {key}_release`.")
    warned = describe_gates(state.verdicts, "warned")
    if current and current.digest == candidate.manifest.digest:
        passed = sum(each.status == "passed" for each in candidate.verdicts)
        text = warned or f"It passed {counted(passed, 'gate')}."
        return Readiness("caution" if warned else "good", f"Released v{current.version}", text, can_ship=True)
    label, command = ("Awaits approval", f"approve {key}") if ledger.waiting else ("Ready", f"build {key}_release")
    text = f"{warned} It passes its blocking gates, and `tidemill {command}` releases it."
    return Readiness("caution" if warned else "good", label, text.strip(), can_ship=True)


def _obstacles(state: ProductState, live: LiveState) -> Iterator[Readiness]:
    """Yield each thing that keeps the product from shipping, the gravest first."""
    key, ledger, candidate = state.key, state.ledger, state.candidate
    refusals = (each.cause for each in state.attempts.values() if each.state == "refused")
    refusal = describe_gates(state.verdicts, "failed") or ledger.refusal or next(refusals, "")
    if refusal:
        yield Readiness("bad", "Refused", refusal)
    if ledger.intent:
        yield Readiness("caution", "Unfinished", f"v{ledger.intent} is not at every destination yet.")
    for name, attempt in state.attempts.items():
        if attempt.state == "failed":
            yield _failed_run(name, attempt)
        elif attempt.state == "running":
            yield Readiness("caution", "Building", f"A run is at {name}.")
    yield from (Readiness("bad", "Not published", each.text) for each in state.destination_faults if each.certain)
    if ledger.held:
        yield Readiness("caution", "Rolled back", f"Releases are held until `tidemill approve {key}`.")
    if candidate:
        yield from _source_obstacles(state, candidate, live)
        if not candidate.judged:
            yield Readiness("caution", "Not measured", "No run has judged its newest artifact.")


def _source_obstacles(state: ProductState, candidate: JudgedArtifact, live: LiveState) -> Iterator[Readiness]:
    """Yield each way in which the newest artifact or the current release no longer agrees with the source."""
    key, store, source = state.key, live.project.store, live.source
    current = state.ledger.release(state.ledger.current)
    newest = store.refs.latest(key) or current
    sources = newest.sources if newest else {}
    again = f"Run `tidemill build {key}_release`."
    if not current or current.digest != candidate.manifest.digest:
        if current and read_earlier(sources, current.sources):
            text = f"v{current.version} read the sources later than its newest artifact. {again}"
            yield Readiness("caution", "Superseded", text)
        try:
            require_undeleted(source, candidate.manifest, corpus_manifest(store, sources))
        except Refused:
            text = f"Its newest artifact saw a document that is now deleted. {again}"
            yield Readiness("caution", "Out of date", text)
    elif deleted := source.deleted_from(key, current):
        what = f"{counted(len(deleted), 'document')} since deleted or replaced"
        yield Readiness("caution", "Out of date", f"v{current.version} saw {what}. {again}")
    if CORPUS.key in sources and source.listing_error:
        yield Readiness("caution", "Source unreadable", f"Its documents may have been deleted. {source.listing_error}")


def _failed_run(key: str, attempt: Attempt) -> Readiness:
    return Readiness("bad", "Last run failed", f"The last run failed at {key}. {attempt.cause}".strip())


def answering_readiness(measured: JudgedArtifact | None, attempts: Mapping[str, Attempt]) -> Readiness | None:
    """Return what has failed in answering with the released models together, or None if nothing has."""
    for name, attempt in attempts.items():
        if attempt.state == "failed":
            return _failed_run(name, attempt)
    if not measured:
        return None
    metrics = measured.metrics
    if failed := describe_gates(measured.verdicts, "failed"):
        return Readiness("bad", "Failed", failed)
    if metrics["questions"] and not metrics["released"]["right_cited"]:
        text = f"None of {counted(metrics['questions'], 'question')} found its passage."
        return Readiness("bad", "Nothing found", text)
    if metrics["answers"] and not metrics["released"]["right_answers"]:
        return Readiness("bad", "No answer right", f"None of {counted(metrics['answers'], 'answer')} was right.")
    return None


def describe_gates(verdicts: Sequence[Verdict], status: str) -> str:
    """Return a sentence for each gate that has this status, with what the gate measured."""
    return " ".join(f"{each.gate}: {each.text.rstrip('.')}." for each in verdicts if each.status == status)
