"""Recognising by their shape the signs beside a number that their font names wrongly or not at all."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, takewhile

import numpy as np
import pymupdf
from numpy.typing import NDArray

from tidemill.data.documents.readers.pdf.layout.characters import UNKNOWN, UNREADABLE
from tidemill.data.documents.readers.pdf.layout.content import Content, Raw, respell, text_of
from tidemill.data.documents.readers.pdf.layout.picture import Patch, Picture
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Doubt
from tidemill.data.documents.readers.pdf.layout.symbols import is_known_font

_SIGNS = "−+±×÷=<>≤≥≈∼°μ%‰•□"
_OTHERS = "0123456789$£€¥#()[]/*†‡§,.;:abcdefghkmnopqrstuvwxyzABCDEFGHKMNOPRSTVXYZ∞→←∈∑αβγδλπσ¼½"
_PIXELS_TO_THE_EM = 48
_GRID = 12
_MOST_GLYPHS = 120  # on a page; one with more is read by OCR, or is mathematics
_LEAST_LIKENESS = 0.8
_TILDE_LIKENESS = 0.95  # a tilde can be as flat as a minus
_LEAST_OWN_LIKENESS = 0.6  # the models are of three typefaces, and a digit may be in any
_STAND_IN = re.compile(r"[0-9#$,.:;¼½à-þ]")  # what fonts of signs call their commonest
_MOST_TRIES = 3  # of OCR, for one glyph on one page
_CONTEXT = 3  # characters on each side of a glyph, which OCR must read as the text layer has them

ReadLine = Callable[[Picture, Box, float], str]
"""Returns what OCR reads in a box around one line, given the size of its type."""


@dataclass(frozen=True)
class _Shape:
    """The rendered shape of a glyph, in a form that can be compared across fonts and sizes."""

    ink: NDArray[np.float64]
    """Its outline's box as a blurred grid, of length 1."""
    width: float
    height: float
    rise: float
    """The height of its middle over the baseline. All three measures are in ems."""


def recognise_signs(content: Content, read_line: ReadLine) -> list[Doubt]:
    """Name the unknown glyphs near digits, and correct a font whose digits stand where its signs should.

    Return a doubt for each glyph of such a font that looks neither like a sign nor like the character that it claims.
    """
    suspects = _suspects(content)
    if not suspects or sum(len(positions) for _, positions in suspects) > _MOST_GLYPHS:
        return []
    seen: dict[tuple[str, str, float], tuple[str, str]] = {}
    second_opinion = _SecondOpinion(content, read_line)
    doubts = []
    for span, positions in suspects:
        text = list(span["text"])
        content.load_glyphs([{"bbox": span["bbox"], "spans": [span]}])
        for at in positions:
            glyph = span["chars"][at]
            key = span["font"], text[at], round((glyph["bbox"][2] - glyph["bbox"][0]) / span["size"], 3)
            # All unnamed glyphs of a font share one character, and its signs often share one width.
            if key not in seen or text[at] == UNKNOWN:
                seen[key] = _character_shown(content.picture, glyph, span["size"])
            shown, guess = seen[key]
            if guess and not text[at].isdigit() and second_opinion.confirms(span, at, guess):
                shown = guess
            if not shown and _STAND_IN.match(text[at]):
                doubts.append(Doubt("unknown_sign", span["text"].strip(), span["bbox"]))
            text[at] = shown or text[at]
        respell(span, "".join(text))
    return doubts


@dataclass
class _SecondOpinion:
    """Asks OCR about the glyphs of one page whose shape alone is too little evidence.

    OCR alone is too little as well, since it reads any glyph as one of the few characters that it knows.
    """

    content: Content
    read_line: ReadLine
    _confirmed: set[tuple[str, str, str]] = field(default_factory=set)
    _tries: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    def confirms(self, span: Raw, at: int, guess: str) -> bool:
        """Return whether OCR reads the glyph as `guess`, here or at another place on the page."""
        key = span["font"], span["text"][at], guess
        if key not in self._confirmed and self._tries[key] < _MOST_TRIES:
            self._tries[key] += 1
            if self._reads(span, at, guess):
                self._confirmed.add(key)
        return key in self._confirmed

    def _reads(self, span: Raw, at: int, guess: str) -> bool:
        """Return whether OCR finds the guess in its line, between the characters that the text layer has there."""
        line = next(line for line in self.content.lines if any(each is span for each in line["spans"]))
        at += sum(len(each["text"]) for each in takewhile(lambda each: each is not span, line["spans"]))
        before, after = ("".join(side.split()) for side in (text_of(line)[:at], text_of(line)[at + 1 :]))
        expected = UNREADABLE.split(before)[-1][-_CONTEXT:] + guess + UNREADABLE.split(after)[0][:_CONTEXT]
        (x0, _, x1, _), base, size = line["bbox"], span["origin"][1], span["size"]
        box = x0 - 0.3 * size, base - size, x1 + 0.3 * size, base + 0.35 * size
        return expected in "".join(self.read_line(self.content.picture, box, size).split())


def _suspects(content: Content) -> list[tuple[Raw, list[int]]]:
    """Return the spans with glyphs near a digit that may be misnamed, each with the positions of those glyphs."""
    upright = [line for line in content.lines if line["dir"][0] > 0.99]
    texts = [text_of(line) for line in upright]
    if len(UNREADABLE.findall("".join(texts))) > 2 * _MOST_GLYPHS:
        return []
    suspects = []
    for number, (line, text) in enumerate(zip(upright, texts, strict=True)):
        if text.isprintable() and UNKNOWN not in text:
            continue
        before, after = "".join(texts[max(number - 1, 0) : number])[-2:], "".join(texts[number + 1 : number + 2])[:2]
        text, start = before + text + after, len(before)
        for span in line["spans"]:
            unknown = [found.start() for found in UNREADABLE.finditer(span["text"])]
            near = [at for at in unknown if any(map(str.isdigit, text[max(start + at - 2, 0) : start + at + 3]))]
            if near and span["size"] >= 3:
                suspects.append((span, near))
            start += len(span["text"])
    return suspects + _stand_ins(upright)


