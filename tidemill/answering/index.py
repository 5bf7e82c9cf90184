"""The index's files: passages and their words in SQLite, and beside them a vector for each."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tidemill.data.documents.corpus import Document
from tidemill.data.retrieval.bm25 import terms
from tidemill.data.retrieval.passages import Passage, by_page

PASSAGES, VECTORS = "passages.sqlite", "vectors.npy"

# SQLite's own tokenizers break words at combining marks, and cannot part scripts without spaces.
# It is given `terms` between spaces instead, which `ascii` leaves as they are.
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA user_version = 1;
CREATE TABLE passages (number INTEGER PRIMARY KEY, text TEXT, document TEXT, source TEXT, page INTEGER);
CREATE INDEX by_document ON passages (document);
CREATE VIRTUAL TABLE words USING fts5 (terms, content = '', tokenize = 'ascii');
"""


@dataclass(frozen=True)
class Index:
    """Passages are numbered from 0, a document after another, as the rows of the vectors are."""

    database: sqlite3.Connection

    @classmethod
    def of(cls, documents: Iterable[Document], passage_words: int, folder: Path | None = None) -> Self:
        """Written into the folder; without one, into a file that goes when it is closed."""
        database = sqlite3.connect(folder / PASSAGES if folder else "")
        database.executescript(_SCHEMA)
        passages = (passage for document in documents for passage in by_page(document, passage_words))
        with database:
            for number, each in enumerate(passages):
                row = number, each.text, each.document, each.source, each.page
                database.execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", row)
                database.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", (number, " ".join(terms(each.text))))
        return cls(database)

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(sqlite3.connect(f"{(folder / PASSAGES).absolute().as_uri()}?immutable=1", uri=True))

    def close(self) -> None:
        self.database.close()

    def __getitem__(self, number: int) -> Passage:
        query = "SELECT text, '', document, source, page FROM passages WHERE number = ?"
        return Passage(*self.database.execute(query, (int(number),)).fetchone())

    def spans(self) -> dict[str, range]:
        """The numbers of each document's passages, in order."""
        query = "SELECT document, min(number), max(number) FROM passages GROUP BY document ORDER BY 2"
        return {document: range(first, last + 1) for document, first, last in self.database.execute(query)}

    def by_words(self, question: str) -> Iterator[int]:
        """The passages that share a word with the question, best first by BM25."""
        if any_word := " OR ".join(f'"{term}"' for term in terms(question)):
            found = self.database.execute("SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank", (any_word,))
            yield from (number for (number,) in found)
