"""From a table with merged cells to Markdown's: one header row, and a merged cell's text in each place it covers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from tidemill.data.documents.readers.blocks import Block, flattened
from tidemill.data.documents.readers.notation import PAGE_TURN

MOST_HEADER_ROWS = 4
_MOST_COLUMNS = 1000  # that one cell may span, as in HTML
_LONGEST_CELL = 600
_FIGURE = re.compile(
    r"[-−–+±<>≤≥~(\[ ]*(?:[A-Z]{0,3}[$€£¥₹])?[-−( ]*[.,]?\d[\d.,:/%)\] '’$€£¥₹-]*(?:[eE][-+]\d+|[kKmMx])?"
)
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-–/](?:19|20)?\d\d)?")
_OPENER = re.compile(r"(?:[A-Z]{0,3}[$€£¥₹]) ?\(?|\(")
_CLOSER = re.compile(r"\)? ?%\)?|\)")
_MARKER = re.compile(r"[•◦▪■●○·–-]|\(?(?:\d{1,3}|[a-z]|[ivx]{2,4})[.)]|\*+")


@dataclass(eq=False, slots=True)
class Cell:
    """A table's cell as the file has it, which may span several columns and rows."""

    blocks: Sequence[Block] = ()
    columns: int = 1
    rows: int = 1
    is_header: bool = False
    """The file says so."""
    text: str = field(init=False)
    turns_page: bool = field(init=False)

    def __post_init__(self) -> None:
        text = flattened(self.blocks)
        self.text, self.turns_page = text.replace(PAGE_TURN, "").strip(), PAGE_TURN in text

    @classmethod
    def of(cls, text: str) -> "Cell":
        return cls([Block("paragraph", text)])


Grid = list[list[Cell]]
"""Rows of equal length, in which a merged cell stands in each place that it covers."""
_EMPTY = Cell()


def table_blocks(rows: Sequence[Sequence[Cell]]) -> list[Block]:
    """Return a table as blocks. One that only lays text out on the page gives that text, cell by cell.

    A row does not list the cells that reach into it from above.
    """
    grid = _without_spare_columns(_with_own_text(_grid(rows)))
    if not grid or _is_layout(grid):
        return [block for row in rows for cell in row for block in cell.blocks]
    if len(grid) == 1 and len(grid[0]) == 2 and _MARKER.fullmatch(marker := grid[0][0].text):
        return [Block("item", grid[0][1].text, marker=marker if any(map(str.isalnum, marker)) else "-")]
    titles: list[Block] = []
    while len(grid) > 1 and grid[0][0] is grid[0][-1]:
        titles += grid.pop(0)[0].blocks
    length = header_length(grid)
    lines, seen = [header_of(grid[:length]), *map(body_row, grid[length:])], set[Cell]()
    for at, row in enumerate(grid):
        if turning := {cell for cell in row if cell.turns_page} - seen:
            line = lines[max(at - length + 1, 0)]
            line[0], seen = PAGE_TURN + line[0].lstrip(PAGE_TURN), seen | turning
    return [*titles, Block("table", rows=lines)]


def is_figure(text: str) -> bool:
    """Whether a cell holds a number, an amount or a date. A year does not count, since it often heads a column."""
    return bool(_FIGURE.fullmatch(text)) and not _YEAR.fullmatch(text)


def header_length(grid: Grid) -> int:
    """Return how many rows the header takes. The last row is never one of them."""
    length = 1
    while length < min(MOST_HEADER_ROWS, len(grid) - 1) and _goes_on_with_header(*grid[length - 1 : length + 2]):
        length += 1
    return length


def header_of(rows: Grid) -> list[str]:
    """Return the whole heading of each column, from the top down."""
    columns = zip(*rows, strict=True)
    return [" ".join(cell.text for cell in dict.fromkeys(column) if cell.text) for column in columns]


def body_row(row: list[Cell]) -> list[str]:
    """Return the text of each column. A subhead that spans the row is written once."""
    return [row[0].text, *[""] * (len(row) - 1)] if _is_subhead(row) else [cell.text for cell in row]


