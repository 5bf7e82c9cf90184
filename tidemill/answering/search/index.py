"""The index's folder: its documents, their passages and terms, and the passages' vectors."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from tidemill.answering.search.vectors import Allowed, VectorIndex
from tidemill.answering.search.words import WordIndex, writing_words
from tidemill.core.files import digest_of
from tidemill.core.settings import Record
from tidemill.core.store.versioned import Versioned
from tidemill.data.documents.corpus import Document
from tidemill.data.retrieval.terms import terms_of
from tidemill.data.search_passages import Passage, cut, identity_of

CATALOGUE, WORDS, VECTORS, EMBEDDER_FOLDER = "documents.json", "words", "vectors", "embedder"


class IndexedDocument(Record):
    """A document as the index knows it. Its passages have the numbers from `first` on."""

    id: str
    source: str
    identity: str
    """Its title and name, which stand before each of its passages when a model reads them."""
    language: str
    format: str
    digest: str
    """Of all that the corpus said of it, which another reader or mask may change while its id stays."""
    first: int
    passages: int

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + self.passages)


class Catalogue(Versioned):
    """The documents of an index, in the order of their passages."""

    documents: list[IndexedDocument] = []


@dataclass(frozen=True)
class Index:
    """An index that is open for searching. It stays usable if its folder is deleted."""

    documents: Sequence[IndexedDocument]
    words: WordIndex
    vectors: VectorIndex | None

    @classmethod
    def open(cls, folder: Path) -> Self:
        vectors = VectorIndex.open(folder / VECTORS) if any(folder.glob(f"{VECTORS}/*")) else None
        return cls(Catalogue.read(folder / CATALOGUE).documents, WordIndex(folder / WORDS), vectors)

    @cached_property
    def by_id(self) -> dict[str, IndexedDocument]:
        return {each.id: each for each in self.documents}

    @cached_property
    def languages(self) -> list[str]:
        return sorted({each.language for each in self.documents})

    def document_of(self, number: int) -> IndexedDocument:
        """Return the document that has the passage with this number."""
        return self.documents[bisect_right(self.documents, number, key=lambda each: each.first) - 1]

    def passages_of(self, document: IndexedDocument) -> list[Passage]:
        return self.words.passages(document.numbers)

    def allowing(self, ids: Collection[str]) -> Allowed:
        """Return, for each passage, whether it belongs to one of these documents."""
        allowed = np.zeros(len(self.words), bool)
        for id in ids:
            numbers = self.by_id[id].numbers
            allowed[numbers.start : numbers.stop] = True
        return allowed


def cut_documents(
    documents: Iterable[Document], passage_words: int
) -> Iterator[tuple[IndexedDocument, Sequence[Passage]]]:
    """Yield each document with its passages, as `add_documents` takes them."""
    for each in documents:
        identity, passages = identity_of(each.source, each.title), cut(each, passage_words)
        known = {name: getattr(each, name) for name in ("id", "source", "language", "format")}
        yield (
            IndexedDocument(
                **known, identity=identity, digest=digest_of_document(each), first=0, passages=len(passages)
            ),
            passages,
        )


def digest_of_document(document: Document) -> str:
    """Return a digest that changes whenever the document's entry in an index would."""
    names = ("source", "title", "language", "text", "page_starts", "sections", "places")
    return digest_of([getattr(document, name) for name in names])[:24]


def add_documents(folder: Path, documents: Iterable[tuple[IndexedDocument, Sequence[Passage]]]) -> None:
    """Add documents and their passages to the index in the folder, or start one there. It writes no vectors."""
    folder.mkdir(exist_ok=True)
    known = list(Catalogue.read(folder / CATALOGUE).documents) if (folder / CATALOGUE).exists() else []
    with writing_words(folder / WORDS) as words:
        for document, passages in documents:
            known.append(document.model_copy(update={"first": known[-1].numbers.stop if known else 0}))
            identity_terms = terms_of(document.identity, document.language)
            for number, passage in zip(known[-1].numbers, passages, strict=True):
                words.add(number, passage, terms_of(passage.text, document.language), identity_terms)
    Catalogue(documents=known).write(folder / CATALOGUE)
