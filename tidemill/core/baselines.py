"""Pairing a product's metrics with those of its baseline, for the report."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from tidemill.core.gates import Metrics
from tidemill.core.views import figures

Point = tuple[float, float]
"""A model's size in megabytes and its quality, as a point in the report's plot."""
_PREFIXES = ("base_", "original_", "fp32_", "native_")
_NO_PAIRS = ("answers", "parameters")  # counts that only look like a figure and its baseline's


class Pair(NamedTuple):
    """One figure of the product, and the same figure of its baseline if that has one."""

    ours: float
    baseline: float | None


@dataclass(frozen=True)
class Baseline:
    """What a product is measured against, and where the two sets of figures lie in its metrics."""

    name: str = "baseline"
    quality: str = ""
    """What the plot of size against quality calls the quality."""
    sizes: Callable[[Metrics], dict[str, Point]] = lambda _: {}
    """Returns the points of that plot: the baseline's under "baseline", and each variant's under its name."""
    more_pairs: Callable[[Metrics], Iterator[tuple[str, Pair]]] = lambda _: iter(())
    """Yields the figures whose baseline cannot be told from their names."""
    remedy: str = ""
    """How the user names a baseline, for a product that has none by default."""

    def pairs(self, metrics: Metrics) -> dict[str, Pair]:
        """Return each figure that has a baseline, by name. `base_loss` is the baseline of `loss`, at any depth."""
        flat, pairs = numbers(metrics), {}
        for name, value in flat.items():
            path, dot, last = name.rpartition(".")
            for prefix in _PREFIXES if last not in _NO_PAIRS else ():
                baseline = flat.get(f"{path}{dot}{prefix}{last}")
                if baseline is not None:
                    pairs[name] = Pair(value, baseline)
        with suppress(KeyError, TypeError):  # not evaluated, or a figure that was not finite
            pairs.update(self.more_pairs(metrics))
        points = self.points(metrics)
        if reference := points.pop("baseline", None):
            pairs |= {f"size in MB {name}".strip(): Pair(size, reference[0]) for name, (size, _) in points.items()}
        return pairs

    def points(self, metrics: Metrics) -> dict[str, Point]:
        """Return the points of the plot of size against quality, or none if a metric is missing."""
        try:
            return {name: (float(size), float(quality)) for name, (size, quality) in self.sizes(metrics).items()}
        except (KeyError, TypeError):
            return {}


def numbers(metrics: Metrics) -> dict[str, float]:
    """Return the numbers among nested metrics, under dotted names."""
    return {name: each for name, each in figures(metrics).items() if not isinstance(each, str | bool)}


def compressed_sizes(size: str, baseline: str) -> Callable[[Metrics], dict[str, Point]]:
    """Return `Baseline.sizes` for a compressed model, given the metrics of its bytes and of its original's nDCG."""

    def sizes(metrics: Metrics) -> dict[str, Point]:
        megabytes = metrics[size] / 1e6
        return {"baseline": (megabytes / metrics["size_ratio"], metrics[baseline]), "": (megabytes, metrics["ndcg"])}

    return sizes