def _stand_ins(lines: list[Raw]) -> list[tuple[Raw, list[int]]]:
    """Return the spans of each font that draws only single characters, one of them next to another font's digit."""
    everything = [span for line in lines for span in line["spans"]]
    lone_fonts = {span["font"] for span in everything} - {s["font"] for s in everything if len(s["text"].strip()) > 1}
    mixed = (line for line in lines if any(span["font"] in lone_fonts for span in line["spans"])) if lone_fonts else ()
    beside_numbers = {font for line in mixed for font in _fonts_beside_digits(line)}
    fonts = {font for font in beside_numbers & lone_fonts if not is_known_font(font)}
    spans = [span for span in everything if span["font"] in fonts and span["size"] >= 3] if fonts else []
    return [(span, [found.start()]) for span in spans if (found := _STAND_IN.search(span["text"]))]


def _fonts_beside_digits(line: Raw) -> Iterator[str]:
    """Yield the font of each single character that may stand for a sign, and touches a digit of another font."""
    for left, right in pairwise(span for span in line["spans"] if span["text"].strip()):
        before, after = left["text"].strip(), right["text"].strip()
        if left["font"] == right["font"]:
            continue
        if _STAND_IN.fullmatch(before) and after[0].isdigit():
            yield left["font"]
        if _STAND_IN.fullmatch(after) and before[-1].isdigit():
            yield right["font"]


def _character_shown(picture: Picture, glyph: Raw, size: float) -> tuple[str, str]:
    """Return the character that the glyph shows, or else a guess at it. One of the two is empty, or both are.

    It shows a sign that it looks most like, or its own character if it could be that. Any other likeness is a guess.
    """
    if not (shape := _shape(picture.patch(_room(glyph, size), _PIXELS_TO_THE_EM / size), glyph, size)):
        return "", ""
    likenesses = [(_likeness(shape, model), character) for character, model in _reference_shapes()]
    likeness, character = max(likenesses)
    is_flat = shape.height < 0.14 and 0.3 < shape.width < 1.1 and 0.15 < shape.rise < 0.45
    if is_flat and not (character == "∼" and likeness > _TILDE_LIKENESS):
        return "−", ""
    if character in _SIGNS and likeness > _LEAST_LIKENESS:
        return character, ""
    if any(character == glyph["c"] and likeness > _LEAST_OWN_LIKENESS for likeness, character in likenesses):
        return glyph["c"], ""
    return "", character if likeness > _LEAST_LIKENESS else ""


def _likeness(one: _Shape, other: _Shape) -> float:
    apart = abs(one.width - other.width) + abs(one.height - other.height) + 2 * abs(one.rise - other.rise)
    return float(one.ink @ other.ink) - 0.25 * apart


def _room(glyph: Raw, size: float) -> Box:
    base = glyph["origin"][1]
    return glyph["bbox"][0], base - 0.78 * size, glyph["bbox"][2], base + 0.22 * size


def _shape(patch: Patch, glyph: Raw, size: float) -> _Shape | None:
    grey = patch.within(_room(glyph, size)).mean(axis=2)
    if grey.shape[1] < 4 or not grey.size:
        return None
    ink = np.abs(grey - np.median(grey))[:, 1:-1]
    if ink.max() < 40:
        return None
    rows, columns = (np.flatnonzero((ink > 0.4 * ink.max()).any(axis=axis)) for axis in (1, 0))
    ink = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    grid = (_blur(ink.shape[0]) @ ink @ _blur(ink.shape[1]).T).ravel()
    em = patch.scale * size
    rise = 0.78 - (rows[0] + rows[-1] + 1) / 2 / em
    return _Shape(grid / np.linalg.norm(grid), ink.shape[1] / em, ink.shape[0] / em, rise)


@cache
def _blur(length: int) -> NDArray[np.float64]:
    """Return the matrix that takes that many pixels to the cells of the grid."""
    distances = (np.arange(_GRID)[:, None] + 0.5) / _GRID - (np.arange(length) + 0.5) / length
    return np.exp(-((distances * _GRID) ** 2) / 1.3)


@cache
def _reference_shapes() -> list[tuple[str, _Shape]]:
    """Return the shape of each sign, letter and digit in three of the fonts that come with MuPDF."""
    with pymupdf.open() as pdf:
        page, size, glyphs = pdf.new_page(width=3000), 20, []
        writer = pymupdf.TextWriter(page.rect)
        for row, font in enumerate(map(pymupdf.Font, ("symb", "tiro", "helv")), start=1):
            for column, character in enumerate(_SIGNS + _OTHERS):
                if font.has_glyph(ord(character)):
                    x, y = 25 * column, 40 * row
                    writer.append((x, y), character, font, size)
                    box = x, y, x + font.text_length(character, size), y
                    glyphs.append((character, {"origin": (x, y), "bbox": box}))
        writer.write_text(page)
        patch = Picture(page).patch((0, 0, page.rect.width, 130), _PIXELS_TO_THE_EM / size)
        models = [(character, _shape(patch, glyph, size)) for character, glyph in glyphs]
    return [(character, shape) for character, shape in models if shape]
