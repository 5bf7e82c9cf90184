"""The passages and their terms in tantivy, which scores them by BM25."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tantivy
from tantivy import Occur, Query

from tidemill.data.search_passages import Passage

_WRITER_BYTES = 128_000_000


def _schema() -> tantivy.Schema:
    """The terms come stemmed and between spaces, since tantivy's own analysers know too few scripts."""
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("number", indexed=True, fast=True)
    builder.add_text_field("document", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("text", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("identity", tokenizer_name="whitespace", index_option="basic")
    builder.add_bytes_field("passage", stored=True)
    return builder.build()


_SCHEMA = _schema()


class WordWriter:
    """Adds passages to a word index."""

    def __init__(self, writer: tantivy.IndexWriter) -> None:
        self._writer = writer

    def add(self, number: int, passage: Passage, terms: Iterable[str], identity_terms: Iterable[str]) -> None:
        entry = tantivy.Document(document=passage.document, text=" ".join(terms), identity=" ".join(identity_terms))
        entry.add_unsigned("number", number)
        entry.add_bytes("passage", json.dumps(vars(passage), ensure_ascii=False).encode(errors="replace"))
        self._writer.add_document(entry)


@contextmanager
def writing_words(folder: Path) -> Iterator[WordWriter]:
    """Add to the folder's word index, or start one. tantivy writes new files, and changes none of the old ones."""
    folder.mkdir(exist_ok=True)
    index = tantivy.Index(_SCHEMA, str(folder))
    index.config_reader("manual")  # or a thread would watch the folder, and put a lock there at any time
    writer = index.writer(_WRITER_BYTES, 1)
    yield WordWriter(writer)
    writer.commit()
    writer.wait_merging_threads()
    for lock in folder.glob(".*.lock"):
        lock.unlink()


class WordIndex:
    """A word index that is open for searching. Any number of threads may share it."""

    def __init__(self, folder: Path) -> None:
        # tantivy takes a lock in the folder that it opens, and an artifact's folder is never written to.
        # Its watching thread may still take one while the links are being removed.
        with TemporaryDirectory(prefix="tidemill-", ignore_cleanup_errors=True) as links:
            for path in folder.absolute().iterdir():
                Path(links, path.name).symlink_to(path)
            index = tantivy.Index.open(links)
            index.config_reader("manual")
            self._searcher = index.searcher()

    def __len__(self) -> int:
        return self._searcher.num_docs

    def passages(self, numbers: Sequence[int]) -> list[Passage]:
        """Return the passages with these numbers, in that order."""
        addresses = [address for _, address in self._hits(_any_number(numbers), len(numbers))]
        stored: list[Any] = [self._searcher.doc(address).get_first("passage") for address in addresses]
        by_number = dict(zip(self._numbers(addresses), stored, strict=True))
        return [Passage(**json.loads(by_number[number])) for number in numbers]

    def count(self, *, text: str = "", identity: str = "") -> int:
        """Return how many passages have a term in their text, or in their document's identity, or both."""
        if not (text and identity):
            return self._searcher.doc_freq("text" if text else "identity", text or identity)
        both = Query.boolean_query([(Occur.Must, _term("text", text)), (Occur.Must, _term("identity", identity))])
        return int(self._searcher.search(both, 1).count)  # type: ignore[attr-defined]

    def rarity(self, term: str) -> float:
        """Return the term's inverse document frequency."""
        return inverse_frequency(self.count(text=term), len(self))

    def best(
        self,
        weights: Mapping[str, float],
        bonuses: Mapping[str, float],
        count: int,
        *,
        documents: Collection[str] | None = None,
        numbers: Sequence[int] | None = None,
    ) -> dict[int, float]:
        """Return the scores of the best passages by number, best first, among certain documents or numbers if given.

        A score is BM25 with each term's share multiplied by its weight, plus the bonus of each term that the identity
        of the passage's document has.
        """
        scoring = [Query.boost_query(_term("text", term), weight) for term, weight in weights.items()]
        scoring += [Query.const_score_query(_term("identity", term), bonus) for term, bonus in bonuses.items()]
        clauses = [(Occur.Must, Query.boolean_query([(Occur.Should, each) for each in scoring]))]
        if documents is not None:
            among = Query.term_set_query(_SCHEMA, "document", list(documents))
            clauses.append((Occur.Must, Query.const_score_query(among, 0)))
        if numbers is not None:
            clauses.append((Occur.Must, Query.const_score_query(_any_number(numbers), 0)))
        hits = self._hits(Query.boolean_query(clauses), count) if scoring else []
        return dict(zip(self._numbers([address for _, address in hits]), (score for score, _ in hits), strict=True))

    def _hits(self, query: Query, count: int) -> list[tuple[float, tantivy.DocAddress]]:
        return list(self._searcher.search(query, count, count=False).hits) if count else []

    def _numbers(self, addresses: list[tantivy.DocAddress]) -> list[int]:
        return [int(number or 0) for number in self._searcher.fast_field_values("number", addresses)]


def inverse_frequency(having: int, total: int) -> float:
    """Return BM25's weight for a term that so many passages have, out of a total."""
    return math.log(1 + (total - having + 0.5) / (having + 0.5))


def _term(field: str, term: str) -> Query:
    return Query.term_query(_SCHEMA, field, term, "freq" if field == "text" else "basic")


def _any_number(numbers: Sequence[int]) -> Query:
    return Query.term_set_query(_SCHEMA, "number", [int(number) for number in numbers])
