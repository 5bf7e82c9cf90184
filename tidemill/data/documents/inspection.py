"""One self-contained web page that shows how a PDF was read."""

import base64
from collections import Counter
from collections.abc import Iterator
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
import pymupdf

from tidemill.core.views import counted
from tidemill.data.documents.corpus import Rejected, require_size
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.masking import Mask
from tidemill.data.documents.readers.interface import Extraction
from tidemill.data.documents.readers.pdf.extraction import extract, opened, require_text
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Page
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import find_tesseract

_PIXELS = 1100
_READ_AS = {"text": "read from the text layer", "ocr": "read by OCR", "blank": "blank", "left_out": "left out"}
_WHY = {
    "running_header": "at the top, apart from the text, and repeated or beside the page number",
    "running_footer": "at the bottom, apart from the text, and repeated or beside the page number",
    "page_number": "a number by itself at the edge of the page",
    "line_number": "one of a column of numbers that count lines",
    "watermark": "large or faint, and slanted or beneath the text",
    "margin_stamp": "along the margin, or a printer's code in white",
    "download_stamp": "says who fetched the file, or from where",
    "drawn_twice": "lies on a copy of itself",
    "leaders": "dots or a rule that lead the eye",
    "ruby": "kana that spell the word beside them",
    "repeated_table_header": "the table goes on from the page before",
    "unknown_glyph": "its font does not say which character it is",
    "covered_text": "under a box, a picture or a redaction mark",
    "invisible_text": "in the colour of its ground, drawn with no paint, or too small to see",
    "struck_text": "crossed out",
    "wrong_text_layer": "not what the page shows",
}
_DOUBTS = {
    "unknown_sign": "a glyph in or beside a number that neither its font nor its shape names",
    "merged_cells": "two figures in one cell of a table",
    "column_without_heading": "figures with no heading, in a table whose other columns have one",
    "heading_over_empty_column": "its figures may stand under another heading",
    "figures_without_header": "a table that starts with figures, so its header may have been read as text",
    "ragged_rows": "no row of the table fills its columns",
}


def write_inspection(task: tuple[Path, Path, ReadingSettings]) -> str | Rejected:
    """Write the page for a PDF to a path, and return a summary. A file without text still gets its page."""
    file, output, settings = task
    pages: list[Page] = []
    try:
        require_size(file.stat().st_size, settings.max_megabytes)
        with opened(file, settings) as (pdf, _):
            ocr = Ocr(settings.ocr_languages, find_tesseract())
            extraction = extract(pdf, settings, ocr, pages.append)
            document = finish(extraction, settings)
            summary = _summary(pdf, extraction, document)
            source = resources.files(__package__).joinpath("inspection.html").read_text(encoding="utf-8")
            template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
            shown = _pages(pdf, document, pages, Mask(settings.mask))
            output.parent.mkdir(parents=True, exist_ok=True)
            stream = template.stream(name=file.name, title=document["title"], summary=summary, pages=shown)
            stream.dump(str(output), encoding="utf-8", errors="replace")
    except Rejected as rejected:
        return rejected
    except MemoryError:
        return Rejected("out_of_memory", f"it needs more than documents.max_memory_mb, {settings.max_memory_mb:,}")
    return "\n".join(summary)


def _summary(pdf: pymupdf.Document, extraction: Extraction, document: dict[str, Any]) -> list[str]:
    methods = ", ".join(f"{count} {_READ_AS[method]}" for method, count in Counter(document["page_methods"]).items())
    lines = [
        f"{counted(document['pages'], 'page')}: {methods}. "
        f"Language {document['language']}, quality {document['quality']:.3f}."
    ]
    kinds = Counter(section["kind"] for section in document["sections"])
    tallies = {"Removed": document["removed"], "Doubtful": document["doubts"], "Masked": document["masked"]}
    for what, counts in (*tallies.items(), ("Marked as lists", kinds)):
        if counts:
            lines.append(f"{what}: {', '.join(f'{_spoken(name)} {count:,}' for name, count in counts.items())}.")
    lines += [f"{counted(len(each['pages']), 'page')} left out: {each['detail']}." for each in document["left_out"]]
    try:
        require_text(pdf, extraction)
    except Rejected as rejected:
        lines.append(f"A build would reject it as {rejected.reason}.")
    return lines


def _spoken(reason: str) -> str:
    return reason.replace("_", " ")


def _pages(pdf: pymupdf.Document, document: dict[str, Any], pages: list[Page], mask: Mask) -> Iterator[dict[str, Any]]:
    ends = [*document["page_starts"], len(document["text"])]
    for page, (start, end) in zip(pages, pairwise(ends), strict=True):
        shown = {"number": page.number, "method": _READ_AS[page.method], "note": page.note}
        shown["parts"] = _parts(document, start, end)
        removed: dict[str, list[str]] = {}
        for removal in page.removed:
            removed.setdefault(removal.reason, []).append(mask(removal.text))
        shown["removed"] = [(_spoken(reason), _WHY[reason], texts) for reason, texts in removed.items()]
        shown["doubts"] = [(_spoken(each.reason), _DOUBTS[each.reason], mask(each.text)) for each in page.doubts]
        try:
            source = pdf[page.number - 1]
            zoom = _PIXELS / max(source.rect.width, source.rect.height)
            picture = source.get_pixmap(matrix=pymupdf.Matrix(zoom, zoom)).tobytes("jpg", jpg_quality=70)
        except (RuntimeError, IndexError, pymupdf.mupdf.FzErrorBase):
            yield shown  # its note says that it is damaged
            continue
        boxes = [(_spoken(each.reason), _placed(each.box, source, page)) for each in page.removed if each.box]
        doubted = [(_spoken(each.reason), _placed(each.box, source, page)) for each in page.doubts if each.box]
        yield shown | {"picture": base64.b64encode(picture).decode(), "boxes": boxes, "doubted": doubted}


def _parts(document: dict[str, Any], start: int, end: int) -> list[tuple[str, str]]:
    """The page's text in pieces, each with the kind of section that it is in, if any."""
    parts = []
    for section in document["sections"]:
        first, last = max(section["start"], start), min(section["end"], end)
        if first < last:
            parts += [("", document["text"][start:first]), (section["kind"], document["text"][first:last])]
            start = last
    return [(kind, text.strip()) for kind, text in [*parts, ("", document["text"][start:end])] if text.strip()]


def _placed(box: Box, source: pymupdf.Page, page: Page) -> str:
    """CSS for a box over the picture. OCR saw the page as it is shown; a text layer knows it unrotated."""
    rect, paper = pymupdf.Rect(box) * (1 if page.method == "ocr" else source.rotation_matrix), source.rect
    shares = rect.x0 / paper.width, rect.y0 / paper.height, rect.width / paper.width, rect.height / paper.height
    return "left:{:.2%};top:{:.2%};width:{:.2%};height:{:.2%}".format(*shares)
