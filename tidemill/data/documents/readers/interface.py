"""What every reader is given, and what it returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tidemill.core.store import Cache
    from tidemill.data.documents.settings import ReadingSettings
    from tidemill.data.documents.tesseract import Tesseract


@dataclass
class Request:
    """One file to read, and the means to read it with."""

    path: Path
    """Its name need not be the document's: a download has none."""
    settings: "ReadingSettings"
    tesseract: "Tesseract | None" = None
    ocr_cache: "Cache | None" = None
    id: str = ""
    """The file's SHA-256, under which OCR results are cached."""
    processes: int = 1
    """How many may share the work on this file."""
    depends_on: set[str] = field(default_factory=set)
    """The reader adds `ocr` or `passwords` if its result, or its rejection, could change when those do."""


class Removal(NamedTuple):
    """A piece of a file that is no part of the document's text."""

    page: int
    reason: str
    text: str


@dataclass
class Extraction:
    """A file as Markdown, before masking. The fields that `Document` also has mean the same there."""

    text: str
    page_starts: list[int]
    page_methods: list[str]
    stated_title: str = ""
    """The title in the file's properties, which is often another document's."""
    headings: list[str] = field(default_factory=list)
    """The headings of the first page with text, the most prominent first."""
    modified: str = ""
    """The date in the file's properties, in any form whose digits run from the year to the second."""
    quality: float = 1.0
    places: list[dict[str, Any]] = field(default_factory=list)
    removed: dict[str, int] = field(default_factory=dict)
    """How many pieces were left out of the text, by reason."""
    removals: list[Removal] = field(default_factory=list)
    """The first of those pieces on each page, for `tidemill inspect`."""
    doubts: dict[str, int] = field(default_factory=dict)
    """How many places may have been misread, by reason."""
    left_out: list[dict[str, Any]] = field(default_factory=list)
    """The `pages` that could not be read, for each cause (`detail`)."""
