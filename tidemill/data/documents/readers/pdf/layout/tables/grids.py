"""Finding grids, the tables that are ruled both ways, before the page is divided into columns."""

from bisect import bisect
from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from tidemill.data.documents.readers.pdf.layout.figures import is_value, with_signs_attached
from tidemill.data.documents.readers.pdf.layout.rows import as_line, closed_up, rows_of
from tidemill.data.documents.readers.pdf.layout.rules import Rule, Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Line, Row, Table, holds, middle
from tidemill.data.documents.readers.pdf.layout.tables.borders import ruled_borders
from tidemill.data.documents.readers.pdf.layout.tables.cells import read_table
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, has_data

_MOST_RULES = 400  # of one direction; a page with more is a plan
_REACH = 3  # points by which two rules may miss each other
_MOST_LINES_IN_A_BOX = 30  # more, in two or three columns, are a page's own columns in a frame


def find_grids(lines: list[Line], rules: Rules) -> Iterator[tuple[list[Line], Table]]:
    """Yield the lines that each ruled table takes up, and the table. The innermost is first, and no line is in two."""
    for box, level, upright in sorted(_meshes(rules), key=lambda mesh: mesh[0][3] - mesh[0][1]):
        x0, y0, x1, y1 = box
        if not (verticals := [rule for rule in upright if x0 + _REACH < rule[0] < x1 - _REACH]):
            continue
        inside = [line for line in lines if y0 < line.base - 0.3 * line.size < y1 and x0 < (line.x0 + line.x1) / 2 < x1]
        if len(inside) < 4 or _is_chart(box, inside, rules):
            continue
        rows = _without_notes([with_signs_attached(closed_up(row)) for row in rows_of(inside)], verticals)
        borders = ruled_borders(rows, verticals)
        if borders and _is_table(rows, borders, level) and _is_whole(rows, lines, box):
            top = rows[0][0].base - rows[0][0].size / 2
            bottom = max(line.base for line in rows[-1]) + rows[-1][0].size / 2
            taken = dict.fromkeys(line for line in inside if top <= line.base <= bottom)
            lines = [line for line in lines if line not in taken]
            columns = Columns(borders, rules, (x0, x1))
            yield list(taken), read_table([_by_box(row, columns) for row in rows], columns)


def _meshes(rules: Rules) -> Iterator[tuple[Box, list[Rule], list[Rule]]]:
    """Yield each set of rules that touch one another, as its box, its horizontal rules and its vertical ones."""
    if not (0 < len(rules.vertical) <= _MOST_RULES and 1 < len(rules.horizontal) <= _MOST_RULES):
        return
    y, left, right = np.array(rules.horizontal).T[:, :, None]
    x, top, bottom = np.array(rules.vertical).T
    meet = (left - _REACH < x) & (x < right + _REACH) & (top - _REACH < y) & (y < bottom + _REACH)
    unseen = meet.any(axis=0)
    while unseen.any():
        levels, ups = _connected(meet, int(unseen.argmax()))
        unseen &= ~ups
        if levels.sum() > 1:
            level = [rules.horizontal[at] for at in np.flatnonzero(levels)]
            upright = [rules.vertical[at] for at in np.flatnonzero(ups)]
            # The rules of a table cross at most of the places where they could; those of a form or a plan do not.
            places = len({rule[0] for rule in level}) * len({rule[0] for rule in upright})
            if meet[np.ix_(levels, ups)].sum() < 0.35 * places:
                continue
            xs = [end for rule in level for end in rule[1:]]
            ys = [end for rule in upright for end in rule[1:]]
            yield (min(xs), min(ys), max(xs), max(ys)), level, upright


def _connected(meet: NDArray[np.bool_], first: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return masks of the horizontal and of the vertical rules that a chain of crossings ties to one vertical rule."""
    verticals = np.arange(meet.shape[1]) == first
    while True:
        horizontals = np.asarray(meet[:, verticals].any(axis=1))
        reached = np.asarray(meet[horizontals].any(axis=0))
        if (reached == verticals).all():
            return horizontals, verticals
        verticals = reached


def _is_chart(box: Box, lines: list[Line], rules: Rules) -> bool:
    """Return whether the box holds curves that are larger than a tick or a bullet, and smaller than its frame."""
    area = (box[2] - box[0]) * (box[3] - box[1])
    inside = [curve for curve in rules.curves if holds(box, middle(curve))]
    sizes = [(x1 - x0, y1 - y0) for x0, y0, x1, y1 in inside]
    large = sum(min(size) > 3 * lines[0].size and size[0] * size[1] < 0.9 * area for size in sizes)
    return large > len(lines) / 12


def _without_notes(rows: list[Row], verticals: list[Rule]) -> list[Row]:
    """Return the rows less a title or a note that shares the table's frame, above or below all its inner rules."""
    top, bottom = min(rule[1] for rule in verticals), max(rule[2] for rule in verticals)
    kept = [at for at, row in enumerate(rows) if len(row) > 1 or top < row[0].base - 0.3 * row[0].size < bottom]
    return rows[kept[0] : kept[-1] + 1] if kept else []


def _is_table(rows: list[Row], borders: list[float], level: list[Rule]) -> bool:
    """Return whether the ruled area is a table, and no form or frame around the columns of a page."""
    lines = [line for row in rows for line in row]
    crossing = sum(any(line.x0 + 2 < border < line.x1 - 2 for border in borders) for line in lines)
    fewest_split_rows = 1 if len(rows) > 2 else 2
    if sum(len(row) > 1 for row in rows) < fewest_split_rows or crossing > 0.3 * len(lines):
        return False
    # Boxes that each hold a table's row, and not a cell, only frame a table that is not ruled.
    if sum(_shares_a_box(row, borders) for row in rows) > max(2, 0.4 * len(rows)):
        return False
    edges = [0, *(rule[0] for rule in level), float("inf")]
    tallest = max(sum(top < row[0].base < bottom for row in rows) for top, bottom in pairwise(edges))
    wordy = sum(len(line.text) for line in lines) > 28 * len(lines)
    return not (wordy and len(borders) < 3 and tallest > min(_MOST_LINES_IN_A_BOX, max(len(rows) - 1, 8)))


def _shares_a_box(row: Row, borders: list[float]) -> bool:
    return any(
        (is_value(right.text) or right.x0 - left.x1 > 3 * right.size)
        and bisect(borders, (left.x0 + left.x1) / 2) == bisect(borders, (right.x0 + right.x1) / 2)
        for left, right in pairwise(row)
    )


def _is_whole(rows: list[Row], lines: list[Line], box: Box) -> bool:
    """Return whether the rules enclose the labels and the header too, and not only the figures."""
    first, em = rows[0], rows[0][0].size
    if has_data(first):
        above = [
            line
            for line in lines
            if box[1] - 2.5 * em < line.base <= box[1] + 1 and first[1].x0 - 3 * em < line.x0 < box[2]
        ]
        if len(above) >= max(2, len(first) - 1):
            return False
    bases = [row[0].base for row in rows if len(row) > 1 and is_value(row[0].text)]
    left = [line for line in lines if line.x1 < box[0] + 1 and len(line.text) < 60]
    labelled = sum(any(abs(line.base - base) < 0.15 * em for line in left) for base in bases)
    return labelled < max(2, 0.6 * len(rows))


def _by_box(row: Row, columns: Columns) -> Row:
    """Return the row with the words of each box joined, however widely they are spaced."""
    return [as_line(list(run)) for _, run in groupby(row, key=lambda line: columns.at((line.x0 + line.x1) / 2))]
