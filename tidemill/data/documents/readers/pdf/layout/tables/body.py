"""Deciding which lines of a table's body make one row."""

import re
from itertools import pairwise
from statistics import median

from tidemill.data.documents.readers.pdf.layout.characters import MARKER, UNSPACED
from tidemill.data.documents.readers.pdf.layout.figures import is_value
from tidemill.data.documents.readers.pdf.layout.shapes import Line
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, TableLine

_DANGLING = re.compile(
    r"(?:\w[-\xad/]|[,&]|\s(?:and|or|of|the|to|for|in|on|from|with|by|at|per|before|de|et|und))$|\([^)]*$"
)
_FIELD = re.compile(r"[A-Z][^:]{1,40}:(?: |$)")
_INTERLEAVED = 0.85  # ems; closer baselines are those of cells of different heights, centred
_BLANK_LINE = 1.7


def body_rows(strips: list[TableLine], columns: Columns) -> list[list[TableLine]]:
    """Group the table's lines of print into rows, of which one with a wrapped cell has several."""
    bands: list[list[TableLine]] = []
    for strip in strips:
        if not bands or strip.ruled or strip.shaded:
            bands.append([])
        bands[-1].append(strip)
    splitter = _RowSplitter(strips, columns)
    open_rows = [splitter.rows(band, boxed=False) for band in bands]
    # Where most rows have a box or a tint to themselves, so have those whose lines look like several rows.
    simple = sum(len(rows) == 1 for rows in open_rows)
    mostly_boxed = len(bands) >= 3 and simple >= 0.6 * len(bands) and sum(map(len, open_rows)) <= 1.6 * len(bands)
    if not (columns.frame or mostly_boxed):
        return [row for rows in open_rows for row in rows]
    full_lines = sum(len(strip.cells) == len(columns) for strip in strips)
    if len(bands) == 1 and len(columns) > 2 and full_lines > 1 and len(open_rows[0]) > 1:
        return open_rows[0]  # only its columns are ruled
    result = []
    for band, rows in zip(bands, open_rows, strict=True):
        clear = len(rows) == 1 or sum(map(_has_figures, band)) > 1
        result += rows if clear else splitter.rows(band, boxed=True)
    return result


def _has_figures(strip: TableLine) -> bool:
    return len(strip.cells) > 1 and any(is_value(line.text) for column, line in strip.cells.items() if column)


def _is_field(cells: dict[int, Line]) -> bool:
    """Return whether the cells are a label with a colon and its value, as on a form."""
    return len(cells) > 1 and 0 in cells and bool(_FIELD.match(cells[0].text))


