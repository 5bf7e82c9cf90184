"""Measures of ranking quality, and confidence intervals for the difference between two models."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

_RESAMPLES = 2000


class Interval(NamedTuple):
    """A mean with the ends of its 95% confidence interval."""

    mean: float
    low: float
    high: float


def mean(values: Collection[float]) -> float:
    """Return the mean of the values, or NaN if there are none.

    A manifest stores that as null, which no gate accepts.
    """
    return math.fsum(values) / len(values) if len(values) else math.nan


def ndcg(ranking: Sequence[str], labels: Mapping[str, int], k: int = 10) -> float:
    """Return the nDCG@k of one ranking, as trec_eval and BEIR compute it: each passage's gain is its label."""

    def discounted(gains: Iterable[int]) -> float:
        return sum(max(gain, 0) / math.log2(rank + 2) for rank, gain in enumerate(gains))

    ideal = discounted(sorted(labels.values(), reverse=True)[:k])
    return discounted(labels.get(id, 0) for id in ranking[:k]) / ideal if ideal else 0.0


def overlap(ranking: Sequence[Hashable], reference: Sequence[Hashable], k: int = 10) -> float:
    """Return the share of the reference's first `k` results that are also among the ranking's first `k`."""
    return len(set(ranking[:k]) & set(reference[:k])) / len(reference[:k]) if reference else 1.0


def paired_interval(candidate: Sequence[float], baseline: Sequence[float], seed: int = 0) -> Interval:
    """Return the mean of candidate minus baseline over the same queries, with its 95% bootstrap interval."""
    differences = np.array([ours - theirs for ours, theirs in zip(candidate, baseline, strict=True)])
    if differences.size < 2:
        return Interval(*[mean(differences)] * 3)
    from scipy.stats import bootstrap

    options = {"n_resamples": _RESAMPLES, "batch": 100, "method": "percentile", "rng": np.random.default_rng(seed)}
    low, high = bootstrap((differences,), np.mean, **options).confidence_interval
    return Interval(float(differences.mean()), float(low), float(high))
