"""From a question to passages: BM25 and the vectors find candidates together, and the reranker has its say."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tidemill.answering.models.embedders import Embedder
from tidemill.answering.models.rerankers import Reranker
from tidemill.answering.models.vocabulary import knows_language
from tidemill.answering.search.index import Index, IndexedDocument
from tidemill.answering.search.relevance import is_relevant
from tidemill.answering.search.weights import Weights
from tidemill.answering.settings import SearchSettings
from tidemill.data.retrieval.terms import refers_back, telling_terms, terms_of
from tidemill.data.search_passages import Passage

# All scores are in BM25's points.
_POINTS_PER_DEVIATION = 2.4
_POINTS_PER_LOGIT = 2.0
_POINTS_OF_A_NAME = 4.0
_POOL = 100


@dataclass(frozen=True)
class Hit:
    """A passage that was found, with its document and its score."""

    number: int
    passage: Passage
    document: IndexedDocument
    score: float
    widened_to: tuple[int, ...] = ()
    """The numbers of the passages that it has been joined with, its own among them."""

    @property
    def numbers(self) -> tuple[int, ...]:
        """The numbers of all the passages whose text it has."""
        return self.widened_to or (self.number,)

    @property
    def place(self) -> tuple[str, int]:
        """Its document's name and its page."""
        return self.document.source, self.passage.page

    @property
    def quoted(self) -> str:
        """The passage as a model reads it, under the identity of its document."""
        return f"{self.document.identity}\n{self.passage.text}"


@dataclass(frozen=True)
class Found:
    """The result of one search."""

    hits: Sequence[Hit]
    """Best first: the candidates as reranked, and after them the rest of the first stage's."""
    candidates: Sequence[Hit]
    """What the reranker was given, in the first stage's order."""
    relevant: bool
    """Whether any of the passages seems to bear on the question."""

    def pages(self, count: int) -> list[Hit]:
        """Return the best passage of each of the best pages."""
        best: dict[tuple[str, int], Hit] = {}
        for hit in self.hits:
            best.setdefault(hit.place, hit)
        return list(best.values())[:count]


