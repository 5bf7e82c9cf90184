"""Pages set line by line, so that a test decides where each piece of text stands and when it is drawn."""

import textwrap
from types import SimpleNamespace

import pymupdf

from tests.support.pdfs import prose
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.readers.pdf.extraction import extract
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings

PITCH = 13


def put(page, x, y, text, size=10, bold=False, **options):
    page.insert_text((x, y), text, fontsize=size, **{"fontname": "hebo" if bold else "helv", **options})


def stack(page, x, y, lines, pitch=PITCH, **options):
    """Draw the lines one below the other, and return where the next would stand."""
    page.insert_text((x, y), list(lines), **{"fontsize": 10, **options}, lineheight=pitch / options.get("fontsize", 10))
    return y + pitch * len(lines)


def wrapped(text, width=95):
    return textwrap.wrap(text, width, break_on_hyphens=False)


def body(page, seed, y=120, sentences=10):
    text = prose(seed, sentences)
    stack(page, 60, y, wrapped(text))
    return text


def grid(page, xs, y, rows, pitch=18):
    for number, row in enumerate(rows):
        for x, cell in zip(xs, row, strict=True):
            if cell:
                put(page, x, y + number * pitch, cell)


def scan_of(pdf, dpi=150, turn=0):
    """The same pages as pictures."""
    scan = pymupdf.open()
    for page in pdf:
        picture = page.get_pixmap(matrix=pymupdf.Matrix(dpi / 72, dpi / 72).prerotate(turn), colorspace="gray")
        sheet = scan.new_page(width=picture.width * 72 / dpi, height=picture.height * 72 / dpi)
        sheet.insert_image(sheet.rect, pixmap=picture)
    return scan


def read(pdf, ocr=None, **settings):
    """What extraction gives, with the `removals` as pairs of reason and text."""
    pages, settings = [], ReadingSettings(**settings)
    with pymupdf.open(stream=pdf.tobytes()) as saved:
        fields = finish(extract(saved, ocr or Ocr([], None), pages.append), settings)
    return SimpleNamespace(**fields, removals=[(each.reason, each.text) for page in pages for each in page.removed])


def runs(page, x, y, *parts):
    """Set the parts of one line side by side, and return the box of each. A part is text, or text with options."""
    boxes = []
    for part in parts:
        text, options = (part, {}) if isinstance(part, str) else (part[0], dict(part[1]))
        size, rise = options.setdefault("size", 10), options.pop("rise", 0)
        put(page, x, y - rise, text, **options)
        width = pymupdf.get_text_length(text, options.get("fontname", "helv"), size)
        boxes.append(pymupdf.Rect(x, y - 0.9 * size, x + width, y + 0.25 * size))
        x += width
    return boxes


def flush_right(page, x, y, text, **options):
    put(page, x - pymupdf.get_text_length(text, fontsize=10), y, text, **options)


def centred(page, x, y, text, **options):
    put(page, x - pymupdf.get_text_length(text, fontsize=10) / 2, y, text, **options)


def table(rows):
    """The Markdown of the rows."""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])
