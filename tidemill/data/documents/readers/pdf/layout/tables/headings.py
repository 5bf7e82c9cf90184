"""Which columns a heading stands over."""

import re
from dataclasses import dataclass
from itertools import pairwise, product
from math import prod

from tidemill.data.documents.readers.pdf.layout.characters import joined
from tidemill.data.documents.readers.pdf.layout.figures import is_year
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns

Span = tuple[int, int]
"""A first and a last column."""

_UNITS = re.compile(r"(?i)\(.*\)|.*\bin (?:thousands|millions|billions)\b.*")


@dataclass
class Heading:
    lines: list[Line]
    first: int
    last: int

    @property
    def text(self) -> str:
        return joined([line.text for line in self.lines])


def spans_of(lines: list[Line], columns: Columns, below: list[Heading | None]) -> list[Span]:
    """The first and last column that each heading of one line stands over."""
    spans = _covered(lines, columns)
    if len(lines) == 1 and _UNITS.fullmatch(lines[0].text) and spans[0][0] > 0 and not any(below):
        centred = abs((lines[0].x0 + lines[0].x1) / 2 - columns.middle(1, -1)) < 2 * lines[0].size
        return [(1, len(columns) - 1)] if centred else spans
    if groups := _repeated_groups(lines, spans, below):
        return groups
    choices = []
    for at, (line, span) in enumerate(zip(lines, spans, strict=True)):
        low = spans[at - 1][1] + 1 if at else min(1, span[0])
        high = spans[at + 1][0] - 1 if at + 1 < len(lines) else len(columns) - 1
        drawn = columns.walled_span(line) or _underlined(line, lines, columns)
        if drawn and (not at or low <= drawn[0]) and drawn[0] <= drawn[1] <= max(high, span[1]):
            choices.append([drawn])
        elif span[0] and any(below[span[0] : span[1] + 1]):
            wraps = _may_wrap(at, lines, spans, below)
            choices.append(_centred(line, span, range(low, high + 1), columns, below, wraps))
        else:
            choices.append([span])
    return _widest_apart(choices)


def _widest_apart(choices: list[list[Span]]) -> list[Span]:
    """One of each heading's possible spans, so that they do not overlap and share the columns most evenly."""

    def merit(spans: list[Span]) -> tuple[int, int]:
        return -sum(a[1] >= b[0] for a, b in pairwise(spans)), prod(last - first + 1 for first, last in spans)

    best: list[list[Span]] = [[]]
    for spans in choices:
        best = [max(([*before, span] for before in best), key=merit) for span in spans]
    return max(best, key=merit)


def _covered(lines: list[Line], columns: Columns) -> list[Span]:
    """For each line, the columns whose text it overlaps more than its neighbours do; or else the nearest."""
    overlaps = [[min(line.x1, right) - max(line.x0, left) for left, right in columns.extents] for line in lines]
    most = [max(column) for column in zip(*overlaps, strict=True)]
    spans = []
    for line, own in zip(lines, overlaps, strict=True):
        least = [0.25 * min(right - left, line.x1 - line.x0) for left, right in columns.extents]
        taken = [at for at, overlap in enumerate(own) if overlap == most[at] and overlap > least[at]]
        if taken[1:] and not taken[0] and line.x0 > columns.extents[0][0] + 6 * line.size:
            taken = taken[1:]  # it only reaches over the longest labels
        if not taken and not line.walled:  # between two columns
            taken = [at for at, overlap in enumerate(own) if overlap == max(own) or (at and overlap > max(own) - 2)]
        spans.append((taken[0], taken[-1]) if taken else (columns.at(line.x0 + 1),) * 2)
    if len(lines) >= len(columns) - 1 and len({span[0] for span in spans}) < len(lines) <= len(columns):
        return [(column, column) for column in range(len(columns) - len(lines), len(columns))]
    return spans


def _repeated_groups(lines: list[Line], spans: list[Span], below: list[Heading | None]) -> list[Span] | None:
    """Where the headings below repeat, as in `No. % No. %`, each of the lines heads one repeat."""
    stub = [span for span in spans if span[1] == 0]
    count, texts = len(lines) - len(stub), [each.text if each else "" for each in below]
    for start in range(1, min(3, len(below)) if count > 1 else 0):
        width, left_over = divmod(len(below) - start, count)
        if width > 1 and not left_over and texts[start:] == texts[start : start + width] * count and texts[start]:
            groups = [(first, first + width - 1) for first in range(start, len(below), width)]
            if all(
                span[0] <= last and first <= span[1]
                for span, (first, last) in zip(spans[len(stub) :], groups, strict=True)
            ):
                return stub + groups
    return None


def _underlined(line: Line, row: Row, columns: Columns) -> Span | None:
    """The columns along the rule beneath the heading, if the rule is its own."""
    x = (line.x0 + line.x1) / 2
    for _, start, end in columns.rules.between(line.base, line.base + 0.9 * line.size):
        if start < x < end and not any(start < (each.x0 + each.x1) / 2 < end for each in row if each is not line):
            under = [at for at in range(len(columns)) if start < columns.middle(at, at) < end]
            if under and under[0] and (end - start > line.x1 - line.x0 + 3 or len(under) > 1):
                return under[0], under[-1]
    return None


def _may_wrap(at: int, lines: list[Line], spans: list[Span], below: list[Heading | None]) -> bool:
    """Whether the line could be the start of the heading below it, and not a level above that one and its fellows."""
    line, under = lines[at], below[spans[at][0]]
    if not under or (len(lines) == 1 and under.lines[0].base - line.base > 1.5 * line.size):
        return False
    texts = ["", *(each.text if each else "" for each in below), ""]
    around = [texts[first : first + 3] for first, _ in spans]
    return not any(
        other.text != line.text and (below[first] is not below[last] or theirs == around[at])
        for other, (first, last), theirs in zip(lines, spans, around, strict=True)
    )


def _centred(
    line: Line, span: Span, free: range, columns: Columns, below: list[Heading | None], may_wrap: bool
) -> list[Span]:
    """The span, and each run of free columns around it that the heading is centred over."""
    x, under = (line.x0 + line.x1) / 2, below[span[0]]
    if under and under.first <= span[0] <= span[1] <= under.last:
        if under.first < under.last and not (under.first in free and under.last in free and not is_year(line.text)):
            return [span]
        span = under.first, under.last
        years = sum(bool(each and is_year(each.text)) for each in below[free.start : free.stop])
        wraps = abs(x - columns.middle(*span)) < 1.5 * line.size or abs(line.x1 - under.lines[0].x1) < 2
        if under.first < under.last or (
            may_wrap and wraps and (years < 2 or len(free) == 1) and not is_year(line.text)
        ):
            return [span]
    fitting = [span]
    for first, last in product(range(free.start, span[0] + 1), range(span[1], free.stop)):
        ends = below[first], below[last]
        if ends[0] and ends[1] and (ends[0].first, ends[1].last) == (first, last):
            left = min(columns.extents[first][0], ends[0].lines[0].x0)
            right = max(columns.extents[last][1], ends[1].lines[0].x1)
            if abs(x - (left + right) / 2) < max(1.2 * line.size, 0.3 * (right - left) / (last - first + 1)):
                fitting.append((first, last))
    return fitting
