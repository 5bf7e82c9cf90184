"""The corpus's files, for the build that writes them and the builds that read them."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

_CHARACTERS_PER_FILE = 16_000_000
_ROWS_PER_BATCH = 16
_HEADING_OR_CODE = re.compile(r"(?m)^(`{3,})\n(?s:.*?)\n\1$|^#{1,6} (.+)$")


@dataclass(frozen=True)
class Document:
    id: str
    """The SHA-256 of the PDF."""
    source: str
    copies: list[str]
    """Other names under which the same bytes lie."""
    pages: int
    text: str
    """Markdown."""
    page_starts: list[int]
    """Where in `text` each page begins."""
    title: str = ""
    language: str = "und"
    """ISO 639-1."""
    modified: str = ""
    """The date that the PDF states, as YYYYMMDDhhmmss or the start of that."""
    page_methods: list[str] = field(default_factory=list)
    """How each page was read: `text`, `ocr`, `blank` or `left_out`."""
    quality: float = 1.0
    """From 0 to 1: how much of what its pages show the text is likely to have right."""
    sections: list[dict[str, Any]] = field(default_factory=list)
    """The `kind` (`references` or `contents`), `start` and `end` of parts that are lists and not prose."""

    def page_at(self, offset: int) -> int:
        """The page, from 1, of a character of the text."""
        return max(bisect_right(self.page_starts, offset), 1)

    def heading_at(self, offset: int) -> str:
        """The heading that a character of the text stands under, or in."""
        at = bisect_right(self._headings, offset, key=lambda heading: heading[0])
        return self._headings[at - 1][1] if at else ""

    @cached_property
    def _headings(self) -> list[tuple[int, str]]:
        return [(found.start(), found[2]) for found in _HEADING_OR_CODE.finditer(self.text) if found[2]]


class Rejected(Exception):
    """A file gives no document. One that is `transient` may do so next time, and is not remembered."""

    def __init__(self, reason: str, detail: str, transient: bool = False) -> None:
        super().__init__(reason, detail, transient)
        self.reason, self.detail, self.transient = reason, detail, transient


def require_size(size: int, max_megabytes: float) -> None:
    if not size:
        raise Rejected("empty", "0 bytes")
    if size > max_megabytes * 1e6:
        raise Rejected("too_large", f"{size / 1e6:,.3f} MB; documents.max_megabytes is {max_megabytes:g}")


class Unfinished(Exception):
    """OCR of a long scan has used up one turn. The pages read so far are kept, and the next turn goes on."""


def write_documents(corpus: Path, documents: Iterable[Document]) -> None:
    """Write them in files of bounded size, so that neither writer nor reader holds the corpus."""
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
        }
    )
    (corpus / "documents").mkdir()
    for number, part in enumerate(_parts(documents)):
        rows = pa.Table.from_pylist([vars(document) for document in part], schema)
        pq.write_table(rows, corpus / "documents" / f"part-{number:05}.parquet", compression="zstd")


def read_documents(corpus: Path) -> Iterator[Document]:
    """Every document of a `pdf_corpus` folder, in the order of their ids."""
    import pyarrow.parquet as pq

    for path in sorted((corpus / "documents").glob("*.parquet")):
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_ROWS_PER_BATCH):
                yield from (Document(**row) for row in batch.to_pylist())


def text_lengths(corpus: Path) -> dict[str, int]:
    """Return the number of characters of each document of a `pdf_corpus` folder, by its id."""
    return {document.id: len(document.text) for document in read_documents(corpus)}


def _parts(documents: Iterable[Document]) -> Iterator[list[Document]]:
    part, characters = [], 0
    for document in documents:
        part.append(document)
        characters += len(document.text)
        if characters >= _CHARACTERS_PER_FILE:
            yield part
            part, characters = [], 0
    if part:
        yield part
