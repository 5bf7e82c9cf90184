"""The entry point of the PDF reader."""

import time

from tidemill.core.store.encrypted import EncryptedCache
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.pdf.extraction import extract, opened, require_text
from tidemill.data.documents.readers.pdf.ocr import Ocr


def read_pdf(request: Request) -> Extraction:
    """Read a PDF from its text layer, and by OCR where that is missing or wrong."""
    ocr = ocr_for(request)
    try:
        with opened(request.path, request.settings) as (pdf, locked):
            if locked:
                request.depends_on.add("passwords")
            extraction = extract(pdf, ocr, processes=request.processes)
            require_text(pdf, extraction)
            return extraction
    except Rejected as rejected:
        if rejected.reason == "encrypted":
            request.depends_on.add("passwords")
        raise
    finally:
        if ocr.needed:
            request.depends_on.add("ocr")


def ocr_for(request: Request) -> Ocr:
    """Set up OCR for one file. With a cache, a long scan stops at half the timeout and goes on in another turn."""
    languages = request.settings.ocr_languages
    if not request.ocr_cache:
        return Ocr(languages, request.tesseract)
    remember = EncryptedCache(request.ocr_cache, request.id, request.path).remember
    return Ocr(languages, request.tesseract, remember, time.monotonic() + request.settings.timeout_seconds / 2)
