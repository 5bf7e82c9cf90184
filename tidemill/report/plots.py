"""A chart's geometry. The template draws it as SVG, in the page's own colours and type."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.ticker import MaxNLocator

from tidemill.core.views import Chart, shown

WIDTH, HEIGHT = 400, 200
LEFT, RIGHT, TOP, BOTTOM = 64, WIDTH - 16, 10, HEIGHT - 38
_MOST_POINTS, _MOST_DOTS = 400, 16


@dataclass(frozen=True)
class Series:
    name: str
    points: list[tuple[float, float, str]]
    """Where each lies in the picture, and its values."""
    line: bool
    dots: bool


@dataclass(frozen=True)
class Plot:
    title: str
    x: str
    y: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]


def plot(title: str, chart: Chart) -> Plot | None:
    finite = {name: [p for p in points if all(map(math.isfinite, p))] for name, points in chart.series.items()}
    if not (everything := [point for points in finite.values() for point in points]):
        return None
    xs, ys = zip(*everything, strict=True)
    line = chart.style == "line"
    across, x_ticks = _axis(xs if line else (0, *xs), LEFT, RIGHT, whole=all(x == int(x) for x in xs))
    up, y_ticks = _axis(ys, BOTTOM, TOP, whole=False)
    series = [
        Series(
            name,
            [(across(x), up(y), f"{shown(x)}, {shown(y)}") for x, y in _thinned(points)],
            line=line,
            dots=not line or len(points) <= _MOST_DOTS,
        )
        for name, points in finite.items()
        if points
    ]
    return Plot(title, chart.x, chart.y, x_ticks, y_ticks, series)


def _axis(
    values: Sequence[float], start: int, end: int, whole: bool
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """The place of a value, and round values that span them all."""
    low, high = min(values), max(values)
    # An axis that spans only the noise would make a cliff of it.
    room = 0 if whole and high > low else max(0.1 * max(abs(low), abs(high)) - (high - low), 0) / 2
    if low == high == 0:
        high = 1
    ticks = list(map(float, MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(low - room, high + room)))

    def place(value: float) -> float:
        return round(start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    return place, [(place(tick), shown(round(tick, 12) + 0.0)) for tick in ticks]


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of each stretch its lowest and its highest point, so that a spike stays."""
    size = math.ceil(len(points) / _MOST_POINTS)
    if size <= 2:
        return points
    stretches = (points[start : start + size] for start in range(0, len(points), size))
    return [p for each in stretches for p in sorted({min(each, key=lambda p: p[1]), max(each, key=lambda p: p[1])})]
