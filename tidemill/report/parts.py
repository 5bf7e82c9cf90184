"""What the page is made of, as plain data: sections, and in them tables of figures and of gates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tidemill.core.gates import NOT_ASKED_FOR, NOT_MEASURED, Verdict
from tidemill.core.release.ledger import Release
from tidemill.core.store import Manifest
from tidemill.core.views import Table
from tidemill.report.plots import Plot, plot
from tidemill.report.readiness import Readiness

_MOST_ROWS_EXPANDED = 8


@dataclass(frozen=True)
class DataTable:
    """A titled table on the page, which is collapsed until it is clicked unless it is `expanded`."""

    title: str
    rows: Sequence[Mapping[str, Any]]
    expanded: bool = False

    @property
    def columns(self) -> list[str]:
        """The names of the columns that have a value in at least one row."""
        named = dict.fromkeys(column for row in self.rows for column in row)
        return [column for column in named if any(row.get(column) not in (None, "") for row in self.rows)]


@dataclass(frozen=True)
class GateTable:
    """A titled table on the page with a row for each gate's verdict."""

    title: str
    verdicts: Sequence[Verdict]
    expanded: bool = True
    earlier: Release | None = None
    """An earlier release, whose figures get a column beside these."""

    def earlier_figure(self, gate: str) -> float | None:
        """Return the figure that the earlier release had at this gate, if it had one."""
        verdicts = self.earlier.verdicts if self.earlier else ()
        return next((each.figure for each in verdicts if each.gate == gate), None)


@dataclass
class Section:
    """All that the report shows about one product, about answering, or about the documents."""

    name: str
    description: str
    readiness: Readiness | None = None
    lead: str = ""
    """The section's line in the overview at the top of the page."""
    summaries: list[tuple[str, str]] = field(default_factory=list)
    """The key and the one-line summary of each artifact."""
    notes: list[str] = field(default_factory=list)
    leading_table: DataTable | None = None
    """A table that stands at the top of the page, under the verdict."""
    comparison: DataTable | None = None
    gates: list[GateTable] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    trends: list[Plot] = field(default_factory=list)
    tables: list[DataTable] = field(default_factory=list)
    proven: list[str] = field(default_factory=list)
    warnings: list[Verdict] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)

    def add_verdicts(self, verdicts: Sequence[Verdict]) -> None:
        """Sort verdicts into proven, warned and never measured, for the headline. Failures are in `readiness`."""
        for each in verdicts:
            if each.text.startswith(NOT_ASKED_FOR):
                continue
            if each.status == "passed":
                self.proven.append(each.gate)
            elif each.status == "not_applicable" or each.text.startswith(NOT_MEASURED):
                self.unmeasured.append(f"{each.gate} ({each.text.removeprefix(NOT_MEASURED).rstrip('.')})")
            elif each.status == "warned":
                self.warnings.append(each)

    def add_artifact(self, manifest: Manifest, *, expanded: bool) -> None:
        """Add an artifact's summary, tables and charts to the section."""
        self.summaries.append((manifest.key, manifest.metrics.get("summary", "")))
        self.lead = self.lead or self.summaries[-1][1]
        self.add_views(manifest, expanded=expanded)

    def add_views(self, manifest: Manifest, *, expanded: bool) -> None:
        """Add an artifact's tables and charts to the section."""
        for name, view in manifest.views.items():
            if not isinstance(view, Table):
                self.plots += filter(None, [plot(title_of(name), view)])
            elif expanded:
                first, rest = view.rows[:_MOST_ROWS_EXPANDED], view.rows[_MOST_ROWS_EXPANDED:]
                self.tables += [
                    DataTable(title_of(name), first, expanded=True),
                    DataTable(f"{title_of(name)}, continued", rest),
                ]
            else:
                self.tables.append(DataTable(title_of(name), view.rows))


def in_words(name: str) -> str:
    """Return a metric's name as words: "hindi.tokens_per_word" becomes "hindi, tokens per word"."""
    return name.replace("ndcg", "nDCG@10").replace("_", " ").replace(".", ", ")


def title_of(name: str) -> str:
    """Return the name of a metric or a view as a title, with a capital letter."""
    words = in_words(name)
    return words if words[1:2].isupper() else words[:1].upper() + words[1:]
