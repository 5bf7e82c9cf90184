"""Working out a chart's coordinates. The template draws it as SVG, in the page's own colours and type."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

from matplotlib.ticker import MaxNLocator
from more_itertools import chunked

from tidemill.core.views import Chart, shown

WIDTH, HEIGHT = 400, 200
LEFT, RIGHT, TOP, BOTTOM = 64, WIDTH - 16, 10, HEIGHT - 38
_MOST_POINTS, _MOST_DOTS = 400, 16


@dataclass(frozen=True)
class Series:
    """One line or set of dots in a plot."""

    name: str
    points: list[tuple[float, float, str]]
    """Each point's x and y in the picture, and its values as text."""
    line: bool
    dots: bool


@dataclass(frozen=True)
class Plot:
    """A chart in the picture's coordinates, ready for the template to draw as SVG."""

    title: str
    x: str
    y: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]


def plot(title: str, chart: Chart) -> Plot | None:
    """Return the chart laid out for drawing, or None if it has no finite point."""
    finite = {name: [p for p in points if all(map(math.isfinite, p))] for name, points in chart.series.items()}
    everything = [point for points in finite.values() for point in points]
    if not everything:
        return None
    xs, ys = zip(*everything, strict=True)
    line = chart.style == "line"
    place_x, x_ticks = _axis(xs if line else (0, *xs), LEFT, RIGHT, integers=all(x == int(x) for x in xs))
    place_y, y_ticks = _axis(ys, BOTTOM, TOP, integers=False)
    series = [
        Series(
            name,
            [(place_x(x), place_y(y), f"{shown(x)}, {shown(y)}") for x, y in _thinned(points)],
            line=line,
            dots=not line or len(points) <= _MOST_DOTS,
        )
        for name, points in finite.items()
        if points
    ]
    return Plot(title, chart.x, chart.y, x_ticks, y_ticks, series)


def _axis(
    values: Sequence[float], start: int, end: int, integers: bool
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """Return a function from a value to its coordinate, and the coordinate and the label of each tick."""
    low, high = min(values), max(values)
    # The axis spans at least a tenth of the values' size, or mere noise would look like a large change.
    room = 0 if integers and high > low else max(0.1 * max(abs(low), abs(high)) - (high - low), 0) / 2
    if low == high == 0:
        high = 1
    ticks = list(map(float, MaxNLocator(5, steps=[1, 2, 5, 10], integer=integers).tick_values(low - room, high + room)))

    def place(value: float) -> float:
        return round(start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    return place, [(place(tick), shown(round(tick, 12) + 0.0)) for tick in ticks]


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Return fewer points of a long series: the lowest and the highest of each stretch, so that a spike stays."""
    size = math.ceil(len(points) / _MOST_POINTS)
    if size <= 2:
        return points
    kept = []
    for stretch in chunked(points, size):
        kept += sorted({min(stretch, key=itemgetter(1)), max(stretch, key=itemgetter(1))})
    return kept
