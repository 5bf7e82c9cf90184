"""Finding tables among the rows of a region, by the channels of white space between their columns."""

from collections.abc import Iterator
from itertools import pairwise

from tidemill.data.documents.readers.pdf.layout.characters import ends_sentence
from tidemill.data.documents.readers.pdf.layout.charts import is_chart
from tidemill.data.documents.readers.pdf.layout.paragraphs import CAPTION
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Row, Table
from tidemill.data.documents.readers.pdf.layout.tables.adjoining import is_date, with_adjoining_rows
from tidemill.data.documents.readers.pdf.layout.tables.borders import white_borders
from tidemill.data.documents.readers.pdf.layout.tables.cells import read_table
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, has_data

_FARTHEST_ROW = 3.6  # ems
_MOST_LINES_BETWEEN = 14


def find_tables(rows: list[Row], rules: Rules) -> Iterator[tuple[range, Table]]:
    """Yield the range of rows that each table takes up, and the table."""
    start = floor = 0
    while start < len(rows):
        if len(rows[start]) > 1:
            stop = _before_next_header(rows, start, _extent(rows, start, rules))
            if (borders := white_borders(rows[start:stop])) and not is_chart(rows[start:stop], rules):
                columns = Columns(borders, rules)
                start, stop = with_adjoining_rows(rows, floor, start, stop, columns)
                yield range(start, stop), read_table(rows[start:stop], columns)
                floor, start = stop, stop - 1
            elif stop - start > 40:  # trying again from each of its rows would take quadratic time
                start += (stop - start) // 4
        start += 1


def _extent(rows: list[Row], start: int, rules: Rules) -> int:
    """Return the position after the table's last row. Only wrapped cells and subheads may interrupt it."""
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
    """Return whether a long line is soon followed by figures in the columns of the `model` row."""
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
    """Return where the table ends if a new header follows its figures, and else `stop`."""
    last_data, headings, widest = None, set[str](), 0
    for at in range(start, stop):
        row = rows[at]
        if has_data(row):
            last_data, widest = at, max(widest, len(row))
        elif not last_data:
            headings.update(line.text for line in row)
        elif _is_new_header(row, headings, widest):
            set_off = at > last_data + 1 or row[0].base - rows[at - 1][0].base > 1.7 * row[0].size or is_date(row[0])
            if set_off and any(map(has_data, rows[at:stop])):
                return last_data + 1
    return stop


def _is_new_header(row: Row, headings: set[str], columns: int) -> bool:
    """Return whether a row without figures has dates, the table's own headings again, or more cells than its rows."""
    heading_like = sum(is_date(line) or line.text in headings for line in row)
    return heading_like >= max(2, (len(row) - 1) / 2) or len({line.text for line in row}) > max(columns, 2)
