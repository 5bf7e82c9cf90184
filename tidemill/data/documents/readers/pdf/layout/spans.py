"""Turning a PDF page into lines. It works on PyMuPDF's spans, which is fast, and on glyphs only where spans mislead."""

import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise

import pymupdf

from tidemill.data.documents.readers.pdf.layout import glyphs
from tidemill.data.documents.readers.pdf.layout.characters import GAP, RIGHT_TO_LEFT, UNSPACED, cleaned
from tidemill.data.documents.readers.pdf.layout.checkboxes import mark_checkboxes
from tidemill.data.documents.readers.pdf.layout.comments import set_comments_apart
from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, is_slanted, text_of, turn_of, unrotated
from tidemill.data.documents.readers.pdf.layout.drawings import add_drawings
from tidemill.data.documents.readers.pdf.layout.fractions import join_fractions
from tidemill.data.documents.readers.pdf.layout.hidden import remove_hidden
from tidemill.data.documents.readers.pdf.layout.indices import Run, with_indices
from tidemill.data.documents.readers.pdf.layout.rows import TOUCHING, as_line, level, rows_of
from tidemill.data.documents.readers.pdf.layout.shapes import Doubt, Frame, Line, Page
from tidemill.data.documents.readers.pdf.layout.signs import ReadLine, recognise_signs
from tidemill.data.documents.readers.pdf.layout.spacing import (
    close_letter_spacing,
    cut_at_rules,
    cut_between_figures,
    remove_false_spaces,
)
from tidemill.data.documents.readers.pdf.layout.stray_indices import insert_stray_indices
from tidemill.data.documents.readers.pdf.layout.struck import remove_struck
from tidemill.data.documents.readers.pdf.layout.symbols import spell_symbols

_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|-medi[^u]|cmbx|cmb10|sfbx|[-.]bd?$", re.IGNORECASE)
_MONO = re.compile(r"mono(?!type)|courier|consol|menlo|cmtt|sftt|txtt|typewriter|nimbusmon", re.IGNORECASE)
_GAP_BEFORE_STOP = re.compile(rf" {GAP}[{GAP} ]*(?=[.,;:](?: |$))")
_TABBED = re.compile(r"\S+(?:\s{1,3}\S+)*")


def read_page(source: pymupdf.Page, read_line: ReadLine) -> Page:
    """Return the lines that a reader sees on the page, and what is drawn around them.

    `read_line` gives a second opinion on glyphs that their font does not name.
    """
    with unrotated(source):
        content = Content(source)
        page = Page(source.number + 1, [], shapes=len(content.shapes), is_diagram=content.is_diagram)
        if content.crowded and content.lines:
            page.doubts.append(Doubt("too_many_shapes", text_of(content.lines[0])))
        spell_symbols(content)
        page.removed += remove_hidden(content)
        page.removed += remove_struck(content)
        remove_false_spaces(content)
        page.doubts += recognise_signs(content, read_line)
        add_drawings(page, content.shapes, checkboxes=mark_checkboxes(content))
        close_letter_spacing(content)
        cut_between_figures(content)
        if not page.is_diagram:
            cut_at_rules(content, page)
            join_fractions(content)
            insert_stray_indices(content)
        page.lines = _lines(content.lines, content.paper)
        right_to_left = any(RIGHT_TO_LEFT.search(line.text) for line in page.lines if not line.text.isascii())
        if right_to_left or _overprinted(page.lines):
            content.load_glyphs(content.lines)
            raw, twice = glyphs.drawn_once(content.lines)
            page.removed += twice
            raw, mirrored = glyphs.in_logical_order(raw) if right_to_left else (raw, False)
            page.lines = _lines(raw, content.paper, mirrored)
    page.lines = _without_gaps(_continued(_stacked(page.lines)))
    set_comments_apart(page)
    return page


def _lines(raw: list[Raw], paper: tuple[float, float], mirrored: bool = False) -> list[Line]:
    frames = [Frame(paper, turn, mirrored) for turn in range(4)]
    lines: list[Line] = []
    for each in raw:
        spans, text = each["spans"], text_of(each)
        if not text.strip():
            continue
        frame, slanted = frames[turn_of(each)], is_slanted(each)
        if len(spans) == 1:
            main = spans[0]
            bold, mono = _is_bold(main["font"], main["flags"]), _is_mono(main["font"], main["flags"])
        else:
            inked = [span for span in spans if not span["text"].isspace()]
            main = _main_span(inked)
            fonts = {(span["font"], span["flags"]) for span in inked}
            bold, mono = all(_is_bold(*font) for font in fonts), all(_is_mono(*font) for font in fonts)
            if main["alpha"] and not slanted and not each["wmode"]:
                text = _with_indices(spans, frame) or text
        mono = mono and not UNSPACED.search(text)
        text = text.replace("\xa0", " ")  # printed web pages pad their cells with these
        x0, top, x1, bottom = frame.from_paper(each["bbox"])
        size = main["size"]
        if size < 3 and not slanted:  # a Type 3 font may call any size 1
            size = max(size, 0.9 * (bottom - top), 0.1)
        base = bottom - 0.2 * size if each["wmode"] else frame.from_paper(main["origin"] * 2)[1]
        follows_rule = each.get("follows_rule", False)
        for piece, start, end in _pieces(text, x0, x1, size, mono):
            if words := cleaned(piece):
                line = Line(words, start, end, base, size, len(lines), frame, bold, mono, main["color"], main["alpha"])
                line.slanted, line.apart, line.comment = slanted, "apart" in each, "comment" in each
                line.follows_rule, follows_rule = follows_rule, False
                if mono:
                    line.verbatim = "".join(cleaned(part) or part for part in re.split("( +)", piece) if part)
                lines.append(line)
    return lines


