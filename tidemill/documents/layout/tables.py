"""Tables among the rows of a region, found by the white channels between their columns."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from tidemill.documents.layout.characters import MARKER, joined
from tidemill.documents.layout.rows import as_line
from tidemill.documents.layout.rules import Rules
from tidemill.documents.layout.shapes import Line, Row

Cells = list[list[str]]

_FIGURE = re.compile(r"[-–−+±<>≤≥~$€£¥₹(\[ ]*\d[\d.,:/%‰*†)\] ±–-]*[a-zA-Z]?")
_FARTHEST_ROW = 3.6
_MOST_LINES_BETWEEN = 14
_CHANNEL = 0.35


def is_figure(text: str) -> bool:
    return bool(_FIGURE.fullmatch(text))


def find_tables(rows: list[Row], rules: Rules) -> Iterator[tuple[range, Cells]]:
    """The rows that each table takes up, and its cells."""
    start = floor = 0
    while start < len(rows):
        if len(rows[start]) > 1:
            stop = _extent(rows, start, rules)
            if borders := _borders(rows[start:stop]):
                start, stop = _with_wrapped_cells(rows, floor, start, stop, borders, rules)
                yield range(start, stop), _cells(rows[start:stop], borders, rules)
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
        boxed = gap > _FARTHEST_ROW and rules.down(0, line.frame.width, rows[at - 1][0].base, line.base)
        if (gap > _FARTHEST_ROW and not boxed) or at - last > _MOST_LINES_BETWEEN:
            break
        crossed = sum(any(each.x0 < a.x1 and each.x1 > b.x0 for each in rows[at]) for a, b in pairwise(model))
        if len(rows[at]) > 1:
            if crossed == len(model) - 1 >= len(rows[at]) - 1 and last > start:
                break
            last, widest = at, at if len(rows[at]) >= len(model) else widest
        elif crossed and (2 * crossed >= len(model) - 1 or gap > 1.9):
            break
    return last + 1


def _borders(rows: list[Row]) -> list[float]:
    """Where one column ends and the next begins; nowhere, if the rows make no table."""
    split = [row for row in rows if len(row) > 1]
    if len(split) < 2:
        return []
    em = split[0][0].size
    # A few cells may span columns, as headings do.
    spanning = len(split) // 5
    if len(body := [row for row in split if 2 * sum(is_figure(line.text) for line in row) >= len(row)]) > 0.6 * len(
        split
    ):
        # Rows of figures show the columns best.
        most = sorted(map(len, body))[len(body) // 2]
        split = body if len(body) > 3 and all(len(row) <= most or row in body for row in split) else split
    events = sorted(event for row in split for line in row for event in ((line.x0, 1), (line.x1, -1)))
    channels: list[list[tuple[int, float, float]]] = [[]]
    depth = 0
    for (x, change), (until, _) in pairwise(events):
        depth += change
        if depth <= spanning:
            channels[-1].append((depth, x, until))
        elif channels[-1]:
            channels.append([])
    borders = []
    for channel in channels:
        clear = [each for each in channel if each[0] == 0 and each[2] - each[1] >= _CHANNEL * em]
        if not clear and channel and channel[-1][2] - channel[0][1] >= _CHANNEL * em:
            clear = [min(channel, key=lambda each: (each[0], each[1] - each[2]))]
        borders += [(x + until) / 2 for _, x, until in clear]
    borders = _needed(borders, split)
    aligned = sum(len({bisect_right(borders, line.x0 + 1) for line in row}) > 1 for row in split)
    cells = sum(map(len, split))
    # The wide spaces of justified lines sometimes meet, but most of them do not.
    if not borders or aligned < 2 or cells > 1.5 * (len(borders) + 1) * len(split):
        return []
    return borders if len(split) > 2 or len(split[0]) == len(split[1]) == len(borders) + 1 else []


def _needed(borders: list[float], rows: list[Row]) -> list[float]:
    """Without the borders that part nothing, such as one between a heading and the figures off its centre."""
    needed: list[float] = []
    for at, border in enumerate(borders):
        low, high = needed[-1] if needed else float("-inf"), borders[at + 1] if at + 1 < len(borders) else float("inf")
        if any(any(low <= a.x0 < border for a in row) and any(border <= b.x0 < high for b in row) for row in rows):
            needed.append(border)
    return needed


def _with_wrapped_cells(
    rows: list[Row], floor: int, start: int, stop: int, borders: list[float], rules: Rules
) -> tuple[int, int]:
    """Take in the lines of first and last cells that are taller than their neighbours."""

    def belongs(at: int, beside: int) -> bool:
        line, neighbour = rows[at][0], rows[beside][0]
        column = bisect_right(borders, line.x0 + 1)
        if len(rows[at]) > 1 or column != bisect_right(borders, line.x1 - 1) or line.size > 1.1 * neighbour.size:
            return False
        top, bottom = sorted((line.base, neighbour.base))
        if rules.down(borders[0] - 8 * line.size, borders[-1] + 8 * line.size, top - 0.5 * line.size, bottom):
            return True
        close = (bottom - top) / line.size < (1.45 if at > beside else 0.9)
        return close and (column > 0 or line.text[0].islower()) and not rules.across(line.x0, line.x1, top, bottom)

    while start > floor and belongs(start - 1, start):
        start -= 1
    while stop < len(rows) and belongs(stop, stop - 1):
        stop += 1
    return start, stop


def _cells(rows: list[Row], borders: list[float], rules: Rules) -> Cells:
    em, top, bottom = rows[0][0].size, rows[0][0].base, rows[-1][0].base
    left, right = min(row[0].x0 for row in rows), max(row[-1].x1 for row in rows)
    # The last column's rules: a cell of the first may span several rows.
    across = rules.across((borders[-1] + right) / 2 - em, right - em / 2, top, bottom)
    across = [y for y in across if rules.across(borders[-1] - em, right - em / 2, y - 1, y + 1)]
    middle = (top + bottom) / 2
    grid = bool(rules.down(left, right, middle - 1, middle + 1)) and len(across) >= min(2, len(rows) // 3)
    spread = [_by_column(row, borders) for row in rows]
    header = _header_lines(rows, spread, across)
    table: list[list[list[str]]] = []
    for at, texts in enumerate(spread):
        ruled_off = at > 0 and any(rows[at - 1][0].base < y < rows[at][0].base for y in across)
        gap = (rows[at][0].base - rows[at - 1][0].base) / rows[at][0].size
        if not at or (at >= header and (at == header > 1 or ruled_off or _starts_row(texts, table[-1], gap, grid))):
            table.append([[] for _ in texts])
        for cell, text in zip(table[-1], texts, strict=True):
            if text:
                cell.append(text)
    return [[joined(cell) for cell in row] for row in table]


def _by_column(row: Row, borders: list[float]) -> list[str]:
    columns: list[Row] = [[] for _ in range(len(borders) + 1)]
    for line in row:
        for piece in _parted(line, borders):
            columns[bisect_right(borders, piece.x0 + min(piece.size, (piece.x1 - piece.x0) / 2))].append(piece)
    return [as_line(lines).text if lines else "" for lines in columns]


def _parted(line: Line, borders: list[float]) -> list[Line]:
    """Cells of neighbouring columns that stand so close that they were read as one line."""
    first, last = bisect_right(borders, line.x0 + 1), bisect_right(borders, line.x1 - 1)
    if first >= last:
        return [line]
    words = line.text.split()
    if line.halves and len(words) < 40 and line.text == " ".join(half.text for half in line.halves):
        left, right = line.halves
        if any(left.x1 - left.size < border < right.x0 + left.size for border in borders[first:last]):
            return _parted(left, borders) + _parted(right, borders)
    if len(words) != last - first + 1 or not all(map(is_figure, words[1:])):
        return [line]
    edges = pairwise([line.x0, *borders[first:last], line.x1])
    return [replace(line, text=word, x0=x0, x1=x1) for word, (x0, x1) in zip(words, edges, strict=True)]


def _header_lines(rows: list[Row], spread: list[list[str]], across: list[float]) -> int:
    """How many lines the heading takes, where a rule ends it and figures follow."""
    first = next((at for at, texts in enumerate(spread) if any(map(is_figure, texts[1:]))), 0)
    ruled = [at for at in range(1, first + 1) if any(rows[at - 1][0].base < y < rows[at][0].base for y in across)]
    return ruled[0] if ruled and ruled[0] <= 6 else 0


def _starts_row(texts: list[str], above: list[list[str]], gap: float, grid: bool) -> bool:
    """Whether a line that no rule divides from the row above starts another, or holds its wrapped cells."""
    stacked = [(text, cell[-1]) for text, cell in zip(texts, above, strict=True) if text and cell]
    if gap < 0.85:  # cells of different heights, centred
        return False
    figures = sum(is_figure(text) and is_figure(before) for text, before in stacked)
    if grid:
        return figures >= 2 or (figures == 1 and len(stacked) == len(texts))
    if figures or gap > 1.7:
        return True
    if not texts[0]:
        return not any(above[1:]) or (len(stacked) > 1 and not any(text[0].islower() for text, _ in stacked))
    if not texts[0][0].islower() or MARKER.match(texts[0]):
        return not above[0][-1].endswith(("-", ",", "&", "/")) if above[0] else not any(texts[1:]) or bool(stacked)
    wrapped = all(text[0].islower() for text, _ in stacked) and above[0] and not above[0][0][0].islower()
    return not wrapped
