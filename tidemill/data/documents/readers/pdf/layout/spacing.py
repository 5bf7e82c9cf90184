"""Correcting MuPDF's spaces, between the letters of a spaced-out word and between the cells of a table."""

import re
from itertools import pairwise
from statistics import median

from tidemill.data.documents.readers.pdf.layout.characters import RIGHT_TO_LEFT, UNSPACED
from tidemill.data.documents.readers.pdf.layout.content import (
    Content,
    Raw,
    glyphs_of,
    is_slanted,
    line_of,
    text_of,
    turn_of,
)
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Frame, Page

_THREE_SPACED_LETTERS = re.compile(r"(?<!\S)[^\W\d_] [^\W\d_] [^\W\d_](?!\w)")
_SPACED_RUN = re.compile(r"(?<!\S)(?:\S{1,2} +){3,}\S{1,2}(?!\S)")
_NEXT_FIGURE = re.compile(r"\d[)%]* +[-−–]?[$€£(]*(?<=[$€£]) ?\d|\d[)%]* +[-−–(]?\d[\d.,]*[)%]*(?: +[-−–(]?\d| *$)")
_BEFORE_FIGURE = re.compile(r"[\d)%.]( +)(?=[-−–]?[$€£(]* ?\d)")
_SUSPECT_SPACE = re.compile(r" (?:(?<=\d\. )(?=\d)|(?<=\d, )(?=\d{3}\b)|(?<=f[il] )(?=[a-z]))|\x07(?=.)")
_VOWEL = re.compile(r"(?i)[aeiouy]|[^\x00-\x7f]")
_WORD_GAP = 1.45  # times the gap between letters


def remove_false_spaces(content: Content) -> None:
    """Remove the spaces that the page does not show, as in `467. 9` and `defi cit`, and InDesign's marks of indents."""
    for at, line in enumerate(content.lines):
        if line["dir"][0] > 0.99 and _SUSPECT_SPACE.search(text_of(line)):
            content.load_glyphs([line])
            glyphs = glyphs_of(line)
            places = (found.start() for found in _SUSPECT_SPACE.finditer(text_of(line)[: len(glyphs)]))
            false = {place for place in places if _is_false_space(glyphs, place)}
            if false:
                content.lines[at] = line_of(line, [glyph for place, glyph in enumerate(glyphs) if place not in false])


def _is_false_space(glyphs: list[tuple[Raw, Raw]], at: int) -> bool:
    """Return whether the glyph at that position takes no room but that of a stop without a width."""
    (_, before), (span, glyph), (_, after) = glyphs[at - 1], glyphs[at], glyphs[at + 1]
    if glyph["c"] != " ":
        return bool(abs(after["bbox"][0] - glyph["bbox"][0]) < 0.02 * span["size"])
    start, _, end, _ = before["bbox"]
    gap = (after["bbox"][0] - end) / max(span["size"], 0.1)
    stop_without_width = before["c"] in ".," and start == end and glyph.get("synthetic")
    return bool(-0.1 < gap < (0.35 if stop_without_width else 0.04))


def close_letter_spacing(content: Content) -> None:
    """Make `A N N U A L  R E V I E W` two words."""
    for at, line in enumerate(content.lines):
        text = text_of(line)
        if not _THREE_SPACED_LETTERS.search(text) or UNSPACED.search(text) or RIGHT_TO_LEFT.search(text):
            continue
        if runs := [found for found in _SPACED_RUN.finditer(text) if _spells_words(found[0], text)]:
            content.load_glyphs([line])
            glyphs = glyphs_of(line)
            spaces = {place for run in runs for place in _letter_gaps(glyphs, run, content.frame_of(line))}
            content.lines[at] = line_of(line, [glyph for place, glyph in enumerate(glyphs) if place not in spaces])


def _spells_words(run: str, line: str) -> bool:
    """Return whether spaced-out letters are words, and no list such as `A B C D` or a formula."""
    tokens = run.split()
    letters = "".join(filter(str.isalpha, run))
    singles = sum(len(token) == 1 for token in tokens)
    fewest_letters = max(4 if run == line.strip() else 6, len(tokens) / 2)
    if len(letters) < fewest_letters or singles < 0.7 * len(tokens):
        return False
    counted = sum(ord(after) - ord(before) in (0, 1) for before, after in pairwise(letters))
    return counted < len(letters) / 2 and len(_VOWEL.findall(letters)) >= len(letters) / 6 and "=" not in run


