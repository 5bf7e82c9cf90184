"""The gate that the embedder and the reranker share."""

from typing import Protocol

from tidemill.core.gates import Finding, Metrics, at_most, gate, too_little
from tidemill.core.views import shown


class RankingLimits(Protocol):
    """The thresholds that a product's settings must have for the `keeps_ndcg` gate."""

    @property
    def min_queries(self) -> int: ...

    @property
    def max_ndcg_drop(self) -> float: ...


@gate()
def keeps_ndcg(metrics: Metrics, limits: RankingLimits) -> Finding:
    """nDCG@10 falls below the uncompressed model's by no more than the tolerance."""
    if too_few := too_few_queries(metrics, limits):
        return too_few
    drop = metrics["ndcg_drop"]
    finding = at_most("fall in nDCG@10", drop["mean"], limits.max_ndcg_drop)
    if drop["mean"] is None:
        return finding
    interval = f"95% interval {shown(drop['low'])} to {shown(drop['high'])} on {metrics['queries']:,} queries"
    return finding.model_copy(update={"text": f"{finding.text}, to {shown(metrics['ndcg'])}; {interval}"})


def too_few_queries(metrics: Metrics, limits: RankingLimits) -> Finding | None:
    """Return a failed finding if the benchmark has fewer queries than the gates need, and otherwise None."""
    if metrics["queries"] >= limits.min_queries:
        return None
    remedy = "Add documents, or name a larger BEIR folder in benchmark.source."
    return too_little("test queries", metrics["queries"], limits.min_queries, remedy)
