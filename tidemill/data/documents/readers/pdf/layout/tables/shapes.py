"""The columns and lines of print that the table steps hand to each other."""

from bisect import bisect_right
from dataclasses import dataclass, field

from tidemill.data.documents.readers.pdf.layout.figures import is_value, is_year
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row


@dataclass
class Columns:
    """The columns of one table, numbered from 0, and the rules on its page."""

    borders: list[float]
    """The x positions at which one column ends and the next begins."""
    rules: Rules
    frame: tuple[float, float] | None = None
    """The left and right edges of a table that is ruled both ways."""
    extents: list[tuple[float, float]] = field(default_factory=list)
    """The left and right x of each column's text, below the header."""

    def __len__(self) -> int:
        return len(self.borders) + 1

    def at(self, x: float) -> int:
        """Return the column in which an x position lies."""
        return bisect_right(self.borders, x)

    def middle(self, first: int, last: int) -> float:
        """Return the x of the centre of the text in a run of columns."""
        return (self.extents[first][0] + self.extents[last][1]) / 2

    def ruled_between(self, above: Line, below: Line) -> set[int]:
        """Return the columns in which a horizontal rule runs between the two lines."""
        rules = self.rules.between(above.base - 0.3 * above.size, below.base - 0.3 * below.size)
        return {
            column
            for _, start, end in rules
            for column, (left, right) in enumerate(self.extents)
            if start < left + 0.15 * (right - left) + 1 and end > right - 0.15 * (right - left) - 1
        }

    def box_span(self, line: Line) -> tuple[int, int] | None:
        """Return the first and last column of the grid's box that holds the line, or None outside a grid."""
        if not self.frame:
            return None
        verticals = self.rules.down(*self.frame, line.base - 0.4 * line.size, line.base - 0.2 * line.size)
        x = (line.x0 + line.x1) / 2
        left = max((edge for edge in verticals if edge <= x), default=self.frame[0])
        right = min((edge for edge in verticals if edge > x), default=self.frame[1])
        return self.at(left + 3), self.at(right - 3)


@dataclass(slots=True)
class TableLine:
    """One line of print across a table. A row has several where a cell wraps."""

    cells: dict[int, Line]
    """The text in each column that has any."""
    lead: Line
    """The leftmost of the cells."""
    ruled: set[int] = field(default_factory=set)
    """The columns in which a rule runs above it."""
    shaded: bool = False
    """Its background has another colour than that of the strip above."""
    gap: float = 0
    """Its distance from the baseline above, in ems."""


def has_data(row: Row) -> bool:
    """Return whether figures follow the row's first cell, and not only the years that head columns."""
    return any(is_value(line.text) and not is_year(line.text) for line in row[1:])
