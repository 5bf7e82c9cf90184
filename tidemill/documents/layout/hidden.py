"""Text that is in the file and not on the page: covered, in the colour of its ground, invisible or too small.

The drawing commands name the suspects, and the rendered page decides, since a shape over text may be a highlighter
and white text may stand on a photograph.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np
from pymupdf import mupdf

from tidemill.documents.layout.content import Content, Raw, glyphs_of, is_slanted, text_of
from tidemill.documents.layout.erasing import Erasure, core_of, erased
from tidemill.documents.layout.ocr_layer import blacked_out, is_invisible, ocr_layer
from tidemill.documents.layout.picture import Pixels
from tidemill.documents.layout.shapes import THICKEST_RULE, Box, Removal, around, holds, middle, thickness, touches
from tidemill.documents.layout.strokes import LAST

_SMALLEST = 1.2  # points
_SAME_COLOUR = 20  # of 255, in each of red, green and blue
_FAINTEST_INK = 12
_MOST_PAIRS = 2_000_000  # of lines and shapes that are compared at once
_MOST_COVERS = 12  # for one line; on a map, hundreds of shapes touch a label
_WHITE = 0xFFFFFF
_COVERED = Erasure("covered_text", leaves_gap=True)
_REPLACED = Erasure("covered_text", leaves_gap=False)
_INVISIBLE = Erasure("invisible_text", leaves_gap=False)


def remove_hidden(content: Content) -> list[Removal]:
    """Take out the glyphs that cannot be seen, or that are marked for redaction. A scan's OCR layer stays."""
    lines = content.lines
    covers, unseen = _covers(content), _unseen(content)
    if not (suspects := sorted(covers.keys() | unseen)):
        return []
    content.load_glyphs(lines[at] for at in suspects)
    view = _View(content, [lines[at]["bbox"] for at in suspects])
    erasures = {at: _erasures(lines[at], covers.get(at, []), at in unseen, view) for at in suspects}
    for at in ocr_layer(content, erasures, view.ground):
        patches = [cover for cover in covers.get(at, []) if "stroked" in cover or "redaction" in cover]
        erasures[at] = dict.fromkeys(blacked_out(lines[at], patches, view.ground), _COVERED)
        for span in lines[at]["spans"]:
            span["alpha"] = 0  # the mark of guessed sizes and baselines, for the steps that follow
    results = [erased(line, erasures.get(at, {})) for at, line in enumerate(lines)]
    content.lines = [piece for pieces, _ in results for piece in pieces]
    return [removal for _, removed in results for removal in removed]


class _View:
    """The parts of the page where the suspects are, with their text and without."""

    def __init__(self, content: Content, boxes: list[Box]) -> None:
        self.content = content
        self._parts = _gathered(boxes)
        self._patch = cache(lambda part, text: content.picture.patch(part, 2, text))

    def ground(self, box: Box) -> Pixels:
        """What the box shows when all text is taken away."""
        return self._pixels(box, text=False)

    def has_ink(self, box: Box) -> bool:
        """Whether any text shows in the box."""
        change = np.abs(self._pixels(box, text=True) - self.ground(box))
        return not change.size or bool(change.max() > _FAINTEST_INK)

    def has_colour(self, box: Box, colour: int) -> bool:
        """Whether most of the ground in the box is of that colour."""
        distance = np.abs(self.ground(box) - _channels(colour)).max(axis=2)
        return bool(distance.size) and bool((distance <= _SAME_COLOUR).mean() > 0.7)

    def _pixels(self, box: Box, text: bool) -> Pixels:
        part = next((part for part in self._parts if holds(part, middle(box))), box)
        return self._patch(part, text).within(box)

    def other_text(self, line: Raw) -> list[Raw]:
        """The lines in type of about its size that share its place, and whose ink could pass for its own."""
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
    """A few larger boxes that hold them all, and little of the page between them."""
    parts: list[Box] = []
    for x0, y0, x1, y1 in boxes:
        near = [part for part in parts if touches(part, (x0 - 60, y0 - 30, x1 + 60, y1 + 30))]
        parts = [*(part for part in parts if part not in near), around([(x0 - 1, y0 - 1, x1 + 1, y1 + 1), *near])]
    return parts


def _covers(content: Content) -> dict[int, list[Raw]]:
    """For each line that has any, the shapes, pictures and redaction marks that were put over it."""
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


def _unseen(content: Content) -> set[int]:
    """The lines with text that is invisible, tiny, or in the colour of what was drawn beneath it."""
    fills = [shape for shape in content.shapes if not shape["stroked"] and thickness(shape["bbox"]) > THICKEST_RULE]
    grounds = {_WHITE, *(fill["color"] for fill in fills)}
    colours = {span["color"] for line in content.lines for span in line["spans"]}
    risky = {colour for colour in colours if len(grounds) > 200 or any(_alike(colour, each) for each in grounds)}
    suspects, coloured = set(), []
    for at, line in enumerate(content.lines):
        for span in line["spans"]:
            if span["text"].isspace():
                continue
            if is_invisible(span) or (span["size"] < _SMALLEST and _is_tiny(span, content)):
                suspects.add(at)
            elif span["color"] in risky:
                coloured.append({"bbox": span["bbox"], "number": line["number"], "color": span["color"], "at": at})
    beneath = defaultdict(list)
    for at, fill in _overlaps(coloured, fills, later=False):
        beneath[at].append(fill)
    for at, span in enumerate(coloured):
        colour = _WHITE
        for fill in beneath[at][-_MOST_COVERS:]:
            under_all = fill["isrect"] and fill["alpha"] == 255 and _underlies(fill["bbox"], span["bbox"])
            if under_all or _alike(fill["color"], span["color"]):
                colour = fill["color"]
        if _alike(colour, span["color"]):
            suspects.add(span["at"])
    return suspects


