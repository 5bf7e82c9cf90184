"""Reranking a benchmark's BM25 candidates, and how far two models agree on the result."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from tidemill.core.files import digest_of
from tidemill.data.retrieval.batching import Progress
from tidemill.data.retrieval.beir import Beir
from tidemill.data.retrieval.bm25 import top_k
from tidemill.data.retrieval.metrics import ndcg
from tidemill.products.reranker.graphs import Array
from tidemill.products.reranker.runtime import Pair, PairTokenizer, Session, score_all


@dataclass(frozen=True)
class Shortlists:
    """Each query with its candidates. Scores for them are an array of queries by candidates."""

    benchmark: Beir
    candidates: dict[str, list[str]]

    @classmethod
    def of(cls, benchmark: Beir, queries: int, candidates: int) -> "Shortlists":
        """A fixed sample of the queries, and none if there are not two passages to put in order."""
        chosen = sorted(benchmark.queries, key=digest_of)[: queries if len(benchmark.corpus) > 1 else 0]
        return cls(benchmark, top_k(benchmark.corpus, {id: benchmark.queries[id] for id in chosen}, candidates))

    @property
    def pairs(self) -> list[Pair]:
        texts = self.benchmark
        return [(texts.queries[query], texts.corpus[id]) for query, ids in self.candidates.items() for id in ids]

    def sample(self, count: int) -> list[Pair]:
        """Pairs from all along the list."""
        pairs = self.pairs
        return [pairs[place] for place in np.linspace(0, len(pairs) - 1, min(count, len(pairs)), dtype=int)]

    def score(self, session: Session, tokenizer: PairTokenizer, batch_size: int, progress: Progress) -> Array:
        return score_all(session, tokenizer, self.pairs, batch_size, progress).reshape(len(self.candidates), -1)

    def ndcg(self, scores: Array) -> list[float]:
        """At 10, for each query. Ties go against BM25's order, or a model that scores all alike would inherit it."""
        orders = np.argsort(scores, axis=1, kind="stable")[:, ::-1]
        lists = zip(self.candidates.items(), orders, strict=True)
        return [ndcg([ids[place] for place in order], self.benchmark.qrels[query]) for (query, ids), order in lists]


def spearman(scores: Array, reference: Array) -> Array:
    """For each query. Scores that are all alike, or not numbers, order nothing and get 0, unless the reference's do."""
    ours, theirs = (rankdata(each, axis=1) - (each.shape[1] + 1) / 2 for each in (scores, reference))
    with np.errstate(invalid="ignore"):
        found = (ours * theirs).sum(axis=1) / np.sqrt((ours**2).sum(axis=1) * (theirs**2).sum(axis=1))
    return np.where((ours == theirs).all(axis=1), 1, np.nan_to_num(found))


def top1_agreement(scores: Array, reference: Array) -> float:
    """The share of queries for which every passage ranked first is one that the reference ranks first."""
    ours, theirs = (each == each.max(axis=1, keepdims=True) for each in (scores, reference))
    return float(np.mean(ours.any(axis=1) & (ours <= theirs).all(axis=1)))
