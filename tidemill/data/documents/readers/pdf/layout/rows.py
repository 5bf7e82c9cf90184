"""Grouping lines that share a baseline into rows, and joining neighbours within a row."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

from tidemill.data.documents.readers.notation import marked
from tidemill.data.documents.readers.pdf.layout.characters import RIGHT_TO_LEFT, UNSPACED
from tidemill.data.documents.readers.pdf.layout.indices import Run, shift_of, with_slashed_fractions
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row

_SAME_BASELINE = 0.5  # takes in superscripts, and stays clear of the next line
_WORD_GAP = 0.14
_MOST_IN_TURN = 64
TOUCHING = 0.6


def rows_of(lines: Iterable[Line]) -> list[Row]:
    """Group the lines into rows, from the top of the page down."""
    rows: list[Row] = []
    anchor = None
    for line in sorted(lines, key=attrgetter("base")):
        if anchor and level(anchor, line) and line.base - rows[-1][0].base < 0.75 * max(line.size, rows[-1][0].size):
            rows[-1].append(line)
            if line.size > 1.15 * anchor.size:
                anchor = line
        else:
            rows.append([anchor := line])
    for row in rows:
        row.sort(key=attrgetter("x0"))
    return rows


def level(one: Line, other: Line) -> bool:
    """Return whether two lines share a baseline, allowing for a superscript or a subscript."""
    if one.base == other.base:
        return True
    small, large = (one.size, other.size) if one.size < other.size else (other.size, one.size)
    return abs(one.base - other.base) <= _SAME_BASELINE * min(large, 1.5 * small)


def fused(left: Line, right: Line, in_one_go: bool = False) -> Line:
    """Return two neighbours as one line, in the style of the longer, or of the one that is no index."""
    main = left if len(left.text) >= len(right.text) else right
    if indexed := _indexed(left, right):
        main, text = indexed
        apart = False
    else:
        apart = left.apart or right.apart or right.follows_rule or _are_words_apart(left, right, main.size, in_one_go)
        first, second = (right, left) if left.frame.mirrored and _both_from_left(left, right) else (left, right)
        text = f"{first.text}{' ' * apart}{second.text}"
        if left.apart and right.text[0] in '.,;:)"”″' and not right.text[1:2].isdigit():
            text = left.text + right.text
    return replace(
        main,
        text=text,
        x0=left.x0,
        x1=max(left.x1, right.x1),
        order=min(left.order, right.order),
        bold=left.bold and right.bold,
        mono=left.mono and right.mono,
        ends_paragraph=left.ends_paragraph or right.ends_paragraph,
        labelled=left.labelled,
        halves=(left, right) if apart else None,
        follows_rule=left.follows_rule,
        apart=False,
        verbatim=_verbatim(left, right),
    )


def _are_words_apart(left: Line, right: Line, size: float, in_one_go: bool) -> bool:
    """Return whether a space belongs between two neighbouring lines."""
    unspaced = UNSPACED.match(left.text[-1]) and UNSPACED.match(right.text)
    if right.x0 - left.x1 > (TOUCHING if unspaced else _WORD_GAP) * size:
        return True
    if unspaced or not (left.text[-1].isalnum() and right.text[0].isalnum()):
        return False
    # Labels of a diagram touch or overlap. A word's parts share a baseline, but for its smaller indices.
    index = in_one_go and abs(left.size - right.size) > 0.15 * size
    shifted = abs(left.base - right.base) > 0.08 * size and not index
    return shifted or right.x0 < left.x1 - (0.7 if index else 0.25) * size


def _indexed(left: Line, right: Line) -> tuple[Line, str] | None:
    """If one line is an exponent, subscript or footnote mark of the other, return that other and their joint text."""
    if left.size == right.size or not (left.alpha and right.alpha) or left.apart or right.apart or right.follows_rule:
        return None
    gap = (right.x0 - left.x1) / max(left.size, right.size)
    ours, theirs = (Run(line.text, line.base, line.size) for line in (left, right))
    if -0.7 < gap < 0.35 and right.size < left.size and (shift := shift_of(theirs, ours)):
        return left, with_slashed_fractions(left.text + marked(left.text, shift, right.text, ""))
    if gap > -0.2 and left.size < 0.9 * right.size and len(left.text) < 4 and shift_of(ours, theirs) == "^":
        after = " " * (gap > _WORD_GAP) + right.text
        return right, marked("", "^", left.text, after) + after
    return None


def _both_from_left(left: Line, right: Line) -> bool:
    """Return whether both lines are words in a script that is written from the left."""
    texts = left.text[-200:], right.text[:200]
    return all(any(map(str.isalpha, text)) and not RIGHT_TO_LEFT.search(text) for text in texts)


def _verbatim(left: Line, right: Line) -> str:
    if not (left.verbatim and right.verbatim):
        return ""
    spaces = round((right.x0 - left.x1) / character_width(max(left, right, key=lambda line: len(line.verbatim))))
    return left.verbatim + " " * min(spaces, 120) + right.verbatim


def character_width(line: Line) -> float:
    """Return how much room each character takes in a monospaced line."""
    return max((line.x1 - line.x0) / len(line.verbatim or line.text), 0.3 * line.size)


def closed_up(row: Row) -> Row:
    """Return the row with the gaps between words closed, unless a vertical rule stands in them."""
    if len(row) == 1:
        return row
    runs, end = [row[:1]], row[0].x1
    for before, line in pairwise(row):
        if line.x0 - end < TOUCHING * min(line.size, max(before.size, runs[-1][0].size)) and not line.follows_rule:
            runs[-1].append(line)
        else:
            runs.append([line])
        end = max(end, line.x1) if runs[-1][1:] else line.x1
    return [as_line(run) for run in runs]


def as_line(lines: list[Line], in_one_go: bool = False) -> Line:
    """Return neighbours as one line. `in_one_go` says that they were drawn one right after the other."""
    if len(lines) > _MOST_IN_TURN:  # by halves, since each step copies the text so far
        half = len(lines) // 2
        lines = [as_line(lines[:half], in_one_go), as_line(lines[half:], in_one_go)]
    whole = lines[0]
    for line in lines[1:]:
        whole = fused(whole, line, in_one_go)
    return whole
