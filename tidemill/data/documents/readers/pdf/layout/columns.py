"""Dividing a page into its columns and other regions, in reading order.

A gutter is a white channel with text on both sides. Tables have those too, and two things tell them
apart: columns hold running text, and nearly every producer draws a column to its end before the next,
but a table row by row.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from operator import attrgetter

from tidemill.data.documents.readers.pdf.layout.characters import runs_on
from tidemill.data.documents.readers.pdf.layout.figures import is_figure
from tidemill.data.documents.readers.pdf.layout.rows import rows_of
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row, body_size

_MOST_EDGES = 10
_MOST_PASSES = 7  # a map has labels all over, and no order worth finding
_PROSE_WIDTH = 7.5  # ems
_FARTHEST_ROW = 3.6


@dataclass(frozen=True)
class _Split:
    """A run of rows that a gutter divides into a left and a right column. The highest `score` wins an overlap."""

    score: float
    rows: range
    gutter: float
    left: list[Line]
    right: list[Line]


def regions(lines: list[Line], rules: Rules) -> Iterator[list[Row]]:
    """Yield the rows of each column or other region of the page, in reading order."""
    pending, effort = [lines], _MOST_PASSES * max(len(lines), 100)
    while pending:
        lines = pending.pop()
        rows = rows_of(lines)
        effort -= len(lines)
        chosen = _best_apart(_splits(lines, rows, rules)) if len(lines) > 2 and effort > 0 else []
        pieces, done = [], 0
        limits = [*(split.rows.start for split in chosen[1:]), len(rows)]
        for split, limit in zip(chosen, limits, strict=False):
            split = _with_overhangs(split, rows, range(done, limit))
            pieces += [_flat(rows[done : split.rows.start]), split.left, split.right]
            done = split.rows.stop
        if chosen:
            pending += filter(None, reversed([*pieces, _flat(rows[done:])]))
        elif rows:
            yield rows


def _with_overhangs(split: _Split, rows: list[Row], free: range) -> _Split:
    """Return the split with a table that starts higher in its left column, and the end of a longer right column."""

    def adjoins(at: int) -> bool:
        return rows[at][0].base - rows[at - 1][0].base < _FARTHEST_ROW * rows[at][0].size

    start, stop = split.rows.start, split.rows.stop
    for at in reversed(range(free.start, start)):
        if rows[at][-1].x1 > split.gutter or not adjoins(at + 1):
            break
        if len(rows[at]) > 1:  # a single line may be the end of a paragraph across both columns
            start = at
    edge = min(line.x0 - line.size for line in split.right)
    while stop < free.stop and rows[stop][0].x0 >= edge and adjoins(stop):
        stop += 1
    if stop < len(rows) and len(rows[stop]) > 2 and adjoins(stop):  # those rows begin a table across both columns
        stop = split.rows.stop
    left, right = _flat(rows[start : split.rows.start]), _flat(rows[split.rows.stop : stop])
    return replace(split, rows=range(start, stop), left=left + split.left, right=split.right + right)


def _best_apart(splits: Iterator[_Split]) -> list[_Split]:
    """Return the best splits that share no row, from the top of the page down."""
    chosen: list[_Split] = []
    for split in sorted(splits, key=attrgetter("score"), reverse=True):
        if all(split.rows.stop <= other.rows.start or other.rows.stop <= split.rows.start for other in chosen):
            chosen.append(split)
    return sorted(chosen, key=lambda split: split.rows.start)


def _flat(rows: list[Row]) -> list[Line]:
    return [line for row in rows for line in row]


def _splits(lines: list[Line], rows: list[Row], rules: Rules) -> Iterator[_Split]:
    """Yield every way found to divide a run of rows into two columns."""
    em = body_size(lines)
    orders = [sorted([line.order for line in row]) for row in rows]
    extents = [(line.x0, line.x1, at) for at, row in enumerate(rows) for line in row]
    for edge in _edges(lines, em):
        gutter = edge - 0.6 * em
        near, far = edge + 1.5 * em, edge - 12 * em  # an overfull line comes from far and ends near
        crossed = [at for x0, x1, at in extents if x0 < gutter < x1 and (x1 > near or x0 > far)]
        for above, below in pairwise([-1, *crossed, len(rows)]):
            if below - above > 2:
                yield from _splits_in(rows, _drawn_in_turn(orders, range(above + 1, below)), gutter, em, rules)


def _edges(lines: list[Line], em: float) -> list[float]:
    """Return the x positions where a column may start: where many lines do, or drawing jumps up and right."""
    margin = min(line.x0 for line in lines) + 2.5 * em
    starts = Counter(round(line.x0) for line in lines if line.x0 > margin)
    edges = [float(x) for x, count in starts.most_common(_MOST_EDGES) if count > 1]
    drawn = sorted(lines, key=attrgetter("order"))
    jumps = [
        min(line.x0 for line in drawn[at + 1 : at + 9] if line.x0 > last.x1)
        for at, (last, first) in enumerate(pairwise(drawn))
        if first.base < last.base - em and first.x0 > last.x1
    ]
    return sorted({*edges, *(float(round(x)) for x in jumps[:_MOST_EDGES])})


def _splits_in(rows: list[Row], turns: list[range], gutter: float, em: float, rules: Rules) -> Iterator[_Split]:
    """Yield the splits at one gutter. `turns` are runs of rows, each drawn wholly before the next."""
    zone = range(turns[0].start, turns[-1].stop)
    parts = [part for part in turns if _has_both_sides(rows[part.start : part.stop], gutter)]
    if len(parts) < 3 and all(len(part) < 2 for part in parts):
        return
    top, bottom = rows[zone[0]][0].base - 2 * em, rows[zone[-1]][0].base + 1.5 * em
    across = rules.across(gutter - 1.5 * em, gutter + 1.5 * em, top, bottom)
    for part in parts:
        if len(part) < 2:
            continue
        left, right = _sides(rows, part, gutter)
        drawn = sorted(left + right, key=attrgetter("order"))
        switches = sum((one.x0 < gutter) != (other.x0 < gutter) for one, other in pairwise(drawn))
        narrow = all(line.x1 - line.x0 < 2 * _PROSE_WIDTH * line.size for line in left + right)
        header = len(part) < 12 and narrow and _has_figures_below(rows, part, em)
        prose = not header and _is_prose(left) and _is_prose(right)
        first, last = rows[part[0]][0].base, rows[part[-1]][0].base
        ruled = len(across) >= 3 and sum(first - 2.5 * em < y < last + 2.5 * em for y in across) >= 2
        in_turn = switches <= 2 + len(part) / 8
        if prose and not ruled:
            columns = len(parts) <= 2 or min(len(left), len(right)) >= 6 or not _is_row(parts, part)
        elif prose:
            columns = in_turn and min(len(left), len(right)) >= 12
        else:
            own_text = len(part) >= 6 and not header and _has_own_text(left, right)
            free = len(parts) <= 2 and not _touches_table(rows, part, em)
            apart = len(part) >= 12 or (not ruled and (free or own_text))
            columns = in_turn and apart and not _are_table_columns(left, right)
        if columns:
            # Where the right column was drawn first, the end of a longer left one is still the left one's.
            while drawn[-1].x0 < gutter and part.stop < zone.stop and rows[part.stop][-1].x0 < gutter:
                left, part = left + rows[part.stop], range(part.start, part.stop + 1)
            yield _Split(_weight(left, right) / (1 + switches / 10), part, gutter, left, right)
    if len(across) < 3:
        yield from _interleaved(rows, zone, parts, gutter, em)


def _has_both_sides(rows: list[Row], gutter: float) -> bool:
    return min([row[0].x0 for row in rows]) < gutter <= max([row[-1].x0 for row in rows])


def _sides(rows: list[Row], part: range, gutter: float) -> tuple[list[Line], list[Line]]:
    lines = _flat(rows[part.start : part.stop])
    return [line for line in lines if line.x0 < gutter], [line for line in lines if line.x0 >= gutter]


def _weight(left: list[Line], right: list[Line]) -> int:
    """Return the number of characters in the shorter column."""
    return min(sum(len(line.text) for line in side) for side in (left, right))


def _is_row(parts: list[range], part: range) -> bool:
    """Return whether the part is one of several like it, as a table's row is, and not one large part."""
    return sum(map(len, parts)) > 2 * len(part)


