"""Turning Tesseract's hOCR into lines, so that a scan goes through the same layout steps as any page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import TypedDict
from xml.etree import ElementTree

from tidemill.data.documents.readers.pdf.layout.characters import RIGHT_TO_LEFT, UNSPACED, cleaned
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Doubt, Frame, Line, holds, middle

_LINE_CLASSES = {"ocr_line", "ocr_header", "ocr_caption", "ocr_textfloat"}
_BULLET = re.compile(r"^[¢©®°«»e@] (?=[A-Z])(?!Copyright)")  # what Tesseract makes of one
_WIDEST_SPACE = 1.5
_NOISE = 35  # the confidence below which a line is the grain of a picture
_SURE = 60
_CERTAIN = 85


class Scan(TypedDict):
    """What OCR found in the picture of a page, in the form that is cached. Boxes are in pixels."""

    hocr: str
    tables: list[Box]
    rules: list[Box]
    cuttings: list[tuple[Box, str, float]]
    """The box, the text and the confidence of each part of a table that was read again by itself."""


@dataclass(frozen=True)
class Recognised:
    """The lines that OCR read on one page, and how sure it is of them."""

    lines: list[Line]
    confidence: float
    """The mean confidence of all characters, from 0 to 1."""
    doubtful: float
    """The share of characters in words that are more likely wrong than right, or that lie on their side."""
    rules: list[Box] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


@dataclass(frozen=True)
class _Word:
    """A word that OCR read, with its box in pixels and a confidence from 0 to 100."""

    text: str
    box: Box
    confidence: float


_Row = tuple[dict[str, list[float]], list[_Word]]
"""The properties of a line of hOCR, and its words."""


def sure_words(hocr: str, tables: list[Box]) -> tuple[list[Box], float]:
    """Return the boxes of the words on a page that OCR is sure of, and their usual size in pixels, or 0."""
    rows = _without_columns(_rows(_sheets(hocr)[0]), tables)
    sized = [(word, row["x_size"][0]) for row, words in rows for word in words]
    sure = [(word.box, size) for word, size in sized if word.confidence >= _SURE]
    return [box for box, _ in sure], median([size for _, size in sure] or [0])


def page_texts(hocr: str) -> list[tuple[str, float]]:
    """Return the text of each page, with the confidence of its least certain word."""
    pages = ([word for _, words in _rows(sheet) for word in words] for sheet in _sheets(hocr))
    return [(_text(words), min(word.confidence for word in words)) if words else ("", 0) for words in pages]


def parse(scan: Scan, scale: float) -> Recognised:
    """Return the lines of one page. `scale` is the number of points in a pixel."""
    sheet = _sheets(scan["hocr"])[0]
    _, _, width, height = _properties(sheet)["bbox"]
    rows = _without_columns(_rows(sheet), scan["tables"])
    doubts = []
    for box, text, confidence in scan["cuttings"]:
        kept = _insert(rows, _Word(text, box, confidence))
        if kept.confidence < _CERTAIN:  # read alone, even a blot passes for some character
            doubts.append(Doubt("unread_cell", kept.text, _scaled(box, scale)))
    rows = [(row, words) for row, words in rows if words]
    uprights = [rule for rule in scan["rules"] if _is_tall(rule)]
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
        for piece in _pieces(words, size, vertical, uprights):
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
    rules = [_scaled(_straightened(rule, slope), scale) for rule in scan["rules"]]
    return Recognised(lines, confidence, doubtful / len(text), rules, doubts)


def _sheets(hocr: str) -> list[ElementTree.Element]:
    return [each for each in ElementTree.fromstring(hocr).iter() if each.get("class") == "ocr_page"]


def _rows(sheet: ElementTree.Element) -> list[_Row]:
    rows = ((_properties(each), _words(each)) for each in sheet.iter() if each.get("class") in _LINE_CLASSES)
    return [(row, words) for row, words in rows if words]


def _without_columns(rows: list[_Row], tables: list[Box]) -> list[_Row]:
    """Return the rows less the tables' narrow columns, which Tesseract reads as lines that lie on their side."""

    def is_column(row: dict[str, list[float]], words: list[_Word]) -> bool:
        in_a_table = any(holds(table, middle(words[0].box)) for table in tables)
        turned_heading = all(word.confidence >= _CERTAIN and word.text[:3].isalpha() for word in words)
        return (
            in_a_table
            and (_is_tall(row["bbox"]) or "textangle" in row)
            and not (turned_heading and len(_text(words)) > 3)
        )

    is_sideways_page = 2 * sum(_is_tall(row["bbox"]) for row, _ in rows) > len(rows)
    return rows if is_sideways_page else [each for each in rows if not is_column(*each)]


