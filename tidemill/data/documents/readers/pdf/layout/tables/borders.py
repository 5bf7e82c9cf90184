"""Finding where one column of a table ends and the next begins: at a vertical rule, or in a channel of white space."""

from bisect import bisect_right
from itertools import pairwise

from tidemill.data.documents.readers.pdf.layout.figures import is_value
from tidemill.data.documents.readers.pdf.layout.rules import Rule
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row
from tidemill.data.documents.readers.pdf.layout.tables.shapes import has_data

_CHANNEL = 0.35  # ems
_CHANNEL_BETWEEN_FIGURES = 0.15


def white_borders(rows: list[Row]) -> list[float]:
    """Return the x of each border that white space shows, or none if the rows make no table."""
    split = [row for row in rows if len(row) > 1]
    if len(split) < 2:
        return []
    first = next((at for at, row in enumerate(split) if has_data(row)), 0)
    if first <= 8 and 2 * sum(map(has_data, split[first:])) > len(split) - first:
        # Rows of figures show the columns best: a heading may span several, or stand off their centre.
        borders = _with_headed_columns(_channels(split[first:], _CHANNEL_BETWEEN_FIGURES), split, first)
    else:
        first, borders = 0, _channels(split, _CHANNEL)
    borders = _needed(borders, split)
    aligned = sum(len({bisect_right(borders, (line.x0 + line.x1) / 2) for line in row}) > 1 for row in split)
    # The wide spaces of justified lines sometimes meet, but most of them do not.
    if not borders or aligned < 2 or sum(map(len, split)) > 1.5 * (len(borders) + 1) * len(split):
        return []
    if len(split) > 2 or len(split[0]) == len(split[1]) == len(borders) + 1:
        return borders
    return borders if first and len(split[0]) + 1 == len(split[1]) == len(borders) + 1 else []


def ruled_borders(rows: list[Row], verticals: list[Rule]) -> list[float]:
    """Return the borders of a grid: its vertical rules, and the channels between figures that share a box."""
    split = [row for row in rows if len(row) > 1]
    borders: list[float] = []
    for x in sorted({rule[0] for rule in verticals}):
        pieces = [(top, bottom) for at, top, bottom in verticals if at == x]
        beside = [row for row in rows if any(top < row[0].base < bottom + 2 for top, bottom in pieces)]
        crossing = sum(line.x0 + 2 < x < line.x1 - 2 for row in rows for line in row)
        if beside and (crossing <= 2 * len(beside) or len(beside) > 2):
            borders.append(x)
    if not borders or not split:
        return []
    for left, right in pairwise([float("-inf"), *borders, float("inf")]):
        within = ([line for line in row if left < (line.x0 + line.x1) / 2 < right] for row in split)
        boxed = [row for row in within if row]
        figures = [row for row in boxed if len(row) > 1 and is_value(row[-1].text)]
        if len(figures) >= max(2, 0.5 * len(boxed)):
            borders += _needed(_channels(figures, _CHANNEL), figures)
    return _occupied(sorted(borders), rows)


def _channels(rows: list[Row], narrowest: float) -> list[float]:
    """Return the middle of each gap that runs down through the rows. A few cells may span it."""
    least, spanning = narrowest * rows[0][0].size, len(rows) // 5
    events = sorted(event for row in rows for line in row for event in zip(_core(line), (1, -1), strict=True))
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
        clear = [each for each in channel if each[0] == 0 and each[2] - each[1] >= least]
        if not clear and channel and channel[-1][2] - channel[0][1] >= least:
            clear = [min(channel, key=lambda each: (each[0], each[1] - each[2]))]
        borders += [(x + until) / 2 for _, x, until in clear]
    return borders


def _core(line: Line) -> tuple[float, float]:
    """Return the line's left and right x without a currency sign or a bracket, which may hang into the next column."""
    start = line.x0 + 0.5 * line.size * (line.text[0] in "$€£¥₹")
    end = line.x1 - 0.3 * line.size * (line.text[-1] in ")%")
    return (start, end) if start < end else (line.x0, line.x1)


def _with_headed_columns(borders: list[float], rows: list[Row], first: int) -> list[float]:
    """Add the columns that only the header shows, since the body has nothing or little in them."""
    if not first:
        return borders
    header, body = max(reversed(rows[:first]), key=len), [line for row in rows[first:] for line in row]
    labels_unheaded = bool(borders) and header[0].x0 > borders[0]
    for left, right in pairwise(header):
        start, end = (left.x0 + left.x1) / 2, (right.x0 + right.x1) / 2
        if len(header) + labels_unheaded > len(borders) + 1 and bisect_right(borders, start) == bisect_right(
            borders, end
        ):
            x = (left.x1 + right.x0) / 2
            if sum(line.x0 < x < line.x1 for line in body) <= (len(rows) - first) // 5:
                borders = sorted([*borders, x])
    return borders


def _needed(borders: list[float], rows: list[Row]) -> list[float]:
    """Return the borders that part two cells of some row, and not only a heading from the figures off its centre."""
    middles = [[(line.x0 + line.x1) / 2 for line in row] for row in rows]
    needed: list[float] = []
    for border, high in pairwise([*borders, float("inf")]):
        low = needed[-1] if needed else float("-inf")
        if any(low <= one < border <= other < high for row in middles for one, other in pairwise(row)):
            needed.append(border)
    return needed


def _occupied(borders: list[float], rows: list[Row]) -> list[float]:
    """Return the borders less those of columns in which no text starts, such as the space within a double rule."""
    starts = (line.x0 + min(line.size, line.x1 - line.x0) / 2 for row in rows for line in row)
    used = sorted({bisect_right(borders, x) for x in starts})
    return [borders[column - 1] for column in used[1:]]
