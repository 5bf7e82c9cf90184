"""Tables among the rows of a region, found by the white channels between their columns."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tidemill.data.documents.readers.pdf.layout.characters import MARKER, ends_sentence
from tidemill.data.documents.readers.pdf.layout.charts import is_chart
from tidemill.data.documents.readers.pdf.layout.figures import is_value, is_year
from tidemill.data.documents.readers.pdf.layout.paragraphs import CAPTION
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row, Table
from tidemill.data.documents.readers.pdf.layout.tables.borders import white_borders
from tidemill.data.documents.readers.pdf.layout.tables.cells import read_table
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, has_data

_FARTHEST_ROW = 3.6  # ems
_MOST_LINES_BETWEEN = 14
_DATED = re.compile(r"\b(?:19|20)\d\d\b")


def find_tables(rows: list[Row], rules: Rules) -> Iterator[tuple[range, Table]]:
    """The rows that each table takes up, and the table."""
    start = floor = 0
    while start < len(rows):
        if len(rows[start]) > 1:
            stop = _before_next_header(rows, start, _extent(rows, start, rules))
            if (borders := white_borders(rows[start:stop])) and not is_chart(rows[start:stop], rules):
                columns = Columns(borders, rules)
                start, stop = _with_wrapped_cells(rows, floor, start, stop, columns)
                yield range(start, stop), read_table(rows[start:stop], columns)
                floor, start = stop, stop - 1
            elif stop - start > 40:  # trying again from each of its rows would take quadratic time
                start += (stop - start) // 4
        start += 1


def _extent(rows: list[Row], start: int, rules: Rules) -> int:
    """Past the last row of several cells that only wrapped cells or subheads divide from the first."""
    last = widest = start
    for at in range(start + 1, len(rows)):
        line, model = rows[at][0], rows[widest]
        gap = (line.base - rows[at - 1][0].base) / line.size
        tied = gap > _FARTHEST_ROW and bool(rules.down(0, line.frame.width, rows[at - 1][0].base, line.base))
        if _FARTHEST_ROW < gap < 6 and at - start < 7 and len(rows[at]) > 3 and has_data(rows[at]):
            tied = len(model) > 2 and not any(map(has_data, rows[start:at]))  # the first row, far below its header
        if (gap > _FARTHEST_ROW and not tied) or at - last > _MOST_LINES_BETWEEN:
            break
        crossed = sum(any(each.x0 < a.x1 and each.x1 > b.x0 for each in rows[at]) for a, b in pairwise(model))
        if len(rows[at]) > 1:
            if crossed == len(model) - 1 >= len(rows[at]) - 1 and last > start and not has_data(rows[at]):
                break
            last, widest = at, at if len(rows[at]) >= len(model) else widest
        elif CAPTION.match(line.text) or (
            crossed and (2 * crossed >= len(model) - 1 or gap > 1.9) and not _is_subhead(rows, at, model)
        ):
            break
    return last + 1


def _is_subhead(rows: list[Row], at: int, model: Row) -> bool:
    """Whether a long line is soon followed by figures in the table's own columns."""
    if ends_sentence(rows[at][0].text) and rows[at][0].text[-1] != ":":
        return False
    following = next((row for row in rows[at + 1 : at + 4] if len(row) > 1), None)
    if not following or not has_data(following) or len(model) < 2:
        return False
    if not has_data(model) and rows[at][0].text[0] == "(":  # the units, at the foot of the header
        return True
    return len(model) > 2 and all(
        any(line.x0 < each.x1 and each.x0 < line.x1 for each in model) for line in following[1:]
    )


def _before_next_header(rows: list[Row], start: int, stop: int) -> int:
    """Where the table ends, if dates head its columns anew: the figures below them are another table's."""
    last_data, headings, widest = None, set[str](), 0
    for at in range(start, stop):
        row = rows[at]
        if has_data(row):
            last_data, widest = at, max(widest, len(row))
        elif not last_data:
            headings.update(line.text for line in row)
        elif _is_new_header(row, headings, widest):
            set_off = at > last_data + 1 or row[0].base - rows[at - 1][0].base > 1.7 * row[0].size or _is_date(row[0])
            if set_off and any(map(has_data, rows[at:stop])):
                return last_data + 1
    return stop


