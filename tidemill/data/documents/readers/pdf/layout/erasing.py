"""Taking glyphs out of lines, for the steps that find text which a reader does not read."""

from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

from tidemill.data.documents.readers.pdf.layout.characters import GAP
from tidemill.data.documents.readers.pdf.layout.content import Raw, glyphs_of, line_of, text_of
from tidemill.data.documents.readers.pdf.layout.shapes import Removal


class Erasure(NamedTuple):
    """The reason for which a glyph is removed, and what becomes of its room."""

    reason: str
    leaves_gap: bool
    """The glyph's room stays empty on the page, so that the text on both sides of it is still one line."""


def erased(line: Raw, erasures: Mapping[int, Erasure]) -> tuple[list[Raw], list[Removal]]:
    """Return the pieces of the line that are left without the glyphs at those positions, and the removals."""
    if not erasures:
        return [line], []
    pieces: list[list[tuple[Raw, Raw]]] = [[]]
    removed = []
    for erasure, numbered in groupby(enumerate(glyphs_of(line)), key=lambda each: erasures.get(each[0])):
        run = [each for _, each in numbered]
        if not erasure:
            pieces[-1] += run
            continue
        gone = line_of(line, run)
        if text := text_of(gone).replace(GAP, "").strip():
            removed.append(Removal(erasure.reason, text, gone["bbox"]))
        if erasure.leaves_gap:
            pieces[-1] += [(span, glyph if glyph["c"].isspace() else glyph | {"c": GAP}) for span, glyph in run]
        else:
            pieces.append([])
    return [line_of(line, piece) for piece in pieces if piece], removed


def core_of(span: Raw, glyph: Raw, direction: tuple[float, float]) -> tuple[float, float, float, float]:
    """Return the part of a glyph's box in which it has ink and its neighbours have none."""
    x0, y0, x1, y1 = glyph["bbox"]
    if direction[0] > 0.99 and span["size"] >= 3:
        base, size = glyph["origin"][1], span["size"]
        return x0 + 0.2 * (x1 - x0), base - 0.65 * size, x1 - 0.2 * (x1 - x0), base
    return x0 + 0.25 * (x1 - x0), y0 + 0.25 * (y1 - y0), x1 - 0.25 * (x1 - x0), y1 - 0.25 * (y1 - y0)
