"""Dividing one page's lines into paragraphs, tables and code, in reading order."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tidemill.data.documents.readers.pdf.layout.characters import BULLETS, MARKER, joined
from tidemill.data.documents.readers.pdf.layout.charts import bar_label
from tidemill.data.documents.readers.pdf.layout.code import code_block, is_program
from tidemill.data.documents.readers.pdf.layout.columns import regions
from tidemill.data.documents.readers.pdf.layout.comments import comment_blocks
from tidemill.data.documents.readers.pdf.layout.figures import is_figure, is_value, with_signs_attached
from tidemill.data.documents.readers.pdf.layout.marks import main_frame
from tidemill.data.documents.readers.pdf.layout.paragraphs import CAPTION, paragraphs
from tidemill.data.documents.readers.pdf.layout.rows import as_line, closed_up, fused, rows_of
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Block, Doubt, Frame, Line, Page, Row, Table
from tidemill.data.documents.readers.pdf.layout.tables.extent import find_tables
from tidemill.data.documents.readers.pdf.layout.tables.grids import find_grids
from tidemill.data.documents.readers.pdf.layout.tables.tight import with_figures_apart

_FIRST_STAND_IN = 0xE000  # a private character, which `cleaned` leaves in no text
_STAND_IN = re.compile("[\ue000-\uf8ff]")
_LABEL = re.compile(r"(?:[A-Z]\.?)?\d{1,3}(?:\.\d{1,3})*\.?|[A-Zo]\.?|[IVX]+\.")
_WORDS = re.compile(r"[^\W\d_]{3}[\w ,.’'&/()-]*")
_EQUATION_NUMBER = re.compile(r"\(\d{1,3}(?:\.\d{1,3})?[a-z]?\)")


def blocks_of(page: Page) -> list[Block]:
    """Return the page's blocks in reading order, and add to the page what is doubtful about them."""
    blocks = []
    for lines in _by_direction(page):
        rules = Rules(page, lines[0].frame)
        fixed = sum(len(line.text) * (1 if line.mono else -4) for line in lines) > 0
        if fixed and is_program(lines):
            blocks.append(code_block(rows_of(lines), page.number))
            continue
        lines, grids = _with_stand_ins(lines, rules, page)
        lines = [line for row in rows_of(_with_initials(lines)) for line in _with_markers(closed_up(row))]
        for rows in [rows_of(lines)] if page.is_diagram else regions(lines, rules):
            found = list(_region(rows, rules, page, grids, typed=fixed))
            found[0].opens_region = True
            blocks += found
    return blocks + comment_blocks(page)


def _with_stand_ins(lines: list[Line], rules: Rules, page: Page) -> tuple[list[Line], dict[str, Block]]:
    """Replace each ruled table by a placeholder line. Return the lines, and the tables by their placeholder."""
    grids: dict[str, Block] = {}
    stand_ins, gone = [], set()
    for taken, table in find_grids(lines, rules):
        name = chr(_FIRST_STAND_IN + len(grids))
        grids[name] = _table_block(table, min(rows_of(taken), key=lambda row: row[0].base), page)
        x0, x1 = min(line.x0 for line in taken), max(line.x1 for line in taken)
        base, order = min(line.base for line in taken), min(line.order for line in taken)
        stand_ins.append(Line(name, x0, x1, base, taken[0].size, order, taken[0].frame, follows_rule=True))
        gone.update(taken)
    return [line for line in lines if line not in gone] + stand_ins, grids


def _table_block(table: Table, head: Row, page: Page) -> Block:
    page.doubts += table.doubts
    bold = all(line.bold for line in head)
    return Block("table", "", page.number, head[0].size, bold, cells=table.cells, headed=table.headed)


def _by_direction(page: Page) -> list[list[Line]]:
    """Group the lines by their direction of writing. Short turned labels join the main group."""
    if not (lines := page.lines):
        return []
    frame = main_frame(lines)
    main = [line for line in lines if line.frame.turn == frame.turn]
    groups = [main]
    for turn in sorted({line.frame.turn for line in lines} - {frame.turn}):
        others = [line for line in lines if line.frame.turn == turn]
        longest = max(len(line.text) for line in others)
        if longest <= 3 or (longest < 40 and len(rows_of(others)) == len(others) >= 3):
            labels = _joined_in_boxes(others, Rules(page, others[0].frame))
            main += [_in_frame(line, frame) for line in labels]
        else:
            heads_page = turn == 0 and max(line.base for line in others) < others[0].frame.height / 3
            groups.insert(0 if heads_page else len(groups), others)
    return groups


