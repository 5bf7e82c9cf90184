"""Splitting Markdown tables into cells, since a header may be the only sign that a value is private."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_TABLE = re.compile(r"(?m)^\|.*(?:\n\|.*)+")
_ROW = re.compile(r".+")
_CELL = re.compile(r"\| *((?:[^|\\\n]|\\.)*+)(?=\|)")


class Cell(NamedTuple):
    """The text of a table cell, and the offset in the whole text at which it starts."""

    text: str
    start: int

    @property
    def span(self) -> tuple[int, int]:
        """The start and the end of the cell's text in the whole text."""
        return self.start, self.start + len(self.text)


Rows = list[list[Cell]]


def tables_with(word: re.Pattern[str], text: str) -> Iterator[Rows]:
    """Yield the rows of each table in which the pattern occurs, without the rule under the header."""
    return (_rows(table) for table in _tables(text) if word.search(table[0]))


def tables_at(offsets: list[int], text: str) -> Iterator[Rows]:
    """Yield the rows of each table in which one of the sorted offsets lies, without the rule under the header."""
    for table in _tables(text) if offsets else ():
        if bisect_left(offsets, table.start()) < bisect_left(offsets, table.end()):
            yield _rows(table)


def _tables(text: str) -> Iterable[re.Match[str]]:
    return _TABLE.finditer(text) if "|\n" in text else ()


def _rows(table: re.Match[str]) -> Rows:
    text = table.string
    rows = (row for row in _ROW.finditer(text, *table.span()) if row[0].strip("|-: "))
    return [[Cell(cell[1].rstrip(), cell.start(1)) for cell in _CELL.finditer(text, *row.span())] for row in rows]


def cells_below(rows: Rows, row: int, column: int) -> Iterator[Cell]:
    """Yield the cells of a column that lie under one of its rows."""
    return (cells[column] for cells in rows[row + 1 :] if column < len(cells))
