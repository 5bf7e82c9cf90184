"""Finding the check boxes and radio buttons that a page draws, and seeing whether they are ticked."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, text_of
from tidemill.data.documents.readers.pdf.layout.picture import Picture, contrast
from tidemill.data.documents.readers.pdf.layout.shapes import THICKEST_RULE, Box, holds, middle, thickness

_SMALLEST, LARGEST = 5.5, 22  # points
MOST_SHAPES = 1000  # a page with more is a plot or a plan
MOST_BOXES = 400
_AROUND = list(product((-1, 0, 1), repeat=2))


@dataclass(frozen=True)
class _Drawn:
    """A square or a circle with an outline, and what the rendered page shows inside it."""

    box: Box
    inside: Literal["empty", "marked", "solid"]
    round: bool
    coloured: bool

    @property
    def side(self) -> float:
        return self.box[2] - self.box[0]


def drawn_boxes(content: Content) -> list[tuple[Box, bool]]:
    """Return each drawn box with whether it is ticked. Like boxes are judged together, to rule out a chart's key."""
    seen: list[_Drawn] = []
    for box in _squares(content)[:MOST_BOXES]:
        if not any(holds(each.box, middle(box)) for each in seen) and (drawn := _inspected(content.picture, box)):
            seen.append(drawn)
    found = []
    for drawn in seen:
        alike = [each for each in seen if abs(each.side - drawn.side) < 2.5 and each.round == drawn.round]
        insides = {each.inside for each in alike}
        if any(each.inside == "solid" and each.coloured for each in alike):
            continue
        if drawn.round:
            is_box = {"empty", "marked"} <= insides
        else:
            is_box = "empty" in insides or (drawn.inside == "marked" and not drawn.coloured)
        if is_box:
            found.append((drawn.box, drawn.inside != "empty"))
    return found


def _squares(content: Content) -> list[Box]:
    """Return the shapes that are about square, as large as a letter and beside text, the largest first."""
    if content.is_diagram or not 0 < len(content.shapes) + len(content.images) <= MOST_SHAPES:
        return []
    boxes = [each["bbox"] for each in content.shapes if not _is_tint(each)] + [each["bbox"] for each in content.images]
    edges = defaultdict(list)
    for x0, y0, x1, y1 in boxes:
        if y1 - y0 < 2.5 and _SMALLEST <= x1 - x0 <= LARGEST:
            edges[round(x0), round(x1)].append((x0, y0, x1, y1))
    uprights = {(round(x0 / 3), round(y0 / 3)) for x0, y0, x1, y1 in boxes if x1 - x0 < 2.5 < y1 - y0 <= LARGEST}
    for same in edges.values():
        for top, bottom in pairwise(sorted(same, key=lambda box: box[1])):
            if uprights and any((round(top[0] / 3) + x, round(top[1] / 3) + y) in uprights for x, y in _AROUND):
                boxes.append((*top[:3], bottom[3]))
    squares = {box for box in boxes if _is_square(box, LARGEST)}
    largest_first = sorted(squares, key=lambda box: (-side_of(box), box))[: 2 * MOST_BOXES]
    return [box for box in _standing_free(largest_first, content.shapes) if _has_label(content, box)]


def _is_tint(shape: Raw) -> bool:
    pale = min(shape["color"].to_bytes(4)[1:]) > 170
    return pale and not shape["stroked"] and thickness(shape["bbox"]) > THICKEST_RULE


def _standing_free(squares: list[Box], shapes: list[Raw]) -> list[Box]:
    """Return the squares that at most one line leads away from, unlike a table's cells or a diagram's parts."""
    if not squares:
        return []
    x0, y0, x1, y1 = np.array([shape["bbox"] for shape in shapes] or [(0, 0, 0, 0)]).T
    left, top, right, bottom = np.array(squares).T[:, :, None]
    touching = (x0 < right + 0.3) & (x1 > left - 0.3) & (y0 < bottom + 0.3) & (y1 > top - 0.3)
    leaving = (x0 < left - 3) | (x1 > right + 3) | (y0 < top - 3) | (y1 > bottom + 3)
    lines = (touching & leaving & (np.minimum(x1 - x0, y1 - y0) < 3)).sum(axis=1)
    return [box for box, count in zip(squares, lines, strict=True) if count < 2]


def side_of(box: Box) -> float:
    """Return the length of the box's longer side."""
    return max(box[2] - box[0], box[3] - box[1])


def _is_square(box: Box, largest: float) -> bool:
    width, height = box[2] - box[0], box[3] - box[1]
    return _SMALLEST <= width <= largest and abs(width - height) < 0.18 * width


def _has_label(content: Content, box: Box) -> bool:
    host = neighbour_of(content, box)
    return host is not None and 0.6 < side_of(box) / max(host["spans"][0]["size"], 1) < 2.6


def neighbour_of(content: Content, box: Box) -> Raw | None:
    """Return the nearest horizontal line of words that is level with the box."""
    x, y = middle(box)
    level = [
        line
        for line in content.lines
        if line["bbox"][1] < y < line["bbox"][3] and line["dir"][0] > 0.99 and len(text_of(line).strip()) > 1
    ]
    return min(level, key=lambda line: max(line["bbox"][0] - x, x - line["bbox"][2] + 2), default=None)


def _inspected(picture: Picture, box: Box) -> _Drawn | None:
    """Render the square and return what it shows, or None unless it has an outline and white space all round."""
    margin = 2
    outer = box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin
    patch = picture.patch(outer, 4)
    pixels = patch.within(outer)
    if min(pixels.shape[:2]) < 30:
        return None
    rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    ink = np.abs(pixels - np.median(rim, axis=0)).max(axis=2) > 40
    sides = [ink, ink[::-1], ink.T, ink.T[::-1]]
    band = round((margin + 2) * patch.scale)
    outlines = [side[:band].any(axis=0) for side in sides]
    if sum(side[0].any() for side in sides) > 2 or not all(_central(each, 0.3).all() for each in outlines):
        return None
    rows, columns = np.flatnonzero(_central(ink.T, 0.3).any(axis=0)), np.flatnonzero(_central(ink, 0.3).any(axis=0))
    within = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    corner = max(round(0.12 * len(ink[within])), 1)
    corners = [ink[within][::down, ::across][:corner, :corner].any() for down in (1, -1) for across in (1, -1)]
    inside = _central(_central(pixels[within], 0.54).swapaxes(0, 1), 0.54)
    ground = np.median(inside, axis=(0, 1))
    edge = _central(pixels[:band].swapaxes(0, 1), 0.3)[:, rows[0] :]
    if ground.mean() > 150 and not (edge.size and np.abs(edge - ground).max() > 50):
        return None  # a tint with no outline, as between the columns of a shaded row
    coloured = bool((np.ptp(inside, axis=2) > 50).mean() > 0.5)
    if contrast(inside) > 60:
        return _Drawn(box, "marked", sum(corners) < 2, coloured)
    return _Drawn(box, "empty" if inside.mean() > 205 and not coloured else "solid", sum(corners) < 2, coloured)


def _central(rows: NDArray[Any], share: float) -> NDArray[Any]:
    """Return that share of the rows which lies in their middle."""
    skipped = round(len(rows) * (1 - share) / 2)
    return rows[skipped : len(rows) - skipped]
