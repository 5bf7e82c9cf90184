"""Turning a table's lines of print into its cells, and noting what is doubtful about them."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from tidemill.data.documents.readers.pdf.layout.figures import is_figure, is_value, tidied
from tidemill.data.documents.readers.pdf.layout.rows import as_line
from tidemill.data.documents.readers.pdf.layout.shapes import Doubt, Row, Table, around
from tidemill.data.documents.readers.pdf.layout.tables.body import body_rows
from tidemill.data.documents.readers.pdf.layout.tables.header import header_cells, header_length
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, TableLine
from tidemill.data.documents.readers.pdf.layout.tables.spans import body_cells
from tidemill.data.documents.readers.pdf.layout.tables.tight import parted

_TWO_FIGURES = re.compile(r"[$€£(]*\d[\d,.]*(?<![,.])[)%]* [$€£]*(?!\d{3}\b(?![,.]\d{3}))\d[\d,.]*%?(?: |$)")
_IDENTIFIER = re.compile(r"\d{1,3}-\d{4,}")
_LETTER_MARK = re.compile(r"(?:\([a-h]\))+")
_NOTE_MARK = re.compile(r"(?:\([a-h1-9]\))+")  # under a heading, `(2)` is a negative figure
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


def read_table(rows: list[Row], columns: Columns) -> Table:
    """Return the cells of the table that these rows and columns make, with the whole header in the first row."""
    length = min(header_length(rows, columns), len(rows) - 1)
    strips = [_strip(row, columns) for row in rows[length:]]
    _move_subheads(strips)
    columns.extents = _extents(strips, rows, columns)
    for above, strip in pairwise(strips):
        strip.gap = (strip.lead.base - above.lead.base) / strip.lead.size
        strip.ruled = columns.ruled_between(above.lead, strip.lead)
        strip.shaded = columns.rules.tint_under(above.lead) != columns.rules.tint_under(strip.lead)
        strip.shaded &= above.cells.keys() >= {min(strip.cells)} and min(above.cells) == min(strip.cells)
    header = header_cells(rows[:length], columns)
    body = [[tidied(cell) for cell in row] for row in body_cells(body_rows(strips, columns), columns)]
    _join_note_marks(header, body)
    used = [column for column in range(len(columns)) if _is_used(column, header, body)]
    header, *body = ([row[column] for column in used] for row in (header, *body))
    box = around(line.paper_box for row in rows for line in (row[0], row[-1]))
    doubts = list(_doubts(header, body, ruled=bool(columns.frame)))
    # At the top of a page it may go on from the page before.
    if not length and sum(map(_is_amount, body[0][1:])) > 1 and rows[0][0].base > 0.2 * rows[0][0].frame.height:
        doubts.append(("figures_without_header", " ".join(filter(None, body[0]))))
    return Table([header, *body] if length else body, bool(length), [Doubt(*each, box) for each in doubts])


def _is_used(column: int, header: list[str], body: list[list[str]]) -> bool:
    """Return whether the column has any cell, or a heading that no column with cells shares."""
    if any(row[column] for row in body):
        return True
    shared = any(header[at] == header[column] and any(row[at] for row in body) for at in range(len(header)))
    return bool(header[column]) and not shared


def _is_amount(text: str) -> bool:
    """Return whether it is a figure, and no identifier such as `13-3513936`."""
    return is_figure(text) and not _IDENTIFIER.fullmatch(text)


def _join_note_marks(header: list[str], body: list[list[str]]) -> None:
    """Move the footnote marks that have a column to themselves, such as `(a)`, behind the cells that they mark."""
    for column in range(1, len(header)):
        rows = [row for row in body if row[column]]
        mark = _LETTER_MARK if header[column] or not header[column - 1] else _NOTE_MARK
        if rows and all(mark.fullmatch(row[column]) and is_value(row[column - 1]) for row in rows):
            header[column] = ""
            for row in rows:
                row[column - 1 : column + 1] = f"{row[column - 1]} {row[column]}", ""


def _strip(row: Row, columns: Columns) -> TableLine:
    """Assign each piece of one line of print to its column."""
    found: dict[int, Row] = {}
    for line in row:
        for piece in parted(line, columns):
            # A figure keeps to the right of its column, and words to the left.
            x = piece.x1 if is_figure(piece.text) and not columns.frame else piece.x0
            x = min(max(x, piece.x0 + piece.size), piece.x1 - piece.size)
            x = x if piece.x1 - piece.x0 > 2 * piece.size else (piece.x0 + piece.x1) / 2
            found.setdefault(columns.at(x), []).append(piece)
    cells = {column: as_line(lines) for column, lines in found.items()}
    return TableLine(cells, cells[min(cells)])


def _move_subheads(strips: list[TableLine]) -> None:
    """Move words that stand alone among the figures to the first column, since they head the rows below."""
    for at, strip in enumerate(strips[:-1]):
        column, line = min(strip.cells), strip.lead
        words = len(line.text) > 3 and line.text[0].isupper() and not is_value(line.text)
        if column and len(strip.cells) == 1 and words:
            others = [each.cells[column].text for each in strips[max(at - 5, 0) : at + 6] if column in each.cells]
            apart = all(abs(each.lead.base - line.base) > line.size for each in strips[at - 1 : at + 2 : 2])
            if apart and sum(map(is_value, others)) > max(1, 0.65 * len(others)):
                strip.cells = {0: line}


def _extents(strips: list[TableLine], rows: list[Row], columns: Columns) -> list[tuple[float, float]]:
    """Return the left and right x of each column's text, less what spans columns. An empty one has all its room."""
    edges = [min(row[0].x0 for row in rows) - 1, *columns.borders, max(row[-1].x1 for row in rows) + 1]
    extents = []
    for column, (left, right) in enumerate(pairwise(edges)):
        cells = (strip.cells[column] for strip in strips if column in strip.cells)
        lines = [line for line in cells if line.x0 > left - 2 and line.x1 < right + 2]
        extents.append((min(line.x0 for line in lines), max(line.x1 for line in lines)) if lines else (left, right))
    return extents


def _doubts(headings: list[str], body: list[list[str]], ruled: bool) -> Iterator[tuple[str, str]]:
    """Yield the reason and an example for each sign that figures may stand under the wrong heading."""
    columns = [[cell for cell in column if cell] for column in zip(*body, strict=True)]
    figures = [at for at, cells in enumerate(columns) if at and 2 * sum(map(is_value, cells)) > len(cells)]
    if not figures:
        return
    if merged := next((cell for at in figures for cell in columns[at] if _TWO_FIGURES.match(cell)), None):
        yield "merged_cells", merged
    if ruled:  # its vertical rules leave no doubt which column is whose
        return
    if any(headings[1:]):
        if bare := [at for at in figures if not headings[at]]:
            yield "column_without_heading", columns[bare[0]][0]
        if empty := [headings[at] for at in range(1, len(columns)) if headings[at] and not columns[at]]:
            yield "heading_over_empty_column", empty[0]
    dated = [heading for heading, _ in groupby(headings) if _YEAR.search(heading) and " " in heading]
    if repeated := [heading for heading in dated if dated.count(heading) > 1]:
        yield "repeated_heading", repeated[0]
    filled = [sum(map(bool, row[1:])) for row in body if any(row[1:])]
    if len(figures) > 2 and len(filled) > 2 and max(filled) < 0.7 * (len(columns) - 1):
        yield "ragged_rows", " ".join(filter(None, body[0]))
