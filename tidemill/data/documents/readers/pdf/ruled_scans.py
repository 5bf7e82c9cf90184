"""Finding the ruled tables in a page's picture, and the ink in them that OCR passed over.

Tesseract takes rules for letters or for the edge of a drawing, and a digit that stands alone for a speck. So the rules
are rubbed out before it reads the page, and what it has not read between them is cut out and shown to it again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage

from tidemill.data.documents.readers.pdf.layout.shapes import Box, around, touches

Mask = NDArray[np.bool_]

_LIGHTEST_RULE = 215  # of 255
_LIGHTEST_INK = 150
_FEWEST_RULES = 3  # over the header, under it, and at the foot
# In inches:
_STRAIGHT_RUN = 0.2  # longer than a letter's stroke, and short enough to follow a rule that is scanned askew
_SHORTEST_RULE = 0.8
_THICKEST_RULE = 0.04
_TALLEST_ROW = 3.0
_BLUR = 0.007


@dataclass(frozen=True)
class Ruling:
    """The ruled tables of a picture. All boxes are in pixels."""

    tables: list[Box]
    rules: list[Box]
    pixels: NDArray[np.uint8]
    """The grey picture without those rules."""


def find_ruling(pixels: NDArray[np.uint8], dpi: float) -> Ruling | None:
    """Return the tables in a grey picture, or None if it has none."""
    ink, run = pixels < _LIGHTEST_RULE, _odd(_STRAIGHT_RUN * dpi)
    across, horizontal = _thin_runs(ink, (1, run), dpi)
    stacks = _stacks([box for box in horizontal if box[2] - box[0] >= _SHORTEST_RULE * dpi], dpi)
    if not stacks:
        return None
    down, vertical = _thin_runs(ink, (run, 1), dpi)
    long = [box for stack in stacks for box in stack]
    # The stem of a large letter, or a long dash, is as straight as a rule but meets none.
    vertical = [box for box in vertical if sum(touches(_grown(box, _THICKEST_RULE * dpi), rule) for rule in long) > 1]
    short = [
        box for box in horizontal if sum(touches(_grown(box, _THICKEST_RULE * dpi), rule) for rule in vertical) > 1
    ]
    horizontal = list(dict.fromkeys(long + short))
    rubbed_out = np.zeros_like(ink)
    for runs, boxes in ((across, horizontal), (down, vertical)):
        for box in boxes:
            rubbed_out[_slices(box)] |= runs[_slices(box)]
    rubbed_out = ndimage.maximum_filter(rubbed_out, _odd(2 * _BLUR * dpi))
    return Ruling(list(map(around, stacks)), horizontal + vertical, np.where(rubbed_out, np.uint8(255), pixels))


def unread_ink(ruling: Ruling, words: list[Box], size: float) -> list[Box]:
    """Return the box of each word or figure in the tables that touches none of `words`. `size` is the type's."""
    marks, count = ndimage.label(ruling.pixels < _LIGHTEST_INK)
    unread = np.zeros(count + 1, bool)
    for table in ruling.tables:
        unread[marks[_slices(table)]] = True
    for word in words:
        unread[marks[_slices(word)]] = False
    unread[0] = False  # the paper
    ink = unread[marks]
    joined, _ = ndimage.label(ndimage.maximum_filter(ink, (_odd(0.15 * size), _odd(0.8 * size))))
    boxes = _boxes(joined * ink)
    return [box for box in boxes if not _is_speck(box[2] - box[0], box[3] - box[1], size)]


def cutting(ruling: Ruling, box: Box, times: int, size: float) -> Image.Image:
    """Return a picture of what is in the box, that many times side by side, with a white margin."""
    spaced = np.pad(ruling.pixels[_slices(_grown(box, 2))], 2, constant_values=255)
    return ImageOps.expand(Image.fromarray(np.tile(spaced, times)), round(size / 2), 255)


def _is_speck(width: float, height: float, size: float) -> bool:
    """Return whether a mark is smaller than a letter, and is not shaped like a hyphen."""
    return max(width, height) < 0.4 * size and width < max(0.2 * size, 2 * height)


def _thin_runs(ink: Mask, shape: tuple[int, int], dpi: float) -> tuple[Mask, list[Box]]:
    """Return the ink that a straight stroke of this shape fits into, and the boxes of those runs that are thin."""
    runs = ndimage.maximum_filter(ndimage.minimum_filter(ink, shape), shape)
    boxes = _boxes(ndimage.label(runs, np.ones((3, 3)))[0])
    return runs, [box for box in boxes if _mean_thickness(runs[_slices(box)]) <= _THICKEST_RULE * dpi]


def _mean_thickness(run: Mask) -> float:
    return float(run.sum() / max(run.shape))


def _stacks(rules: list[Box], dpi: float) -> list[list[Box]]:
    """Return the groups of horizontal rules that lie under one another and end alike, as a table's do."""
    stacks: list[list[Box]] = []
    for rule in sorted(rules, key=lambda box: box[1]):
        for stack in stacks:
            aligned = abs(stack[0][2] - rule[2]) < _STRAIGHT_RUN * dpi and rule[0] > stack[0][0] - _STRAIGHT_RUN * dpi
            if aligned and rule[1] - stack[-1][3] < _TALLEST_ROW * dpi:
                stack.append(rule)
                break
        else:
            stacks.append([rule])
    return [stack for stack in stacks if len(stack) >= _FEWEST_RULES]


def _boxes(labels: NDArray[np.int32]) -> Iterator[Box]:
    for rows, columns in filter(None, ndimage.find_objects(labels)):
        yield columns.start, rows.start, columns.stop, rows.stop


def _grown(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def _slices(box: Box) -> tuple[slice, slice]:
    x0, y0, x1, y1 = (max(round(edge), 0) for edge in box)
    return slice(y0, y1), slice(x0, x1)


def _odd(pixels: float) -> int:
    """Return the nearest odd length, since a filter of even length shifts the picture."""
    return int(pixels) // 2 * 2 + 1
