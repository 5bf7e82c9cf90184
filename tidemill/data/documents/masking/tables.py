"""Splitting Markdown tables into cells, since a header may be the only sign that a value is private."""

import re
from collections.abc import Iterator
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
    if "|\n" not in text:
        return
    for table in _TABLE.finditer(text):
        if word.search(table[0]):
            rows = (row for row in _ROW.finditer(text, *table.span()) if row[0].strip("|-: "))
            yield [
                [Cell(cell[1].rstrip(), cell.start(1)) for cell in _CELL.finditer(text, *row.span())] for row in rows
            ]


def cells_below(rows: Rows, row: int, column: int) -> Iterator[Cell]:
    """Yield the cells of a column that lie under one of its rows."""
    return (cells[column] for cells in rows[row + 1 :] if column < len(cells))
