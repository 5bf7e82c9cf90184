"""Deciding which columns a heading stands over."""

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
_NOTE_MARK = re.compile(r" ?(?:\^\S+|\([a-z1-9]\))")
_DATE = re.compile(r"(?:[A-Z][a-z]{2,8}\.? \d\d?,|\d\d? [A-Z][a-z]{2,8}) (?:19|20)\d\d\b")
_BEFORE_A_YEAR = re.compile(r"(?i)after|before|beyond|since|through|until|prior to|up to")


@dataclass
class Heading:
    """The lines of one heading, from the top, and the first and last column that it stands over."""

    lines: list[Line]
    first: int
    last: int

    @property
    def text(self) -> str:
        """Return the heading's lines as one text."""
        return joined([line.text for line in self.lines])


def spans_of(lines: list[Line], columns: Columns, below: list[Heading | None]) -> list[Span]:
    """Return the first and last column of each heading in one line. `below` has each column's heading beneath it."""
    spans = _covered(lines, columns)
    if len(lines) == 1 and _UNITS.fullmatch(lines[0].text) and spans[0][0] > 0 and not any(below):
        centred = abs((lines[0].x0 + lines[0].x1) / 2 - columns.middle(1, -1)) < 2 * lines[0].size
        return [(1, len(columns) - 1)] if centred else spans
    wrapped = [_continuation(line, span, below) for line, span in zip(lines, spans, strict=True)]
    if not any(wrapped) and (groups := _repeated_groups(lines, spans, below)):
        return groups
    choices = []
    for at, (line, span) in enumerate(zip(lines, spans, strict=True)):
        low = spans[at - 1][1] + 1 if at else min(1, span[0])
        high = spans[at + 1][0] - 1 if at + 1 < len(lines) else len(columns) - 1
        drawn = _boxed(line, span, columns, below) or _underlined(line, lines, columns)
        if (rest := wrapped[at]) and not drawn:
            choices.append([(rest.first, rest.last)])
        elif drawn and (not at or low <= drawn[0]) and drawn[0] <= drawn[1] <= max(high, span[1]):
            choices.append([drawn])
        elif span[0] and any(below[span[0] : span[1] + 1]) and not _BEFORE_A_YEAR.fullmatch(line.text):
            wraps = _may_wrap(at, lines, spans, below)
            choices.append(_centred(line, span, range(low, high + 1), columns, below, wraps))
        else:
            choices.append([span])
    return _widest_apart(choices)


def _continuation(line: Line, span: Span, below: list[Heading | None]) -> Heading | None:
    """Return the heading below if it goes on from the line: in lower case, as wide or unlike its neighbours."""
    under = below[span[0]]
    if not under or under is not below[span[1]] or under.lines[0].base - line.base > 1.4 * line.size:
        return None
    beside = [each for each in below[max(span[0] - 1, 1) : span[1] + 2] if each and each is not under]
    as_wide = abs(line.x0 - under.lines[0].x0) < line.size > abs(line.x1 - under.lines[0].x1)
    stands_out = as_wide or not any(each.text[0].islower() for each in beside)
    return under if under.text[0].islower() and stands_out else None


def _widest_apart(choices: list[list[Span]]) -> list[Span]:
    """Choose one of each heading's possible spans, so that they do not overlap and share the columns most evenly."""

    def merit(spans: list[Span]) -> tuple[int, int]:
        return -sum(a[1] >= b[0] for a, b in pairwise(spans)), prod(last - first + 1 for first, last in spans)

    best: list[list[Span]] = [[]]
    for spans in choices:
        best = [max(([*before, span] for before in best), key=merit) for span in spans]
    return max(best, key=merit)