def _overlaps(texts: list[Raw], shapes: list[Raw], later: bool) -> Iterator[tuple[int, Raw]]:
    """The position of each text with each shape that shares a letter's room with it, and was drawn later or earlier."""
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


def _erasures(line: Raw, covers: list[Raw], unseen: bool, view: _View) -> dict[int, Erasure]:
    """The hidden glyphs of a line, by their positions."""
    glyphs, others = glyphs_of(line), view.other_text(line)
    cores = [core_of(span, glyph, line["dir"]) for span, glyph in glyphs]
    letters = [glyph["c"].isalnum() for _, glyph in glyphs]
    erasures: dict[int, Erasure] = {}
    for cover in covers:
        if "redaction" not in cover and not others and _shows_throughout(cores, letters, cover["bbox"], view):
            continue
        under = [at for at, core in enumerate(cores) if holds(cover["bbox"], middle(core)) and at not in erasures]
        patches = [other["bbox"] for other in others if other["number"] > cover["number"]]
        patches = [box for box in patches if holds(cover["bbox"], (box[0] + 1, middle(box)[1]))]
        replaced = {at for at in under if any(touches(box, cores[at]) for box in patches)}
        judged = [at for at in under if letters[at]] or [at for at in under if not glyphs[at][1]["c"].isspace()]
        gone = {
            at
            for at in judged
            if "redaction" in cover
            or at in replaced
            or not view.has_ink(cores[at] if letters[at] else glyphs[at][1]["bbox"])
        }
        # A rectangle hides all that is under it or nothing. A picture or a curve may have holes.
        if len(gone) > (0.6 if cover.get("isrect") else 0.9) * len(judged):
            gone = set(under)
        elif cover.get("isrect") or len(gone) < 3:
            continue
        filled = _with_enclosed_signs(gone, letters)
        erasures |= dict.fromkeys(filled, _REPLACED if replaced else _COVERED)
    if unseen:
        erasures = _unseen_glyphs(glyphs, cores, others, view) | erasures
    return erasures


def _shows_throughout(cores: list[Box], letters: list[bool], cover: Box, view: _View) -> bool:
    """A quick look at every third letter under a cover, which clears most: a highlighter, or a frame."""
    under = [core for core, letter in zip(cores, letters, strict=True) if letter and holds(cover, middle(core))]
    return bool(under) and all(map(view.has_ink, under[::3]))


def _unseen_glyphs(
    glyphs: list[tuple[Raw, Raw]], cores: list[Box], others: list[Raw], view: _View
) -> dict[int, Erasure]:
    spans = {id(span): span for span, _ in glyphs}
    blank = {key for key, span in spans.items() if is_invisible(span) or _is_tiny(span, view.content)}
    if not others:
        blank |= {key for key, span in spans.items() if key not in blank and not view.has_ink(span["bbox"])}
    erasures = {}
    for at, (span, glyph) in enumerate(glyphs):
        if id(span) in blank:
            erasures[at] = _INVISIBLE
        elif not glyph["c"].isspace() and view.has_colour(cores[at], span["color"]):
            shared = any(touches(other["bbox"], cores[at]) for other in others)
            # Outlined letters show although they are filled with the colour of the ground.
            if shared or not view.has_ink(cores[at]):
                erasures[at] = _INVISIBLE if _alike(span["color"], _WHITE) else _COVERED
    inked = [not glyph["c"].isspace() for _, glyph in glyphs]
    for at in sorted(_with_enclosed_signs(set(erasures), inked) - erasures.keys()):
        erasures[at] = erasures[at - 1]
    return erasures


def _with_enclosed_signs(gone: set[int], letters: list[bool]) -> set[int]:
    """Add the spaces and signs that stand between two hidden letters."""
    filled, last = set(gone), None
    for at, letter in enumerate(letters):
        if at in gone and last is not None:
            filled.update(range(last, at))
        if letter or at in gone:
            last = at if at in gone else None
    return filled


def _is_tiny(span: Raw, content: Content) -> bool:
    """Judged by its room as well, since a Type 3 font may call any size 1."""
    x0, y0, x1, y1 = span["bbox"]
    least = min(_SMALLEST, max(content.paper) / 400)
    return bool(span["size"] < least and max(x1 - x0, y1 - y0) < least * (len(span["text"]) + 0.5))


def _underlies(ground: Box, text: Box) -> bool:
    across = middle(text)[1]
    return ground[0] <= text[0] + 3 and ground[2] >= text[2] - 3 and ground[1] < across < ground[3]


def _channels(colour: int) -> tuple[int, int, int]:
    return colour >> 16 & 255, colour >> 8 & 255, colour & 255


def _alike(one: int, other: int) -> bool:
    pairs = zip(_channels(one), _channels(other), strict=True)
    return one == other or all(abs(ours - theirs) <= _SAME_COLOUR for ours, theirs in pairs)
