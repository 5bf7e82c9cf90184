"""Training examples with hard negatives, which BM25 mines. A passage that answers a query too is never its negative."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

from more_itertools import chunked

from tidemill.core.files import digest_of, read_jsonl, write_jsonl
from tidemill.core.store import Artifact
from tidemill.data.instructions.questions import plain_words
from tidemill.data.retrieval.bm25 import Bm25
from tidemill.data.retrieval.terms import telling_terms, terms_of
from tidemill.data.tuning.pool import Target
from tidemill.data.tuning.queries import query_from

_QUERIES_FILE = "trained_queries.jsonl"
QUERIES_OF_A_PASSAGE = 6
_CLUSTER, _MINED, _SHORTLIST = 6, 30, 12
_SAME_STATEMENT = 0.9
_CLEAR_LEAD, _ATTEMPTS = 1.3, 8


class Query(NamedTuple):
    """A query, with the terms that a passage must have to answer it as its own passage does."""

    text: str
    evidence: frozenset[str]


class Batch(NamedTuple):
    """Passages that are hard to tell apart, each with queries for which the others are negatives."""

    passages: list[str]
    queries: list[list[str]]
    also_right: list[list[list[bool]]]
    """For each query of each passage, which other passages of the batch answer it too."""


class Ranking(NamedTuple):
    """A query with its passage, followed by wrong ones, and what BM25 scores each."""

    query: str
    passages: list[str]
    bm25: list[float]


@dataclass
class Miner:
    """Makes examples of the drawn passages, and keeps count of what went into them."""

    targets: Sequence[Target]
    rng: Random
    counts: Counter[str] = field(default_factory=Counter)
    documents: set[str] = field(default_factory=set)
    _questions: set[str] = field(default_factory=set)

    def batches(self, size: int, passes: int) -> Iterator[Batch]:
        """Yield batches for an embedder, in which every passage comes once in each pass."""
        for _ in range(passes):
            order = [at for cluster in self._clusters() for at in cluster]
            for batch in (each for each in chunked(order, size) if len(each) == min(size, len(order))):
                queries = [self._queries(at) for at in batch]
                also_right = [
                    [[other != at and self._answers(other, query) for other in batch] for query in own]
                    for at, own in zip(batch, queries, strict=True)
                ]
                self.counts["false_negatives"] += sum(sum(each) for own in also_right for each in own)
                yield Batch(self._texts(batch), [[query.text for query in own] for own in queries], also_right)

    def rankings(self, size: int, passes: int) -> Iterator[Ranking]:
        """Yield lists of `size` passages for a reranker. A rule's query is kept only if BM25 is in doubt about it."""
        for _ in range(passes):
            order = self.rng.sample(range(len(self.targets)), len(self.targets))
            for at in sorted(order, key=lambda at: not self.targets[at].given and self.rng.random() < 0.5):
                if ranking := self._ranking(at, size):
                    yield ranking

    def write_trained_queries(self, out: Path) -> None:
        """Record the digest of each whole question that was trained on, so that none is ever used to test."""
        write_jsonl(out / _QUERIES_FILE, sorted(self._questions))

    def _clusters(self) -> Iterator[list[int]]:
        """Yield all the passages in small groups: one, its neighbour, and those that BM25 finds for its words."""
        free = set(range(len(self.targets)))
        for at in self.rng.sample(sorted(free), len(free)):
            if at in free:
                beside = [each for each in (at + 1, at - 1) if each in free and self._are_neighbours(at, each)][:1]
                alike = (each for each in self._bm25.best(self._terms[at], _MINED) if each in free)
                cluster = list(dict.fromkeys([at, *beside, *alike]))[:_CLUSTER]
                free -= set(cluster)
                yield cluster

    def _are_neighbours(self, one: int, other: int) -> bool:
        first, second = self.targets[one], self.targets[other]
        return first.document == second.document and abs(first.position - second.position) == 1

    def _queries(self, at: int) -> list[Query]:
        target = self.targets[at]
        given = self.rng.sample(target.given, min(len(target.given), QUERIES_OF_A_PASSAGE // 2))
        by_rules = self.rng.sample(target.by_rules, min(len(target.by_rules), 1))
        queries = [self._whole(at, each) for each in (*given, *by_rules)]
        while len(queries) < QUERIES_OF_A_PASSAGE:
            queries.append(self._by_rule(at, (5, 14), 0.3) if target.phrases else queries[0])
        self._count(at, queries)
        return queries

    def _ranking(self, at: int, size: int) -> Ranking | None:
        target = self.targets[at]
        for _ in range(1 if target.given else _ATTEMPTS):
            query = self._whole(at, self.rng.choice(target.given)) if target.given else self._by_rule(at, (4, 10), 0.5)
            terms = telling_terms(query.text, target.language)
            scores, best = self._bm25.scores(terms), self._bm25.best(terms, _SHORTLIST)
            others = [each for each in best if each != at]
            wrong = [each for each in others if not self._answers(each, query)]
            in_doubt = at in best and wrong and scores[at] <= _CLEAR_LEAD * scores[wrong[0]]
            if wrong and (target.given or in_doubt):
                shortlist = wrong[: 2 * (size - 1) + 1]
                chosen = [at, *self.rng.sample(shortlist, min(size - 1, len(shortlist)))]
                self.counts["false_negatives"] += len(others) - len(wrong)
                self._count(at, [query])
                return Ranking(query.text, self._texts(chosen), scores[chosen].tolist())
        return None

    def _whole(self, at: int, question: str) -> Query:
        """Return a question as a query. Its evidence is the sentence of its passage that has most of its words."""
        target = self.targets[at]
        asked = telling_terms(question, target.language)
        phrases = (frozenset(telling_terms(" ".join(each), target.language)) for each in target.phrases)
        self._questions.add(query_digest(question))
        return Query(question, max(phrases, key=lambda each: len(each & asked), default=self._term_sets[at]))

    def _by_rule(self, at: int, lengths: tuple[int, int], with_subject: float) -> Query:
        target = self.targets[at]
        phrase, subject = self.rng.choice(target.phrases), target.subject if self.rng.random() < with_subject else ()
        text = query_from(phrase, subject, lengths, target.language == "en", self.rng)
        return Query(text, frozenset(telling_terms(" ".join(phrase), target.language)))

    def _answers(self, at: int, query: Query) -> bool:
        repeats_it = len(query.evidence & self._term_sets[at]) >= _SAME_STATEMENT * len(query.evidence)
        return repeats_it or query.text in self.targets[at].given

    def _count(self, at: int, queries: Sequence[Query]) -> None:
        target = self.targets[at]
        author = "teacher" if target.document else "user"
        self.counts.update(f"by_{author if query.text in target.given else 'rules'}" for query in queries)

    def _texts(self, positions: Sequence[int]) -> list[str]:
        self.documents.update(filter(None, (self.targets[at].document for at in positions)))
        return [self.targets[at].text for at in positions]

    @cached_property
    def _terms(self) -> list[list[str]]:
        return [terms_of(each.text, each.language) for each in self.targets]

    @cached_property
    def _term_sets(self) -> list[frozenset[str]]:
        return list(map(frozenset, self._terms))

    @cached_property
    def _bm25(self) -> Bm25:
        return Bm25(self._terms)


def query_digest(query: str) -> str:
    """Return a digest of a query that ignores its letter case and punctuation."""
    return digest_of(plain_words(query))[:16]


def trained_queries(tuned: Artifact) -> set[str]:
    """Return the `query_digest` of each whole question that a model was tuned on."""
    return set(read_jsonl(tuned.path / _QUERIES_FILE))
