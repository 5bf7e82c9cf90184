"""A product's figures as tables and plots: against its baseline, against the last release, and over all releases."""

from collections.abc import Iterator

from tidemill.core.baselines import Baseline, numbers
from tidemill.core.release.ledger import Ledger, Release
from tidemill.core.views import Chart
from tidemill.report.evidence import JudgedArtifact
from tidemill.report.parts import DataTable, in_words, title_of
from tidemill.report.plots import Plot, plot


def comparison_table(baseline: Baseline, label: str, candidate: JudgedArtifact, earlier: Release | None) -> DataTable:
    """Return the table of a product's main figures beside its baseline's and those of an earlier release."""
    before = baseline.pairs(earlier.metrics) if earlier else {}
    rows = []
    for name, (ours, reference) in baseline.pairs(candidate.metrics).items():
        row = {"figure": in_words(name), label: ours, baseline.name: reference}
        row[f"against {baseline.name}"] = _change(ours, reference)
        if earlier:
            theirs = before[name].ours if name in before else None
            row |= {f"v{earlier.version}": theirs, f"against v{earlier.version}": _change(ours, theirs)}
        rows.append(row)
    return DataTable("Against the baseline" + (" and the last release" if earlier else ""), rows, expanded=True)


def size_against_quality(
    baseline: Baseline, label: str, candidate: JudgedArtifact, earlier: Release | None
) -> Plot | None:
    """Return a scatter plot of size against quality for the candidate, its baseline and an earlier release."""
    points = baseline.points(candidate.metrics)
    series = {f"{label} {name}".strip(): [each] for name, each in points.items() if name != "baseline"}
    series[baseline.name] = [points["baseline"]] if points else []
    if earlier:
        theirs = baseline.points(earlier.metrics)
        series[f"v{earlier.version}"] = [each for name, each in theirs.items() if name != "baseline"]
    return plot("Size against quality", Chart(x="MB", y=baseline.quality, series=series, style="scatter"))


def trend_plots(ledger: Ledger, baseline: Baseline) -> Iterator[Plot]:
    """Yield a plot of each main figure over the releases, beside the baseline's as measured for each."""
    charts: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for release in (each for each in ledger.releases if each.state not in ("intended", "abandoned")):
        for name, (ours, reference) in baseline.pairs(release.metrics).items():
            series = charts.setdefault(name, {"release": [], baseline.name: []})
            series["release"].append((release.version, ours))
            if reference is not None:
                series[baseline.name].append((release.version, reference))
    for name, series in charts.items():
        drawn = plot(title_of(name), Chart(x="version", y="", series=series)) if len(series["release"]) > 1 else None
        if drawn:
            yield drawn


def history_table(ledger: Ledger) -> DataTable:
    """Return the table of a product's releases, the newest first, with each gate's figure."""
    rows = [
        {
            "version": f"v{each.version}",
            "state": "current" if each.version == ledger.current else each.state,
            "made": f"{each.created:%Y-%m-%d %H:%M} UTC",
            **{verdict.gate: verdict.figure for verdict in each.verdicts if verdict.figure is not None},
            **({"published at": "\n".join(each.destinations.values())} if each.destinations else {}),
        }
        for each in reversed(ledger.releases)
        if each.digest
    ]
    return DataTable("Releases", rows)


def all_figures_table(label: str, candidate: JudgedArtifact, earlier: Release | None) -> DataTable:
    """Return the table of every numeric metric of the candidate, beside those of an earlier release."""
    before = numbers(earlier.metrics) if earlier else {}
    rows = [
        {"figure": name, label: value} | ({f"v{earlier.version}": before.get(name)} if earlier else {})
        for name, value in numbers(candidate.metrics).items()
    ]
    return DataTable("All figures", rows)


class Change(str):
    """A relative change such as "+3.2%". It is text, but the page aligns it as a number."""


def _change(ours: float, theirs: float | None) -> Change | None:
    return Change(f"{ours / theirs - 1:+.1%}") if theirs else None
