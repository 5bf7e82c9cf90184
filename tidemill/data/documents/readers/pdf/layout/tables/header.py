"""Reading a table's header. A heading over several columns is written over each of them."""

import re
from itertools import pairwise
from statistics import median

from tidemill.data.documents.readers.pdf.layout.figures import is_value, is_year, words_of
from tidemill.data.documents.readers.pdf.layout.rows import as_line
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row
from tidemill.data.documents.readers.pdf.layout.tables.headings import Heading, spans_of
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, has_data
from tidemill.data.documents.readers.pdf.layout.tables.tight import parted

_MOST_LINES = 12
_DIGITS_OR_MONTH = re.compile(r"\d+|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\b\.?")


def header_length(rows: list[Row], columns: Columns) -> int:
    """Return how many of the table's lines of print its header takes."""
    left, right = min(row[0].x0 for row in rows), max(row[-1].x1 for row in rows)
    start, end = left + 0.15 * (right - left), right - 0.1 * (right - left)
    ruled = [
        at
        for at, (above, below) in enumerate(pairwise(row[0] for row in rows[: _MOST_LINES + 1]), start=1)
        if any(len(row) > 1 for row in rows[:at])
        if columns.rules.across(start, end, above.base, below.base - 0.3 * below.size)
    ]
    usual = median([_words(row) for row in rows if has_data(row)] or [0])
    top = enumerate(rows[: _MOST_LINES + 1])
    data = next((at for at, row in top if _is_body(row, columns) and _words(row) < usual + 2), None)
    if data is None or 3 * sum(map(has_data, rows)) < sum(len(row) > 1 for row in rows):
        return _words_header(rows, columns, ruled)
    # A label alone, above the first figures, is theirs or a subhead.
    over_figures = [at for at in range(data) if columns.at(rows[at][-1].x0 + 1) and not _is_top_of_tall_cell(rows, at)]
    length = over_figures[-1] + 1 if over_figures else 0
    if not length:
        return ruled[0] if ruled and ruled[0] == 1 and len(ruled) < 3 else 0
    length = next((at for at in ruled if at < length and _are_subheads(rows[at:length])), length)
    for at in range(1, length):
        if _is_first_row(rows, at, columns, ruled):
            return at
    return next((at for at in ruled if length <= at <= min(data, length + 2)), length)


def _is_first_row(rows: list[Row], at: int, columns: Columns, ruled: list[int]) -> bool:
    """Return whether a line without figures is a row all the same: it has a label, below a complete header."""
    row, above = rows[at], rows[at - 1]
    if columns.at(row[0].x0 + 1) or len(row) == 1:
        return False
    dated = any(is_year(line.text) for line in above[1:])
    complete = any(not columns.at(each[0].x0 + 1) and 2 * len(each) > len(columns) for each in rows[:at])
    if not (complete or (dated and len(above) >= len(columns) - 1)):
        return False
    years_head = all(is_year(line.text) for line in row[1:]) and not any(is_year(each.text) for each in rows[-1][1:])
    if years_head and not dated:
        return False
    if at in ruled:
        return True
    bold = all(line.bold for line in row) and not all(line.bold for line in rows[-1])
    lower = sum(line.text[0].islower() or line.text[0] == "(" for line in row if not is_value(line.text))
    steps = [below[0].base - each[0].base for each, below in pairwise(rows[at:])]
    tight = row[0].base - above[0].base < 0.9 * median(steps) if steps else False
    underlined = any(at < each <= at + 3 for each in ruled) and not any(each <= at for each in ruled)
    return not (bold or tight or underlined or 2 * lower >= len(row))


def _are_subheads(rows: list[Row]) -> bool:
    return all(len(row) == 1 and row[0].text[0].isupper() and not any(map(str.isdigit, row[0].text)) for row in rows)


def _words(row: Row) -> int:
    return sum(not is_value(line.text) for line in row[1:])


