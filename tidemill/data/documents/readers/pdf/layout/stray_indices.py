"""Exponents and footnote marks that were drawn apart from their line, into a gap that it left for them."""

from bisect import bisect_left, bisect_right

from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, glyphs_of, line_of, text_of
from tidemill.data.documents.readers.pdf.layout.indices import Run, shift_of
from tidemill.data.documents.readers.pdf.layout.shapes import middle

_LONGEST = 6  # characters
_WORD_GAP = 0.14  # ems
_MOST_LINES = 1500  # a page with more is a map, or a table in which each cell is a line


def insert_stray_indices(content: Content) -> None:
    """Move each short, small, raised or lowered line into the gap of the line that runs past it."""
    if len(content.lines) > _MOST_LINES:
        return
    upright = [line for line in content.lines if line["dir"][0] > 0.99]
    short = [line for line in upright if 0 < len(text_of(line).strip()) <= _LONGEST]
    if not short:
        return
    hosts = sorted((line for line in upright if len(text_of(line)) > _LONGEST), key=_baseline)
    bases = [_baseline(line) for line in hosts]
    moved = set()
    for index in short:
        base, size = _baseline(index), index["spans"][0]["size"]
        for host in hosts[bisect_left(bases, base - size) : bisect_right(bases, base + size)]:
            if _is_index_of(index, host) and _insert(content, index, host):
                moved.add(id(index))
                break
    content.lines = [line for line in content.lines if id(line) not in moved]


def _baseline(line: Raw) -> float:
    return float(line["spans"][0]["origin"][1])


def _is_index_of(index: Raw, host: Raw) -> bool:
    """Return whether the short line is within the other's width, and set as an index against it."""
    if not host["bbox"][0] < index["bbox"][0] < index["bbox"][2] < host["bbox"][2]:
        return False
    small, large = (Run(text_of(line), _baseline(line), line["spans"][0]["size"]) for line in (index, host))
    return 0 < small.size < 0.9 * large.size and bool(shift_of(small, large))


def _insert(content: Content, index: Raw, host: Raw) -> bool:
    """Put the index's glyphs among the host's, and return True; or return False if the host has no gap there."""
    content.load_glyphs([index, host])
    glyphs, x = glyphs_of(host), middle(index["bbox"])[0]
    inked = [at for at, (_, glyph) in enumerate(glyphs) if not glyph["c"].isspace()]
    if any(glyphs[at][1]["bbox"][0] < x < glyphs[at][1]["bbox"][2] for at in inked):
        return False
    place = max((at + 1 for at in inked if glyphs[at][1]["bbox"][2] <= x), default=0)
    rest = next((at for at in inked if at >= place), place)
    inserted = [(span, glyph) for span, glyph in glyphs_of(index) if not glyph["c"].isspace()]
    if (
        rest < len(glyphs)
        and glyphs[rest][1]["bbox"][0] - inserted[-1][1]["bbox"][2] > _WORD_GAP * glyphs[rest][0]["size"]
    ):
        rest = place  # the gap is wider than the index, and keeps its space
    host.update(line_of(host, [*glyphs[:place], *inserted, *glyphs[rest:]]))
    return True