def _letter_gaps(glyphs: list[tuple[Raw, Raw]], run: re.Match[str], frame: Frame) -> list[int]:
    """Return the positions of the spaces that part letters, and of all but one of those that part two words."""
    inked = [at for at in range(run.start(), min(run.end(), len(glyphs))) if not glyphs[at][1]["c"].isspace()]
    if len({glyphs[at][0]["font"] for at in inked}) != 1:
        return []
    boxes = [frame.from_paper(glyphs[at][1]["bbox"]) for at in inked]
    gaps = [after[0] - before[2] for before, after in pairwise(boxes)]
    widest = _WORD_GAP * median(gaps)
    spaces = [range(before + 1, after) for before, after in pairwise(inked)]
    # Where the spaces between letters are MuPDF's own, a typed one ends a word however narrow it is.
    typed = [any(not glyphs[at][1]["synthetic"] for at in between) for between in spaces]
    tracked = 0 < sum(typed) < len(spaces) / 2
    ends = typed if tracked else [gap > widest for gap in gaps]
    return [at for between, end in zip(spaces, ends, strict=True) for at in between[end:]]


def cut_between_figures(content: Content) -> None:
    """Cut lines between figures that follow one another, so that a table of them knows just where each stands."""
    texts = [text_of(line) for line in content.lines]
    if not (tight := {at for at, text in enumerate(texts) if _NEXT_FIGURE.search(text)}):
        return
    content.load_glyphs(content.lines[at] for at in tight)
    lines = []
    for at, line in enumerate(content.lines):
        if at not in tight or is_slanted(line) or len(glyphs := glyphs_of(line)) != len(texts[at]):
            lines.append(line)
            continue
        gaps = [found.span(1) for found in _BEFORE_FIGURE.finditer(texts[at])]
        edges = [0, *(edge for gap in gaps for edge in gap), len(glyphs)]
        lines += [line_of(line, glyphs[start:stop]) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    content.lines = lines


def cut_at_rules(content: Content, page: Page) -> None:
    """Cut lines where a vertical rule passes between two glyphs, and mark each line that follows such a rule."""
    rules = [Rules(page, Frame(content.paper, turn)) for turn in range(4)]
    if not any(rules[turn].vertical for turn in set(map(turn_of, content.lines if page.drawings else ()))):
        return
    lines = []
    for line in content.lines:
        frame, size = content.frame_of(line), line["spans"][0]["size"]
        x0, _, x1, _ = frame.from_paper(line["bbox"])
        base = frame.from_paper(line["spans"][0]["origin"] * 2)[1]
        verticals = rules[turn_of(line)].down(x0 - 0.7 * size, x1 - 0.4 * size, base - 0.65 * size, base)
        if not verticals or is_slanted(line):
            lines.append(line)
            continue
        line["follows_rule"] = verticals[0] < x0 + 0.3 * size
        if verticals[-1] < x0 + 0.3 * size:
            lines.append(line)
            continue
        content.load_glyphs([line])
        lines += _cut(line, verticals, frame)
    content.lines = lines


def _cut(line: Raw, verticals: list[float], frame: Frame) -> list[Raw]:
    glyphs = glyphs_of(line)
    inked = [(at, frame.from_paper(glyph["bbox"])) for at, (_, glyph) in enumerate(glyphs) if not glyph["c"].isspace()]
    cuts = []
    for (_, before), (at, after) in pairwise(inked):
        # Text that overflows its cell has no gap at the rule.
        if after[0] - before[2] > 0.3 and any(before[2] - 1 < edge < after[0] + 1 for edge in verticals):
            cuts.append(at)
    if not cuts or len(cuts) == len(inked) - 1 > 2:  # a form's comb has a box for each character
        return [line]
    pieces = [glyphs[start:stop] for start, stop in pairwise([0, *cuts, len(glyphs)])]
    return [line_of(line, pieces[0]), *(line_of(line, piece) | {"follows_rule": True} for piece in pieces[1:])]
