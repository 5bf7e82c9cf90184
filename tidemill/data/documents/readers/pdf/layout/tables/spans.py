"""Writing the text of a cell that spans several rows or columns in each of them."""

from itertools import pairwise

from tidemill.data.documents.readers.pdf.layout.characters import joined
from tidemill.data.documents.readers.pdf.layout.figures import is_value
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns, TableLine


def body_cells(rows: list[list[TableLine]], columns: Columns) -> list[list[str]]:
    """Return the text of each row, by column."""
    cells = [[_text(row, column) for column in range(len(columns))] for row in rows]
    ruled = [_fill_boxes(cells, rows, column, columns) for column in range(len(columns))] if columns.frame else [False]
    if columns.frame:
        _fill_across(cells, rows, columns)
    if not ruled[0]:
        _fill_groups(cells, rows)
    return [row for row in cells if any(row)]


def _text(strips: list[TableLine], column: int) -> str:
    return joined([strip.cells[column].text for strip in strips if column in strip.cells])


def _fill_boxes(cells: list[list[str]], rows: list[list[TableLine]], column: int, columns: Columns) -> bool:
    """Join the rows that rules divide in other columns and not in this one. Say whether it has rules of its own."""
    cuts = [at for at, row in enumerate(rows) if at and (column in row[0].ruled or not row[0].ruled)]
    for start, stop in pairwise([0, *cuts, len(rows)]):
        strips = [strip for row in rows[start:stop] for strip in row]
        lines = [strip.cells[column] for strip in strips if column in strip.cells]
        one_text = all(b.base - a.base < 1.5 * a.size and not is_value(b.text) for a, b in pairwise(lines))
        if stop - start > 1 and one_text and (len(lines) == 1 or len(cuts) > 0):
            for row in cells[start:stop]:
                row[column] = _text(strips, column)
    return len(cuts) == sum(column in row[0].ruled for row in rows[1:]) > 0


def _fill_across(cells: list[list[str]], rows: list[list[TableLine]], columns: Columns) -> None:
    """Copy the one text of a box that spans several columns to each of them, unless it is a subhead."""
    for texts, row in zip(cells, rows, strict=True):
        if all(texts) or sum(map(bool, texts)) < 2:
            continue
        for column, line in (each for strip in row for each in strip.cells.items()):
            first, last = columns.box_span(line) or (0, 0)
            inner_borders = columns.borders[first:last]
            drawn = all(any(abs(border - rule[0]) < 0.1 for rule in columns.rules.vertical) for border in inner_borders)
            if 0 < first < last and drawn and sum(map(bool, texts[first : last + 1])) == 1:
                texts[first : last + 1] = [texts[column]] * (last - first + 1)


def _fill_groups(cells: list[list[str]], rows: list[list[TableLine]]) -> None:
    """Copy a group's name to each of its rows, where the first column names it once at its top or its middle."""
    named = [at for at, row in enumerate(cells) if row[0]]
    kinds = [row[1] for row in cells]
    if len(cells[0]) < 3 or not 1 < len(named) <= 0.6 * len(cells) or sum(map(bool, kinds)) < 0.9 * len(cells):
        return
    mostly_figures = 2 * sum(map(is_value, kinds)) > len(kinds)
    if mostly_figures or any(is_value(cells[at][0]) and is_value(kinds[at]) for at in named):
        return
    starts = [0, *(at for at, row in enumerate(rows) if at and 0 in row[0].ruled)]
    groups = list(pairwise([*starts, len(cells)]))
    if not all(sum(start <= at < stop for at in named) == 1 for start, stop in groups):
        groups = list(pairwise([*named, len(cells)])) if named[0] == 0 else _centred_groups(named, rows)
    for start, stop in groups:
        name = next(row[0] for row in cells[start:stop] if row[0])
        for row in cells[start:stop]:
            row[0] = "" if not row[0] and row is cells[-1] and row[1].lower().startswith("total") else name


def _centred_groups(named: list[int], rows: list[list[TableLine]]) -> list[tuple[int, int]]:
    """Return the start and stop of each group, if every name stands at the middle of its rows and no row is left."""
    heights = [next((strip.cells[1].base for strip in row if 1 in strip.cells), row[0].lead.base) for row in rows]
    groups, start = [], 0
    for at, limit in pairwise([*named, len(rows)]):
        lines = [strip.cells[0] for strip in rows[at] if 0 in strip.cells]
        middle = (lines[0].base + lines[-1].base) / 2
        off, last = min((abs((heights[start] + heights[last]) / 2 - middle), last) for last in range(at, limit))
        if off > 0.6 * lines[0].size:
            return []
        groups.append((start, last + 1))
        start = last + 1
    return groups if start == len(rows) else []
