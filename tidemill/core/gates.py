"""A gate is a cheap function of metrics and thresholds."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tidemill.core.settings import Record
from tidemill.core.views import shown

Metrics = Mapping[str, Any]
Mode = Literal["block", "warn", "off"]
Status = Literal["passed", "warned", "failed", "not_applicable"]
NOT_MEASURED = "not measured: "
"""Opens the text of a gate that warns because it had nothing to measure with."""


class Finding(Record):
    """What a gate saw. The text is published with a release, so it never quotes the user's data."""

    status: Status
    text: str
    figure: float | None = None
    threshold: float | None = None


class Verdict(Finding):
    """A finding under the mode that the user chose. Only `failed` blocks."""

    gate: str
    mode: Mode


Judge = Callable[[Metrics, Any], Finding]


@dataclass(frozen=True)
class Gate:
    name: str
    description: str
    judge: Judge
    mode: Mode

    def verdict(self, metrics: Metrics, thresholds: Any, mode: Mode | None = None) -> Verdict:
        mode = mode or self.mode
        finding = not_applicable("turned off") if mode == "off" else self.judge(metrics, thresholds)
        status = "warned" if finding.status == "failed" and mode == "warn" else finding.status
        return Verdict(**finding.model_dump(exclude={"status"}), status=status, gate=self.name, mode=mode)


def gate(mode: Mode = "block") -> Callable[[Judge], Gate]:
    """Make a gate of a function; its name and docstring are what Dagster shows."""
    return lambda judge: Gate(judge.__name__, " ".join((judge.__doc__ or "").split()), judge, mode)


def at_least(what: str, figure: float | None, threshold: float) -> Finding:
    return _held_to(what, figure, "at least", threshold, figure is not None and figure >= threshold)


def at_most(what: str, figure: float | None, threshold: float) -> Finding:
    return _held_to(what, figure, "at most", threshold, figure is not None and figure <= threshold)


def too_little(what: str, have: int, need: int, remedy: str) -> Finding:
    text = f"too little data: {have:,} {what}, and it needs {need:,}. {remedy}"
    return Finding(status="failed", text=text, figure=have, threshold=need)


def not_applicable(reason: str) -> Finding:
    return Finding(status="not_applicable", text=reason)


def with_remedy(finding: Finding, remedy: str) -> Finding:
    """Add the remedy to a finding's text, if it failed."""
    if finding.status != "failed":
        return finding
    return finding.model_copy(update={"text": f"{finding.text.rstrip('. ')}. {remedy}"})


def worst(*findings: Finding) -> Finding:
    """One finding for several: the gravest, with the text of all that are as grave."""
    order = ("failed", "warned", "passed", "not_applicable")
    gravest = min(findings, key=lambda finding: order.index(finding.status))
    text = "; ".join(finding.text for finding in findings if finding.status == gravest.status)
    return gravest.model_copy(update={"text": text})


def _held_to(what: str, figure: float | None, relation: str, threshold: float, holds: bool) -> Finding:
    # A difference of two shares that is exactly the threshold may come out a last bit short of it.
    holds = holds or (figure is not None and math.isclose(figure, threshold, rel_tol=1e-12))
    # A manifest stores NaN and infinity as null, which no threshold accepts.
    value = "not a finite number" if figure is None else shown(figure)
    text = f"{what} is {value} ({'' if holds else 'must be '}{relation} {shown(threshold)})"
    return Finding(status="passed" if holds else "failed", text=text, figure=figure, threshold=threshold)
