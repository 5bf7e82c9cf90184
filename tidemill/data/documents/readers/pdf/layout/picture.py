"""Rendering parts of a page, for the questions that its drawing commands leave open."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pymupdf
from numpy.typing import NDArray
from pymupdf import mupdf

from tidemill.data.documents.readers.pdf.layout.shapes import Box

Pixels = NDArray[np.int16]
"""Rows, columns, and red, green and blue."""

_MOST_PIXELS = 6e6
_EVERYWHERE = mupdf.FzRect(-1e6, -1e6, 1e6, 1e6)  # must outlive its `internal()`, which only points into it


@dataclass(frozen=True)
class Patch:
    """A rendered part of a page."""

    pixels: NDArray[np.uint8]
    left: int
    top: int
    scale: float

    def within(self, box: Box) -> Pixels:
        """Return the pixels of a box on the page: at least one, unless it lies outside the patch."""
        x0, y0 = max(round(box[0] * self.scale) - self.left, 0), max(round(box[1] * self.scale) - self.top, 0)
        x1, y1 = round(box[2] * self.scale) - self.left, round(box[3] * self.scale) - self.top
        return self.pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)].astype(np.int16)


class Picture:
    """A renderer for one page. It paints only the parts that are asked for."""

    def __init__(self, source: pymupdf.Page) -> None:
        self._source = source

    def patch(self, box: Box, scale: float, text: bool = True) -> Patch:
        """Render the box at `scale` pixels to the point, or fewer if it is huge, with or without its text."""
        paper = self._source.rect
        area = pymupdf.Rect(box) & paper
        scale = min(scale, math.sqrt(_MOST_PIXELS / max(abs(area), 1)))
        left, top = math.floor(area.x0 * scale), math.floor(area.y0 * scale)
        right, bottom = max(math.ceil(area.x1 * scale), left + 1), max(math.ceil(area.y1 * scale), top + 1)
        # PyMuPDF's own constructor adds separations, which send every colour through CMYK.
        place = mupdf.FzIrect(left, top, right, bottom)
        blank = mupdf.fz_new_pixmap_with_bbox(mupdf.fz_device_rgb(), place, mupdf.FzSeparations(), 0)
        pixmap = pymupdf.Pixmap("raw", blank)
        pixmap.clear_with(255)
        painter = mupdf.fz_new_draw_device(mupdf.FzMatrix(scale, 0, 0, scale, 0, 0), pixmap.this)
        culled = mupdf.vector_fz_rect([_EVERYWHERE.internal()])
        device = painter if text else mupdf.fz_new_culling_device_with_rects2(painter, culled)
        mupdf.fz_run_display_list(self._commands.this, device, mupdf.FzMatrix(), mupdf.FzRect(*area), mupdf.FzCookie())
        mupdf.fz_close_device(device)
        if device is not painter:
            mupdf.fz_close_device(painter)
        pixels = np.frombuffer(pixmap.samples, np.uint8).reshape(pixmap.height, pixmap.width, 3)
        return Patch(pixels, left, top, scale)

    @cached_property
    def _commands(self) -> pymupdf.DisplayList:
        return self._source.get_displaylist()


def contrast(pixels: Pixels) -> int:
    """Return how far the lightest and the darkest pixel are apart, from 0 to 255, in any one colour channel."""
    return int(np.ptp(pixels, axis=(0, 1)).max()) if pixels.size else 0
