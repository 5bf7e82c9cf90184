"""The evaluation of `int8_onnx`: the saved file against fp32, on the gates' part of the benchmark."""

from functools import partial
from typing import Any

import numpy as np

from tidemill.core.build import Outcome, Work
from tidemill.core.views import Table, table
from tidemill.data.retrieval.beir import read_beir
from tidemill.data.retrieval.metrics import mean, paired_interval
from tidemill.products.reranker.graphs import MODEL, Array, size_of
from tidemill.products.reranker.ranking import Shortlists, spearman, top1_agreement
from tidemill.products.reranker.runtime import PairTokenizer, batch_effect, session_of, speedup
from tidemill.products.reranker.settings import EvaluationSettings

_ROUNDS = 3
_BATCH_PROBES = 8
_QUERIES_SHOWN = 5


def evaluate(settings: EvaluationSettings, work: Work) -> Outcome:
    """Compare the INT8 model with fp32 on the test queries: ranking, size, speed and dependence on the batch."""
    candidate, fp32 = work.inputs["candidate"], work.inputs["fp32_onnx"]
    tokenizer = PairTokenizer(candidate.path, settings.max_length)
    test = Shortlists.of(read_beir(work.inputs["retrieval_benchmark"].path), settings.test_queries, settings.candidates)
    ours, theirs = partial(session_of, candidate), partial(session_of, fp32)
    size_ratio = size_of(candidate.path / MODEL) / size_of(fp32.path / MODEL)
    metrics: dict[str, Any] = {"queries": len(test.candidates), "size_ratio": size_ratio}
    if not test.candidates:
        return Outcome(metrics | {"summary": "no test queries", "batch_effect": None, "speedup": None})

    scores, reference = (
        test.score(opened(settings.threads), tokenizer, settings.batch_size, partial(work.progress, label))
        for label, opened in (("reranking with INT8", ours), ("reranking with fp32", theirs))
    )
    correlations, ndcg, fp32_ndcg = spearman(scores, reference), test.ndcg(scores), test.ndcg(reference)
    timed = tokenizer.batches(test.sample(settings.speed_pairs), settings.batch_size)
    threads = settings.speed_threads
    metrics |= {
        "spearman": mean(correlations),
        "top1_agreement": top1_agreement(scores, reference),
        "ndcg": mean(ndcg),
        "fp32_ndcg": mean(fp32_ndcg),
        "ndcg_drop": paired_interval(fp32_ndcg, ndcg)._asdict(),
        "largest_score_error": float(np.abs(scores - reference).max()),
        "batch_effect": batch_effect(ours(settings.threads), tokenizer, test.sample(_BATCH_PROBES)),
        "speedup": speedup(ours(threads), theirs(threads), timed, threads, _ROUNDS),
    }
    summary = (
        "Spearman {spearman:.4f} on {queries:,} queries, {size_ratio:.1%} of the size, {speedup:.1f} times as fast"
    )
    views = {"queries_that_moved_most": _moved_most(test, correlations, scores, reference)}
    return Outcome(metrics | {"summary": summary.format_map(metrics)}, views=views)


def _moved_most(test: Shortlists, correlations: Array, scores: Array, reference: Array) -> Table:
    queries = list(test.candidates)

    def first(row: int, by: Array) -> str:
        return test.benchmark.corpus[test.candidates[queries[row]][by[row].argmax()]][:200]

    return table(
        {
            "query": test.benchmark.queries[queries[row]],
            "Spearman": float(correlations[row]),
            "first by fp32": first(row, reference),
            "first by INT8": first(row, scores),
        }
        for row in np.argsort(correlations, kind="stable")[:_QUERIES_SHOWN]
    )
