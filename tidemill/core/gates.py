"""Gates, which decide from an artifact's metrics and the user's thresholds whether it is good enough."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tidemill.core.settings import Record
from tidemill.core.views import shown

Metrics = Mapping[str, Any]
Mode = Literal["block", "warn", "off"]
Status = Literal["passed", "warned", "failed", "not_applicable"]
NOT_ASKED_FOR = "not asked for: "
"""Opens the text of an optional gate that the user has given no threshold."""
NOT_MEASURED = "not measured: "
"""The start of the text of a gate that warns because it had no data to measure with."""


class Finding(Record):
    """The result of a gate's check. Its text is published with a release, so it never quotes the user's data."""

    status: Status
    text: str
    figure: float | None = None
    threshold: float | None = None


class Verdict(Finding):
    """A gate's finding after the user's mode ("block", "warn" or "off") is applied. Only `failed` blocks."""

    gate: str
    mode: Mode


Judge = Callable[[Metrics, Any], Finding]


@dataclass(frozen=True)
class Gate:
    """A named check of an artifact's metrics, with its default mode: to block a release, to warn, or to be off."""

    name: str
    description: str
    judge: Judge
    mode: Mode
    table: str = ""
    """The table of settings with its thresholds, if that is not the table of the build that it judges."""

    def verdict(self, metrics: Metrics, thresholds: Any, mode: Mode | None = None) -> Verdict:
        """Check the metrics against the thresholds, and apply the user's mode, or else the gate's default."""
        mode = mode or self.mode
        finding = not_applicable("turned off") if mode == "off" else self.judge(metrics, thresholds)
        status = "warned" if finding.status == "failed" and mode == "warn" else finding.status
        return Verdict(**finding.model_dump(exclude={"status"}), status=status, gate=self.name, mode=mode)


def gate(mode: Mode = "block", table: str = "") -> Callable[[Judge], Gate]:
    """Return a decorator that turns a function into a `Gate`, whose name and docstring Dagster then shows."""
    return lambda judge: Gate(judge.__name__, " ".join((judge.__doc__ or "").split()), judge, mode, table)


def at_least(what: str, figure: float | None, threshold: float) -> Finding:
    """Return a finding that passes if the figure is at or above the threshold. A missing figure fails."""
    return _held_to(what, figure, "at least", threshold, figure is not None and figure >= threshold)


def at_most(what: str, figure: float | None, threshold: float) -> Finding:
    """Return a finding that passes if the figure is at or below the threshold. A missing figure fails."""
    return _held_to(what, figure, "at most", threshold, figure is not None and figure <= threshold)


def too_little(what: str, have: int, need: int, remedy: str) -> Finding:
    """Return a failed finding which says that there is too little data to judge by."""
    text = f"too little data: {have:,} {what}, and it needs {need:,}. {remedy}"
    return Finding(status="failed", text=text, figure=have, threshold=need)


def not_applicable(reason: str) -> Finding:
    """Return a finding which says that the gate does not apply, and so neither passes nor fails."""
    return Finding(status="not_applicable", text=reason)


def with_remedy(finding: Finding, remedy: str) -> Finding:
    """Add the remedy to a finding's text, if it failed."""
    if finding.status != "failed":
        return finding
    return finding.model_copy(update={"text": f"{finding.text.rstrip('. ')}. {remedy}"})


def worst(*findings: Finding) -> Finding:
    """Combine findings into one that has the worst status among them, and the text of all with that status."""
    order = ("failed", "warned", "passed", "not_applicable")
    gravest = min(findings, key=lambda finding: order.index(finding.status))
    text = "; ".join(finding.text for finding in findings if finding.status == gravest.status)
    return gravest.model_copy(update={"text": text})


def _held_to(what: str, figure: float | None, relation: str, threshold: float, holds: bool) -> Finding:
    # Rounding can leave a figure that is exactly at the threshold just short of it.
    holds = holds or (figure is not None and math.isclose(figure, threshold, rel_tol=1e-12))
    # A manifest stores NaN and infinity as null, which no threshold accepts.
    value = "not a finite number" if figure is None else shown(figure)
    text = f"{what} is {value} ({'' if holds else 'must be '}{relation} {shown(threshold)})"
    return Finding(status="passed" if holds else "failed", text=text, figure=figure, threshold=threshold)