class _RowSplitter:
    """The evidence that tells a new row from the next line of a wrapped cell: wording, spacing and the room left."""

    def __init__(self, strips: list[TableLine], columns: Columns) -> None:
        self._columns = columns
        full = [below.gap for above, below in pairwise(strips) if _has_figures(above) and _has_figures(below)]
        self._pitch = median(full) if full else 0
        self._leading = min((strip.gap for strip in strips[1:] if strip.gap > _INTERLEAVED), default=1.2)

    def rows(self, band: list[TableLine], boxed: bool) -> list[list[TableLine]]:
        """Group lines that no rule divides into rows. Those in a box are one row, unless clearly several."""
        rows, last = [band[:1]], dict(band[0].cells)
        for strip, following in zip(band[1:], [*band[2:], None], strict=False):
            starts = self._starts_in_box(strip, last, band) if boxed else self._starts_row(strip, last, following)
            if starts or (_is_field(strip.cells) and _is_field(last)):
                rows.append([])
                last = {}
            rows[-1].append(strip)
            last |= strip.cells
        return rows

    def _starts_in_box(self, strip: TableLine, last: dict[int, Line], band: list[TableLine]) -> bool:
        """Return whether the line starts a new row although it shares a box with the cells above it."""
        if 0 not in strip.cells or strip.gap < _INTERLEAVED:
            return False
        if 0 in last and (last[0].ends_paragraph or _are_two_values(last[0], strip.lead)):
            return True
        if last.keys() == {0}:  # a subhead
            return last[0].text[-1] == ":" or last[0].bold > strip.cells[0].bold
        if strip.gap > _BLANK_LINE * self._leading and (len(strip.cells) > 1 or strip.lead.text[-1] == ":"):
            return True
        alike = len(strip.cells) > 1 and sum(each.cells.keys() == strip.cells.keys() for each in band) > 0.7 * len(band)
        if not alike or strip.cells.keys() != last.keys():
            return False
        fresh = [self._is_fresh(last[column], line, column) for column, line in strip.cells.items()]
        worded = any(_runs_on(last[column], line) for column, line in strip.cells.items())
        return all(fresh) or (len(band) > 2 and not worded and all(len(each.cells) == len(fresh) for each in band))

    def _starts_row(self, strip: TableLine, last: dict[int, Line], following: TableLine | None) -> bool:
        """Return whether the line starts a new row. `last` has the latest line of each cell of the open row."""
        stacked = [(last[column], line, column) for column, line in strip.cells.items() if column in last]
        if any(_are_two_values(above, line) for above, line, _ in stacked):
            return True
        if strip.gap < _INTERLEAVED:
            return False
        label, above = strip.cells.get(0), last.get(0)
        if strip.gap > max(_BLANK_LINE, 1.15 * self._leading):
            return True
        if not label:
            if not stacked:
                return bool(above and above.text[-1] == ":")
            return len(stacked) > 1 and not any(_runs_on(one, other) for one, other, _ in stacked)
        if not above:  # a label level with a later line of its row
            return not all(_runs_on(a, b) for a, b, _ in stacked) if stacked else len(strip.cells) == 1
        if len(stacked) > 1:
            full = " " in above.text and not self._has_room(above, label, 0)
            partial = len(strip.cells) < len(last) and all(_runs_on(one, other) for one, other, _ in stacked)
            wrapped = _dangles(above) or partial or (full and _runs_on(above, label))
            return not wrapped or any(self._is_fresh(*each) for each in stacked)
        if following and 0 in following.cells and _goes_with_next(last, strip, following):
            return True
        return not self._wraps(above, label, strip.gap, after_figures=len(last) > 1)

    def _wraps(self, above: Line, label: Line, gap: float, after_figures: bool) -> bool:
        """Return whether the label is the rest of the one above it."""
        if (
            above.ends_paragraph or abs(label.x0 - above.x0) > 8 * label.size
        ):  # it has leaders, or one is a centred subhead
            return False
        if above.text[-1] == ":" or label.labelled or (MARKER.match(label.text) and not _dangles(above)):
            return False
        if _runs_on(above, label):
            return True
        if above.bold != label.bold or (label.text[-1] == ":" and after_figures):
            return False
        if gap < 0.88 * self._pitch:
            return not self._has_room(above, label, 0) or label.x0 > above.x0 - 1
        columns = self._columns
        narrow = columns.frame or columns.extents[1][0] - columns.extents[0][1] < 5 * label.size
        indented = label.x0 > above.x0 + 0.3 * label.size
        full = " " in above.text and not self._has_room(above, label, 0)
        return bool(narrow) and full and (indented or not after_figures)

    def _is_fresh(self, above: Line, line: Line, column: int) -> bool:
        """Return whether the line starts something new, because the one above was ended on purpose."""
        return not _runs_on(above, line) and self._has_room(above, line, column)

    def _has_room(self, above: Line, line: Line, column: int) -> bool:
        """Return whether the line's first word would have fitted on the line above."""
        columns = self._columns
        left, right = columns.extents[column]
        if columns.frame:
            edges = [columns.frame[0], *columns.borders, columns.frame[1]]
            left, right = edges[column] + 0.5 * line.size, edges[column + 1] - 0.5 * line.size
        word = 2 if UNSPACED.match(line.text) else len(line.text.partition(" ")[0]) + 1
        used = above.x1 - (above.x0 if column or columns.frame else left)
        return right - left - used > word * (line.x1 - line.x0) / len(line.text)


def _goes_with_next(last: dict[int, Line], strip: TableLine, following: TableLine) -> bool:
    """Return whether the label goes with the one below it, as its first line or as its sibling under a subhead."""
    above, label, below = last[0], strip.cells[0], following.cells[0]
    if _runs_on(above, label):
        return False
    if len(last) == 1:
        return above.x0 + 0.3 * label.size < label.x0 < below.x0 + 0.3 * label.size
    return len(strip.cells) == 1 and (_runs_on(label, below) or following.gap < min(_INTERLEAVED, strip.gap))


def _are_two_values(above: Line, line: Line) -> bool:
    """Return whether each line is a whole figure, so that they cannot be one wrapped cell."""
    return is_value(above.text) and is_value(line.text) and not _dangles(above)


def _dangles(line: Line) -> bool:
    """Return whether the line ends in a hyphen, a comma, a word such as "of", or inside a bracket."""
    return bool(_DANGLING.search(line.text[-80:]))


def _runs_on(above: Line, line: Line) -> bool:
    """Return whether the wording shows that the line goes on from the one above."""
    start = line.text.lstrip("(")[:2]
    lower = start[:1].islower() and not start[1:].isupper()
    return _dangles(above) or (lower and (not above.text[0].islower() or " " in above.text))
