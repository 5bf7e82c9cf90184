"""The page's sections as plain data: one for each product, one for answering, one for the documents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tidemill.answering import INDEX, MEASURE
from tidemill.documents import CORPUS
from tidemill.gates import Verdict
from tidemill.project.loading import Project
from tidemill.project.step import Step, with_upstream
from tidemill.release.ledger import Ledger, Release
from tidemill.report.baselines import YARDSTICKS, Yardstick, numbers
from tidemill.report.evidence import Evidence, evidence_of, latest
from tidemill.report.plots import Plot, plot
from tidemill.report.standing import Standing, standing_of
from tidemill.store import Manifest
from tidemill.views import Chart, Table, counted

_MOST_ROWS_UNFOLDED = 8


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: Sequence[Mapping[str, Any]]
    unfolded: bool = False

    @property
    def columns(self) -> list[str]:
        """Those with something in them."""
        named = dict.fromkeys(column for row in self.rows for column in row)
        return [column for column in named if any(row.get(column) not in (None, "") for row in self.rows)]


@dataclass(frozen=True)
class Gates:
    title: str
    verdicts: Sequence[Verdict]
    unfolded: bool = True
    earlier: Release | None = None
    """Its figures stand beside these."""

    def earlier_figure(self, gate: str) -> float | None:
        return next(
            (each.figure for each in (self.earlier.verdicts if self.earlier else ()) if each.gate == gate), None
        )


@dataclass
class Section:
    name: str
    description: str
    standing: Standing | None = None
    lead: str = ""
    """Its line in the overview."""
    summaries: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    comparison: Sheet | None = None
    gates: list[Gates] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    trends: list[Plot] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)

    def show(self, manifest: Manifest, *, unfolded: bool) -> None:
        """Its summary and whatever views it has."""
        self.summaries.append((manifest.key, manifest.metrics.get("summary", "")))
        self.lead = self.lead or self.summaries[-1][1]
        for name, view in manifest.views.items():
            if not isinstance(view, Table):
                self.plots += filter(None, [plot(_title(name), view)])
            elif unfolded:
                first, rest = view.rows[:_MOST_ROWS_UNFOLDED], view.rows[_MOST_ROWS_UNFOLDED:]
                self.sheets += [Sheet(_title(name), first, unfolded=True), Sheet(f"{_title(name)}, continued", rest)]
            else:
                self.sheets.append(Sheet(_title(name), view.rows))


def of_product(project: Project, name: str, step: Step) -> Section:
    shelf, section = project.shelf(step.key), Section(name, step.build.description)
    ledger = shelf.read()
    current = ledger.release(ledger.current)
    released = shelf.artifact(current.version).manifest if current else None
    manifest = latest(project.store, step.key) or released
    same = current if current and manifest and current.digest == manifest.digest else None
    candidate = evidence_of(project, step, manifest, same.metrics if same else {}) if manifest else None
    before = {key: each for key, up in with_upstream(step.upstream).items() if (each := _last(project, up))}
    corpus = latest(project.store, CORPUS.key)
    lost = len(released.documents.keys() - corpus.documents.keys()) if released and corpus else 0
    # The corpus's warnings are told once, in its own section.
    gates_before = [
        v for key, each in before.items() for v in each.verdicts if key != CORPUS.key or v.status == "failed"
    ]
    section.standing = standing_of(step.key, ledger, candidate, gates_before, lost)
    if not candidate:
        return section

    label = f"v{same.version}" if same else "candidate"
    earlier = _previous(ledger, same) if same else current
    yardstick = YARDSTICKS.get(step.key, Yardstick())
    section.comparison = _comparison(yardstick, label, candidate, earlier)
    if yardstick.remedy and yardstick.baseline not in section.comparison.columns:
        section.notes.append(f"It has no baseline. {yardstick.remedy}")
    read = current.sources.get(CORPUS.key) if current else None
    if current and corpus and read and read.fingerprint != corpus.fingerprint:
        section.notes.append(f"The source has been read again since v{current.version} was last checked against it.")
    section.gates = [Gates(f"Gates of {label if same else 'the candidate'}", candidate.verdicts, earlier=earlier)]
    if current and (not same or list(candidate.verdicts) != current.verdicts):
        section.gates.append(Gates(f"Gates of v{current.version}, when it was released", current.verdicts, False))
    for evaluation in candidate.evaluations:
        section.show(evaluation, unfolded=True)
    section.show(candidate.manifest, unfolded=False)
    section.plots += filter(None, [_size_against_quality(yardstick, label, candidate, earlier)])
    for key, each in before.items():
        if key != CORPUS.key:
            section.summaries.append((key, each.manifest.metrics.get("summary", "")))
            troubled = any(verdict.status in ("failed", "warned") for verdict in each.verdicts)
            section.gates += [Gates(f"Gates of {key}", each.verdicts, troubled)] if each.verdicts else []
    section.trends = list(_trends(ledger, yardstick))
    section.sheets += [_history(ledger), _all_figures(label, candidate, earlier)]
    return section


def of_answering(project: Project, step: Step) -> Section | None:
    if not (measured := _last(project, step)):
        return None
    section = Section("answering", step.build.description, gates=[Gates("Gate", measured.verdicts)])
    section.show(measured.manifest, unfolded=True)
    had, index = (
        {name: each.digest for name, each in measured.manifest.inputs.items()},
        latest(project.store, INDEX.key),
    )
    ledgers = {key: project.shelf(key).read() for key in step.releases if "." not in key}
    now = {key: current.digest for key, ledger in ledgers.items() if (current := ledger.release(ledger.current))}
    if index:
        section.show(index, unfolded=False)
        now[INDEX.key] = index.digest
    if moved := [key for key, digest in now.items() if had.get(key) != digest]:
        section.notes.append(f"Measured before {' and '.join(moved)} changed. Run `tidemill build {MEASURE.key}`.")
    return section


def of_documents(project: Project, step: Step) -> Section | None:
    if not (corpus := _last(project, step)):
        return None
    section = Section("documents", step.build.description, gates=[Gates("Gate", corpus.verdicts)])
    section.show(corpus.manifest, unfolded=True)
    rejected, listed = corpus.metrics["rejected"], corpus.manifest.views["rejected_files"]
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in corpus.metrics["rejected_as"].items())
    section.notes.append(f"{counted(rejected, 'file')} rejected: {reasons}." if rejected else "No file was rejected.")
    if isinstance(listed, Table) and rejected > len(listed.rows):
        section.notes.append(
            f"The first {len(listed.rows)} are below; `tidemill path {CORPUS.key}` has rejected.jsonl."
        )
    return section


def _last(project: Project, step: Step) -> Evidence | None:
    manifest = latest(project.store, step.key)
    return evidence_of(project, step, manifest, {}) if manifest else None


def _previous(ledger: Ledger, release: Release) -> Release | None:
    earlier = [each for each in ledger.releases if each.state == "released" and each.version < release.version]
    return earlier[-1] if earlier else None


def _comparison(yardstick: Yardstick, label: str, candidate: Evidence, earlier: Release | None) -> Sheet:
    before = yardstick.pairs(earlier.metrics) if earlier else {}
    rows = []
    for name, (ours, baseline) in yardstick.pairs(candidate.metrics).items():
        row = {"figure": _words(name), label: ours, yardstick.baseline: baseline}
        row[f"against {yardstick.baseline}"] = _change(ours, baseline)
        if earlier:
            theirs = before[name].ours if name in before else None
            row |= {f"v{earlier.version}": theirs, f"against v{earlier.version}": _change(ours, theirs)}
        rows.append(row)
    return Sheet("Against the baseline" + (" and the last release" if earlier else ""), rows, unfolded=True)


def _size_against_quality(
    yardstick: Yardstick, label: str, candidate: Evidence, earlier: Release | None
) -> Plot | None:
    points = yardstick.points(candidate.metrics)
    series = {f"{label} {name}".strip(): [each] for name, each in points.items() if name != "baseline"}
    series[yardstick.baseline] = [points["baseline"]] if points else []
    if earlier:
        theirs = yardstick.points(earlier.metrics)
        series[f"v{earlier.version}"] = [each for name, each in theirs.items() if name != "baseline"]
    return plot("Size against quality", Chart(x="MB", y=yardstick.quality, series=series, style="scatter"))


def _trends(ledger: Ledger, yardstick: Yardstick) -> Iterator[Plot]:
    """Each figure beside its baseline's, as they were measured for each release."""
    charts: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for release in (each for each in ledger.releases if each.state not in ("intended", "abandoned")):
        for name, (ours, baseline) in yardstick.pairs(release.metrics).items():
            series = charts.setdefault(name, {"release": [], yardstick.baseline: []})
            series["release"].append((release.version, ours))
            series[yardstick.baseline] += [] if baseline is None else [(release.version, baseline)]
    for name, series in charts.items():
        if len(series["release"]) > 1 and (drawn := plot(_title(name), Chart(x="version", y="", series=series))):
            yield drawn


