"""Telling a scan's OCR layer from hidden text. Neither can be seen, but the layer lies on the words that it spells."""

from collections.abc import Callable, Mapping
from itertools import groupby

import numpy as np
from pymupdf import mupdf

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, glyphs_of, text_of, turn_of
from tidemill.data.documents.readers.pdf.layout.erasing import Erasure, core_of
from tidemill.data.documents.readers.pdf.layout.picture import Pixels, contrast
from tidemill.data.documents.readers.pdf.layout.shapes import Box, around, holds, middle

Ground = Callable[[Box], Pixels]
"""What a box of the page shows when all text is taken away."""

_FAINTEST_ALPHA = 8  # of 255
_SCANNED_SHARE = 0.5  # of the paper
_FLAT = 24
_EDGE = 30


def is_painted(span: Raw) -> bool:
    """Return whether the span is filled or stroked with paint that could be seen."""
    return bool(span["alpha"] >= _FAINTEST_ALPHA)


def is_invisible(span: Raw) -> bool:
    """Return whether the span is drawn with no paint. Text that clips a gradient has none either, and shows."""
    return not is_painted(span) and not (span["char_flags"] & mupdf.FZ_STEXT_CLIPPED)


def ocr_layer(content: Content, erasures: Mapping[int, Mapping[int, Erasure]], ground: Ground) -> list[int]:
    """Return the positions of the hidden lines that spell out words which the page shows as a picture."""
    lines = content.lines
    unseen = [at for at, gone in erasures.items() if len(gone) > 0.8 * len(text_of(lines[at]).strip()) > 0]
    pictured = sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (image["bbox"] for image in content.images))
    scanned = pictured > _SCANNED_SHARE * content.paper[0] * content.paper[1]
    characters = [len(text_of(line).strip()) for line in lines]
    if not scanned or 2 * sum(characters[at] for at in unseen) < sum(characters):
        unpainted = [at for at in unseen if is_invisible(lines[at]["spans"][0])]
        return [at for at in unpainted if _shows_print(lines[at], ground)]
    printed = sum(characters[at] for at in unseen if _shows_print(lines[at], ground))
    if printed < 0.5 * sum(characters[at] for at in unseen):
        return []  # the page is then read by OCR, like any scan without a layer
    return [at for at in unseen if contrast(ground(lines[at]["bbox"])) > _FLAT]


def blacked_out(line: Raw, patches: list[Raw], ground: Ground) -> list[int]:
    """Return the positions of the glyphs whose words are painted over, in the scan itself or by a patch."""
    positions = []
    for blank, run in groupby(enumerate(glyphs_of(line)), key=lambda each: each[1][1]["c"].isspace()):
        word = list(run)
        box = around([core_of(span, glyph, line["dir"]) for _, (span, glyph) in word])
        over = [patch for patch in patches if holds(patch["bbox"], middle(box))]
        pixels = ground(box)
        if blank or not pixels.size:
            continue
        solid = (pixels.max(axis=2) < 70).mean() > 0.93 and len(word) > 1
        if solid or any("redaction" in patch for patch in over) or (over and contrast(pixels) <= _FLAT):
            positions += [at for at, _ in word]
    return positions


def _shows_print(line: Raw, ground: Ground) -> bool:
    """Return whether the picture under the line has strokes side by side on an even background, as print has."""
    grey = ground(line["bbox"]).mean(axis=2)
    grey = grey.T if turn_of(line) % 2 else grey
    if grey.shape[0] < 2 or grey.shape[1] < 3:
        return False
    edges = np.abs(grey[:, 2:] - grey[:, :-2]) > _EDGE
    even = (np.abs(grey - np.median(grey)) < _EDGE).mean()
    return bool((edges.sum(axis=0) >= 2).mean() > 0.3 and even > 0.45)
