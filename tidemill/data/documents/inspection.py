"""One self-contained web page that shows how a document was read."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import jinja2
import pymupdf
from more_itertools import map_reduce

from tidemill.core.views import counted
from tidemill.data.documents.corpus import Rejected, require_size
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.masking import Mask
from tidemill.data.documents.readers import FORMATS, format_of
from tidemill.data.documents.readers.image import as_pdf
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.pdf.extraction import extract, opened, require_text
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Page
from tidemill.data.documents.readers.pdf.reader import ocr_for
from tidemill.data.documents.reasons import DOUBTED_BECAUSE, REMOVED_BECAUSE
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import find_tesseract

_PIXELS = 1100
_READ_AS = {"text": "read as text", "ocr": "read by OCR", "blank": "blank", "left_out": "left out"}

Details = dict[str, Any]
"""What the template shows of a page beside its text."""


def write_inspection(task: tuple[Path, Path, ReadingSettings]) -> str | Rejected:
    """Write the page for a file to a path, and return a summary. A scan without text still gets its page."""
    file, output, settings = task
    try:
        require_size(file.stat().st_size, settings.max_megabytes)
        with _read(Request(file, settings, find_tesseract())) as (extraction, details, verdict):
            document = finish(extraction, settings)
            summary = _summary(document) + verdict
            source = resources.files(__package__).joinpath("inspection.html").read_text(encoding="utf-8")
            template = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
            output.parent.mkdir(parents=True, exist_ok=True)
            pages = _pages(document, details)
            stream = template.stream(name=file.name, title=document["title"], summary=summary, pages=pages)
            stream.dump(str(output), encoding="utf-8", errors="replace")
    except Rejected as rejected:
        return rejected
    except MemoryError:
        return Rejected("out_of_memory", f"it needs more than documents.max_memory_mb, {settings.max_memory_mb:,}")
    return "\n".join(summary)


@contextmanager
def _read(request: Request) -> Iterator[tuple[Extraction, Iterable[Details], list[str]]]:
    """Read the file, and keep it open for its pages' pictures. The lines say whether a build would reject it."""
    format, mask = format_of(request.path.name) or FORMATS["pdf"], Mask(request.settings.mask)
    if format.name not in ("pdf", "image"):
        extraction = format.read(request)
        yield extraction, _text_details(extraction, mask), []
        return
    with _opened_as_pdf(request, format.name) as pdf:
        pages: list[Page] = []
        extraction, verdict = extract(pdf, ocr_for(request), pages.append), []
        try:
            require_text(pdf, extraction)
        except Rejected as rejected:
            verdict = [f"A build would reject it: {rejected.detail}."]
        yield extraction, (_pdf_details(pdf, page, mask) for page in pages), verdict


@contextmanager
def _opened_as_pdf(request: Request, format: str) -> Iterator[pymupdf.Document]:
    if format == "image":
        with as_pdf(request) as pdf:
            yield pdf
    else:
        with opened(request.path, request.settings) as (pdf, _):
            yield pdf


def _summary(document: dict[str, Any]) -> list[str]:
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
    return lines


def _spoken(reason: str) -> str:
    return reason.replace("_", " ")


def _pages(document: dict[str, Any], details: Iterable[Details]) -> Iterator[dict[str, Any]]:
    spans = pairwise([*document["page_starts"], len(document["text"])])
    for number, (method, span, more) in enumerate(zip(document["page_methods"], spans, details, strict=True), start=1):
        yield {"number": number, "method": _READ_AS[method], "parts": _parts(document, *span)} | more


def _by_reason(removals: Iterable[Any], mask: Mask) -> list[tuple[str, str, list[str]]]:
    """Return each reason, its explanation and the texts that were removed for it."""
    texts = map_reduce(removals, keyfunc=lambda each: each.reason, valuefunc=lambda each: mask(each.text))
    return [(_spoken(reason), REMOVED_BECAUSE[reason], list(filter(None, each))) for reason, each in texts.items()]


def _text_details(extraction: Extraction, mask: Mask) -> Iterator[Details]:
    """Yield what was removed from each page of a format that has no picture of its pages."""
    notes = {page: each["detail"] for each in extraction.left_out for page in each["pages"]}
    removals = {page: list(each) for page, each in groupby(extraction.removals, key=lambda removal: removal.page)}
    doubts = [(_spoken(reason), DOUBTED_BECAUSE[reason], "") for reason in extraction.doubts]
    for page in range(1, len(extraction.page_methods) + 1):
        removed = _by_reason(removals.get(page, []), mask)
        yield {"note": notes.get(page), "removed": removed, "doubts": doubts if page == 1 else []}


def _pdf_details(pdf: pymupdf.Document, page: Page, mask: Mask) -> Details:
    """Return a page's picture, and what was removed or is doubtful with its place on it."""
    doubts = [(_spoken(each.reason), DOUBTED_BECAUSE[each.reason], mask(each.text)) for each in page.doubts]
    details = {"note": page.note, "removed": _by_reason(page.removed, mask), "doubts": doubts}
    try:
        source = pdf[page.number - 1]
        zoom = _PIXELS / max(source.rect.width, source.rect.height)
        picture = source.get_pixmap(matrix=pymupdf.Matrix(zoom, zoom)).tobytes("jpg", jpg_quality=70)
    except (RuntimeError, IndexError, pymupdf.mupdf.FzErrorBase):
        return details  # its note says that it is damaged
    boxes = [(_spoken(each.reason), _placed(each.box, source, page)) for each in page.removed if each.box]
    doubted = [(_spoken(each.reason), _placed(each.box, source, page)) for each in page.doubts if each.box]
    return details | {"picture": base64.b64encode(picture).decode(), "boxes": boxes, "doubted": doubted}


def _parts(document: dict[str, Any], start: int, end: int) -> list[tuple[str, str]]:
    """Return a page's text in pieces, each with the kind of section that it is in, if any."""
    parts = []
    for section in document["sections"]:
        first, last = max(section["start"], start), min(section["end"], end)
        if first < last:
            parts += [("", document["text"][start:first]), (section["kind"], document["text"][first:last])]
            start = last
    return [(kind, text.strip()) for kind, text in [*parts, ("", document["text"][start:end])] if text.strip()]


def _placed(box: Box, source: pymupdf.Page, page: Page) -> str:
    """Return the CSS for a box over the picture. OCR saw the page as it is shown, and a text layer unrotated."""
    rect, paper = pymupdf.Rect(box) * (1 if page.method == "ocr" else source.rotation_matrix), source.rect
    shares = rect.x0 / paper.width, rect.y0 / paper.height, rect.width / paper.width, rect.height / paper.height
    return "left:{:.2%};top:{:.2%};width:{:.2%};height:{:.2%}".format(*shares)
