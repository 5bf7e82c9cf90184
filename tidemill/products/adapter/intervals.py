"""Shares of right answers, and differences between them, with 95% intervals."""

import math
from collections.abc import Mapping, Sequence

Interval = dict[str, float]
"""An estimate under `value`, with the ends of its 95% confidence interval under `low` and `high`."""
_Z = 1.96


def share(right: Sequence[bool]) -> Interval:
    """Return the share of answers that are right, with Wilson's 95% interval."""
    from scipy.stats import binomtest

    if not right:
        return {"value": 0.0, "low": 0.0, "high": 1.0}
    low, high = binomtest(sum(right), len(right)).proportion_ci(method="wilson")
    return {"value": sum(right) / len(right), "low": float(low), "high": float(high)}


def change(before: Sequence[bool], after: Sequence[bool]) -> Interval:
    """Return the change in the share of right answers to the same questions, with Agresti and Min's 95% interval."""
    moves = [new - old for old, new in zip(before, after, strict=True)]
    won, lost, count = moves.count(1) + 0.5, moves.count(-1) + 0.5, len(moves) + 2
    middle, reach = (won - lost) / count, _Z * math.sqrt(won + lost - (won - lost) ** 2 / count) / count
    return {
        "value": sum(moves) / max(len(moves), 1),
        "low": max(middle - reach, -1.0),
        "high": min(middle + reach, 1.0),
    }


def written(interval: Mapping[str, float]) -> str:
    """Format an interval in percent, as in "42% (35% to 49%)"."""
    return f"{interval['value']:.0%} ({interval['low']:.0%} to {interval['high']:.0%})"
