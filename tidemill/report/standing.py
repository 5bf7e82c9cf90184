"""Whether a product, or the stack of them, can ship: in a word and a sentence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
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
from tidemill.report.evidence import Evidence

Tone = Literal["good", "caution", "bad", "none"]


@dataclass(frozen=True)
class Standing:
    tone: Tone
    word: str
    text: str
    sound: bool = False
    """Nothing that is known keeps it from shipping."""


@dataclass(frozen=True)
class Facts:
    """All that is known of one product."""

    key: str
    ledger: Ledger
    candidate: Evidence | None
    """Its newest artifact."""
    verdicts: Sequence[Verdict]
    """Those of the candidate, and of what it is built from."""
    attempts: Mapping[str, Attempt]
    """By key, the last at each of its assets."""
    destination_faults: Sequence[DestinationFault]


def standing_of(facts: Facts, live: LiveState) -> Standing:
    key, ledger, candidate = facts.key, facts.ledger, facts.candidate
    current = ledger.release(ledger.current)
    if obstacles := list(_obstacles(facts, live)):
        tone, word, _ = obstacles[0]
        stays = f"v{current.version} stays current." if current else "There is no release to ship."
        return Standing(tone, word, " ".join([*dict.fromkeys(text for *_, text in obstacles), stays]))
    if not candidate:
        return Standing("none", "Not built", f"Run `tidemill build {key}_release`.")
    warned = said(facts.verdicts, "warned")
    if current and current.digest == candidate.manifest.digest:
        passed = sum(each.status == "passed" for each in candidate.verdicts)
        text = warned or f"It passed {counted(passed, 'gate')}."
        return Standing("caution" if warned else "good", f"Released v{current.version}", text, sound=True)
    word, command = ("Awaits approval", f"approve {key}") if ledger.waiting else ("Ready", f"build {key}_release")
    text = f"{warned} It passes its blocking gates, and `tidemill {command}` releases it."
    return Standing("caution" if warned else "good", word, text.strip(), sound=True)


def _obstacles(facts: Facts, live: LiveState) -> Iterator[tuple[Tone, str, str]]:
    """Yield all that keeps the product from shipping, the gravest first."""
    key, ledger, candidate = facts.key, facts.ledger, facts.candidate
    refusals = (each.cause for each in facts.attempts.values() if each.state == "refused")
    if refusal := said(facts.verdicts, "failed") or ledger.refusal or next(refusals, ""):
        yield "bad", "Refused", refusal
    if ledger.intent:
        yield "caution", "Unfinished", f"v{ledger.intent} is not at every destination yet."
    for name, attempt in facts.attempts.items():
        if attempt.state == "failed":
            yield "bad", "Last run failed", f"The last run failed at {name}. {attempt.cause}".strip()
        elif attempt.state == "running":
            yield "caution", "Building", f"A run is at {name}."
    yield from (("bad", "Not published", each.text) for each in facts.destination_faults if each.certain)
    if ledger.held:
        yield "caution", "Rolled back", f"Releases are held until `tidemill approve {key}`."
    if candidate:
        yield from _against_the_source(facts, candidate, live)
        if not candidate.judged:
            yield "caution", "Not measured", "No run has judged its newest artifact."


def _against_the_source(facts: Facts, candidate: Evidence, live: LiveState) -> Iterator[tuple[Tone, str, str]]:
    key, store, source = facts.key, live.project.store, live.source
    current, reference = facts.ledger.release(facts.ledger.current), store.refs.latest(key)
    sources = reference.sources if reference else current.sources if current else {}
    again = f"Run `tidemill build {key}_release`."
    if not current or current.digest != candidate.manifest.digest:
        if current and read_earlier(sources, current.sources):
            yield (
                "caution",
                "Superseded",
                f"v{current.version} read the sources later than its newest artifact. {again}",
            )
        try:
            require_undeleted(source, candidate.manifest, corpus_manifest(store, sources))
        except Refused:
            yield "caution", "Out of date", f"Its newest artifact saw a document that is now deleted. {again}"
    elif deleted := source.deleted_from(key, current):
        what = f"{counted(len(deleted), 'document')} since deleted or replaced"
        yield "caution", "Out of date", f"v{current.version} saw {what}. {again}"
    if CORPUS.key in sources and source.listing_error:
        yield "caution", "Source unreadable", f"Its documents may have been deleted. {source.listing_error}"


def standing_of_stack(measured: Evidence | None, attempts: Mapping[str, Attempt]) -> Standing | None:
    """Return what speaks against the releases as one stack, if anything does."""
    for name, attempt in attempts.items():
        if attempt.state == "failed":
            return Standing("bad", "Last run failed", f"The last run failed at {name}. {attempt.cause}".strip())
    if not measured:
        return None
    metrics = measured.metrics
    if failed := said(measured.verdicts, "failed"):
        return Standing("bad", "Failed", failed)
    if metrics["questions"] and not metrics["released"]["right_cited"]:
        return Standing(
            "bad", "Nothing found", f"None of {counted(metrics['questions'], 'question')} found its passage."
        )
    if metrics["answers"] and not metrics["released"]["right_answers"]:
        return Standing("bad", "No answer right", f"None of {counted(metrics['answers'], 'answer')} was right.")
    return None


def said(verdicts: Sequence[Verdict], status: str) -> str:
    return " ".join(f"{each.gate}: {each.text.rstrip('.')}." for each in verdicts if each.status == status)
