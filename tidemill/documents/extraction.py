"""One PDF to Markdown."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pymupdf

from tidemill.documents.corpus import Rejected
from tidemill.documents.language import language_of
from tidemill.documents.layout import flow
from tidemill.documents.layout.blocks import blocks_of
from tidemill.documents.layout.characters import UNKNOWN, cleaned
from tidemill.documents.layout.furniture import without_furniture
from tidemill.documents.layout.headings import mark_headings, outline_key
from tidemill.documents.layout.markdown import render
from tidemill.documents.layout.marks import remove_marks
from tidemill.documents.layout.shapes import Block, Page
from tidemill.documents.layout.spans import read_page
from tidemill.documents.masking import Mask
from tidemill.documents.ocr import Ocr
from tidemill.documents.passwords import VARIABLE, passwords
from tidemill.documents.sections import find_sections
from tidemill.documents.settings import ReadingSettings
from tidemill.documents.truncation import lacks_content, require_ending, require_no_holes
from tidemill.views import counted

_FAILURES = (RuntimeError, pymupdf.mupdf.FzErrorBase)
_PAGES_BETWEEN_PURGES = 50
_FILE_NAME = re.compile(r"(?i)^microsoft \w+ - |\.\w{3,4}$|^untitled|^\S*$|^(?:powerpoint|slide \d)")


@contextmanager
def opened(path: Path, settings: ReadingSettings) -> Iterator[tuple[pymupdf.Document, bool]]:
    """The PDF, and whether it took a password; or `Rejected`, also for what goes wrong while it is open."""
    with path.open("rb") as file:
        if b"%PDF-" not in file.read(1024):
            raise Rejected("not_a_pdf", "it does not start with a PDF header")
    require_ending(path)
    pymupdf.TOOLS.mupdf_display_errors(False)
    try:
        with pymupdf.open(path, filetype="pdf") as pdf:
            if (locked := bool(pdf.is_encrypted)) and not any(map(pdf.authenticate, passwords())):
                remedy = f"no line of ${VARIABLE} opens it" if passwords() else f"give it as a line of ${VARIABLE}"
                raise Rejected("encrypted", f"it needs a password: {remedy}")
            if pdf.page_count > settings.max_pages:
                detail = f"{pdf.page_count:,} pages; documents.max_pages is {settings.max_pages:,}"
                raise Rejected("too_many_pages", detail)
            require_no_holes(path, pdf)
            yield pdf, locked
    except (*_FAILURES, ValueError) as error:
        if "alloc" in str(error):
            raise MemoryError from error
        raise Rejected("damaged", str(error).replace(str(path), "the file")) from error
    finally:
        pymupdf.TOOLS.store_shrink(100)
        pymupdf.TOOLS.reset_mupdf_warnings()


@dataclass
class _Tally:
    methods: list[str] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    removed: Counter[str] = field(default_factory=Counter)
    left_out: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def add(self, page: Page) -> None:
        self.methods.append(page.method)
        self.removed.update(removal.reason for removal in page.removed)
        if page.method != "blank":
            self.qualities.append(page.quality)
        if page.method == "left_out":
            self.left_out[page.note].append(page.number)


def extract(
    pdf: pymupdf.Document, settings: ReadingSettings, ocr: Ocr, watch: Callable[[Page], None] | None = None
) -> dict[str, Any]:
    """The fields of a `Document` that follow from its bytes. `watch` sees each page when it is done."""
    blocks: list[Block] = []
    tally, mask = _Tally(), Mask(settings.mask)
    for page in without_furniture(_pages(pdf, ocr)):
        flow.extend(blocks, blocks_of(page), page)
        tally.add(page)
        if watch:
            watch(page)
    mark_headings(blocks, _outline(pdf))
    title = _title(pdf, blocks)
    text, page_starts = render(blocks, len(tally.methods), str)
    return {
        "pages": len(tally.methods),
        **mask.fields({"text": text, "page_starts": page_starts, "title": title, "sections": find_sections(text)}),
        "language": language_of(text),
        "modified": "".join(re.findall(r"\d", _about(pdf, "modDate") or _about(pdf, "creationDate")))[:14],
        "page_methods": tally.methods,
        "quality": round(sum(tally.qualities) / max(len(tally.qualities), 1), 3),
        "removed": dict(sorted(tally.removed.items())),
        "masked": dict(mask.counts),
        "left_out": [{"pages": pages, "detail": detail} for detail, pages in tally.left_out.items()],
    }


def require_text(pdf: pymupdf.Document, extracted: dict[str, Any]) -> None:
    if any(map(str.isalnum, extracted["text"])) and set(extracted["page_methods"]) & {"text", "ocr"}:
        return
    if not extracted["pages"] or (pdf.is_repaired and not extracted["left_out"]):
        raise Rejected("damaged", "no page of it can be read")
    cause = "".join(f"; {each['detail']}" for each in extracted["left_out"][:1])
    raise Rejected("no_text", f"no usable text on its {counted(extracted['pages'], 'page')}{cause}")


def _pages(pdf: pymupdf.Document, ocr: Ocr) -> Iterator[Page]:
    for number in range(pdf.page_count):
        try:
            source = pdf[number]
            page = _damaged(number) if lacks_content(source) else read_page(source)
            if page.method != "left_out":
                ocr.mend(page, source)
        except (*_FAILURES, IndexError) as error:
            if "alloc" in str(error):
                raise MemoryError from error
            page = _damaged(number)
        remove_marks(page)
        yield page
        if number % _PAGES_BETWEEN_PURGES == _PAGES_BETWEEN_PURGES - 1:
            pymupdf.TOOLS.store_shrink(100)
            pymupdf.TOOLS.reset_mupdf_warnings()


def _damaged(index: int) -> Page:
    return Page(index + 1, [], method="left_out", quality=0, note="it is damaged")


def _outline(pdf: pymupdf.Document) -> dict[int, set[str]]:
    titles = defaultdict(set)
    try:
        for _, title, page in pdf.get_toc():
            titles[page].add(outline_key(title))
    except (*_FAILURES, ValueError):  # broken bookmarks cost no text
        return {}
    return titles


def _about(pdf: pymupdf.Document, name: str) -> str:
    return cleaned((pdf.metadata or {}).get(name) or "").replace(UNKNOWN, "")


def _title(pdf: pymupdf.Document, blocks: list[Block]) -> str:
    """The stated title if the first pages bear it out, else their largest heading: many files state another's."""
    stated = _about(pdf, "title")[:300]
    front = [block for block in blocks[:60] if block.page <= blocks[0].page + 1]
    if len(key := outline_key(stated)) >= 6 and key in outline_key("".join(block.text for block in front)):
        return stated
    headings = [block for block in front if block.kind == "heading" and block.page == front[0].page]
    if headings:
        return render([Block("paragraph", max(headings, key=lambda block: block.size).text, 1, 0)], 1, str)[0]
    return "" if _FILE_NAME.search(stated) else stated