def _joined_in_boxes(lines: list[Line], rules: Rules) -> list[Line]:
    """Return the turned headings of a ruled table, with the lines that share a box joined into one."""
    labels: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.base):
        if not labels or not _share_box(labels[-1][-1], line, rules):
            labels.append([])
        labels[-1].append(line)
    return [replace(label[len(label) // 2], text=joined([line.text for line in label])) for label in labels]


def _share_box(above: Line, below: Line, rules: Rules) -> bool:
    left, right = max(above.x0, below.x0), min(above.x1, below.x1)
    if left >= right or not 0.8 < (below.base - above.base) / below.size < 1.5:
        return False
    nearby = rules.across(left, right, above.base - 4 * above.size, below.base + 4 * below.size)
    return bool(nearby) and not rules.across(left, right, above.base, below.base)


def _in_frame(line: Line, frame: Frame) -> Line:
    """Return a turned line as if it ran in the frame's direction, in the same place."""
    x0, _, x1, bottom = frame.from_paper(line.paper_box)
    return replace(line, x0=x0, x1=x1, base=bottom - 0.2 * line.size, frame=frame)


def _with_initials(lines: list[Line]) -> list[Line]:
    """Return the lines with each dropped capital joined to the first of the lines beside it."""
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
        # A table's last figure, such as `(6)` or a dash, may stand close before the text of the page's next column.
        ends_figures = len(lines) > 1 and is_value(lines[-2].text) and abs(line.order - marker.order) > 2
        numbered = MARKER.fullmatch(marker.text) and (len(lines) == 1 or len(line.text) > 25) and not ends_figures
        close = line.x0 - marker.x1 < 3.5 * line.size
        if (marker.text in BULLETS or numbered) and close and len(line.text) > 1 and not is_figure(line.text):
            lines[-1] = _labelled(marker, line)
        else:
            lines.append(line)
    return lines


def _labelled(label: Line, line: Line) -> Line:
    return replace(fused(label, line), labelled=True, bold=line.bold, size=line.size)


def _region(rows: list[Row], rules: Rules, page: Page, grids: dict[str, Block], typed: bool) -> Iterator[Block]:
    """Yield the paragraphs and tables of one column or other region of the page."""
    left = min(row[0].x0 for row in rows)
    ends = sorted(row[-1].x1 for row in rows)
    right = ends[-1 - len(ends) // 12]  # an overfull line or two do not move the margin

    def running_text(rows: list[Row]) -> Iterator[Block]:
        return paragraphs([as_line(row) for row in rows], page.number, left, right, typed)

    def between_grids(rows: list[Row]) -> Iterator[Block]:
        if rows and (label := bar_label(rows, rules)):
            page.doubts.append(Doubt("chart_labels", label.text, label.paper_box))
        if page.is_diagram and sum(is_figure(line.text) for row in rows for line in row) < 0.6 * sum(map(len, rows)):
            yield from running_text(rows)
            return
        rows = [_without_false_cells(with_signs_attached(closed_up(row)), typed, rules) for row in rows]
        cut, done = with_figures_apart(rows), 0
        for taken, table in find_tables(cut, rules):
            yield from running_text(rows[done : taken.start])
            yield _table_block(table, rows[taken.start], page)
            done = taken.stop
        yield from running_text(rows[done:])

    waiting: list[Row] = []
    for row in rows:
        names = [name for name in grids if any(name in line.text for line in row)]
        if names:
            yield from between_grids(waiting)
            yield from (grids[name] for name in names)
            texts = [(line, _STAND_IN.sub("", line.text).strip()) for line in row]
            waiting, row = [], [replace(line, text=text, halves=None) for line, text in texts if text]
        waiting += [row] if row else []
    yield from between_grids(waiting)


def _without_false_cells(row: Row, typed: bool, rules: Rules) -> Row:
    """Return the row as one line if its gaps only follow a number, precede an equation's, or are in code."""
    first, last = row[0], row[-1]
    if len(row) == 1 or rules.down(first.x1, last.x0, first.base - first.size / 2, first.base):
        return row
    if len(row) == 2 and _LABEL.fullmatch(first.text) and last.x0 - first.x1 < 4 * last.size:
        return row if is_figure(last.text) else [_labelled(first, last)]
    if len(row) == 2 and len(first.text) < 16 and CAPTION.match(first.text) and len(last.text) > 20:
        return [_labelled(first, last)]
    equation = _EQUATION_NUMBER.fullmatch(last.text) and not is_value(row[-2].text) and not _is_label(row)
    code = not typed and all(line.mono for line in row) and sum(is_figure(line.text) for line in row) < 2
    return [as_line(row)] if equation or code else row


def _is_label(row: Row) -> bool:
    """Return whether the row is words and one more cell, and so no formula with its number."""
    return len(row) == 2 and bool(_WORDS.fullmatch(row[0].text))
