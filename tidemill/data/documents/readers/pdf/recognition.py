"""Having Tesseract read the picture of a page that has ruled tables."""

import io

import numpy as np
from PIL import Image

from tidemill.data.documents.readers.pdf import hocr
from tidemill.data.documents.readers.pdf.layout.shapes import Box, middle
from tidemill.data.documents.readers.pdf.ruled_scans import cutting, find_ruling, unread_ink
from tidemill.data.documents.tesseract import Tesseract

VERSION = 1
"""Raise it when the same picture would give another result, since results are cached."""
_MOST_CUTTINGS = 400  # on a page; the rest are reported as unread


def recognise_with_tables(engine: Tesseract, image: bytes, languages: list[str], dpi: int) -> hocr.Scan | None:
    """Return what OCR finds in the grey picture of a page, or None if the page has no ruled table."""
    ruling = find_ruling(np.asarray(Image.open(io.BytesIO(image), formats=["PPM"])), dpi)
    if not ruling:
        return None
    Image.fromarray(ruling.pixels).save(without_rules := io.BytesIO(), "PPM")
    page = engine.recognise(without_rules.getvalue(), languages, dpi)
    words, size = hocr.sure_words(page, ruling.tables)
    size = size or dpi / 7  # 10 points
    boxes = unread_ink(ruling, words, size)
    flat = [box for box in boxes if box[3] - box[1] < 0.2 * size]
    written = [box for box in boxes if box not in flat]
    shown = written[:_MOST_CUTTINGS]
    narrow = [box for box in shown if box[2] - box[0] < 0.8 * size]
    pictures = [cutting(ruling, box, 1, size) for box in shown] + [cutting(ruling, box, 3, size) for box in narrow]
    readings = _read_each(engine, pictures, languages, dpi)
    by_box = dict(zip(shown, readings[: len(shown)], strict=True))
    for box, thrice in zip(narrow, readings[len(shown) :], strict=True):
        by_box[box] = _agreed(by_box[box], thrice)
    cuttings = [(box, *reading) for box, reading in by_box.items()]
    cuttings += [(box, "", 0) for box in written[_MOST_CUTTINGS:]]
    cuttings += [(box, "-", 100) for box in flat if _is_dash(box, words + written, size)]
    return {"hocr": page, "tables": ruling.tables, "rules": ruling.rules, "cuttings": cuttings}


def _read_each(
    engine: Tesseract, pictures: list[Image.Image], languages: list[str], dpi: int
) -> list[tuple[str, float]]:
    """Return the text and the confidence of each picture. They go to Tesseract as the pages of a TIFF."""
    if not pictures:
        return []
    pictures[0].save(tiff := io.BytesIO(), "TIFF", save_all=True, append_images=pictures[1:])
    return hocr.page_texts(engine.recognise(tiff.getvalue(), languages, dpi, "block"))


def _agreed(alone: tuple[str, float], thrice: tuple[str, float]) -> tuple[str, float]:
    """Return the text and the confidence of a lone character that was read by itself, and three times in a row.

    Tesseract may take a "9" for an "O", but hardly "999" for "OOO". Readings that differ count as unsure.
    """
    text, repeated = alone[0], thrice[0].replace(" ", "")
    first = repeated[: len(repeated) // 3]
    if first and first * 3 == repeated:
        return first, thrice[1]
    return alone if text and repeated.count(text) >= 2 else (text, min(alone[1], 1))


def _is_dash(box: Box, words: list[Box], size: float) -> bool:
    """Return whether a flat mark is short and level with words. Any other is an underline or the rest of a rule."""
    y = middle(box)[1]
    return box[2] - box[0] < 1.3 * size and any(abs(middle(word)[1] - y) < 0.25 * size for word in words)
