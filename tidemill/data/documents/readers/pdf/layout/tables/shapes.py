"""What the table steps hand to each other."""

from bisect import bisect_right
from dataclasses import dataclass, field

from tidemill.data.documents.readers.pdf.layout.figures import is_value, is_year
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row


@dataclass
class Columns:
    borders: list[float]
    """Where one column ends and the next begins."""
    rules: Rules
    frame: tuple[float, float] | None = None
    """The left and right edges of a table that is ruled both ways."""
    extents: list[tuple[float, float]] = field(default_factory=list)
    """From where to where the text of each column runs, below the header."""

    def __len__(self) -> int:
        return len(self.borders) + 1

    def at(self, x: float) -> int:
        return bisect_right(self.borders, x)

    def middle(self, first: int, last: int) -> float:
        return (self.extents[first][0] + self.extents[last][1]) / 2

    def ruled_between(self, above: Line, below: Line) -> set[int]:
        """The columns in which a rule runs between the two lines."""
        rules = self.rules.between(above.base - 0.3 * above.size, below.base - 0.3 * below.size)
        return {
            column
            for _, start, end in rules
            for column, (left, right) in enumerate(self.extents)
            if start < left + 0.15 * (right - left) + 1 and end > right - 0.15 * (right - left) - 1
        }

    def walled_span(self, line: Line) -> tuple[int, int] | None:
        """In a grid, the first and last column of the box that holds the line."""
        if not self.frame:
            return None
        walls = self.rules.down(*self.frame, line.base - 0.4 * line.size, line.base - 0.2 * line.size)
        x = (line.x0 + line.x1) / 2
        left = max((wall for wall in walls if wall <= x), default=self.frame[0])
        right = min((wall for wall in walls if wall > x), default=self.frame[1])
        return self.at(left + 3), self.at(right - 3)


@dataclass(slots=True)
class Strip:
    """One line of print across a table. A row has several where a cell wraps."""

    cells: dict[int, Line]
    """By column; none for an empty one."""
    lead: Line
    """The first of them."""
    ruled: set[int] = field(default_factory=set)
    """The columns in which a rule runs above it."""
    shaded: bool = False
    """Its ground has another colour than that of the strip above."""
    gap: float = 0
    """From the baseline above, in ems."""


def has_data(row: Row) -> bool:
    """Whether figures follow its first cell, and not only the years that head columns."""
    return any(is_value(line.text) and not is_year(line.text) for line in row[1:])