def _goes_on_with_header(above: list[Cell], row: list[Cell], below: list[Cell]) -> bool:
    """Whether the file marks a row as a header, or it divides a wider heading, or it names the figures below it."""
    if _is_subhead(row):
        return False
    if all(cell.is_header for cell in row if cell.text):
        return True
    has_figures = any(is_figure(cell.text) for cell in row[1:])
    if row[0].text and row[0] is not above[0]:  # a label of its own
        is_like_below = any(one.text and one.text == other.text for one, other in zip(row, below, strict=True))
        if has_figures or is_like_below or is_figure(row[0].text):
            return False
    fills_gaps = not row[0].text and not has_figures and not all(cell.text for cell in above[1:])
    return _divides(above, row) or (fills_gaps and any(is_figure(cell.text) for cell in below[1:]))


def _divides(above: list[Cell], row: list[Cell]) -> bool:
    """Whether two cells of the row lie under one cell of the row above."""
    pairs = zip(pairwise(above), pairwise(row), strict=True)
    return any(a is b and a.text and c is not d and c.text and d.text for (a, b), (c, d) in pairs)


def _with_own_text(grid: Grid) -> Grid:
    """Drop the rows that are empty, or that hold only the tops of cells which go on below."""
    rows = zip(grid, [*grid[1:], [_EMPTY] * len(grid[0])], strict=True) if grid else ()
    return [
        row
        for row, below in rows
        if any(cell.text and cell is not under for cell, under in zip(row, below, strict=True))
    ]


def _grid(rows: Sequence[Sequence[Cell]]) -> Grid:
    placed: list[dict[int, Cell]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in placed[top]:
                left += 1
            covered = dict.fromkeys(range(left, left + min(max(cell.columns, 1), _MOST_COLUMNS)), cell)
            for line in placed[top : top + max(cell.rows, 1)]:
                line.update(covered)
    width = max((max(line) + 1 for line in placed if line), default=0)
    return [[line.get(at, _EMPTY) for at in range(width)] for line in placed]


def _without_spare_columns(grid: Grid) -> Grid:
    """Drop the columns that only make room, and join those that hold the parts of one figure, as in `$`, `(12`, `)`."""
    is_wide = [_is_subhead(row) for row in grid]
    columns: Grid = []
    for column in map(list, zip(*grid, strict=True)):
        if not any(cell.text for cell in column):
            continue
        if columns and (merged := _as_one_column(columns[-1], column, is_wide)):
            columns[-1] = merged
        else:
            columns.append(column)
    return list(map(list, zip(*columns, strict=True)))


def _as_one_column(left: list[Cell], right: list[Cell], is_wide: list[bool]) -> list[Cell] | None:
    """Return two neighbouring columns as one, if they share a cell or a figure and no row has a text in each."""
    merged, belong_together, adds_text = [], False, False
    for one, other, wide in zip(left, right, is_wide, strict=True):
        if one is other or not (one.text and other.text):
            belong_together |= bool(one is other and one.text and not wide)
            adds_text |= bool(other.text and one is not other)
            merged.append(one if one.text else other)
        elif (_OPENER.fullmatch(one.text) and not one.is_header) or _CLOSER.fullmatch(other.text):
            if not any(map(str.isdigit, both := one.text + other.text)) and both[-1] not in "—–-":
                return None
            belong_together = True
            merged.append(Cell.of(both))
        else:
            return None
    return merged if belong_together or not adds_text else None


def _is_layout(grid: Grid) -> bool:
    if len(grid[0]) == 1:
        return True
    cells = [cell for row in grid for cell in row]
    if any(cell.is_header for cell in cells):
        return False
    structured = [cell for cell in cells if any(block.kind in ("table", "heading", "code") for block in cell.blocks)]
    if len(grid) == 1:
        return bool(structured) or any(len(cell.blocks) > 1 for cell in cells)
    return any(len(cell.text) > _LONGEST_CELL for cell in structured)


def _is_subhead(row: list[Cell]) -> bool:
    """Whether the row has one text, which starts in its first column."""
    return bool(row[0].text) and all(cell is row[0] or not cell.text for cell in row)
