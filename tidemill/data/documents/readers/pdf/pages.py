"""Reading a PDF's pages in parts that do not depend on each other, so that several processes can share one file."""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import pymupdf

from tidemill.data.documents.readers.pdf.layout.blocks import blocks_of
from tidemill.data.documents.readers.pdf.layout.furniture import without_furniture
from tidemill.data.documents.readers.pdf.layout.marks import remove_marks
from tidemill.data.documents.readers.pdf.layout.shapes import Block, Page
from tidemill.data.documents.readers.pdf.layout.spans import read_page
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.readers.pdf.truncation import lacks_content

FAILURES = (RuntimeError, pymupdf.mupdf.FzErrorBase)
_PAGES_IN_A_PART = 100
_OVERLAP = 2  # pages on either side of a part, which show what its running heads are
_DOUBT = 0.8  # what each kind of doubt leaves of a page's quality


@dataclass(frozen=True)
class Part:
    """What one process read of a run of pages."""

    pages: list[tuple[Page, list[Block]]]
    """Each page, without its lines and shapes, and its blocks."""
    needed_ocr: bool


def parts_of(page_count: int) -> list[range]:
    """Return each part's page indices. They follow from the count alone, so the text is the same on any machine."""
    count = math.ceil(page_count / _PAGES_IN_A_PART)
    starts = [page_count * part // count for part in range(count)]
    return [range(start, stop) for start, stop in pairwise([*starts, page_count])]


def read_part(pdf: pymupdf.Document, ocr: Ocr, indices: range) -> Part:
    """Read the pages with these indices into blocks."""
    ocr.forget_script()
    around = range(max(indices.start - _OVERLAP, 0), min(indices.stop + _OVERLAP, pdf.page_count))
    pages = []
    with _fewer_collections():
        for page in without_furniture(_page(pdf, ocr, index) for index in around):
            if page.number - 1 in indices:
                blocks = blocks_of(page)
                quality = page.quality * _DOUBT ** len({doubt.reason for doubt in page.doubts})
                bare = replace(page, lines=[], comments=[], drawings=[], fills=[], curves=[], quality=quality)
                pages.append((bare, blocks))
    pymupdf.TOOLS.store_shrink(100)
    pymupdf.TOOLS.reset_mupdf_warnings()
    return Part(pages, ocr.needed)


def _page(pdf: pymupdf.Document, ocr: Ocr, index: int) -> Page:
    try:
        source = pdf[index]
        page = _damaged(index) if lacks_content(source) else read_page(source, partial(ocr.read_line, index))
        if page.method != "left_out":
            ocr.repair(page, source)
    except (*FAILURES, IndexError) as error:
        if "alloc" in str(error):
            raise MemoryError from error
        page = _damaged(index)
    remove_marks(page)
    return page


def _damaged(index: int) -> Page:
    return Page(index + 1, [], method="left_out", quality=0, note="it is damaged")


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Run the garbage collector less often, since a page is thousands of short-lived objects."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
