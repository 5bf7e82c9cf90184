"""Removing what one page alone shows to be no part of its text: watermarks, stamps, line numbers and leaders."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from tidemill.data.documents.readers.pdf.layout.characters import BULLETS, UNKNOWN, runs_on
from tidemill.data.documents.readers.pdf.layout.figures import is_figure
from tidemill.data.documents.readers.pdf.layout.leaders import remove_leaders
from tidemill.data.documents.readers.pdf.layout.rows import rows_of
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Doubt, Frame, Line, Page, Removal, body_size

_MARGIN = 0.09
_LEADING_NUMBER = re.compile(r"(\d{1,4})(?: |$)")
_LOOSE_UNKNOWN = re.compile(rf"((?<=\d) ?{UNKNOWN}{{1,3}}|{UNKNOWN}{{1,3}}(?= ?[.,]?\d))|{UNKNOWN}+")
_MOST_LINES = 2000
_KANA = re.compile("[\u3041-\u30ff ]+")


def remove_marks(page: Page) -> None:
    """Remove the page's watermarks, margin stamps, ruby, line numbers, leaders and stray unknown glyphs."""
    if not page.lines:
        return
    body = body_size(page.lines)
    page.remove(_watermarks(page.lines, body), "watermark")
    page.remove(_stamps(page.lines, body), "margin_stamp")
    page.remove(_ruby(page.lines), "ruby")
    _remove_line_numbers(page)
    remove_leaders(page)
    _remove_unknown_glyphs(page)


def main_frame(lines: list[Line]) -> Frame:
    """Return the direction of writing, as a frame, that most of the characters have."""
    characters: defaultdict[Frame, int] = defaultdict(int)
    for frame, run in groupby(lines, key=lambda line: line.frame):
        characters[frame] += sum(len(line.text) for line in run)
    return max(characters, key=characters.__getitem__)


def _watermarks(lines: list[Line], body: float) -> Iterator[Line]:
    """Yield the lines that are slanted and large or faint, or large and faint beneath other text."""
    if all(line.slanted for line in lines) and len(lines) > 3:
        return
    for line in lines:
        if line.slanted:
            if line.size >= min(1.8 * body, 24) or _faint(line):
                yield line
        elif line.size >= 2.2 * body and len(line.text) > 2:
            box = line.paper_box
            beneath = sum(_covers(box, other.paper_box) for other in lines if other.size < line.size / 2)
            grey = _faint(line) and line.color != 0xFFFFFF
            central = 0.3 < line.base / line.frame.height < 0.7 and line.size >= 3.5 * body
            if beneath >= 3 or (grey and (beneath or central)):
                yield line


def _faint(line: Line) -> bool:
    return 0 < line.alpha < 180 or min(line.color.to_bytes(4, signed=line.color < 0)[1:]) >= 0x99


def _covers(box: Box, other: Box) -> bool:
    return box[1] < (other[1] + other[3]) / 2 < box[3] and other[0] < box[2] and box[0] < other[2]


def _stamps(lines: list[Line], body: float) -> list[Line]:
    """Return the lines that run along the side margin, and a printer's small white codes."""
    if not lines:
        return []
    frame = main_frame(lines)
    upright = [line for line in lines if line.frame.turn == frame.turn]
    left, right = min(line.x0 for line in upright), max(line.x1 for line in upright)
    stamps = []
    for line in lines:
        if (line.frame.turn - frame.turn) % 2:
            x0, _, x1, _ = frame.from_paper(line.paper_box)
            if x1 < min(left, _MARGIN * frame.width) or x0 > max(right, (1 - _MARGIN) * frame.width):
                stamps.append(line)
        elif line.color == 0xFFFFFF and line.size < min(7, body) and line.base > 0.95 * line.frame.height:
            stamps.append(line)
    return stamps


def _ruby(lines: list[Line]) -> list[Line]:
    """Return the lines of small kana that spell how the Japanese word beside them sounds."""
    return [line for line in lines if _KANA.fullmatch(line.text) and any(_is_small_over(line, word) for word in lines)]


def _is_small_over(line: Line, word: Line) -> bool:
    overlaps = word.frame == line.frame and line.x0 < word.x1 and line.x1 > word.x0
    return overlaps and line.size < 0.62 * word.size and 0 < word.base - line.base < 1.3 * word.size


