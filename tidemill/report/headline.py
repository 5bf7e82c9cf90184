"""The page's first lines: the verdict, and what was proven, what failed and what was never measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tidemill.core.views import counted, listed
from tidemill.report.parts import Section
from tidemill.report.readiness import Readiness


@dataclass(frozen=True)
class Headline:
    """The top of the report: whether the project can ship, and the findings behind that verdict."""

    verdict: Readiness
    findings: dict[str, list[str]]
    """The lines under "Proven", "Failed" and "Never measured": one for each section that has something there."""


def headline(sections: Sequence[Section]) -> Headline:
    """Return the report's verdict and findings, summed up from its sections."""
    failures = {each.name: " ".join(_failures(each)) for each in sections}
    findings = {
        "Proven": [f"{each.name}: {', '.join(each.proven)}" for each in sections if each.proven],
        "Failed": [f"{name}: {text}" for name, text in failures.items() if text],
        "Never measured": [f"{each.name}: {'; '.join(each.unmeasured)}" for each in sections if each.unmeasured],
    }
    return Headline(_verdict(sections), findings)


def _failures(section: Section) -> Iterator[str]:
    readiness = section.readiness
    if readiness and not readiness.can_ship and readiness.tone != "none":
        yield readiness.text
    yield from (f"{each.gate}, which only warns: {each.text.rstrip('.')}." for each in section.warnings)


def _verdict(sections: Sequence[Section]) -> Readiness:
    """Return the readiness of the whole project, which is that of its least ready part."""
    parts = {each.name: each.readiness for each in sections if each.readiness}
    refused = [name for name, each in parts.items() if each.label == "Refused"]
    ready = [name for name, each in parts.items() if each.can_ship]
    not_ready = {name: each for name, each in parts.items() if not each.can_ship}
    warnings = {each.gate for section in sections for each in section.warnings}
    if refused:
        text = f"The {listed(ready)} can ship." if ready else ""
        return Readiness("bad", f"Do not ship the new {listed(refused)}", text)
    if all(each.tone == "none" for each in parts.values()):
        return Readiness("none", "Nothing has been built yet", "Run `tidemill build`.")
    if not_ready:
        text = " ".join(f"{name.capitalize()}: {each.label.lower()}." for name, each in not_ready.items())
        is_bad = any(each.tone == "bad" for each in not_ready.values())
        return Readiness("bad" if is_bad else "caution", "Not ready to ship", text)
    text = "Every product passes its blocking gates."
    if warnings:
        return Readiness("caution", f"Ready to ship, with {counted(len(warnings), 'warning')}", text, can_ship=True)
    return Readiness("good", "Ready to ship", text, can_ship=True)
