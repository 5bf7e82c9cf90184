"""One page's lines to its blocks, in reading order."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tidemill.documents.layout.characters import BULLETS, MARKER
from tidemill.documents.layout.code import code_block, is_program
from tidemill.documents.layout.columns import regions
from tidemill.documents.layout.comments import comment_blocks
from tidemill.documents.layout.marks import main_frame
from tidemill.documents.layout.paragraphs import paragraphs
from tidemill.documents.layout.rows import as_line, closed_up, fused, rows_of
from tidemill.documents.layout.rules import Rules
from tidemill.documents.layout.shapes import Block, Frame, Line, Page, Row
from tidemill.documents.layout.tables import find_tables, is_figure

_LABEL = re.compile(r"(?:[A-Z]\.?)?\d{1,3}(?:\.\d{1,3})*\.?|[A-Zo]\.?|[IVX]+\.")
_EQUATION_NUMBER = re.compile(r"\(\d{1,3}(?:\.\d{1,3})?[a-z]?\)")


def blocks_of(page: Page) -> list[Block]:
    blocks = []
    for lines in _by_direction(page.lines):
        rules = Rules(page.drawings, lines[0].frame)
        fixed = sum(len(line.text) * (1 if line.mono else -4) for line in lines) > 0
        if fixed and is_program(lines):
            blocks.append(code_block(rows_of(lines), page.number))
            continue
        lines = [line for row in rows_of(_with_initials(lines)) for line in _with_markers(closed_up(row))]
        for rows in regions(lines, rules):
            found = list(_region(rows, rules, page.number, typed=fixed))
            found[0].opens_region = True
            blocks += found
    return blocks + comment_blocks(page)


def _by_direction(lines: list[Line]) -> list[list[Line]]:
    """Text across the main direction is read by itself, but for labels such as a table's turned headings."""
    if not lines:
        return []
    frame = main_frame(lines)
    main = [line for line in lines if line.frame.turn == frame.turn]
    groups = [main]
    for turn in sorted({line.frame.turn for line in lines} - {frame.turn}):
        others = [line for line in lines if line.frame.turn == turn]
        longest = max(len(line.text) for line in others)
        if longest <= 3 or (longest < 40 and len(rows_of(others)) == len(others) >= 3):
            main += [_in_frame(line, frame) for line in others]
        else:
            heads_page = turn == 0 and max(line.base for line in others) < others[0].frame.height / 3
            groups.insert(0 if heads_page else len(groups), others)
    return groups


def _in_frame(line: Line, frame: Frame) -> Line:
    x0, _, x1, bottom = frame.from_paper(line.paper_box)
    return replace(line, x0=x0, x1=x1, base=bottom - 0.2 * line.size, frame=frame)


def _with_initials(lines: list[Line]) -> list[Line]:
    """A dropped capital belongs to the first of the lines beside it."""
    for initial in [line for line in lines if len(line.text) == 1 and line.text.isupper()]:
        beside = [
            line
            for line in lines
            if line.size < initial.size / 1.8
            and -line.size < line.x0 - initial.x1 < 1.5 * line.size
            and initial.base - 0.8 * initial.size < line.base < initial.base + 0.5 * line.size
        ]
        if len(beside) > 1:
            first = min(beside, key=lambda line: line.base)
            first.text = initial.text + first.text
            for line in beside:
                line.x0 = initial.x0
            lines = [line for line in lines if line is not initial]
    return lines


def _with_markers(row: Row) -> Row:
    """Tie bullets and list numbers to their text, so that the gap after them is not taken for a column's."""
    lines = row[:1]
    for line in row[1:]:
        marker = lines[-1]
        listed = marker.text in BULLETS or (MARKER.fullmatch(marker.text) and (len(lines) == 1 or len(line.text) > 25))
        if listed and line.x0 - marker.x1 < 3.5 * line.size and len(line.text) > 1 and not is_figure(line.text):
            lines[-1] = _labelled(marker, line)
        else:
            lines.append(line)
    return lines


def _labelled(label: Line, line: Line) -> Line:
    return replace(fused(label, line), labelled=True, bold=line.bold, size=line.size)


def _region(rows: list[Row], rules: Rules, page: int, typed: bool) -> Iterator[Block]:
    left = min(row[0].x0 for row in rows)
    ends = sorted(row[-1].x1 for row in rows)
    right = ends[-1 - len(ends) // 12]  # an overfull line or two do not move the margin
    rows = [_without_false_cells(closed_up(row), typed, rules) for row in rows]
    done = 0
    for taken, cells in find_tables(rows, rules):
        yield from paragraphs([as_line(row) for row in rows[done : taken.start]], page, left, right, typed)
        head = rows[taken.start]
        yield Block("table", "", page, head[0].size, all(line.bold for line in head), cells=cells)
        done = taken.stop
    yield from paragraphs([as_line(row) for row in rows[done:]], page, left, right, typed)


def _without_false_cells(row: Row, typed: bool, rules: Rules) -> Row:
    """The gaps after a section's number, before an equation's, and inside code part no cells."""
    first, last = row[0], row[-1]
    if len(row) == 1 or rules.down(first.x1, last.x0, first.base - first.size / 2, first.base):
        return row
    if len(row) == 2 and _LABEL.fullmatch(first.text) and last.x0 - first.x1 < 4 * last.size:
        return row if is_figure(last.text) else [_labelled(first, last)]
    equation = _EQUATION_NUMBER.fullmatch(last.text) and not is_figure(row[-2].text)
    code = not typed and all(line.mono for line in row) and sum(is_figure(line.text) for line in row) < 2
    return [as_line(row)] if equation or code else row
