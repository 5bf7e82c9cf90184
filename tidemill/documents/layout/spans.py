"""A PDF page to lines: the fast path over PyMuPDF's spans, with glyphs only where spans mislead."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import pymupdf

from tidemill.documents.layout import glyphs
from tidemill.documents.layout.characters import RIGHT_TO_LEFT, UNSPACED, cleaned
from tidemill.documents.layout.rows import TOUCHING, fused, level, rows_of
from tidemill.documents.layout.shapes import Box, Frame, Line, Page

Raw = dict[str, Any]

_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP
_MOST_BYTES_WITH_DRAWINGS = 8_000_000  # some 50,000 shapes: a map or a plot, whose strokes rule no table
_THICKEST_RULE = 3.5
_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|-medi[^u]|cmbx|cmb10|sfbx|[-.]bd?$", re.IGNORECASE)
_MONO = re.compile(r"mono(?!type)|courier|consol|menlo|cmtt|sftt|txtt|typewriter|nimbusmon", re.IGNORECASE)
_TABBED = re.compile(r"\S+(?:\s{1,3}\S+)*")


def read_page(source: pymupdf.Page) -> Page:
    textpage = _text_page(source, _FLAGS | pymupdf.TEXT_COLLECT_VECTORS)
    crowded = pymupdf.mupdf.ll_fz_pool_size(textpage.this.m_internal.pool) > _MOST_BYTES_WITH_DRAWINGS
    if crowded:
        textpage = _text_page(source, _FLAGS)
    content = textpage.extractDICT()
    paper = content["width"], content["height"]
    shapes = [block for block in content["blocks"] if "stroked" in block]
    page = Page(source.number + 1, _lines(_raw_lines(content), paper), list(_rules(shapes)), len(shapes))
    right_to_left = any(RIGHT_TO_LEFT.search(line.text) for line in page.lines if not line.text.isascii())
    if right_to_left or _overprinted(page.lines):
        raw, twice = glyphs.drawn_once(_raw_lines(textpage.extractRAWDICT()))
        page.removed += twice
        raw, mirrored = glyphs.in_logical_order(raw) if right_to_left else (raw, False)
        page.lines = _lines(raw, paper, mirrored)
    page.lines = _continued(_stacked(page.lines))
    return page


def _text_page(source: pymupdf.Page, flags: int) -> pymupdf.TextPage:
    """As `get_textpage`, which on running out of memory keeps all that it took, and so fails every later file."""
    mupdf, rotation = pymupdf.mupdf, source.rotation
    if rotation:
        source.set_rotation(0)
    try:
        text = mupdf.FzStextPage(mupdf.fz_bound_page(source.this))
        device = mupdf.fz_new_stext_device(text, mupdf.FzStextOptions(flags))
        mupdf.fz_run_page(source.this, device, mupdf.FzMatrix(), mupdf.FzCookie())
        mupdf.fz_close_device(device)
    finally:
        if rotation:
            source.set_rotation(rotation)
    return pymupdf.TextPage(text)


def _raw_lines(content: Raw) -> list[Raw]:
    return [line for block in content["blocks"] for line in block.get("lines", ())]


def _lines(raw: list[Raw], paper: tuple[float, float], mirrored: bool = False) -> list[Line]:
    frames = [Frame(paper, turn, mirrored) for turn in range(4)]
    lines: list[Line] = []
    for each in raw:
        spans = each["spans"]
        text = "".join([span["text"] for span in spans])
        if not text.strip():
            continue
        inked = [span for span in spans if not span["text"].isspace()]
        main = inked[0] if len(inked) == 1 else _main_span(inked)
        dx, dy = each["dir"]
        frame = frames[(0 if dx > 0 else 2) if abs(dx) >= abs(dy) else (1 if dy > 0 else 3)]
        x0, top, x1, bottom = frame.from_paper(each["bbox"])
        size, slanted = main["size"], min(abs(dx), abs(dy)) > 0.17
        if size < 3 and not slanted:  # a Type 3 font may call any size 1
            size = max(size, 0.9 * (bottom - top), 0.1)
        base = bottom - 0.2 * size if each["wmode"] else frame.from_paper(main["origin"] * 2)[1]
        fonts = {(span["font"], span["flags"]) for span in inked}
        bold = all(_is_bold(*font) for font in fonts)
        mono = all(_is_mono(*font) for font in fonts) and not UNSPACED.search(text)
        for piece, start, end in _pieces(text, x0, x1, size, mono):
            if piece := cleaned(piece):
                line = Line(piece, start, end, base, size, len(lines), frame, bold, mono)
                line.color, line.alpha, line.slanted = main["color"], main["alpha"], slanted
                lines.append(line)
    return lines


def _main_span(spans: list[Raw]) -> Raw:
    """One in the size that most of the line has; of small capitals, the initial."""
    sizes = Counter[float]()
    for span in spans:
        sizes[span["size"]] += len(span["text"])
    size = max(sizes, key=lambda size: sizes[size] * size**2)
    first = spans[0]
    if size < first["size"] < 1.35 * size and all(span["text"] == span["text"].upper() for span in spans):
        return first
    return next(span for span in spans if span["size"] == size)


def _pieces(text: str, x0: float, x1: float, size: float, mono: bool) -> list[tuple[str, float, float]]:
    """Typed spaces are gaps too. Spans do not say where each character is, so the places are estimates."""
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


def _rules(shapes: list[Raw]) -> Iterator[Box]:
    for shape in shapes:
        x0, y0, x1, y1 = shape["bbox"]
        if min(x1 - x0, y1 - y0) <= _THICKEST_RULE:
            if max(x1 - x0, y1 - y0) > 2 * _THICKEST_RULE:
                yield x0, y0, x1, y1
        elif shape["stroked"] and shape["isrect"]:
            yield from ((x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1))


def _overprinted(lines: list[Line]) -> bool:
    """Whether some text is drawn over a copy of itself, as for a false bold or a shadow."""
    return any(
        right.x0 < left.x1 - 0.2 * left.size
        and abs(right.base - left.base) < 0.2 * left.size
        and left.frame is right.frame
        and (right.text[:3] in left.text or left.text[-1] == right.text[0])
        for row in rows_of(lines)
        for left, right in pairwise(row)
    )


def _stacked(lines: list[Line]) -> list[Line]:
    """Vertical writing that is drawn as upright characters, one below the other."""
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
    joined = lines[:1]
    for line in lines[1:]:
        last = joined[-1]
        near = -0.7 * last.size < line.x0 - last.x1 < TOUCHING * min(line.size, last.size)
        if near and line.frame == last.frame and line.slanted == last.slanted and level(line, last):
            joined[-1] = fused(last, line, in_one_go=True)
        else:
            joined.append(line)
    return joined