def _covered(lines: list[Line], columns: Columns) -> list[Span]:
    """Return for each line the columns whose text it overlaps more than its neighbours do, or else the nearest."""
    overlaps = [[min(line.x1, right) - max(line.x0, left) for left, right in columns.extents] for line in lines]
    most = [max(column) for column in zip(*overlaps, strict=True)]
    spans = []
    for line, own in zip(lines, overlaps, strict=True):
        least = [0.25 * min(right - left, line.x1 - line.x0) for left, right in columns.extents]
        taken = [at for at, overlap in enumerate(own) if overlap == most[at] and overlap > least[at]]
        if taken[1:] and not taken[0] and line.x0 > columns.extents[0][0] + 6 * line.size:
            taken = taken[1:]  # it only reaches over the longest labels
        if not taken and not line.follows_rule:  # between two columns
            taken = [at for at, overlap in enumerate(own) if overlap == max(own) or (at and overlap > max(own) - 2)]
        spans.append((taken[0], taken[-1]) if taken else (columns.at(line.x0 + 1),) * 2)
    if len(lines) >= len(columns) - 1 and len({span[0] for span in spans}) < len(lines) <= len(columns):
        return [(column, column) for column in range(len(columns) - len(lines), len(columns))]
    return spans


def _repeated_groups(lines: list[Line], spans: list[Span], below: list[Heading | None]) -> list[Span] | None:
    """Return a group of columns for each line, if the headings below repeat as in `No. % No. %`."""
    stub = [span for span in spans if span[1] == 0]
    count, texts = len(lines) - len(stub), [_NOTE_MARK.sub("", each.text) if each else "" for each in below]
    for start in range(1, min(3, len(below)) if count > 1 else 0):
        width, left_over = divmod(len(below) - start, count)
        if width > 1 and not left_over and texts[start:] == texts[start : start + width] * count and texts[start]:
            groups = [(first, first + width - 1) for first in range(start, len(below), width)]
            pairs = zip(spans[len(stub) :], groups, strict=True)
            if all(span[0] <= last and first <= span[1] for span, (first, last) in pairs):
                return stub + groups
    return None


def _is_dated(text: str) -> bool:
    """Return whether the heading is a year or a whole date."""
    return is_year(text) or bool(_DATE.match(text))


def _boxed(line: Line, span: Span, columns: Columns, below: list[Heading | None]) -> Span | None:
    """Return the columns of the grid's box that holds the heading, unless the headings below it share that box."""
    box, under = columns.box_span(line), below[span[0]]
    if box and under and under.first == under.last and box[0] < span[0]:
        next_line = under.lines[0]
        ruled_off = columns.rules.across(line.x0, line.x1, line.base, next_line.base)
        if columns.box_span(next_line) == box and not ruled_off:
            return None
    return box


def _underlined(line: Line, row: Row, columns: Columns) -> Span | None:
    """Return the columns along the rule beneath the heading, if it shares that rule with no other heading."""
    x, band = (line.x0 + line.x1) / 2, (line.base, line.base + 0.9 * line.size)
    others = [(each.x0 + each.x1) / 2 for each in row if each is not line]
    rules = columns.rules.between(*band)
    # Under a lone heading, a rule for each column says nothing of how many it heads.
    may_head_one = bool(others) or len(rules) == 1
    for _, start, end in rules + columns.rules.unbroken_between(*band):
        if start < x < end and not any(start < other < end for other in others):
            under = [at for at in range(len(columns)) if start < columns.middle(at, at) < end]
            whole = any(rule[1:] == (start, end) for rule in rules)
            heads_one = may_head_one and whole and end - start > line.x1 - line.x0 + 3
            aligned = min(abs(start - line.x0), abs(end - line.x1), abs((start + end) / 2 - x)) < 1.5 * line.size
            if under and under[0] and (heads_one or (len(under) > 1 and (whole or aligned))):
                return under[0], under[-1]
    return None


def _may_wrap(at: int, lines: list[Line], spans: list[Span], below: list[Heading | None]) -> bool:
    """Return whether the line could be the start of the heading below it, and not a level above several."""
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
    """Return the spans that the heading may have: its own, and each run of free columns that it is centred over."""
    x, under = (line.x0 + line.x1) / 2, below[span[0]]
    if under and under.first <= span[0] <= span[1] <= under.last:
        if under.first < under.last and not (under.first in free and under.last in free and not is_year(line.text)):
            return [span]
        span = under.first, under.last
        years = sum(bool(each and _is_dated(each.text)) for each in below[free.start : free.stop])
        wraps = abs(x - columns.middle(*span)) < 1.5 * line.size or abs(line.x1 - under.lines[0].x1) < 2
        over_years = years >= 2 and len(free) > 1
        if under.first < under.last or (may_wrap and wraps and not over_years and not is_year(line.text)):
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
