"""The page's first lines: the verdict, and what was proven, what failed and what was never measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tidemill.core.views import counted, listed
from tidemill.report.parts import Section
from tidemill.report.standing import Standing


@dataclass(frozen=True)
class Headline:
    verdict: Standing
    findings: dict[str, list[str]]
    """Under "Proven", "Failed" and "Never measured", a line for each section that has any."""


def headline(sections: Sequence[Section]) -> Headline:
    findings = {
        "Proven": [f"{each.name}: {', '.join(each.proven)}" for each in sections if each.proven],
        "Failed": [f"{each.name}: {text}" for each in sections if (text := " ".join(_failures(each)))],
        "Never measured": [f"{each.name}: {'; '.join(each.unmeasured)}" for each in sections if each.unmeasured],
    }
    return Headline(_verdict(sections), findings)


def _failures(section: Section) -> Iterator[str]:
    standing = section.standing
    if standing and not standing.sound and standing.tone != "none":
        yield standing.text
    yield from (f"{each.gate}, which only warns: {each.text.rstrip('.')}." for each in section.warnings)


def _verdict(sections: Sequence[Section]) -> Standing:
    standings = {each.name: each.standing for each in sections if each.standing}
    if refused := [name for name, each in standings.items() if each.word == "Refused"]:
        sound = [name for name, each in standings.items() if each.sound]
        return Standing(
            "bad", f"Do not ship the new {listed(refused)}", f"The {listed(sound)} can ship." if sound else ""
        )
    if all(each.tone == "none" for each in standings.values()):
        return Standing("none", "Nothing has been built yet", "Run `tidemill build`.")
    if open_ := {name: each for name, each in standings.items() if not each.sound}:
        text = " ".join(f"{name.capitalize()}: {each.word.lower()}." for name, each in open_.items())
        return Standing(
            "bad" if any(each.tone == "bad" for each in open_.values()) else "caution", "Not ready to ship", text
        )
    text = "Every product passes its blocking gates."
    if warnings := {each.gate for section in sections for each in section.warnings}:
        return Standing("caution", f"Ready to ship, with {counted(len(warnings), 'warning')}", text, sound=True)
    return Standing("good", "Ready to ship", text, sound=True)
