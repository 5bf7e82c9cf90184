"""Turning Tesseract's hOCR into lines, so that a scan goes through the same layout steps as any page."""

import re
from dataclasses import dataclass
from statistics import median
from xml.etree import ElementTree

from tidemill.data.documents.readers.pdf.layout.characters import RIGHT_TO_LEFT, UNSPACED, cleaned
from tidemill.data.documents.readers.pdf.layout.shapes import Frame, Line

_LINE_CLASSES = {"ocr_line", "ocr_header", "ocr_caption", "ocr_textfloat"}
_BULLET = re.compile(r"^[¢©®°«»e@] (?=[A-Z])(?!Copyright)")  # what Tesseract makes of one
_WIDEST_SPACE = 1.5
_NOISE = 35  # the confidence below which a line is the grain of a picture


@dataclass(frozen=True)
class Recognised:
    """The lines that OCR read on one page, and how sure it is of them."""

    lines: list[Line]
    confidence: float
    """The mean confidence of all characters, from 0 to 1."""
    doubtful: float
    """The share of characters in words that are more likely wrong than right, or that lie on their side."""


@dataclass(frozen=True)
class _Word:
    """A word that OCR read, with its box in pixels and a confidence from 0 to 100."""

    text: str
    box: list[float]
    confidence: float


def parse(hocr: str, scale: float) -> Recognised:
    """Return the lines of one page of hOCR. `scale` is the number of points in a pixel."""
    root = ElementTree.fromstring(hocr)
    sheet = next(each for each in root.iter() if each.get("class") == "ocr_page")
    _, _, width, height = _properties(sheet)["bbox"]
    rows = [(_properties(each), _words(each)) for each in sheet.iter() if each.get("class") in _LINE_CLASSES]
    rows = [(row, words) for row, words in rows if words]
    text = "".join(word.text for _, words in rows for word in words)
    if not text:
        return Recognised([], 0, 1)
    mirrored = 2.5 * len(RIGHT_TO_LEFT.findall(text)) > len(text)
    # Measured sizes waver, and would pass for changes of type.
    usual = median(row["x_size"][0] for row, words in rows for _ in words)
    slope = median(row.get("baseline", [0])[0] for row, words in rows for _ in words)
    lines: list[Line] = []
    for row, words in rows:
        x0, _, x1, y1 = row["bbox"]
        vertical = _is_tall(row["bbox"]) and bool(UNSPACED.search(words[0].text))
        frame = Frame((width * scale, height * scale), int(vertical), mirrored)
        size = usual if 0.7 < row["x_size"][0] / usual < 1.4 else max(row["x_size"][0], 1)
        tilt, rise = row.get("baseline", [0, 0])
        straightened = y1 + rise + (tilt - slope) * (x1 - x0) / 2 - slope * x0  # as if the scan were not skewed
        base = width - x0 - 0.1 * size if vertical else straightened
        for piece in _pieces(words, size, vertical):
            if median(word.confidence for word in piece) >= _NOISE:
                shift = 0 if vertical else slope * y1
                left, top, right, bottom = zip(*(word.box for word in piece), strict=True)
                box = (min(left) + shift) * scale, min(top) * scale, (max(right) + shift) * scale, max(bottom) * scale
                start, _, end, _ = frame.from_paper(box)
                lines.append(Line(_text(piece), start, end, base * scale, size * scale, len(lines), frame))
    words = [word for _, words in rows for word in words]
    sideways = sum(len(word.text) for row, words in rows if _is_tall(row["bbox"]) and words[1:] for word in words)
    doubtful = sum(len(word.text) for word in words if word.confidence < 50)
    if not UNSPACED.search(text):  # only Chinese and Japanese run down the page
        doubtful += sideways
    confidence = sum(word.confidence * len(word.text) for word in words) / len(text) / 100
    return Recognised(lines, confidence, doubtful / len(text))


def _is_tall(box: list[float]) -> bool:
    return box[3] - box[1] > 2 * (box[2] - box[0])


def _properties(element: ElementTree.Element) -> dict[str, list[float]]:
    fields = (field.split() for field in element.get("title", "").split(";"))
    return {name: [float(value) for value in values] for name, *values in fields if name != "image"}


def _words(line: ElementTree.Element) -> list[_Word]:
    found = ((cleaned("".join(word.itertext())), _properties(word)) for word in line)
    return [_Word(text, properties["bbox"], properties["x_wconf"][0]) for text, properties in found if text]


def _pieces(words: list[_Word], size: float, vertical: bool) -> list[list[_Word]]:
    """Split a line's words wherever a gap is wider than a space could be."""
    pieces = [words[:1]]
    for word in words[1:]:
        last = pieces[-1][-1]
        if not vertical and max(word.box[0] - last.box[2], last.box[0] - word.box[2]) > _WIDEST_SPACE * size:
            pieces.append([])
        pieces[-1].append(word)
    return pieces


def _text(words: list[_Word]) -> str:
    text = words[0].text
    for word in words[1:]:
        text += word.text if UNSPACED.match(text[-1]) and UNSPACED.match(word.text) else f" {word.text}"
    return _BULLET.sub("• ", text)
