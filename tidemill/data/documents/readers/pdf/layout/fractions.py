"""Writing stacked fractions as `3/4`, and as `1 3/4` after a whole number."""

import re
from bisect import bisect_left, bisect_right
from itertools import groupby

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw
from tidemill.data.documents.readers.pdf.layout.indices import Run, with_indices
from tidemill.data.documents.readers.pdf.layout.shapes import Box, around

_WIDEST_BAR = 160
_MOST_BARS = 400
_MOST_NEARBY = 300
_SIMPLE = re.compile(r"[\w.,′]+|\([^()]*\)")

_Placed = tuple[Raw, Raw]
"""A line and one of its spans."""


def join_fractions(content: Content) -> None:
    """Put each numerator, bar and denominator on the baseline of the text beside them."""
    boxes = (shape["bbox"] for shape in content.shapes if shape["isrect"])
    bars = [box for box in boxes if box[3] - box[1] < 2.1 and 2.2 < box[2] - box[0] < _WIDEST_BAR]
    if not bars or len(bars) > _MOST_BARS:
        return
    spans = [(line, span) for line in content.lines if line["dir"][0] > 0.99 for span in line["spans"]]
    spans = sorted((each for each in spans if not each[1]["text"].isspace()), key=lambda each: each[1]["origin"][1])
    bases = [span["origin"][1] for _, span in spans]
    used: set[int] = set()
    added: dict[int, list[Raw]] = {}
    for bar in sorted(bars, key=lambda bar: bar[2] - bar[0]):
        nearby = spans[bisect_left(bases, bar[1] - 14) : bisect_right(bases, bar[3] + 20)][:_MOST_NEARBY]
        if parts := _parts(bar, [each for each in nearby if id(each[1]) not in used]):
            above, below, host = parts
            used.update(id(span) for _, span in above + below)
            added.setdefault(id(above[0][0]), []).append(_fraction(bar, above, below, host))
    if used:
        content.lines = [piece for line in content.lines for piece in _rebuilt(line, used, added.get(id(line), []))]


def _parts(bar: Box, nearby: list[_Placed]) -> tuple[list[_Placed], list[_Placed], Raw] | None:
    """Return the numerator, the denominator and a span on their baseline, or None if the bar is no fraction's."""
    left, right, height = bar[0], bar[2], (bar[1] + bar[3]) / 2
    within = [each for each in nearby if each[1]["bbox"][0] > left - 1.5 and _ink_end(each[1]) < right + 1.5]
    above = [each for each in within if 0 < height - each[1]["origin"][1] < 0.95 * each[1]["size"]]
    below = [each for each in within if 0.4 < (each[1]["origin"][1] - height) / each[1]["size"] < 1.45]
    if not above or not below:
        return None
    size = max(span["size"] for _, span in above + below)
    extents = [(min(s["bbox"][0] for _, s in part), max(_ink_end(s) for _, s in part)) for part in (above, below)]
    centred = all(abs(start + end - left - right) < 0.7 * size for start, end in extents)
    if not centred or right - left - max(end - start for start, end in extents) > 0.9 * size:
        return None
    for _, span in nearby:
        on_axis = 0.12 < (span["origin"][1] - height) / span["size"] < 0.48
        gap = max(span["bbox"][0] - right, left - span["bbox"][2])
        if on_axis and -2 < gap < 0.9 * span["size"] and span["size"] > 0.95 * size:
            return above, below, span
    # One that stands alone, as in a cell, is known by the order of drawing: over the bar, then under it.
    digits = all(span["text"].strip().isdecimal() for _, span in above + below) and len(above) == len(below) == 1
    if digits and int(above[0][1]["text"]) < int(below[0][1]["text"]) <= 64 and right - left < 1.6 * size:
        in_turn = 0 <= below[0][0]["number"] - above[0][0]["number"] <= 2
        if in_turn and below[0][1]["origin"][1] - above[0][1]["origin"][1] < 1.25 * size:
            return above, below, above[0][1] | {"origin": (left, height + 0.3 * size)}
    return None


def _ink_end(span: Raw) -> float:
    return float(span["bbox"][2] - 0.25 * span["size"] * span["text"].endswith(" "))


def _fraction(bar: Box, above: list[_Placed], below: list[_Placed], host: Raw) -> Raw:
    def term(part: list[_Placed]) -> str:
        spans = sorted((span for _, span in part), key=lambda span: span["bbox"][0])
        text = with_indices([Run(span["text"], span["origin"][1], span["size"]) for span in spans]).strip()
        return text if _SIMPLE.fullmatch(text) else f"({text})"

    text, base = f"{term(above)}/{term(below)}", host["origin"][1]
    box = bar[0], base - 0.8 * host["size"], bar[2], base + 0.2 * host["size"]
    glyph = {"c": text, "bbox": box, "origin": (bar[0], base)}
    span = host | {"text": text, "bbox": box, "origin": glyph["origin"], "chars": [glyph]}
    return above[0][0] | {"spans": [span], "bbox": box, "apart": True}


def _rebuilt(line: Raw, used: set[int], fractions: list[Raw]) -> list[Raw]:
    """Return the line in pieces, less the spans that went into fractions, and with the fractions begun in it."""
    if not any(id(span) in used for span in line["spans"]):
        return [line]
    runs = [list(run) for gone, run in groupby(line["spans"], key=lambda span: id(span) in used) if not gone]
    pieces = [line | {"spans": run, "bbox": around([span["bbox"] for span in run])} for run in runs]
    return sorted(pieces + fractions, key=lambda piece: piece["bbox"][0])