def _insert(rows: list[_Row], word: _Word) -> _Word:
    """Put a second reading into its row, in place of the first unless that is surer. Return the one that stays."""
    first = [each for _, words in rows for each in words if holds(word.box, middle(each.box))]
    weakest = min(first, key=lambda each: each.confidence, default=None)
    if weakest and weakest.confidence >= word.confidence:
        return weakest
    if not word.text:
        return word
    for _, words in rows:
        words[:] = [each for each in words if each not in first]
    x, y = middle(word.box)
    beside = [(row, words) for row, words in rows if row["bbox"][1] <= y <= row["bbox"][3]]
    if beside:
        _, words = min(beside, key=lambda each: max(each[0]["bbox"][0] - x, x - each[0]["bbox"][2]))
        words.append(word)
        words.sort(key=lambda each: each.box[0], reverse=any(RIGHT_TO_LEFT.search(each.text) for each in words))
    else:
        size = median([row["x_size"][0] for row, _ in rows] or [word.box[3] - word.box[1]])
        above = sum(row["bbox"][1] < y for row, _ in rows)
        rows.insert(above, ({"bbox": list(word.box), "x_size": [size]}, [word]))
    return word


def _straightened(rule: Box, slope: float) -> Box:
    """Return the middle line of a rule, where it would lie if the scan were not skewed."""
    x, y = middle(rule)
    right, up = slope * y, slope * x
    if _is_tall(rule):
        return x + right, rule[1] - up, x + right, rule[3] - up
    return rule[0] + right, y - up, rule[2] + right, y - up


def _scaled(box: Box, scale: float) -> Box:
    return box[0] * scale, box[1] * scale, box[2] * scale, box[3] * scale


def _is_tall(box: Sequence[float]) -> bool:
    return box[3] - box[1] > 2 * (box[2] - box[0])


def _properties(element: ElementTree.Element) -> dict[str, list[float]]:
    fields = (field.split() for field in element.get("title", "").split(";"))
    return {name: [float(value) for value in values] for name, *values in fields if name != "image"}


def _words(line: ElementTree.Element) -> list[_Word]:
    words = []
    for word in line:
        if text := cleaned("".join(word.itertext())):
            properties = _properties(word)
            x0, y0, x1, y1 = properties["bbox"]
            words.append(_Word(text, (x0, y0, x1, y1), properties["x_wconf"][0]))
    return words


def _pieces(words: list[_Word], size: float, vertical: bool, uprights: list[Box]) -> list[list[_Word]]:
    """Split a line's words wherever a gap is wider than a space could be, or has a vertical rule in it."""
    pieces = [words[:1]]
    for word in words[1:]:
        last = pieces[-1][-1]
        wide = max(word.box[0] - last.box[2], last.box[0] - word.box[2]) > _WIDEST_SPACE * size
        (left, y), (right, _) = sorted((middle(last.box), middle(word.box)))
        ruled = any(left < middle(rule)[0] < right and rule[1] < y < rule[3] for rule in uprights)
        if not vertical and (wide or ruled):
            pieces.append([])
        pieces[-1].append(word)
    return pieces


def _text(words: list[_Word]) -> str:
    text = words[0].text
    for word in words[1:]:
        text += word.text if UNSPACED.match(text[-1]) and UNSPACED.match(word.text) else f" {word.text}"
    return _BULLET.sub("• ", text)