def _is_new_header(row: Row, headings: set[str], columns: int) -> bool:
    """Return whether a row without figures has dates, the table's own headings again, or more cells than its rows."""
    heading_like = sum(_is_date(line) or line.text in headings for line in row)
    return heading_like >= max(2, (len(row) - 1) / 2) or len({line.text for line in row}) > max(columns, 2)


def _is_date(line: Line) -> bool:
    return is_year(line.text) or (len(line.text) < 50 and bool(_DATED.search(line.text)))


def _with_wrapped_cells(rows: list[Row], floor: int, start: int, stop: int, columns: Columns) -> tuple[int, int]:
    """Take in the headings above the table, and the lines of first and last cells that are taller than the others."""
    rules, borders = columns.rules, columns.borders

    def belongs(at: int, beside: int) -> bool:
        line, neighbour = rows[at][0], rows[beside][0]
        column = columns.at(line.x0 + 1)
        if len(rows[at]) > 1 or column != columns.at(line.x1 - 1) or line.size > 1.1 * neighbour.size:
            return False
        top, bottom = sorted((line.base, neighbour.base))
        if rules.down(borders[0] - 8 * line.size, borders[-1] + 8 * line.size, top - 0.5 * line.size, bottom):
            return True
        close = (bottom - top) / line.size < (1.45 if at > beside else 0.9)
        label = line.text[0].islower() and not MARKER.match(line.text) and line.size > 0.93 * neighbour.size
        return close and (column > 0 or label) and not rules.across(line.x0, line.x1, top, bottom)

    def heads(at: int) -> bool:
        """Whether it stands close above the columns of figures, and clear of the labels."""
        line, below = rows[at][0], rows[at + 1][0]
        if line.size > 1.2 * below.size or below.base - line.base > 2.3 * line.size or CAPTION.match(line.text):
            return False
        if len(rows[at]) == 1 and dated and _DATED.search(line.text):  # a title that names the years below
            return False
        if len(rows[at]) > 1:
            return not has_data(rows[at]) and all(len(each.text) < 60 for each in rows[at]) and line.x0 > labels
        if line.x1 < borders[0] and line.x0 < left + 2 * line.size:
            return below.base - line.base < 1.5 * line.size and heads_labels(at)
        centred = abs(line.x0 + line.x1 - left - end) < 4 * line.size
        if centred and (line.x0 < figures - 3 * line.size or (line.text[0] == "(" and line.x0 < figures)):
            return False  # the table's title, or the units under it
        return (
            line.x0 > labels
            and line.x1 < right
            and (is_year(line.text) or not is_value(line.text))
            and line.text[-1] != "."
            and len(line.text) < 70
        )

    def heads_labels(at: int) -> bool:
        """Return whether a line over the labels is in the header, as the units, their date or their lead-in."""
        text, below = rows[at][0].text, rows[at + 1][0].text
        if text.count("(") > text.count(")") or (below[0] == "(" and text[0].isupper() and _is_date(rows[at][0])):
            return True
        return below[0] == "(" and at > highest and rows[at - 1][0].x0 > labels and heads(at - 1)

    table = rows[start:stop]
    labels = max((row[0].x1 for row in table if len(row) > 1 and row[0].x1 < borders[0]), default=borders[0])
    left, end = min(row[0].x0 for row in table), max(row[-1].x1 for row in table)
    figures = min((line.x0 for row in table for line in row if line.x0 > borders[0]), default=left)
    right, highest = end + 3 * table[0][0].size, max(floor, start - 6)
    dated = any(map(_is_date, table[0]))
    headed = not has_data(table[0]) or len(columns) == 2  # the heading of a lone column is a line by itself
    while start > floor and (belongs(start - 1, start) or (headed and start > highest and heads(start - 1))):
        start -= 1
    while stop < len(rows) and belongs(stop, stop - 1):
        stop += 1
    return start, stop