def _remove_line_numbers(page: Page) -> None:
    numbered = [(line, int(found[1])) for line in page.lines if (found := _LEADING_NUMBER.match(line.text))]
    numbered.sort(key=lambda each: each[0].x0)
    stacks: list[list[tuple[Line, int]]] = []
    for line, number in numbered:
        if not stacks or line.x0 - stacks[-1][-1][0].x0 > 0.9 * line.size:
            stacks.append([])
        stacks[-1].append((line, number))
    for stack in stacks:
        if len(stack) >= 4 and (numbers := _line_numbers(stack, page.lines)):
            page.remove([line for line in numbers if line.text.isdecimal()], "line_number")
            for line in numbers:
                digits, _, rest = line.text.partition(" ")
                if rest:
                    start, line.x0 = line.x0, line.x0 + (len(digits) + 1) * 0.5 * line.size
                    box = line.frame.to_paper((start, line.box[1], line.x0, line.box[3]))
                    page.removed.append(Removal("line_number", digits, box))
                    line.text = rest


def _line_numbers(stack: list[tuple[Line, int]], lines: list[Line]) -> list[Line]:
    """Return those of a vertical stack of numbers that count lines, and not the items of a table or a list."""
    stack.sort(key=lambda each: each[0].base)
    step = median(after - before for (_, before), (_, after) in pairwise(stack))
    steps = [(one, other) for (one, before), (other, after) in pairwise(stack) if after - before == step]
    if step not in (1, 5, 10) or len(steps) < max(0.7 * (len(stack) - 1), 4 if step == 1 else 3):
        return []
    numbers = list(dict.fromkeys(line for pair in steps for line in pair))
    first, last, counted = numbers[0], numbers[-1], set(numbers)
    pitch = median(other.base - one.base for one, other in steps) / step
    near = [line for line in lines if line not in counted and first.base - 2 <= line.base <= last.base + 2]
    beside = []
    near.sort(key=lambda line: line.base)
    bases = [line.base for line in near]
    for number in numbers:
        top, bottom = number.base - number.size / 2, number.base + number.size / 2
        mates = near[bisect_left(bases, top) : bisect_left(bases, bottom)]
        if not number.text.isdecimal():
            beside.append(number.text.partition(" ")[2])
        elif mates:
            beside.append(min(mates, key=lambda line: max(line.x0 - number.x1, number.x0 - line.x1)).text)
    flowing = sum(runs_on(text) and len(text) > 20 for text in beside) >= 0.25 * len(beside) > 0
    every_line = len(rows_of(near)) <= 1.3 * step * len(numbers) or len(near) > 1.7 * step * len(numbers)
    tabular = sum(len(line.text) < 15 for line in near) > 0.8 * len(numbers) * step
    small = len(numbers) * step >= 12 and bool(near) and first.size < 0.75 * body_size(near) and first.text.isdecimal()
    # Pleading paper is numbered from top to bottom, whatever stands beside the numbers.
    ruled = last.base - first.base > 0.7 * first.frame.height and len(beside) < 0.8 * len(numbers)
    if pitch < 0.8 * first.size or not (beside or ruled):
        return []
    return numbers if small or ruled or (flowing and every_line and not tabular) else []


def _remove_unknown_glyphs(page: Page) -> None:
    """Drop glyphs without a character. One that opens a line becomes a bullet, and one at a number stays."""
    holed = [line for line in page.lines if UNKNOWN in line.text]
    for line in holed:
        if line.text[:2].strip() == UNKNOWN and not _is_before_number(line, page.lines[:_MOST_LINES]):
            line.text = BULLETS[0] + line.text[1:]
        text = _LOOSE_UNKNOWN.sub(lambda found: found[1] or "", line.text) if line.text != UNKNOWN else UNKNOWN
        if count := line.text.count(UNKNOWN) - text.count(UNKNOWN):
            page.removed.append(Removal("unknown_glyph", UNKNOWN * count, line.paper_box))
        line.text, line.verbatim = " ".join(text.split()), ""
        if UNKNOWN in line.text:
            page.doubts.append(Doubt("unknown_sign", line.text, line.paper_box))
    page.lines = [line for line in page.lines if line.text]


def _is_before_number(line: Line, lines: list[Line]) -> bool:
    """Return whether the glyph that opens the line could be the sign of a figure, and not a bullet."""
    if rest := line.text[2:]:
        return is_figure(rest)
    beside = (other for other in lines if abs(other.base - line.base) < 1 and 0 <= other.x0 - line.x0 < 2 * line.size)
    return any(is_figure(other.text) for other in beside)
