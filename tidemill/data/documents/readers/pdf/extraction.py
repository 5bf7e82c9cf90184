"""Reading a whole PDF into Markdown."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import pymupdf

from tidemill.core.processes.parallel import Lost, shared_map
from tidemill.core.views import counted
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.passwords import VARIABLE, passwords
from tidemill.data.documents.readers.interface import Extraction
from tidemill.data.documents.readers.pdf.layout import flow
from tidemill.data.documents.readers.pdf.layout.characters import UNKNOWN, cleaned
from tidemill.data.documents.readers.pdf.layout.headings import mark_headings, outline_key
from tidemill.data.documents.readers.pdf.layout.markdown import render
from tidemill.data.documents.readers.pdf.layout.shapes import Block, Page
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.readers.pdf.pages import FAILURES, Part, parts_of, read_part
from tidemill.data.documents.readers.pdf.truncation import require_ending, require_no_holes
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.text.language import language_of


@contextmanager
def opened(path: Path, settings: ReadingSettings) -> Iterator[tuple[pymupdf.Document, bool]]:
    """Open the PDF, and yield it with whether it took a password. A fault, then or later, raises `Rejected`."""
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
            yield pdf, locked
    except (*FAILURES, ValueError) as error:
        if "alloc" in str(error):
            raise MemoryError from error
        raise Rejected("damaged", str(error).replace(str(path), "the file")) from error
    finally:
        pymupdf.TOOLS.store_shrink(100)
        pymupdf.TOOLS.reset_mupdf_warnings()


@dataclass
class _Tally:
    """The counts over a document's pages that go into its record."""

    methods: list[str] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    removed: Counter[str] = field(default_factory=Counter)
    doubts: Counter[str] = field(default_factory=Counter)
    left_out: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def add(self, page: Page) -> None:
        self.methods.append(page.method)
        self.removed.update(removal.reason for removal in page.removed)
        self.doubts.update(doubt.reason for doubt in page.doubts)
        if page.method != "blank":
            self.qualities.append(page.quality)
        if page.method == "left_out":
            self.left_out[page.note].append(page.number)

    @property
    def quality(self) -> float:
        """Return the mean over the pages, rounded down so that one doubtful page in thousands still shows."""
        return math.floor(1000 * sum(self.qualities) / max(len(self.qualities), 1)) / 1000


def extract(
    pdf: pymupdf.Document,
    ocr: Ocr,
    watch: Callable[[Page], None] | None = None,
    processes: int = 1,
) -> Extraction:
    """Return the PDF as Markdown. `watch` sees each page when it is done.

    A long PDF that was opened from a file may be shared among `processes`, with the same result.
    """
    blocks: list[Block] = []
    tally = _Tally()
    for part in _parts(pdf, ocr, processes):
        for page, new in part.pages:
            flow.extend(blocks, new, page)
            tally.add(page)
            if watch:
                watch(page)
    mark_headings(blocks, _outline(pdf))
    headings = _headings(blocks)
    text, page_starts = render(blocks, len(tally.methods))
    return Extraction(
        text,
        page_starts,
        tally.methods,
        stated_title=_metadata(pdf, "title"),
        headings=headings,
        modified=_metadata(pdf, "modDate") or _metadata(pdf, "creationDate"),
        quality=tally.quality,
        removed=dict(tally.removed),
        doubts=dict(tally.doubts),
        left_out=[{"pages": pages, "detail": detail} for detail, pages in tally.left_out.items()],
    )


def require_text(pdf: pymupdf.Document, extraction: Extraction) -> None:
    """Reject a PDF that gave no text, with the cause."""
    methods = extraction.page_methods
    if any(map(str.isalnum, extraction.text)) and set(methods) & {"text", "ocr"}:
        return
    if not methods or (pdf.is_repaired and not extraction.left_out):
        raise Rejected("damaged", "no page of it can be read")
    cause = "".join(f"; {each['detail']}" for each in extraction.left_out[:1])
    raise Rejected("no_text", f"no usable text on its {counted(len(methods), 'page')}{cause}")


def _parts(pdf: pymupdf.Document, ocr: Ocr, processes: int) -> Iterator[Part]:
    """Yield the PDF's parts in order, read by this process and its helpers."""
    here = partial(_read_here, pdf, ocr, has_helpers=processes > 1)
    elsewhere = partial(_read_elsewhere, Path(pdf.name or ""), ocr)
    for part in shared_map(here, elsewhere, parts_of(pdf.page_count), helpers=processes - 1):
        if isinstance(part, Lost):
            raise Rejected(part.reason, part.detail, transient=True)
        ocr.needed |= part.needed_ocr
        yield part


def _read_here(pdf: pymupdf.Document, ocr: Ocr, indices: range, has_helpers: bool) -> Part:
    """Read a part in this process, along with the work on the whole file for which the helpers need not wait."""
    if indices.start == 0 and pdf.name:
        require_no_holes(Path(pdf.name), pdf)
    part = read_part(pdf, ocr, indices)
    if has_helpers:  # if the text needs the model that tells languages, this loads it while the other cores are busy
        language_of(" ".join(block.text for _, blocks in part.pages for block in blocks))
    return part


def _read_elsewhere(path: Path, ocr: Ocr, indices: range) -> Part:
    return read_part(_opened_in_helper(path), ocr, indices)


@cache
def _opened_in_helper(path: Path) -> pymupdf.Document:
    """Open a PDF that `opened` has accepted, once for all the parts that a helper process reads of it."""
    pymupdf.TOOLS.mupdf_display_errors(False)
    pdf = pymupdf.open(path, filetype="pdf")
    for password in passwords():
        if pdf.is_encrypted:
            pdf.authenticate(password)
    return pdf


def _outline(pdf: pymupdf.Document) -> dict[int, set[str]]:
    """Return the titles of the PDF's bookmarks, as `outline_key` gives them, by page number."""
    titles = defaultdict(set)
    try:
        for _, title, page in pdf.get_toc():
            titles[page].add(outline_key(title))
    except (*FAILURES, ValueError):  # broken bookmarks cost no text
        return {}
    return titles


def _metadata(pdf: pymupdf.Document, name: str) -> str:
    return cleaned((pdf.metadata or {}).get(name) or "").replace(UNKNOWN, "")


def _headings(blocks: list[Block]) -> list[str]:
    """Return the headings of the first page that has text, the largest first."""
    found = [block for block in blocks[:60] if block.kind == "heading" and block.page == blocks[0].page]
    found.sort(key=lambda block: -block.size)
    return [render([Block("paragraph", block.text, 1, 0)], 1)[0] for block in found]
