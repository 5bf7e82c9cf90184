"""Finding the tables on a sheet, and the titles and notes around them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tidemill.data.documents.readers.tables import MOST_HEADER_ROWS, is_figure
from tidemill.data.documents.readers.xlsx.cells import Row, Sheet

_SAMPLE = 12  # rows that show what a table's columns hold


class Region(NamedTuple):
    """A table, or with one column a title or a note."""

    rows: list[Row]
    columns: list[int]


def regions_of(sheet: Sheet) -> Iterator[Region]:
    """Yield the sheet's regions from the top down, and those that stand side by side from the left."""
    return _regions(sheet.rows, sheet)


def _regions(rows: list[Row], sheet: Sheet) -> Iterator[Region]:
    start = 0
    while start < len(rows):
        if len(rows[start].cells) == 1 and not _heads_columns(rows, start, sheet):
            yield Region([rows[start]], list(rows[start].cells))
            start += 1
            continue
        stop, columns = _extent(rows, start)
        table = Region(rows[start:stop], sorted(columns))
        if border := _border_between_tables(table, sheet):
            yield from _regions(_within(table.rows, range(border)), sheet)
            yield from _regions(_within(table.rows, range(border, table.columns[-1] + 1)), sheet)
        else:
            yield table
        start = stop


def _heads_columns(rows: list[Row], at: int, sheet: Sheet) -> bool:
    """Whether a cell that is alone in its row heads columns of the table below it, and is not that table's title."""
    if at + 1 == len(rows) or rows[at + 1].after_gap or len(below := rows[at + 1].cells) == 1:
        return False
    (column,) = rows[at].cells
    return column > min(below) and (rows[at].number, column) in sheet.merges


def _extent(rows: list[Row], start: int) -> tuple[int, set[int]]:
    """Return where the table that starts at a row ends, and its columns. Empty rows alone do not end it."""
    columns, stop = set(rows[start].cells), start + 1
    while stop < len(rows):
        last = stop
        if rows[stop].after_gap:  # subheads belong to the table if the first full row after them does
            last = next((at for at in range(stop, len(rows)) if len(rows[at].cells) > 1), len(rows))
            if last == len(rows) or not _goes_on(rows[start : min(stop, start + _SAMPLE)], columns, rows, last):
                break
        for row in rows[stop : last + 1]:
            columns.update(row.cells)
        stop = last + 1
    return stop, columns


def _goes_on(top: list[Row], columns: set[int], rows: list[Row], at: int) -> bool:
    """Whether a row after a gap is more of the table that begins with `top`, and not the header of another."""
    row, body = rows[at], top[1:]
    if not body:  # a header, set apart from its rows
        return len(row.cells.keys() & columns) > 1 and len(row.cells.keys() - columns) <= 1 and not row.is_bold
    if not row.cells.keys() <= columns or row.cells == top[0].cells:
        return False
    with_figures = {column for each in body for column, text in each.cells.items() if is_figure(text)}
    figures = {column for column, text in row.cells.items() if is_figure(text)}
    if figures & with_figures or (figures and not with_figures and len(top) <= MOST_HEADER_ROWS):
        return True
    if at + 1 == len(rows) or rows[at + 1].after_gap:  # a header has rows directly below it
        return True
    is_styled_as_header = row.is_bold and not all(each.is_bold for each in body)
    heads_figures = row.cells.keys() & with_figures or (_has_figures(rows[at + 1]) and not with_figures)
    return not (is_styled_as_header or heads_figures)


def _border_between_tables(table: Region, sheet: Sheet) -> int:
    """Return the first column of a second table to the right, or 0. An empty column alone may be only a spacer."""
    for at, (before, first) in enumerate(pairwise(table.columns), start=1):
        if at == 1 or all(column in sheet.hidden_columns for column in range(before + 1, first)):
            continue
        left = _within(table.rows, range(first))
        right = _within(table.rows, range(first, table.columns[-1] + 1))
        if _are_two_tables(left, right, first) and _is_apart(table, first, sheet):
            return first
    return 0


def _are_two_tables(left: list[Row], right: list[Row], first: int) -> bool:
    """Whether the right part has a header or labels of its own. `first` is its first column."""
    if left[-1].number < right[0].number or right[-1].number < left[0].number:
        return True
    upper, lower = sorted((left, right), key=lambda rows: rows[0].number)
    beside = next((row for row in upper if row.number >= lower[0].number), upper[-1])
    if len(lower[0].cells) > 1 and not _has_figures(lower[0]) and _has_figures(beside) and beside is not upper[0]:
        return True
    labels = [row.cells[first] for row in right if first in row.cells]
    has_own_labels = any(len(row.cells) > 1 for row in right) and 2 * sum(map(is_figure, labels)) < len(labels) - 1
    repeats_header = right[0].cells.get(first) == next(iter(left[0].cells.values()))
    other_rows = (left[0].number, left[-1].number) != (right[0].number, right[-1].number)
    return has_own_labels and (repeats_header or other_rows)


def _has_figures(row: Row) -> bool:
    return any(map(is_figure, row.cells.values()))


def _is_apart(table: Region, first: int, sheet: Sheet) -> bool:
    """Whether no merged cell of the table reaches across to that column."""
    top, bottom = table.rows[0].number, table.rows[-1].number
    return not any(top <= row <= bottom and left < first <= right for (row, left), (_, right) in sheet.merges.items())


def _within(rows: list[Row], columns: range) -> list[Row]:
    """Return the rows with only their cells in these columns."""
    kept, after_gap = [], False
    for row in rows:
        if cells := {column: text for column, text in row.cells.items() if column in columns}:
            kept.append(row._replace(cells=cells, after_gap=row.after_gap or after_gap))
        after_gap = not cells
    return kept