def _with_indices(spans: list[Raw], frame: Frame) -> str | None:
    """Return the text with its exponents and subscripts marked, or None if all spans share a size and a baseline."""
    across = 1 - frame.turn % 2
    if len({(span["size"], round(span["origin"][across])) for span in spans}) == 1:
        return None
    bases = [frame.from_paper(span["origin"] * 2)[1] for span in spans]
    runs = [Run(span["text"], base, max(span["size"], 0.1)) for span, base in zip(spans, bases, strict=True)]
    return with_indices(runs)


def _main_span(spans: list[Raw]) -> Raw:
    """Return a span in the size that most of the line has; of a line in small capitals, the initial."""
    sizes = Counter[float]()
    for span in spans:
        sizes[span["size"]] += len(span["text"])
    size = max(sizes, key=lambda size: sizes[size] * size**2)
    first = spans[0]
    if size < first["size"] < 1.35 * size and all(span["text"] == span["text"].upper() for span in spans):
        return first
    return next(span for span in spans if span["size"] == size)


def _pieces(text: str, x0: float, x1: float, size: float, mono: bool) -> list[tuple[str, float, float]]:
    """Split the text at long runs of typed spaces, and return each piece with estimates of its left and right x."""
    if text[0] != " " and text[-1] != " " and "    " not in text:
        return [(text, x0, x1)]
    spaces = text.count(" ")
    space = (x1 - x0) / len(text) if mono else min(0.27 * size, (x1 - x0) / len(text))
    letter = (x1 - x0 - spaces * space) / (len(text) - spaces)

    def place(at: int) -> float:
        before = text.count(" ", 0, at)
        return x0 + before * space + (at - before) * letter

    return [(found[0], place(found.start()), place(found.end())) for found in _TABBED.finditer(text)]


@lru_cache(maxsize=1024)
def _is_bold(font: str, flags: int) -> bool:
    return bool(flags & pymupdf.TEXT_FONT_BOLD or _BOLD.search(font))


@lru_cache(maxsize=1024)
def _is_mono(font: str, flags: int) -> bool:
    return bool(flags & pymupdf.TEXT_FONT_MONOSPACED or _MONO.search(font)) and font != "GlyphLessFont"


def _overprinted(lines: list[Line]) -> bool:
    """Return whether some text is drawn over a copy of itself, as for a false bold or a shadow."""
    return any(
        right.x0 < left.x1 - 0.2 * left.size
        and abs(right.base - left.base) < 0.2 * left.size
        and left.frame is right.frame
        and (right.text[:3] in left.text or left.text[-1] == right.text[0])
        for row in rows_of(lines)
        for left, right in pairwise(row)
    )


def _stacked(lines: list[Line]) -> list[Line]:
    """Return the lines, with characters that are drawn one below the other turned into vertical writing."""
    runs: list[list[Line]] = []
    for line in lines:
        above = runs[-1][-1] if runs else line
        single = len(line.text) == len(above.text) == 1 and line.frame.turn == above.frame.turn == 0
        if single and abs(line.x0 - above.x0) < 0.7 * line.size and 0.3 < (line.base - above.base) / line.size < 1.7:
            runs[-1].append(line)
        else:
            runs.append([line])
    columns = [run for run in runs if len(run) > 1 and any(UNSPACED.match(line.text) for line in run)]
    if not columns or 3 * sum(map(len, columns)) < sum(len(line.text) for line in lines):
        return lines
    frame = Frame(lines[0].frame.paper, 1)
    for run in columns:
        left = sorted(line.x0 for line in run)[len(run) // 2]
        for line in run:
            line.x0, _, line.x1, bottom = frame.from_paper((left, line.box[1], left + line.size, line.box[3]))
            line.base, line.frame = bottom - 0.2 * line.size, frame
    return lines


def _continued(lines: list[Line]) -> list[Line]:
    """Join what was drawn in one go, and that a superscript or an underline merely interrupted."""
    runs = [[line] for line in lines[:1]]
    host = lines[0] if lines else None  # the largest type of the last run, against which its indices are level
    for last, line in pairwise(lines):
        assert host
        near = -0.7 * host.size < line.x0 - last.x1 < TOUCHING * min(line.size, host.size) and not line.follows_rule
        alike = line.frame == last.frame and line.slanted == last.slanted and line.comment == last.comment
        if near and alike and level(line, host):
            runs[-1].append(line)
            host = line if line.size >= 0.9 * host.size else host
        else:
            runs.append([host := line])
    return [as_line(run, in_one_go=True) for run in runs]


def _without_gaps(lines: list[Line]) -> list[Line]:
    for line in lines:
        if GAP in line.text:
            line.text = _GAP_BEFORE_STOP.sub("", line.text)
            line.text, line.halves = " ".join(line.text.replace(GAP, "").split()), None
            line.verbatim = line.verbatim.replace(GAP, " ")
    return [line for line in lines if line.text]
