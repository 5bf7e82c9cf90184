"""Removing text that is in the file and not on the page: covered, in its background's colour, invisible or tiny.

The drawing commands name the suspects, and the rendered page decides, since a shape over text may be a highlighter
and white text may stand on a photograph.
"""

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, glyphs_of
from tidemill.data.documents.readers.pdf.layout.erasing import Erasure, core_of, erased
from tidemill.data.documents.readers.pdf.layout.ocr_layer import blacked_out, is_invisible, ocr_layer
from tidemill.data.documents.readers.pdf.layout.shapes import WHITE, Box, Removal, holds, middle, touches
from tidemill.data.documents.readers.pdf.layout.suspects import alike, covers_of, is_tiny, unseen_lines
from tidemill.data.documents.readers.pdf.layout.view import View

_COVERED = Erasure("covered_text", leaves_gap=True)
_REPLACED = Erasure("covered_text", leaves_gap=False)
_INVISIBLE = Erasure("invisible_text", leaves_gap=False)


def remove_hidden(content: Content) -> list[Removal]:
    """Take out the glyphs that cannot be seen, or that are marked for redaction. A scan's OCR layer stays."""
    lines = content.lines
    covers, unseen = covers_of(content), unseen_lines(content)
    if not (suspects := sorted(covers.keys() | unseen)):
        return []
    content.load_glyphs(lines[at] for at in suspects)
    view = View(content, [lines[at]["bbox"] for at in suspects])
    erasures = {at: _erasures(lines[at], covers.get(at, []), at in unseen, view) for at in suspects}
    for at in ocr_layer(content, erasures, view.ground):
        patches = [cover for cover in covers.get(at, []) if "stroked" in cover or "redaction" in cover]
        erasures[at] = dict.fromkeys(blacked_out(lines[at], patches, view.ground), _COVERED)
        for span in lines[at]["spans"]:
            span["alpha"] = 0  # the mark of guessed sizes and baselines, for the steps that follow
    results = [erased(line, erasures.get(at, {})) for at, line in enumerate(lines)]
    content.lines = [piece for pieces, _ in results for piece in pieces]
    return [removal for _, removed in results for removal in removed]


def _erasures(line: Raw, covers: list[Raw], unseen: bool, view: View) -> dict[int, Erasure]:
    """Return the hidden glyphs of a line, by their positions."""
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
        boxes = {at: cores[at] if letters[at] else glyphs[at][1]["bbox"] for at in judged}
        gone = {at for at in judged if "redaction" in cover or at in replaced or not view.has_ink(boxes[at])}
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


def _shows_throughout(cores: list[Box], letters: list[bool], cover: Box, view: View) -> bool:
    """Return whether every third letter under a cover shows, as under a highlighter or within a frame."""
    under = [core for core, letter in zip(cores, letters, strict=True) if letter and holds(cover, middle(core))]
    return bool(under) and all(map(view.has_ink, under[::3]))


def _unseen_glyphs(
    glyphs: list[tuple[Raw, Raw]], cores: list[Box], others: list[Raw], view: View
) -> dict[int, Erasure]:
    """Return the glyphs that are unpainted, tiny or in the colour of their background, by their positions."""
    spans = {id(span): span for span, _ in glyphs}
    blank = {key for key, span in spans.items() if is_invisible(span) or is_tiny(span, view.content)}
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
                erasures[at] = _INVISIBLE if alike(span["color"], WHITE) else _COVERED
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
