"""The corpus's files, for the build that writes them and the builds that read them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tidemill.core.iteration import batches_reaching

_CHARACTERS_PER_FILE = 16_000_000
_ROWS_PER_BATCH = 16
_PAGE_CALLED = {"pdf": "page", "image": "page", "pptx": "slide"}
_HEADING_OR_CODE = re.compile(r"(?m)^(`{3,})\n(?s:.*?)\n\1$|^#{1,6} (.+)$")


@dataclass(frozen=True)
class Document:
    """One file of the source as Markdown, with what is known about it."""

    id: str
    """The SHA-256 of the file."""
    source: str
    """Its path below the source."""
    copies: list[str]
    """Other names under which the same bytes lie."""
    pages: int
    """A slide is a page. A format without pages is divided into parts of about a page's length."""
    text: str
    """Markdown."""
    page_starts: list[int]
    """Where in `text` each page begins."""
    title: str = ""
    language: str = "und"
    """ISO 639-1."""
    modified: str = ""
    """The date that the file states, as YYYYMMDDhhmmss or the start of that."""
    page_methods: list[str] = field(default_factory=list)
    """How each page was read: `text`, `ocr`, `blank` or `left_out`."""
    quality: float = 1.0
    """From 0 to 1: how much of what its pages show the text is likely to have right."""
    sections: list[dict[str, Any]] = field(default_factory=list)
    """The `kind` (`references` or `contents`), `start` and `end` of parts that are lists and not prose."""
    format: str = "pdf"
    """One of the values of `documents.formats`."""
    places: list[dict[str, Any]] = field(default_factory=list)
    """From `start` on, the lines of `text` are the rows of the sheet `name` from `row` on, or a text file's lines."""

    def locate(self, offset: int, end: int | None = None) -> str:
        """Say where a character of the text, or the stretch from it to `end`, lies in the format's own terms.

        For example "page 3", "slides 4–5", "sheet Q1, rows 2–40", "section Methods" or "line 12".
        """
        last = offset if end is None else max(end - 1, offset)
        if self.format in _PAGE_CALLED:
            return _span(_PAGE_CALLED[self.format], self.page_at(offset), self.page_at(last))
        if self.format == "xlsx":
            return self._sheet_and_rows(offset, last)
        if heading := self.heading_at(offset):
            return f"section {heading}"
        if self.places:
            return f"line {self._place_at(offset)[1]}"
        return _span("paragraph", *(bisect_right(self._paragraph_starts, at) for at in (offset, last)))

    def page_at(self, offset: int) -> int:
        """Return the page, from 1, of a character of the text."""
        return max(bisect_right(self.page_starts, offset), 1)

    def heading_at(self, offset: int) -> str:
        """Return the heading that a character of the text stands under, or in."""
        at = bisect_right(self._headings, offset, key=lambda heading: heading[0])
        return self._headings[at - 1][1] if at else ""

    def _sheet_and_rows(self, first: int, last: int) -> str:
        sheet, first_row = self._place_at(first)
        last_sheet, last_row = self._place_at(last)
        if last_sheet != sheet:
            return f"sheets {sheet} to {last_sheet}"
        if not first_row and last_row:  # it starts in the sheet's heading
            first_row = next(each["row"] for each in self.places if each["start"] > first and each["row"])
        return f"sheet {sheet}, {_span('row', first_row, last_row)}" if first_row else f"sheet {sheet}"

    def _place_at(self, offset: int) -> tuple[str, int]:
        """Return the sheet and the row of a character, or no name and its line. Row 0 stands for none."""
        place = self.places[max(bisect_right(self.places, offset, key=lambda each: each["start"]) - 1, 0)]
        offset = min(offset, len(self.text) - 1)
        while offset > place["start"] and self.text[offset].isspace():  # the gap after a line belongs to that line
            offset -= 1
        lines_below = bisect_right(self._line_starts, offset) - bisect_right(self._line_starts, place["start"])
        return place["name"], place["row"] and place["row"] + max(lines_below, 0)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [gap.end() for gap in re.finditer("\n", self.text)]

    @cached_property
    def _paragraph_starts(self) -> list[int]:
        return [0, *(gap.end() for gap in re.finditer("\n\n", self.text))]

    @cached_property
    def _headings(self) -> list[tuple[int, str]]:
        return [(found.start(), found[2]) for found in _HEADING_OR_CODE.finditer(self.text) if found[2]]


def _span(noun: str, first: int, last: int) -> str:
    return f"{noun}s {first}–{last}" if last > first else f"{noun} {first}"


class Rejected(Exception):
    """A file gives no document. One that is `transient` may do so next time, and is not remembered."""

    def __init__(self, reason: str, detail: str, transient: bool = False) -> None:
        super().__init__(reason, detail, transient)
        self.reason, self.detail, self.transient = reason, detail, transient


def require_size(size: int, max_megabytes: float) -> None:
    """Reject a file that is empty or over the limit."""
    if not size:
        raise Rejected("empty", "0 bytes")
    if size > max_megabytes * 1e6:
        raise Rejected("too_large", f"{size / 1e6:,.3f} MB; documents.max_megabytes is {max_megabytes:g}")


class Unfinished(Exception):
    """OCR of a long scan has used up one turn. The pages read so far are kept, and the next turn goes on."""


def write_documents(corpus: Path, documents: Iterable[Document]) -> None:
    """Write the documents in files of bounded size, so that neither writer nor reader holds the corpus."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema(
        {
            "id": pa.string(),
            "source": pa.string(),
            "copies": pa.list_(pa.string()),
            "pages": pa.int32(),
            "text": pa.large_string(),
            "page_starts": pa.list_(pa.int64()),
            "title": pa.string(),
            "language": pa.string(),
            "modified": pa.string(),
            "page_methods": pa.list_(pa.string()),
            "quality": pa.float64(),
            "sections": pa.list_(pa.struct({"kind": pa.string(), "start": pa.int64(), "end": pa.int64()})),
            "format": pa.string(),
            "places": pa.list_(pa.struct({"start": pa.int64(), "name": pa.string(), "row": pa.int32()})),
        }
    )
    (corpus / "documents").mkdir()
    for number, part in enumerate(batches_reaching(_CHARACTERS_PER_FILE, documents, lambda each: len(each.text))):
        rows = pa.Table.from_pylist([vars(document) for document in part], schema)
        pq.write_table(rows, corpus / "documents" / f"part-{number:05}.parquet", compression="zstd")


def read_documents(corpus: Path) -> Iterator[Document]:
    """Yield every document of a `pdf_corpus` folder, in the order of their ids."""
    import pyarrow.parquet as pq

    for path in sorted((corpus / "documents").glob("*.parquet")):
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_ROWS_PER_BATCH):
                yield from (Document(**row) for row in batch.to_pylist())


def text_lengths(corpus: Path) -> dict[str, int]:
    """Return the number of characters of each document of a `pdf_corpus` folder, by its id."""
    return {document.id: len(document.text) for document in read_documents(corpus)}