def _touches_table(rows: list[Row], part: range, em: float) -> bool:
    """Return whether the rows adjoin a table. Its header is drawn cell by cell, like a few short columns."""
    beside = [(at, near) for at, near in ((part.start - 1, part[0]), (part.stop, part[-1])) if 0 <= at < len(rows)]
    close = [rows[at] for at, near in beside if abs(rows[at][0].base - rows[near][0].base) < 3 * em]
    among_cells = any(len(row) > 2 for row in close) or any(len(rows[at]) > 4 for at in part)
    return among_cells or _has_figures_below(rows, part, em)


def _has_figures_below(rows: list[Row], part: range, em: float) -> bool:
    """Return whether a row of figures follows closely, perhaps after a subhead."""
    below = [row for row in rows[part.stop : part.stop + 3] if row[0].base - rows[part[-1]][0].base < 5 * em]
    return any(sum(is_figure(line.text) for line in row) > 1 for row in below)


def _drawn_in_turn(orders: list[list[int]], zone: range) -> list[range]:
    """Cut the zone wherever all that is above was drawn before all that is below."""
    latest = list(accumulate([orders[at][-1] for at in zone], max))
    earliest = list(accumulate([orders[at][0] for at in reversed(zone)], min))[::-1]
    cuts = [zone[at] for at in range(1, len(zone)) if latest[at - 1] < earliest[at]]
    return [range(start, stop) for start, stop in pairwise([zone.start, *cuts, zone.stop])]


