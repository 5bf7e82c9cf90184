"""From questions to passages: retrieve by vectors or by BM25, then rerank."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tidemill.answering.index import Index
from tidemill.answering.models import Embedder, Reranker
from tidemill.retrieval.nearest import Vectors, nearest
from tidemill.retrieval.passages import Passage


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
    dense: Dense | None = None
    reranker: Reranker | None = None

    def __call__(self, questions: Sequence[str], candidates: int) -> Iterator[list[Passage]]:
        """For each question its candidates, best first."""
        for question, numbers in zip(questions, self._retrieve(questions), strict=True):
            passages = (self.index[number] for number in numbers)
            found = list(islice((each for each in passages if each.document in self.among), candidates))
            yield self.reranker.order(question, found) if self.reranker else found

    def _retrieve(self, questions: Sequence[str]) -> Iterable[Iterable[int]]:
        if not self.dense:
            return map(self.index.by_words, questions)
        embedder, vectors, numbers = self.dense
        return ((numbers[row] for row in rows) for rows in nearest(embedder.of_questions(questions), vectors))
