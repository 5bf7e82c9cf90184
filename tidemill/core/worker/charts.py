"""Drawing a chart as a picture."""

from pathlib import Path

from tidemill.core.views import Chart


def draw(chart: Chart, path: Path) -> None:
    """Save the chart as a PNG file."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, points in chart.series.items():
        axes.plot(
            [x for x, _ in points],
            [y for _, y in points],
            label=name.replace("$", r"\$"),
            linestyle="-" if chart.style == "line" else "none",
            marker="o" if chart.style == "scatter" or len(points) < 12 else None,
        )
    axes.set(xlabel=chart.x, ylabel=chart.y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if chart.series:
        figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=100, metadata={"Software": None})