@dataclass(frozen=True)
class Search:
    """An index with the models that search it. Without models it searches by words alone."""

    index: Index
    settings: SearchSettings
    embedder: Embedder | None = None
    """The one that made the index's vectors."""
    reranker: Reranker | None = None
    plain: bool = False
    """For a baseline: plain stemmed BM25, or with an embedder its vectors alone."""

    def find(
        self, question: str, names: Mapping[str, str] | None = None, earlier: Sequence[str] = (), depth: int = 0
    ) -> Found:
        """Search the documents that `names` lists by id, under those names; or else all of them.

        `earlier` are the conversation's questions before this one. `depth` is how many hits are wanted at least.
        """
        weights = Weights.plain(question, self.index) if self.plain else Weights.of(question, self.index)
        for before in reversed(earlier):
            weights = weights.inheriting(Weights.of(before, self.index))
        if not earlier:
            return self._find(question, weights, names, depth)
        searches = [
            partial(self._find, question, weights),
            partial(self._find_with_subject, question, earlier, weights),
        ]
        first, second = reversed(searches) if refers_back(question) else searches
        found = first(names, depth)
        if found.relevant:
            return found
        other = second(names, depth)
        return other if other.relevant else found

    def _find_with_subject(
        self, question: str, earlier: Sequence[str], weights: Weights, names: Mapping[str, str] | None, depth: int
    ) -> Found:
        """Search for a follow-up together with the last question that stood by itself."""
        subject = next((each for each in reversed(earlier) if not refers_back(each)), earlier[-1])
        together = f"{subject} {question}"
        replaced = Weights.of(subject, self.index).bonuses.keys() - weights.bonuses.keys()
        terms = {term: each for term, each in Weights.of(together, self.index).terms.items() if term not in replaced}
        found = self._find(together, Weights(terms, weights.bonuses), names, depth)
        # The old question alone would make its passages relevant, so they must have something of the new one too.
        own_words = len(telling_terms(question, "und") - weights.bonuses.keys())
        if (refers_back(question) and own_words <= 1) or is_relevant(
            question, _best_texts(found.hits), None, self.index
        ):
            return found
        return replace(found, relevant=False)

    def _find(self, question: str, weights: Weights, names: Mapping[str, str] | None, depth: int) -> Found:
        among = None if names is None or self.index.by_id.keys() <= names.keys() else self.index.by_id.keys() & names
        count = max(depth, self.settings.candidates)
        scores, by_words = self._first_stage(question, weights, among, max(count, _POOL))
        ranked = sorted(scores, key=lambda number: (-scores[number], number))
        assured = by_words[: min(self.settings.word_candidates, self.settings.candidates)] if self.reranker else []
        chosen = {*list(dict.fromkeys([*assured, *ranked]))[: self.settings.candidates]}
        numbers = sorted(ranked, key=lambda number: number not in chosen)[:count]
        hits = [
            Hit(number, passage, self._named(number, names), scores[number])
            for number, passage in zip(numbers, self.index.words.passages(numbers), strict=True)
        ]
        candidates, rest, best_logit = hits[: len(chosen)], hits[len(chosen) :], None
        if self.reranker and candidates and knows_language(self.reranker.tokenizer, question):
            # A title tells the reranker whose figures these are, but distracts it if the question names no document.
            named = max(weights.bonuses.values(), default=0) >= _POINTS_OF_A_NAME
            texts = [f"{hit.document.identity}\n" * named + hit.passage.gist for hit in candidates]
            logits = np.nan_to_num(self.reranker.scores(question, texts))
            best_logit = float(logits.max())
            points = _POINTS_PER_LOGIT * (logits - logits.min())  # so that none falls below those that were not read
            rescored = (
                replace(hit, score=hit.score + float(more)) for hit, more in zip(candidates, points, strict=True)
            )
            hits = sorted([*rescored, *rest], key=lambda hit: -hit.score)
        relevant = is_relevant(question, _best_texts(hits), best_logit, self.index)
        return Found(hits, candidates, relevant)

    def _first_stage(
        self, question: str, weights: Weights, among: Collection[str] | None, pool: int
    ) -> tuple[dict[int, float], list[int]]:
        """Return the fused score of each passage that words or vectors found, and the best by words alone."""
        words, vectors = self.index.words, self.index.vectors
        scores = words.best(weights.terms, weights.bonuses, pool, documents=among)
        by_words = list(scores)
        if not (self.embedder and vectors and (self.plain or knows_language(self.embedder.tokenizer, question))):
            return scores, by_words
        (query,) = self.embedder.embed("query", [question])
        near = vectors.nearest(query, pool, None if among is None else self.index.allowing(among)).tolist()
        if self.plain:
            return dict(zip(near, vectors.cosines(query, np.array(near, int)).tolist(), strict=True)), []
        if named := self._most_named(weights, by_words):
            near += vectors.nearest(query, pool, self.index.allowing(named)).tolist()
        others = sorted(set(near) - scores.keys())
        scores |= dict.fromkeys(others, 0.0) | words.best(weights.terms, weights.bonuses, len(others), numbers=others)
        deviations = vectors.standard_scores(query, np.array(list(scores), int)).tolist()
        fused = zip(scores.items(), deviations, strict=True)
        return {number: score + _POINTS_PER_DEVIATION * each for (number, score), each in fused}, by_words

    def _most_named(self, weights: Weights, numbers: Sequence[int]) -> list[str]:
        """Return the ids of the documents, among those of these passages, that the question names most surely."""
        documents = {each.id: each for each in map(self.index.document_of, numbers)} if weights.bonuses else {}
        points = {id: weights.bonus_for(terms_of(each.identity, each.language)) for id, each in documents.items()}
        return [id for id, each in points.items() if each == max(points.values()) > 0]

    def _named(self, number: int, names: Mapping[str, str] | None) -> IndexedDocument:
        document = self.index.document_of(number)
        renamed = names and names[document.id] != document.source
        return document.model_copy(update={"source": names[document.id]}) if names and renamed else document


def _best_texts(hits: Sequence[Hit]) -> list[tuple[str, str]]:
    return [(hit.quoted, hit.document.language) for hit in hits[:10]]
