"""The corpus's files, for the build that writes them and the builds that read them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

_CHARACTERS_PER_FILE = 16_000_000
_ROWS_PER_BATCH = 16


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

    def page_at(self, offset: int) -> int:
        """The page, from 1, of a character of the text."""
        return max(bisect_right(self.page_starts, offset), 1)


class Rejected(Exception):
    """A file gives no document. One that is `passing` may do so next time, and is not remembered."""

    def __init__(self, reason: str, detail: str, passing: bool = False) -> None:
        super().__init__(reason, detail, passing)
        self.reason, self.detail, self.passing = reason, detail, passing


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
        }
    )
    (corpus / "documents").mkdir()
    for number, part in enumerate(_parts(documents)):
        rows = pa.Table.from_pylist([asdict(document) for document in part], schema)
        pq.write_table(rows, corpus / "documents" / f"part-{number:05}.parquet", compression="zstd")


def read_documents(corpus: Path) -> Iterator[Document]:
    """Every document of a `pdf_corpus` folder, in the order of their ids."""
    import pyarrow.parquet as pq

    for path in sorted((corpus / "documents").glob("*.parquet")):
        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(_ROWS_PER_BATCH):
                yield from (Document(**row) for row in batch.to_pylist())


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
