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
    """A benchmark's queries, each with the BM25 candidates to rerank. Scores are arrays of queries by candidates."""

    benchmark: Beir
    candidates: dict[str, list[str]]

    @classmethod
    def of(cls, benchmark: Beir, queries: int, candidates: int) -> "Shortlists":
        """Make shortlists for a fixed sample of the queries. There are none if the corpus has under two passages."""
        chosen = sorted(benchmark.queries, key=digest_of)[: queries if len(benchmark.corpus) > 1 else 0]
        return cls(benchmark, top_k(benchmark.corpus, {id: benchmark.queries[id] for id in chosen}, candidates))

    @property
    def pairs(self) -> list[Pair]:
        """The texts of every query with each of its candidates, query by query."""
        texts = self.benchmark
        return [(texts.queries[query], texts.corpus[id]) for query, ids in self.candidates.items() for id in ids]

    def sample(self, count: int) -> list[Pair]:
        """Return `count` query–passage pairs at even steps through all of them."""
        pairs = self.pairs
        return [pairs[place] for place in np.linspace(0, len(pairs) - 1, min(count, len(pairs)), dtype=int)]

    def score(self, session: Session, tokenizer: PairTokenizer, batch_size: int, progress: Progress) -> Array:
        """Return the model's score of every candidate, as an array of queries by candidates."""
        return score_all(session, tokenizer, self.pairs, batch_size, progress).reshape(len(self.candidates), -1)

    def ndcg(self, scores: Array) -> list[float]:
        """Return each query's nDCG@10 when its candidates are ordered by these scores.

        Ties go against BM25's order, or a model that scores all alike would inherit it.
        """
        orders = np.argsort(scores, axis=1, kind="stable")[:, ::-1]
        lists = zip(self.candidates.items(), orders, strict=True)
        return [ndcg([ids[place] for place in order], self.benchmark.qrels[query]) for (query, ids), order in lists]


def spearman(scores: Array, reference: Array) -> Array:
    """Return each query's rank correlation between the scores and the reference's.

    Scores that are all alike, or NaN, get 0 unless they rank as the reference's do.
    """
    ours, theirs = (rankdata(each, axis=1) - (each.shape[1] + 1) / 2 for each in (scores, reference))
    with np.errstate(invalid="ignore"):
        found = (ours * theirs).sum(axis=1) / np.sqrt((ours**2).sum(axis=1) * (theirs**2).sum(axis=1))
    return np.where((ours == theirs).all(axis=1), 1, np.nan_to_num(found))


def top1_agreement(scores: Array, reference: Array) -> float:
    """Return the share of queries whose top passage is also the reference's. In a tie, all tied ones must be."""
    ours, theirs = (each == each.max(axis=1, keepdims=True) for each in (scores, reference))
    return float(np.mean(ours.any(axis=1) & (ours <= theirs).all(axis=1)))
