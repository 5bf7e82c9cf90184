"""From questions to passages: retrieve by vectors or by BM25, then rerank."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tidemill.answering.index import Index
from tidemill.answering.models import Embedder, Reranker
from tidemill.answering.settings import AskingSettings
from tidemill.data.retrieval.nearest import Vectors, nearest
from tidemill.data.retrieval.passages import Passage


class Dense(NamedTuple):
    embedder: Embedder
    vectors: Vectors
    numbers: Sequence[int]
    """The passage of each row."""


@dataclass(frozen=True)
class Search:
    index: Index
    among: Container[str]
    """The ids of the documents that may be found."""
    settings: AskingSettings
    dense: Dense | None = None
    reranker: Reranker | None = None

    def retrieve(self, questions: Sequence[str]) -> Iterator[list[Passage]]:
        """For each question its candidates, the retriever's best first."""
        most = self.settings.candidates
        if not self.dense:
            yield from (self._first(most, self.index.by_words(question)) for question in questions)
            return
        embedder, vectors, numbers = self.dense
        for question, rows in zip(questions, nearest(embedder.of_questions(questions), vectors), strict=True):
            found = self._first(most, (numbers[row] for row in rows))
            # An embedder blurs the names and numbers that it has never met. Only a reranker can weigh the two lists.
            by_words = self._first(self.settings.word_candidates if self.reranker else 0, self.index.by_words(question))
            yield list(dict.fromkeys([*found, *by_words]))

    def order(self, question: str, candidates: list[Passage]) -> list[Passage]:
        return self.reranker.order(question, candidates) if self.reranker else candidates

    def _first(self, count: int, numbers: Iterable[int]) -> list[Passage]:
        passages = (self.index[number] for number in numbers)
        return list(islice((each for each in passages if each.document in self.among), count))
