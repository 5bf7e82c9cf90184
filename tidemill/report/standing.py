"""Whether a product can ship, in a word and a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tidemill.gates import Verdict
from tidemill.release.ledger import Ledger
from tidemill.report.evidence import Evidence
from tidemill.views import counted

Tone = Literal["good", "caution", "bad", "none"]


@dataclass(frozen=True)
class Standing:
    tone: Tone
    word: str
    text: str
    sound: bool = False
    """Its newest artifact has passed every blocking gate."""


def standing_of(key: str, ledger: Ledger, candidate: Evidence | None, before: Sequence[Verdict], lost: int) -> Standing:
    """`before` are the gates of what it is built from, and `lost` the current release's documents that are gone."""
    current = ledger.release(ledger.current)
    stays = f"v{current.version} stays current." if current else "There is no release to ship."
    if lost and current:
        stays += f" It saw {counted(lost, 'document')} that the corpus no longer has."
    verdicts = [*before, *(candidate.verdicts if candidate else ())]
    if failed := _said(verdicts, "failed"):
        return Standing("bad", "Refused", f"{failed} {stays}")
    if ledger.refusal:
        return Standing("bad", "Refused", f"{ledger.refusal} {stays}")
    if not candidate:
        return Standing("none", "Not built", f"Run `tidemill build {key}_release`.")
    if ledger.intent:
        return Standing("caution", "Unfinished", f"v{ledger.intent} is not at every destination yet. {stays}")
    if ledger.held:
        return Standing("caution", "Rolled back", f"{stays} Releases are held until `tidemill approve {key}`.")
    warned = _said(verdicts, "warned")
    if current and current.digest == candidate.manifest.digest:
        if lost:
            return Standing("caution", "Out of date", f"{stays} Run `tidemill build {key}_release`.")
        passed = sum(each.status == "passed" for each in current.verdicts)
        text = warned or f"It passed {counted(passed, 'gate')}."
        return Standing("caution" if warned else "good", f"Released v{current.version}", text, sound=True)
    if not candidate.measured:
        return Standing("caution", "Not measured", f"The last run ended before its evaluation did. {stays}")
    word, command = ("Awaits approval", f"approve {key}") if ledger.waiting else ("Ready", f"build {key}_release")
    text = f"{warned} It passes its blocking gates, and `tidemill {command}` releases it."
    return Standing("caution" if warned else "good", word, text.strip(), sound=True)


def headline(standings: dict[str, Standing], warnings: Sequence[str]) -> Standing:
    """For all products, by their names. `warnings` are gates."""
    if refused := [name for name, each in standings.items() if each.tone == "bad"]:
        rest = len(standings) - len(refused)
        sound = sum(each.sound for each in standings.values())
        text = f"Of the {counted(rest, 'other product')}, {sound} can ship." if rest else "The reason is below."
        return Standing("bad", f"Do not ship the new {_listed(refused)}", text)
    if all(each.tone == "none" for each in standings.values()):
        return Standing("none", "Nothing has been built yet", "Run `tidemill build`.")
    if open_ := [name for name, each in standings.items() if not each.sound]:
        return Standing("caution", "Not ready to ship", f"See the {_listed(open_)} below.")
    text = "Every product passes its blocking gates."
    if warnings:
        text += f" Warned by {_listed(warnings)}."
        return Standing("caution", f"Ready to ship, with {counted(len(warnings), 'warning')}", text, sound=True)
    return Standing("good", "Ready to ship", text, sound=True)


def _said(verdicts: Sequence[Verdict], status: str) -> str:
    return " ".join(f"{each.gate}: {each.text.rstrip('.')}." for each in verdicts if each.status == status)


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