def _is_body(row: Row, columns: Columns) -> bool:
    """Return whether the row has figures. Years do not count, nor do figures in brackets that have no label."""
    if len(row) > 1 and columns.at(row[0].x0 + 1):
        return has_data(row) and not all(line.text[0] == "(" or not is_value(line.text) for line in row)
    values = [line for line in row[1:] if is_value(line.text) and not is_year(line.text)]
    return bool(values) and any(any(map(str.isdigit, line.text)) for line in values) and 4 * len(values) >= len(row) - 1


def _is_top_of_tall_cell(rows: list[Row], at: int) -> bool:
    """Return whether the line is the top of a tall cell in the first row, whose other cells are centred beside it."""
    return len(rows[at]) == 1 and rows[at + 1][0].base - rows[at][0].base < 0.85 * rows[at][0].size and at > 1


def _words_header(rows: list[Row], columns: Columns, ruled: list[int]) -> int:
    """Return the header's length in a table of words: the lines above the first rule, if they are short or bold."""
    if not ruled or ruled[0] > 5:
        return 0
    lines = [line for row in rows[: ruled[0]] for line in row]
    wordy = any(len(line.text) > 30 or ":" in line.text for line in lines)
    if ruled[0] > 1 and wordy and not all(line.bold for line in lines):
        return 0
    spans = [columns.box_span(line) for line in lines]
    two_levels = any(span and 0 < span[0] < span[1] for span in spans) and len(ruled) > 1 and ruled[1] - ruled[0] < 4
    second_has_no_label = columns.at(rows[ruled[0]][0].x0 + 1) > 0
    return ruled[1] if two_levels and second_has_no_label else ruled[0]


def header_cells(rows: list[Row], columns: Columns) -> list[str]:
    """Return the whole heading of each column, from the top down, since Markdown has one row for a header."""
    stacks: list[list[Heading]] = [[] for _ in range(len(columns))]  # from the bottom
    for row in reversed(rows):
        lines = [piece for line in row for piece in parted(line, columns)]
        below = [stack[-1] if stack else None for stack in stacks]
        lines = [piece for line in lines for piece in _word_by_column(line, columns, below)]
        lines = [piece for line in lines for piece in _repeats_apart(line, columns)]
        for line, (first, last) in zip(lines, spans_of(lines, columns, below), strict=True):
            under = stacks[first][-1] if stacks[first] else None
            if under and (under.first, under.last) == (first, last):
                level = abs(under.lines[0].base - line.base) < 0.5 * line.size
                to_its_left = sum(each.x0 < line.x0 and each in lines for each in under.lines)
                under.lines.insert(to_its_left if level else 0, line)
            else:
                heading = Heading([line], first, last)
                for stack in stacks[first : last + 1]:
                    stack.append(heading)
    return [" ".join(each.text for each in reversed(stack)) for stack in stacks]


def _repeats_apart(line: Line, columns: Columns) -> Row:
    """Cut a line that repeats one phrase for each column under it, such as `January 28, January 29,`."""
    count = columns.at(line.x1 - line.size) - columns.at(line.x0 + line.size) + 1
    pattern = _DIGITS_OR_MONTH.sub("#", line.text).split()
    length = len(pattern) // max(count, 1)
    if count < 2 or not length or pattern != pattern[:length] * count or pattern[:length] == ["#"]:
        return [line]
    words = words_of(line)
    return [as_line(words[start : start + length]) for start in range(0, len(words), length)]


def _word_by_column(line: Line, columns: Columns, below: list[Heading | None]) -> Row:
    """Split the line into words if it fills several columns that have no other heading, with a word for each."""
    first, last = columns.at(line.x0 + line.size), columns.at(line.x1 - line.size)
    if line.text.count(" ") != last - first or first == last or any(below[first : last + 1]) or columns.frame:
        return [line]
    words = words_of(line)
    fills = line.x1 - line.x0 > columns.extents[last][1] - columns.extents[first][0] - line.size
    placed = [columns.at((word.x0 + word.x1) / 2) for word in words] == list(range(first, last + 1))
    return words if fills and placed and not any(word.text[0].islower() for word in words) else [line]
