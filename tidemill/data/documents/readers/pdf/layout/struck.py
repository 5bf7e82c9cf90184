"""Removing text that is struck through, by a drawn line, an annotation or combining strokes."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict

from pymupdf import mupdf

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, glyphs_of, is_slanted, text_of, turn_of
from tidemill.data.documents.readers.pdf.layout.erasing import Erasure, core_of, erased
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Frame, Removal, holds, middle, touches

_STRUCK = Erasure("struck_text", leaves_gap=True)
_LOWEST, _HIGHEST = 0.15, 0.52  # ems above the baseline: clear of an underline, and of a bar over small letters
_THICKEST, _TALLEST_DIAGONAL = 4, 20  # points
_MOST_STROKES = 60  # through one line; more are hatching
_OVERLAID = re.compile(".[\u0335\u0336]")

_Stroke = tuple[float, float, float]
"""A stroke through text, as its y, left and right."""


def remove_struck(content: Content) -> list[Removal]:
    """Take out what the author has crossed out."""
    marks = [box for each in content.annotations if each.kind == mupdf.PDF_ANNOT_STRIKE_OUT for box in each.boxes]
    strokes: dict[int, list[_Stroke]] = {}
    for turn in {turn_of(line) for line in content.lines} if content.shapes and not content.is_diagram else ():
        strokes |= _strokes_through(content, Frame(content.paper, turn))
    lines, removed = [], []
    for at, line in enumerate(content.lines):
        text = text_of(line)
        overlaid = "\u0336" in text or "\u0335" in text
        marked = [box for box in marks if touches(box, line["bbox"])]
        if not (marked or overlaid or at in strokes):
            lines.append(line)
            continue
        content.load_glyphs([line])
        positions = _under(line, content.frame_of(line), strokes.get(at, []), marked)
        positions += [place for found in _OVERLAID.finditer(text) for place in range(*found.span())]
        pieces, gone = erased(line, dict.fromkeys(positions, _STRUCK))
        lines += pieces
        removed += gone
    content.lines = lines
    return removed


def _strokes_through(content: Content, frame: Frame) -> dict[int, list[_Stroke]]:
    """Return, by line, the strokes at the height of its small letters that begin and end with the text."""
    drawn = [shape for shape in content.shapes if shape["isrect"] and shape["alpha"] > 60 and shape["color"] < 0xFFFFFF]
    boxes = [frame.from_paper(shape["bbox"]) for shape in drawn]
    boxes = [box for box in boxes if box[3] - box[1] < min(_THICKEST, (box[2] - box[0]) / 2)]
    slanted = [frame.from_paper(shape["bbox"]) for shape in content.shapes if shape.get("diagonal")]
    boxes += [box for box in slanted if box[3] - box[1] < min(_TALLEST_DIAGONAL, (box[2] - box[0]) / 1.3)]
    rules = sorted({((y0 + y1) / 2, x0, x1) for x0, y0, x1, y1 in boxes})
    heights = [rule[0] for rule in rules]
    crossed: defaultdict[_Stroke, list[tuple[int, float, float, float]]] = defaultdict(list)
    for at, line in enumerate(content.lines if rules else ()):
        if turn_of(line) != frame.turn or is_slanted(line):
            continue
        for span in line["spans"]:
            base, size = frame.from_paper(span["origin"] * 2)[1], span["size"]
            first, last = bisect_left(heights, base - _HIGHEST * size), bisect_right(heights, base - _LOWEST * size)
            if 0 < last - first <= _MOST_STROKES and span["alpha"] and not span["text"].isspace():
                x0, _, x1, _ = frame.from_paper(span["bbox"])
                for rule in rules[first:last]:
                    if rule[1] < x1 and rule[2] > x0:
                        crossed[rule].append((at, x0, x1, size))
    strokes = defaultdict(list)
    for rule, spans in crossed.items():
        _, start, end = rule
        slack = 0.8 * spans[0][3]
        fits = min(span[1] for span in spans) - slack < start and end < max(span[2] for span in spans) + slack
        on_text = sum(min(end, x1) - max(start, x0) for _, x0, x1, _ in spans)
        if fits and on_text > 0.5 * (end - start):
            for at in {span[0] for span in spans}:
                strokes[at].append(rule)
    return strokes


def _under(line: Raw, frame: Frame, strokes: list[_Stroke], marks: list[Box]) -> list[int]:
    """Return the positions of the glyphs whose middle is crossed, if a letter or a digit is among them."""
    glyphs, positions = glyphs_of(line), []
    for at, (span, glyph) in enumerate(glyphs):
        core = core_of(span, glyph, line["dir"])
        along = middle(frame.from_paper(core))[0]
        if any(start < along < end for _, start, end in strokes) or any(holds(box, middle(core)) for box in marks):
            positions.append(at)
    whole = len(positions) == len(glyphs) > 1 and len(strokes) < 3
    return positions if whole or any(glyphs[at][1]["c"].isalnum() for at in positions) else []
