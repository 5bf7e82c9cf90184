"""Rendering the places where text may be hidden."""

from collections import defaultdict
from functools import cache, cached_property

import numpy as np

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, is_slanted, text_of
from tidemill.data.documents.readers.pdf.layout.ocr_layer import is_invisible
from tidemill.data.documents.readers.pdf.layout.picture import Pixels
from tidemill.data.documents.readers.pdf.layout.shapes import Box, around, holds, middle, touches
from tidemill.data.documents.readers.pdf.layout.suspects import SAME_COLOUR, channels

_FAINTEST_INK = 12


class View:
    """The rendered parts of a page around the given boxes, both with their text and without."""

    def __init__(self, content: Content, boxes: list[Box]) -> None:
        self.content = content
        self._parts = _gathered(boxes)
        self._patch = cache(lambda part, text: content.picture.patch(part, 2, text))

    def ground(self, box: Box) -> Pixels:
        """Return the pixels of the box as they are when all text is taken away."""
        return self._pixels(box, text=False)

    def has_ink(self, box: Box) -> bool:
        """Return whether any text shows in the box."""
        change = np.abs(self._pixels(box, text=True) - self.ground(box))
        return not change.size or bool(change.max() > _FAINTEST_INK)

    def has_colour(self, box: Box, colour: int) -> bool:
        """Return whether most of the background in the box is of that colour."""
        distance = np.abs(self.ground(box) - channels(colour)).max(axis=2)
        return bool(distance.size) and bool((distance <= SAME_COLOUR).mean() > 0.7)

    def _pixels(self, box: Box, text: bool) -> Pixels:
        part = next((part for part in self._parts if holds(part, middle(box))), box)
        return self._patch(part, text).within(box)

    def other_text(self, line: Raw) -> list[Raw]:
        """Return the lines of about the same size that overlap this one, whose ink could pass for its own."""
        x0, y0, x1, y1 = line["bbox"]
        size, height = line["spans"][0]["size"], y1 - y0
        nearby = (other for band in (-1, 0, 1) for other in self._bands.get(int((y0 + y1) / 40) + band, ())[:200])
        return [
            other
            for other in nearby
            if other is not line
            and other["bbox"][0] < x1 - 1
            and other["bbox"][2] > x0 + 1
            and abs(middle(other["bbox"])[1] - (y0 + y1) / 2) < 0.6 * height
            and 0.4 * size < other["spans"][0]["size"] < 2.5 * size
        ]

    @cached_property
    def _bands(self) -> dict[int, list[Raw]]:
        bands = defaultdict(list)
        for line in self.content.lines:
            if not is_slanted(line) and not is_invisible(line["spans"][0]) and text_of(line).strip():
                bands[int(middle(line["bbox"])[1] / 20)].append(line)
        return bands


def _gathered(boxes: list[Box]) -> list[Box]:
    """Merge boxes that lie close together into a few larger ones."""
    parts: list[Box] = []
    for x0, y0, x1, y1 in boxes:
        near = [part for part in parts if touches(part, (x0 - 60, y0 - 30, x1 + 60, y1 + 30))]
        parts = [*(part for part in parts if part not in near), around([(x0 - 1, y0 - 1, x1 + 1, y1 + 1), *near])]
    return parts