def _history(ledger: Ledger) -> Sheet:
    rows = [
        {
            "version": f"v{each.version}",
            "state": "current" if each.version == ledger.current else each.state,
            "made": f"{each.created:%Y-%m-%d %H:%M} UTC",
            **{verdict.gate: verdict.figure for verdict in each.verdicts if verdict.figure is not None},
            **({"published at": "\n".join(each.destinations.values())} if each.destinations else {}),
        }
        for each in reversed(ledger.releases)
    ]
    return Sheet("Releases", rows)


def _all_figures(label: str, candidate: Evidence, earlier: Release | None) -> Sheet:
    before = numbers(earlier.metrics) if earlier else {}
    rows = [
        {"figure": name, label: value} | ({f"v{earlier.version}": before.get(name)} if earlier else {})
        for name, value in numbers(candidate.metrics).items()
    ]
    return Sheet("All figures", rows)


class Change(str):
    """A signed percentage, which is set as a number is."""


def _change(ours: float, theirs: float | None) -> Change | None:
    return Change(f"{ours / theirs - 1:+.1%}") if theirs else None


def _words(name: str) -> str:
    return name.replace("ndcg", "nDCG@10").replace("_", " ").replace(".", ", ")


def _title(name: str) -> str:
    words = _words(name)
    return words if words[1:2].isupper() else words[:1].upper() + words[1:]
