"""Grouping the lines of a region into paragraphs, list items and code."""

import re
from collections.abc import Iterator
from itertools import pairwise

from tidemill.data.documents.readers.pdf.layout.characters import BULLETS, MARKER, UNSPACED, ends_sentence, joined
from tidemill.data.documents.readers.pdf.layout.code import code_block
from tidemill.data.documents.readers.pdf.layout.shapes import Block, Line

CAPTION = re.compile(r"(?i)(?:fig(?:ure|\.)?|table|tab\.|tableau|tabelle|abb\.|abbildung|listing|図|图|表) ?[A-Z]?\d")
_SECTION = re.compile(r"\d+(?:\.\d+)+\.? +[^\W\d_a-z]")
_USUAL_PITCH = 1.3


def paragraphs(lines: list[Line], page: int, left: float, right: float, typed: bool) -> Iterator[Block]:
    """Yield the lines' blocks. `left` and `right` are the margins. On a `typed` page, monospace is not code."""
    for run in _runs(lines, right, typed):
        if run[0].mono and not typed and len(run) > 1 and all(line.mono for line in run):
            yield code_block([[line] for line in run], page)
            continue
        start, end = min(line.x0 for line in run), max(line.x1 for line in run)
        # A quotation or a box has a margin of its own; a few short lines do not show one.
        narrow = sum(line.x1 > end - 0.15 * (end - start) for line in run) >= max(2, len(run) / 2)
        margin = end if narrow and end - start > 10 * run[0].size else right
        breaks = [at for at in range(1, len(run)) if _breaks(run, at, margin)]
        for first, last in pairwise([0, *breaks, len(run)]):
            yield _block(run[first:last], page, left, margin)


def _runs(lines: list[Line], right: float, typed: bool) -> Iterator[list[Line]]:
    """Split where the type changes or white space opens."""
    pitches = sorted(
        (below.base - above.base) / above.size
        for above, below in pairwise(lines)
        if abs(above.size - below.size) < 0.3 and not ends_sentence(above.text) and not _has_room(above, below, right)
    )
    pitch = min(max(pitches[len(pitches) // 2], 1), 2.9) if pitches else _USUAL_PITCH
    run = lines[:1]
    for above, below in pairwise(lines):
        if _are_apart(above, below, right, pitch, typed):
            yield run
            run = []
        run.append(below)
    if run:
        yield run


def _are_apart(above: Line, below: Line, right: float, pitch: float, typed: bool) -> bool:
    """Return whether white space or a change of type divides two lines. `pitch` is the usual line spacing in ems."""
    size = max(above.size, below.size)
    gap, resizing = (below.base - above.base) / size, abs(above.size - below.size)
    ended, room = ends_sentence(above.text), _has_room(above, below, right)
    if below.text[0].islower() and not MARKER.match(below.text) and not room:
        widest = 1.3 * pitch if ended else max(1.7 * pitch, 2.5)
        return gap > widest or resizing > 0.2 * size
    spaced = gap > max(1.18 * pitch, pitch + 0.25)
    if not (ended or room or above.bold or below.bold or above.mono):
        return spaced or resizing > 0.18 * size
    if resizing > 0.07 * size:
        return True
    if above.mono and below.mono and not typed:
        return gap > 2.9
    restyled = above.bold != below.bold or (above.mono != below.mono and not typed)
    return spaced or (restyled and (ended or room))


def _mid_sentence(above: Line, below: Line) -> bool:
    return below.text[0].islower() and not ends_sentence(above.text) and not MARKER.match(below.text)


def _has_room(above: Line, below: Line, margin: float) -> bool:
    """Return whether the next line's first word would have fitted, so that this line was ended on purpose."""
    word = 2 if UNSPACED.match(below.text) else len(below.text.partition(" ")[0]) + 1
    return margin - above.x1 > 1.15 * word * (below.x1 - below.x0) / len(below.text) + above.size


def _breaks(run: list[Line], at: int, margin: float) -> bool:
    """Return whether a new paragraph starts at that line of the run."""
    above, line = run[at - 1], run[at]
    if above.ends_paragraph or line.labelled or line.text[0] in BULLETS:
        return True
    ended, room = ends_sentence(above.text), _has_room(above, line, margin)
    if MARKER.match(line.text) or _SECTION.match(line.text):
        outdented = line.x0 < above.x0 - 0.5 * line.size and at > 1
        return ended or room or outdented or above.text.endswith((";", "; and", "; or")) or _is_next_item(above, line)
    if _mid_sentence(above, line) or above.text[-1] in "-\xad,":
        return room and margin - above.x1 > 0.5 * (margin - above.x0) and above.text[-1] not in "-\xad,"
    shift = (line.x0 - above.x0) / line.size
    centred = abs(line.x0 + line.x1 - above.x0 - above.x1) < 0.5 * line.size and abs(shift) > 0.3
    if centred and not ended:
        return False
    if room:
        return ended or margin - above.x1 > 0.25 * (margin - above.x0) or not _is_large_print(above)
    after = run[at + 1] if at + 1 < len(run) else None
    if shift > 0.6:  # a first line's indent, unless it hangs from the line above
        hangs = above.labelled or MARKER.match(above.text) or (after and abs(after.x0 - line.x0) < 0.3 * line.size)
        return ended and not hangs
    return ended and shift < -0.6 and bool(after and after.x0 > line.x0 + 0.6 * line.size)


def _is_large_print(line: Line) -> bool:
    """Return whether the line is as large as a title or a slide's text, whose lines are broken by eye."""
    return line.size > 13


def _is_next_item(above: Line, line: Line) -> bool:
    """Return whether the line starts where the list item above it does."""
    return bool(MARKER.match(above.text)) and abs(above.x0 - line.x0) < 0.3 * line.size


def _block(lines: list[Line], page: int, left: float, margin: float) -> Block:
    first, last = lines[0], lines[-1]
    edge = lines[1].x0 if len(lines) > 1 else left
    reaches_margin = margin - last.x1 < max(0.15 * (margin - left), 3 * last.size) < last.x1 - last.x0
    return Block(
        kind="item" if MARKER.match(first.text) else "paragraph",
        text=joined([line.text for line in lines]),
        page=page,
        size=max(lines, key=lambda line: len(line.text)).size,
        bold=all(line.bold for line in lines),
        lines=len(lines),
        indented=first.x0 > edge + 0.6 * first.size,
        reaches_margin=reaches_margin and not last.ends_paragraph,
        left=first.x0,
    )
