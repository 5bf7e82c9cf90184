"""Adding to an unruled table the single lines above and below it that are headings or parts of tall cells."""

import re

from tidemill.data.documents.readers.pdf.layout.characters import MARKER
from tidemill.data.documents.readers.pdf.layout.figures import is_value, is_year
from tidemill.data.documents.readers.pdf.layout.paragraphs import CAPTION
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, has_data

_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_MOST_HEADING_LINES = 6


def with_adjoining_rows(rows: list[Row], floor: int, start: int, stop: int, columns: Columns) -> tuple[int, int]:
    """Return the table's start and stop, widened by its headings and tall cells. No row before `floor` is taken."""
    header = _HeaderArea(rows, range(start, stop), max(floor, start - _MOST_HEADING_LINES), columns)
    while start > floor and (_continues_cell(rows[start - 1], rows[start], columns) or header.holds(start - 1)):
        start -= 1
    while stop < len(rows) and _continues_cell(rows[stop], rows[stop - 1], columns):
        stop += 1
    return start, stop


def is_date(line: Line) -> bool:
    """Return whether the line is short and has a year in it."""
    return is_year(line.text) or (len(line.text) < 50 and bool(_YEAR.search(line.text)))


def _continues_cell(row: Row, beside: Row, columns: Columns) -> bool:
    """Return whether the row is a single line of a tall cell in the table's row beside it."""
    line, neighbour = row[0], beside[0]
    column = columns.at(line.x0 + 1)
    if len(row) > 1 or column != columns.at(line.x1 - 1) or line.size > 1.1 * neighbour.size:
        return False
    top, bottom = sorted((line.base, neighbour.base))
    left, right = columns.borders[0] - 8 * line.size, columns.borders[-1] + 8 * line.size
    if columns.rules.down(left, right, top - 0.5 * line.size, bottom):
        return True
    close = (bottom - top) / line.size < (1.45 if line.base > neighbour.base else 0.9)
    label = line.text[0].islower() and not MARKER.match(line.text) and line.size > 0.93 * neighbour.size
    return close and (column > 0 or label) and not columns.rules.across(line.x0, line.x1, top, bottom)


class _HeaderArea:
    """The room above a table in which further lines of its header may stand."""

    def __init__(self, rows: list[Row], taken: range, highest: int, columns: Columns) -> None:
        table, border = rows[taken.start : taken.stop], columns.borders[0]
        self._rows, self._highest, self._first_border = rows, highest, border
        self._left, self._right = min(row[0].x0 for row in table), max(row[-1].x1 for row in table)
        self._overhang = 3 * table[0][0].size
        self._labels_end = max((row[0].x1 for row in table if len(row) > 1 and row[0].x1 < border), default=border)
        self._figures_start = min((line.x0 for row in table for line in row if line.x0 > border), default=self._left)
        self._has_dates = any(map(is_date, table[0]))
        # The heading of a lone column of figures is a line by itself.
        self._expected = not has_data(table[0]) or len(columns) == 2

    def holds(self, at: int) -> bool:
        """Return whether the row at that position is in the header, given that the row below it is in the table."""
        if not self._expected or at < self._highest:
            return False
        row, line, below = self._rows[at], self._rows[at][0], self._rows[at + 1][0]
        if line.size > 1.2 * below.size or below.base - line.base > 2.3 * line.size or CAPTION.match(line.text):
            return False
        if len(row) > 1:
            return line.x0 > self._labels_end and not has_data(row) and all(len(each.text) < 60 for each in row)
        if self._has_dates and _YEAR.search(line.text):  # a title that names the years below
            return False
        if line.x1 < self._first_border and line.x0 < self._left + 2 * line.size:
            return below.base - line.base < 1.5 * line.size and self._heads_labels(at)
        over_figures = line.x0 > self._labels_end and line.x1 < self._right + self._overhang
        worded = (is_year(line.text) or not is_value(line.text)) and line.text[-1] != "." and len(line.text) < 70
        return over_figures and worded and not self._is_title(line)

    def _heads_labels(self, at: int) -> bool:
        """Return whether a line over the labels starts the units, dates them, or stands between them and a heading."""
        line = self._rows[at][0]
        if line.text.count("(") > line.text.count(")"):
            return True
        if not self._rows[at + 1][0].text.startswith("("):
            return False
        if line.text[0].isupper() and is_date(line):
            return True
        return at > self._highest and self._rows[at - 1][0].x0 > self._labels_end and self.holds(at - 1)

    def _is_title(self, line: Line) -> bool:
        """Return whether the line is centred over the whole table, as its title or the units under that are."""
        centred = abs(line.x0 + line.x1 - self._left - self._right) < 4 * line.size
        slack = 0 if line.text[0] == "(" else 3 * line.size
        return centred and line.x0 < self._figures_start - slack
