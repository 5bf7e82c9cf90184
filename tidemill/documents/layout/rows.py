"""Lines that share a baseline."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

from tidemill.documents.layout.characters import UNSPACED
from tidemill.documents.layout.shapes import Line, Row

_SAME_BASELINE = 0.5  # takes in superscripts, and stays clear of the next line
_WORD_GAP = 0.14
TOUCHING = 0.6


def rows_of(lines: Iterable[Line]) -> list[Row]:
    """From the top."""
    rows: list[Row] = []
    anchor = None
    for line in sorted(lines, key=attrgetter("base")):
        if anchor and level(anchor, line) and line.base - rows[-1][0].base < 0.75 * max(line.size, rows[-1][0].size):
            rows[-1].append(line)
            if line.size > 1.15 * anchor.size:
                anchor = line
        else:
            rows.append([anchor := line])
    for row in rows:
        row.sort(key=attrgetter("x0"))
    return rows


def level(one: Line, other: Line) -> bool:
    if one.base == other.base:
        return True
    small, large = (one.size, other.size) if one.size < other.size else (other.size, one.size)
    return abs(one.base - other.base) <= _SAME_BASELINE * min(large, 1.5 * small)


def fused(left: Line, right: Line, in_one_go: bool = False) -> Line:
    """Two neighbours as one line, in the style of the longer."""
    main = left if len(left.text) >= len(right.text) else right
    unspaced = UNSPACED.match(left.text[-1]) and UNSPACED.match(right.text)
    apart = right.x0 - left.x1 > (TOUCHING if unspaced else _WORD_GAP) * main.size
    if left.text[-1].isalnum() and right.text[0].isalnum() and not unspaced:
        # Labels of a diagram touch or overlap. A word's parts share a baseline, but for its smaller indices.
        index = in_one_go and abs(left.size - right.size) > 0.15 * main.size
        shifted = abs(left.base - right.base) > 0.08 * main.size and not index
        apart = apart or shifted or right.x0 < left.x1 - (0.7 if index else 0.25) * main.size
    return replace(
        main,
        text=f"{left.text}{' ' * apart}{right.text}",
        x0=left.x0,
        x1=max(left.x1, right.x1),
        order=min(left.order, right.order),
        bold=left.bold and right.bold,
        mono=left.mono and right.mono,
        alone=left.alone or right.alone,
        labelled=left.labelled,
        halves=(left, right) if apart else None,
    )


def closed_up(row: Row, gap: float = TOUCHING) -> Row:
    """The row with every gap below that many ems closed."""
    lines = row[:1]
    for line in row[1:]:
        if line.x0 - lines[-1].x1 < gap * min(line.size, lines[-1].size):
            lines[-1] = fused(lines[-1], line)
        else:
            lines.append(line)
    return lines


def as_line(row: Row) -> Line:
    return closed_up(row, float("inf"))[0]
