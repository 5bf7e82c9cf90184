"""The tables and charts that a build shows to people, and the formatting of figures as text.

Tables and charts stay in the manifest and are never published.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import Field

from tidemill.core.settings import Record

Cell = str | bool | int | float | None
SIDE_BY_SIDE = "answers_side_by_side"
"""The table whose first rows `tidemill build` prints too."""
_MOST_ROWS = 100
_LONGEST_CELL = 1000
_MARKUP = re.compile(r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])")  # inside a word, `_` is no markup


class Table(Record):
    """Rows that a build shows in Dagster and in the report."""

    kind: Literal["table"] = "table"
    rows: list[dict[str, Cell]]


class Chart(Record):
    """A plot of named series of (x, y) points. The worker draws it into `charts/NAME.png`."""

    kind: Literal["chart"] = "chart"
    x: str
    y: str
    series: dict[str, list[tuple[float, float]]]
    style: Literal["line", "scatter"] = "line"


View = Annotated[Table | Chart, Field(discriminator="kind")]


def table(rows: Iterable[Mapping[str, Cell]]) -> Table:
    """Return a `Table` of the first 100 rows, with long texts cut short."""

    def cut(cell: Cell) -> Cell:
        return cell[:_LONGEST_CELL] + "…" if isinstance(cell, str) and len(cell) > _LONGEST_CELL else cell

    return Table(rows=[{name: cut(cell) for name, cell in row.items()} for row in islice(rows, _MOST_ROWS)])


def chart_file(name: str) -> str:
    """Return the path of a chart's picture within an artifact."""
    return f"charts/{name}.png"


def figures(metrics: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested metrics, and return their numbers and texts under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            flat |= figures(value, f"{prefix}{name}.")
        elif isinstance(value, str | int | float):
            flat[prefix + name] = value
    return flat


def shown(value: Any) -> str:
    """Format a value for people, with thousands separators, and four significant digits for a small float."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else str(value)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun in the singular or plural, as in "1 file" or "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], word: str = "and") -> str:
    """Return "a, b and c", with each name once."""
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} {word} {last}" if others else last


def first_few(names: Sequence[str]) -> str:
    """Return the first three names, and how many more there are: "a, b, c and 4 more"."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def duration(seconds: float) -> str:
    """Format a time span in seconds, minutes or hours, whichever suits it."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a Markdown table, with any markup in its cells escaped."""

    def line(cells: Sequence[Any]) -> str:
        escaped = (_MARKUP.sub(r"\\\g<0>", " ".join(shown(cell).split())) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])
