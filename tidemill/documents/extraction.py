"""One PDF to text."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import pymupdf

from tidemill.documents.corpus import Rejected

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffd]")
_FLAGS = pymupdf.TEXTFLAGS_BLOCKS & ~pymupdf.TEXT_PRESERVE_LIGATURES


def extract(path: Path, max_pages: int) -> dict[str, Any]:
    """The `pages`, `text` and `page_starts` of a document, or `Rejected`."""
    with path.open("rb") as file:
        if b"%PDF-" not in file.read(1024):
            raise Rejected("not_a_pdf", "it does not start with a PDF header")
    pymupdf.TOOLS.mupdf_display_errors(False)
    try:
        with pymupdf.open(path, filetype="pdf") as pdf:
            if pdf.needs_pass:
                raise Rejected("encrypted", "it needs a password")
            if pdf.page_count > max_pages:
                raise Rejected("too_many_pages", f"{pdf.page_count:,} pages; documents.max_pages is {max_pages:,}")
            pages = [_page_text(page) for page in pdf]
            repaired = pdf.is_repaired
    except (RuntimeError, ValueError, pymupdf.mupdf.FzErrorBase) as error:
        if "alloc" in str(error):
            raise MemoryError from error
        raise Rejected("damaged", str(error).replace(str(path), "the file")) from error
    finally:
        pymupdf.TOOLS.store_shrink(100)
    if not any(character.isalnum() for page in pages for character in page):
        if repaired or not pages:
            raise Rejected("damaged", "no page of it can be read")
        raise Rejected("no_text", f"no text on any of its {len(pages)} pages; it may be a scan")
    starts, offset = [], 0
    for page in pages:
        starts.append(offset)
        offset += len(page)
    return {"pages": len(pages), "text": "".join(pages).rstrip(), "page_starts": starts}


def _page_text(page: pymupdf.Page) -> str:
    blocks = (" ".join(_UNPRINTABLE.sub("", block[4]).split()) for block in page.get_text("blocks", flags=_FLAGS))
    return unicodedata.normalize("NFC", "".join(f"{block}\n\n" for block in blocks if block))