def _interleaved(rows: list[Row], zone: range, parts: list[range], gutter: float, em: float) -> Iterator[_Split]:
    """Yield the splits between columns that were drawn across the page, a line or a paragraph at a time."""
    if len(parts) < 3:
        return
    cuts = [at for at in zone[1:] if rows[at][0].base - rows[at - 1][0].base > 3.5 * em]
    for start, stop in pairwise([zone.start, *cuts, zone.stop]):
        inside = [part for part in parts if start <= part.start < stop]
        # Cells start level with each other, and with a capital.
        fresh = sum(not any(runs_on(line.text) for line in rows[part.start]) for part in inside)
        if len(inside) < 3 or fresh >= 0.5 * len(inside):
            continue
        left, right = _sides(rows, range(start, stop), gutter)
        if _is_prose(left) and _is_prose(right):
            yield _Split(_weight(left, right), range(start, stop), gutter, left, right)


def _is_prose(lines: list[Line]) -> bool:
    """Return whether most lines are full, and many start in the middle of a sentence."""
    if len(lines) < 3:
        return False
    widths = sorted(line.x1 - line.x0 for line in lines)
    usual = widths[len(lines) * 4 // 5]
    full = [line for line in lines if line.x1 - line.x0 > max(_PROSE_WIDTH * line.size, 0.7 * usual)]
    return len(full) >= 0.5 * len(lines) and sum(runs_on(line.text) for line in full) >= 0.25 * len(full)


def _has_own_text(left: list[Line], right: list[Line]) -> bool:
    """Return whether long lines go on from the middle of a sentence: some on both sides, or many on one."""
    counts = [
        sum(runs_on(line.text) and line.x1 - line.x0 > 1.5 * _PROSE_WIDTH * line.size for line in side)
        for side in (left, right)
    ]
    return min(counts) > 0 or max(counts) >= 5


def _are_table_columns(left: list[Line], right: list[Line]) -> bool:
    """Return whether the two sides are a table drawn column by column: short entries, level across the gap."""
    ours, theirs = ({round(line.base / 2) for line in side} for side in (left, right))
    level = sum(bool({base - 1, base, base + 1} & theirs) for base in ours)
    if _is_prose(left) or _is_prose(right):
        return False
    if 10 * sum(is_figure(line.text) for line in right) >= 8 * len(right) and level >= 0.6 * len(theirs):
        return True  # its labels may wrap, or be subheads
    if level < 0.75 * max(len(ours), len(theirs)):
        return False
    figures = any(2 * sum(is_figure(line.text) for line in side) >= len(side) for side in (left, right))
    return figures or all(line.x1 - line.x0 < 1.5 * _PROSE_WIDTH * line.size for line in left + right)
