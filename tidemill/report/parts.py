"""What the page is made of, as plain data: sections, and in them tables of figures and of gates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tidemill.core.gates import NOT_MEASURED, Verdict
from tidemill.core.release.ledger import Release
from tidemill.core.store import Manifest
from tidemill.core.views import Table
from tidemill.report.plots import Plot, plot
from tidemill.report.standing import Standing

_MOST_ROWS_UNFOLDED = 8


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: Sequence[Mapping[str, Any]]
    unfolded: bool = False

    @property
    def columns(self) -> list[str]:
        """Those with something in them."""
        named = dict.fromkeys(column for row in self.rows for column in row)
        return [column for column in named if any(row.get(column) not in (None, "") for row in self.rows)]


@dataclass(frozen=True)
class Gates:
    title: str
    verdicts: Sequence[Verdict]
    unfolded: bool = True
    earlier: Release | None = None
    """Its figures stand beside these."""

    def earlier_figure(self, gate: str) -> float | None:
        return next(
            (each.figure for each in (self.earlier.verdicts if self.earlier else ()) if each.gate == gate), None
        )


@dataclass
class Section:
    name: str
    description: str
    standing: Standing | None = None
    lead: str = ""
    """Its line in the overview."""
    summaries: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    comparison: Sheet | None = None
    gates: list[Gates] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    trends: list[Plot] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)
    proven: list[str] = field(default_factory=list)
    warnings: list[Verdict] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)

    def tally(self, verdicts: Sequence[Verdict]) -> None:
        """Sort gates for the page's first lines. Those that failed are in the standing."""
        for each in verdicts:
            if each.status == "passed":
                self.proven.append(each.gate)
            elif each.status == "not_applicable" or each.text.startswith(NOT_MEASURED):
                self.unmeasured.append(f"{each.gate} ({each.text.removeprefix(NOT_MEASURED).rstrip('.')})")
            elif each.status == "warned":
                self.warnings.append(each)

    def show(self, manifest: Manifest, *, unfolded: bool) -> None:
        """Its summary and whatever views it has."""
        self.summaries.append((manifest.key, manifest.metrics.get("summary", "")))
        self.lead = self.lead or self.summaries[-1][1]
        for name, view in manifest.views.items():
            if not isinstance(view, Table):
                self.plots += filter(None, [plot(title_of(name), view)])
            elif unfolded:
                first, rest = view.rows[:_MOST_ROWS_UNFOLDED], view.rows[_MOST_ROWS_UNFOLDED:]
                self.sheets += [
                    Sheet(title_of(name), first, unfolded=True),
                    Sheet(f"{title_of(name)}, continued", rest),
                ]
            else:
                self.sheets.append(Sheet(title_of(name), view.rows))


def in_words(name: str) -> str:
    return name.replace("ndcg", "nDCG@10").replace("_", " ").replace(".", ", ")


def title_of(name: str) -> str:
    words = in_words(name)
    return words if words[1:2].isupper() else words[:1].upper() + words[1:]
