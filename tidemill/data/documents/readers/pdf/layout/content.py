"""Listing what MuPDF finds on a page: text, shapes, pictures and annotations, each with its order of drawing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import pymupdf
from pymupdf import mupdf

from tidemill.data.documents.readers.pdf.layout.picture import Picture
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Frame, around, touches
from tidemill.data.documents.readers.pdf.layout.strokes import LAST, with_exact_strokes

Raw = dict[str, Any]
"""A line, span, glyph or shape in the form of PyMuPDF's `dict` and `rawdict`. `number` says when it was drawn."""

_SpanKey = tuple[Box, int]
"""Where a span lies, and how many glyphs it has."""

_MOST_LINES_SINGLY = 20  # for more, the whole page's glyphs cost less
_TEXT = pymupdf.TEXT_MEDIABOX_CLIP
_EVERYTHING = _TEXT | pymupdf.TEXT_COLLECT_VECTORS | pymupdf.TEXT_PRESERVE_IMAGES
_MOST_BYTES_WITH_DRAWINGS = 8_000_000  # some 50,000 shapes: a map or a plot, whose strokes rule no table
_MOST_CURVES = 80
_ICONS = (mupdf.PDF_ANNOT_TEXT, mupdf.PDF_ANNOT_FILE_ATTACHMENT, mupdf.PDF_ANNOT_SOUND, mupdf.PDF_ANNOT_CARET)
_LARGEST_ICON = 25  # points
_UNPAINTED = (mupdf.PDF_ANNOT_LINK, mupdf.PDF_ANNOT_POPUP, mupdf.PDF_ANNOT_WIDGET)


@dataclass(frozen=True)
class Annotation:
    """A mark that was added to the page. `kind` is one of MuPDF's `PDF_ANNOT_*` constants."""

    kind: int
    boxes: list[Box]
    """A box for each line of text that it marks, or else its own rectangle."""


@contextmanager
def unrotated(source: pymupdf.Page) -> Iterator[None]:
    """Let the page lie as it was drawn, so that text, shapes and pictures share their coordinates."""
    if rotation := source.rotation:
        source.set_rotation(0)
    try:
        yield
    finally:
        if rotation:
            source.set_rotation(rotation)


class Content:
    """The text and shapes of one page, which must stay `unrotated`. Steps that correct the text replace `lines`."""

    def __init__(self, source: pymupdf.Page) -> None:
        self.source, self.picture = source, Picture(source)
        self.annotations = _annotations(source)
        self._texts = [_text_page(source, _EVERYTHING, mupdf.fz_run_page_contents, mupdf.fz_run_page_widgets)]
        self.crowded = mupdf.ll_fz_pool_size(self._texts[0].this.m_internal.pool) > _MOST_BYTES_WITH_DRAWINGS
        """It has too many shapes to list, so that `shapes` and `images` are empty."""
        if self.crowded:
            self._texts = [_text_page(source, _TEXT, mupdf.fz_run_page_contents, mupdf.fz_run_page_widgets)]
        self.images = _take_images(self._texts[0])
        page = self._texts[0].extractDICT()
        self.paper: tuple[float, float] = page["width"], page["height"]
        self.shapes: list[Raw] = [block for block in page["blocks"] if "stroked" in block]
        self.lines = _numbered_lines(page["blocks"])
        self.is_diagram = _is_diagram(self.shapes, self.lines)
        """It is a diagram, a map or a plot, in which no check box or column is worth looking for."""
        if not self.is_diagram:
            self.shapes = with_exact_strokes(self.shapes, source)
        if self.annotations:
            self._add_comments()
        self._frames = [Frame(self.paper, turn) for turn in range(4)]
        self._without_glyphs: dict[_SpanKey, list[Raw]] | None = None
        self._spans = [span for line in self.lines for span in line["spans"]]
        self._loads = 0

    def frame_of(self, line: Raw) -> Frame:
        """Return the coordinates in which the line runs from left to right."""
        return self._frames[turn_of(line)]

    def load_glyphs(self, lines: Iterable[Raw]) -> None:
        """Give the spans of these lines their `chars`. That doubles their cost, so only a step that needs them asks."""
        if not (boxes := [line["bbox"] for line in lines if not all("chars" in span for span in line["spans"])]):
            return
        if self._without_glyphs is None:
            self._without_glyphs = defaultdict(list)
            for span in reversed(self._spans):
                self._without_glyphs[span["bbox"], len(span["text"])].append(span)
        self._loads += len(boxes)
        for box in [None] if self._loads > _MOST_LINES_SINGLY else boxes:
            for detail in (span for text in self._texts for span in _spans_with_glyphs(text, box)):
                if waiting := self._without_glyphs.get((detail["bbox"], len(detail["chars"]))):
                    span = waiting.pop()
                    span["chars"] = detail["chars"]
                    respell(span, span["text"])

    def _add_comments(self) -> None:
        """Add the text and shapes of annotations, which are painted over all that the page itself draws."""
        self._texts.append(_text_page(self.source, _TEXT | pymupdf.TEXT_COLLECT_VECTORS, mupdf.fz_run_page_annots))
        blocks = self._texts[-1].extractDICT()["blocks"]
        for block in blocks:
            block["number"] += LAST + 1
        # The icon of a note hides nothing, since a reader can move it aside.
        icons = [box for each in self.annotations if each.kind in _ICONS for box in each.boxes]
        shapes = (block | {"annotation": True} for block in blocks if "stroked" in block)
        self.shapes += [shape for shape in shapes if not _is_part_of_icon(shape["bbox"], icons)]
        self.lines += [line | {"comment": True} for line in _numbered_lines(blocks)]


