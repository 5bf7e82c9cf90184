"""Finding the lines that may be hidden, by the drawing commands alone. `hidden` then looks at each."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from pymupdf import mupdf

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, text_of
from tidemill.data.documents.readers.pdf.layout.ocr_layer import is_painted
from tidemill.data.documents.readers.pdf.layout.shapes import THICKEST_RULE, WHITE, Box, middle, thickness
from tidemill.data.documents.readers.pdf.layout.strokes import LAST

_SMALLEST = 1.2  # points
SAME_COLOUR = 20  # of 255, in each of red, green and blue
_MOST_PAIRS = 2_000_000  # of lines and shapes that are compared at once
_MOST_COVERS = 12  # for one line; on a map, hundreds of shapes touch a label


def covers_of(content: Content) -> dict[int, list[Raw]]:
    """Return the shapes, pictures and redaction marks that were put over each line, by the line's position."""
    marks = [box for each in content.annotations if each.kind == mupdf.PDF_ANNOT_REDACT for box in each.boxes]
    stamps = [box for each in content.annotations if each.kind == mupdf.PDF_ANNOT_STAMP for box in each.boxes]
    first = content.lines[0]["number"] if content.lines else 0
    shapes = [
        shape
        for shape in content.shapes
        if shape["number"] > first and shape["alpha"] > 200 and (not shape["stroked"] or "annotation" in shape)
        if thickness(shape["bbox"]) > THICKEST_RULE
    ]
    covers = [
        *({"bbox": box, "number": 2 * LAST, "redaction": True} for box in marks),
        *({"bbox": box, "number": LAST} for box in stamps),
        *(image for image in content.images if image["number"] > first),
        *sorted(shapes, key=lambda shape: -thickness(shape["bbox"])),
    ]
    found: defaultdict[int, list[Raw]] = defaultdict(list)
    for at, cover in _overlaps(content.lines, covers, later=True):
        if len(found[at]) < _MOST_COVERS:
            found[at].append(cover)
    return {at: each for at, each in found.items() if text_of(content.lines[at]).strip()}


def unseen_lines(content: Content) -> set[int]:
    """Return the positions of the lines with text that is unpainted, tiny, or in the colour of what is beneath."""
    fills = [shape for shape in content.shapes if not shape["stroked"] and thickness(shape["bbox"]) > THICKEST_RULE]
    grounds = {WHITE, *(fill["color"] for fill in fills)}
    colours = {span["color"] for line in content.lines for span in line["spans"]}
    risky = {colour for colour in colours if len(grounds) > 200 or any(alike(colour, each) for each in grounds)}
    suspects, coloured = set(), []
    for at, line in enumerate(content.lines):
        for span in line["spans"]:
            if span["text"].isspace():
                continue
            if not is_painted(span) or (span["size"] < _SMALLEST and is_tiny(span, content)):
                suspects.add(at)
            elif span["color"] in risky:
                coloured.append({"bbox": span["bbox"], "number": line["number"], "color": span["color"], "at": at})
    beneath = defaultdict(list)
    for at, fill in _overlaps(coloured, fills, later=False):
        beneath[at].append(fill)
    for at, span in enumerate(coloured):
        colour = WHITE
        for fill in beneath[at][-_MOST_COVERS:]:
            under_all = fill["isrect"] and fill["alpha"] == 255 and _underlies(fill["bbox"], span["bbox"])
            if under_all or alike(fill["color"], span["color"]):
                colour = fill["color"]
        if alike(colour, span["color"]):
            suspects.add(span["at"])
    return suspects


def _overlaps(texts: list[Raw], shapes: list[Raw], later: bool) -> Iterator[tuple[int, Raw]]:
    """Yield the position of each text with each shape that overlaps it and was drawn later, or else earlier."""
    if not texts or not shapes:
        return
    theirs = np.array([(*shape["bbox"], shape["number"]) for shape in shapes]).T
    step = max(_MOST_PAIRS // len(shapes), 1)
    for start in range(0, len(texts), step):
        ours = np.array([(*text["bbox"], text["number"]) for text in texts[start : start + step]]).T[:, :, None]
        width = np.minimum(ours[2], theirs[2]) - np.maximum(ours[0], theirs[0])
        height = np.minimum(ours[3], theirs[3]) - np.maximum(ours[1], theirs[1])
        room = 0.33 * np.minimum(ours[2] - ours[0], ours[3] - ours[1])
        pairs = np.nonzero((width > room) & (height > room) & ((theirs[4] > ours[4]) == later))
        yield from ((start + int(text), shapes[shape]) for text, shape in zip(*pairs, strict=True))


def is_tiny(span: Raw, content: Content) -> bool:
    """Return whether the span is too small to read. Its box counts too, since a Type 3 font may call any size 1."""
    x0, y0, x1, y1 = span["bbox"]
    least = min(_SMALLEST, max(content.paper) / 400)
    return bool(span["size"] < least and max(x1 - x0, y1 - y0) < least * (len(span["text"]) + 0.5))


def _underlies(ground: Box, text: Box) -> bool:
    across = middle(text)[1]
    return ground[0] <= text[0] + 3 and ground[2] >= text[2] - 3 and ground[1] < across < ground[3]


def channels(colour: int) -> tuple[int, int, int]:
    """Return the red, green and blue of a colour, each from 0 to 255."""
    return colour >> 16 & 255, colour >> 8 & 255, colour & 255


def alike(one: int, other: int) -> bool:
    """Return whether two colours are too close for text in one to show on the other."""
    pairs = zip(channels(one), channels(other), strict=True)
    return one == other or all(abs(ours - theirs) <= SAME_COLOUR for ours, theirs in pairs)