def turn_of(line: Raw) -> int:
    """Return the number of quarter turns, clockwise, from left-to-right to the line's direction."""
    dx, dy = line["dir"]
    return (0 if dx > 0 else 2) if abs(dx) >= abs(dy) else (1 if dy > 0 else 3)


def is_slanted(line: Raw) -> bool:
    """Return whether the line runs more than ten degrees off both the horizontal and the vertical."""
    dx, dy = line["dir"]
    return bool(abs(dx) > 0.17 and abs(dy) > 0.17)


def text_of(line: Raw) -> str:
    """Return the text of all the line's spans."""
    spans = line["spans"]
    return str(spans[0]["text"]) if len(spans) == 1 else "".join([span["text"] for span in spans])


def glyphs_of(line: Raw) -> list[tuple[Raw, Raw]]:
    """Return a pair of span and glyph for each glyph of the line. `Content.load_glyphs` must have run on it."""
    return [(span, glyph) for span in line["spans"] for glyph in span["chars"]]


def line_of(like: Raw, glyphs: list[tuple[Raw, Raw]]) -> Raw:
    """Return a line like the given one, with only these pairs of span and glyph."""
    spans = []
    for _, run in groupby(glyphs, key=lambda each: id(each[0])):
        owners, chars = zip(*run, strict=True)
        text, box = "".join([glyph["c"] for glyph in chars]), around([glyph["bbox"] for glyph in chars])
        spans.append(owners[0] | {"chars": chars, "text": text, "bbox": box, "origin": chars[0]["origin"]})
    return like | {"spans": spans, "bbox": around([span["bbox"] for span in spans])}


def respell(span: Raw, text: str) -> None:
    """Give the span's glyphs other characters, one for one."""
    span["text"] = text
    for glyph, character in zip(span.get("chars", ()), text, strict=False):
        glyph["c"] = character


def _text_page(source: pymupdf.Page, flags: int, *layers: Callable[..., None]) -> pymupdf.TextPage:
    """Extract text as `get_textpage` does, which on running out of memory keeps it and fails every later file."""
    text = mupdf.FzStextPage(mupdf.fz_bound_page(source.this))
    device = mupdf.fz_new_stext_device(text, mupdf.FzStextOptions(flags))
    for run in layers:
        run(source.this, device, mupdf.FzMatrix(), mupdf.FzCookie())
    mupdf.fz_close_device(device)
    return pymupdf.TextPage(text)


def _spans_with_glyphs(text: pymupdf.TextPage, box: Box | None) -> list[Raw]:
    """Return the spans of `rawdict`, cut to the box if there is one."""
    clip = text.this.m_internal.mediabox
    paper = clip.x0, clip.y0, clip.x1, clip.y1
    if box:
        clip.x0, clip.y0 = max(box[0] - 1, paper[0]), max(box[1] - 1, paper[1])
        clip.x1, clip.y1 = min(box[2] + 1, paper[2]), min(box[3] + 1, paper[3])
    try:
        blocks = text.extractRAWDICT()["blocks"]
    finally:
        clip.x0, clip.y0, clip.x1, clip.y1 = paper
    return [span for block in blocks for line in block.get("lines", ()) for span in line["spans"]]


def _take_images(text: pymupdf.TextPage) -> list[Raw]:
    """Note where each picture lies, then move it off the page, or `extractDICT` would decode and copy it."""
    images, number = [], 0
    block = text.this.m_internal.first_block
    while block:
        if block.type == mupdf.FZ_STEXT_BLOCK_IMAGE:
            box = block.bbox
            if box.x0 < box.x1 and box.y0 < box.y1:
                images.append({"number": number, "bbox": (box.x0, box.y0, box.x1, box.y1)})
            box.x0, box.y0, box.x1, box.y1 = -2e6, -2e6, -1e6, -1e6
        block, number = block.next, number + 1
    return images


def _is_diagram(shapes: list[Raw], lines: list[Raw]) -> bool:
    """Return whether the page has many curves, and only labels of a few characters for text."""
    curves = sum(not shape["isrect"] for shape in shapes)
    return curves > _MOST_CURVES and sum(len(text_of(line)) for line in lines) < 6 * len(lines)


def _is_part_of_icon(box: Box, icons: list[Box]) -> bool:
    """Return whether a small shape lies at one of the icons, which are drawn at a fixed size whatever their box."""
    return max(box[2] - box[0], box[3] - box[1]) < _LARGEST_ICON and any(touches(icon, box) for icon in icons)


def _numbered_lines(blocks: list[Raw]) -> list[Raw]:
    lines = []
    for block in blocks:
        for line in block.get("lines", ()):
            line["number"] = block["number"]
            if line["spans"]:
                lines.append(line)
    return lines


def _annotations(source: pymupdf.Page) -> list[Annotation]:
    """Return the page's annotations, other than links, pop-ups and form fields."""
    if source.first_annot is None:
        return []
    found = []
    for annotation in source.annots():
        kind = annotation.type[0]
        if kind in _UNPAINTED:
            continue
        marks_text = kind in (mupdf.PDF_ANNOT_STRIKE_OUT, mupdf.PDF_ANNOT_REDACT)
        corners = (annotation.vertices if marks_text else None) or []
        quads = [around([(x, y, x, y) for x, y in corners[at : at + 4]]) for at in range(0, len(corners), 4)]
        found.append(Annotation(kind, quads or [tuple(annotation.rect)]))
    return found
