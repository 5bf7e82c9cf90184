"""The page's sections: one for each product, one for answering, one for the documents."""

from collections.abc import Sequence

from tidemill.answering import INDEX
from tidemill.core.baselines import Baseline
from tidemill.core.product import Product
from tidemill.core.release.ledger import Ledger, Release
from tidemill.core.step import Step, with_upstream
from tidemill.core.views import Table, counted, listed
from tidemill.data.documents import CORPUS
from tidemill.data.documents.listing import passed_over, types_of
from tidemill.engine.graph import release_of
from tidemill.engine.project import Project
from tidemill.engine.running.history import Attempt, last_attempt
from tidemill.engine.sources.live_state import LiveState
from tidemill.report.evidence import JudgedArtifact, judged_artifact
from tidemill.report.figures import (
    all_figures_table,
    comparison_table,
    history_table,
    size_against_quality,
    trend_plots,
)
from tidemill.report.parts import DataTable, GateTable, Section
from tidemill.report.readiness import ProductState, answering_readiness, product_readiness


def product_section(live: LiveState, product: Product, step: Step) -> Section:
    """Return a product's section: whether it can ship, its gates, its figures and its releases."""
    project, section = live.project, Section(product.name, step.build.description)
    ledger = project.release_dir(step.key).read()
    current = ledger.release(ledger.current)
    candidate = _candidate(project, step, current)
    upstream_steps = with_upstream(step.upstream)
    found = {key: _latest_judged(project, each) for key, each in upstream_steps.items()}
    upstream = {key: each for key, each in found.items() if each}
    # The corpus has a section of its own, so its verdicts are repeated here only if they failed.
    verdicts = [
        verdict
        for key, each in upstream.items()
        for verdict in each.verdicts
        if key != CORPUS.key or verdict.status == "failed"
    ]
    verdicts += candidate.verdicts if candidate else ()
    faults = list(live.destination_faults(step.key))
    attempts = _attempts(project, [*upstream_steps, step.key, release_of(step.key)])
    section.readiness = product_readiness(ProductState(step.key, ledger, candidate, verdicts, attempts, faults), live)
    if not candidate:
        section.unmeasured.append("it has not been built")
        return section
    section.add_verdicts(verdicts)
    section.unmeasured += [each.text.rstrip(".") for each in faults if not each.certain]
    _add_candidate(section, candidate, ledger, product.baseline)
    corpus = project.store.latest_manifest(CORPUS.key)
    reading = current.sources.get(CORPUS.key) if current else None
    if corpus and reading and reading.fingerprint != corpus.fingerprint:
        section.notes.append(f"The source has been read again since v{ledger.current} was last checked against it.")
    for key, each in upstream.items():
        if key != CORPUS.key:
            _add_upstream(section, each)
    return section


def _candidate(project: Project, step: Step, current: Release | None) -> JudgedArtifact | None:
    """Return the product's newest artifact, or the current release if the store has none."""
    manifest = project.store.latest_manifest(step.key)
    if not manifest and current:
        manifest = project.release_dir(step.key).artifact(current.version).manifest
    if not manifest:
        return None
    released_as = current if current and current.digest == manifest.digest else None
    return judged_artifact(project.store, step, manifest, released_as)


def _add_candidate(section: Section, candidate: JudgedArtifact, ledger: Ledger, baseline: Baseline) -> None:
    """Add the gates, tables and plots of the product's newest artifact, beside those of the release before it."""
    current = ledger.release(ledger.current)
    released_as = current if current and current.digest == candidate.manifest.digest else None
    label = f"v{released_as.version}" if released_as else "candidate"
    earlier = _previous(ledger, released_as) if released_as else current
    section.comparison = comparison_table(baseline, label, candidate, earlier)
    if baseline.remedy and baseline.name not in section.comparison.columns:
        section.notes.append(f"It has no baseline. {baseline.remedy}")
    title = f"Gates of {label if released_as else 'the candidate'}"
    section.gates = [GateTable(title, candidate.verdicts, earlier=earlier)]
    if current and (not released_as or list(candidate.verdicts) != current.verdicts):
        title = f"Gates of v{current.version}, when it was released"
        section.gates.append(GateTable(title, current.verdicts, expanded=False))
    for evaluation in candidate.evaluations:
        section.add_artifact(evaluation, expanded=True)
    section.add_artifact(candidate.manifest, expanded=False)
    section.plots += filter(None, [size_against_quality(baseline, label, candidate, earlier)])
    section.trends = list(trend_plots(ledger, baseline))
    section.tables += [history_table(ledger), all_figures_table(label, candidate, earlier)]


def _add_upstream(section: Section, artifact: JudgedArtifact) -> None:
    """Add the summary and the gates of an artifact that the product is built from."""
    key = artifact.manifest.key
    section.summaries.append((key, artifact.manifest.metrics.get("summary", "")))
    if artifact.manifest.resolved.get("model") and artifact.manifest.views:  # a model that was trained here
        for each in (*artifact.evaluations, artifact.manifest):
            section.add_views(each, expanded=True)
    if artifact.verdicts:
        has_trouble = any(verdict.status in ("failed", "warned") for verdict in artifact.verdicts)
        section.gates.append(GateTable(f"Gates of {key}", artifact.verdicts, expanded=has_trouble))


def answering_section(live: LiveState, step: Step) -> Section:
    """Return the section on how well the released models answer questions together."""
    project, section = live.project, Section("answering", step.build.description)
    measured, index = _latest_judged(project, step), project.store.latest_manifest(INDEX.key)
    section.readiness = answering_readiness(measured, _attempts(project, [INDEX.key, step.key]))
    if not measured:
        section.unmeasured.append(f"whether a question finds its page and its answer (`tidemill build {step.key}`)")
        return section
    section.gates = [GateTable("Gate", measured.verdicts)]
    section.add_artifact(measured.manifest, expanded=True)
    ledgers = {key: project.release_dir(key).read() for key in step.releases if "." not in key}
    releases = {key: ledger.release(ledger.current) for key, ledger in ledgers.items()}
    now = {key: release.digest for key, release in releases.items() if release}
    if index:
        section.add_artifact(index, expanded=False)
        now[INDEX.key] = index.digest
    had = {name: each.digest for name, each in measured.manifest.inputs.items()}
    moved = [key for key, digest in now.items() if had.get(key) != digest]
    if moved:
        section.notes.append(f"Measured before {listed(moved)} changed. Run `tidemill build {step.key}`.")
        section.unmeasured.append(f"the stack since {listed(moved)} changed")
    else:
        _add_answering_findings(section, measured)
        stacks = measured.manifest.views["stacks"]
        if "your_questions" in measured.metrics and isinstance(stacks, Table):
            section.leading_table = DataTable("On your questions, with 95% intervals", stacks.rows, expanded=True)
            section.tables = [each for each in section.tables if each.title != "Stacks"]
    return section


def _add_answering_findings(section: Section, measured: JudgedArtifact) -> None:
    """Add to the headline what the evaluation of answering has proven, and what it has not measured."""
    metrics, ours = measured.metrics, measured.metrics["released"]
    section.add_verdicts(measured.verdicts)
    own = metrics["questions"] and measured.manifest.resolved.get("questions")
    if not own:
        section.unmeasured.append("any question of yours (answering.questions)")
    elif ours.get("right_first"):
        section.proven.append(
            f"right passage first for {ours['right_first']:.0%} of {counted(metrics['questions'], 'question')}"
        )
    if not metrics["answers"]:
        section.unmeasured.append("whether answers are right")
    elif own and ours["right_answers"]:
        section.proven.append(f"{ours['right_answers']:.0%} of {counted(metrics['answers'], 'answer')} right")
    if left_out := metrics["questions_not_in_corpus"]:
        section.unmeasured.append(f"{counted(left_out, 'question')} whose passage could not be told")


def documents_section(live: LiveState, step: Step) -> Section | None:
    """Return the section on the corpus, with the files that were rejected or not read; None if it was never built."""
    corpus = _latest_judged(live.project, step)
    if not corpus:
        return None
    section = Section("documents", step.build.description, gates=[GateTable("Gate", corpus.verdicts)])
    section.add_artifact(corpus.manifest, expanded=True)
    section.add_verdicts(corpus.verdicts)
    rejected, shown = corpus.metrics["rejected"], corpus.manifest.views["rejected_files"]
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in corpus.metrics["rejected_as"].items())
    section.notes.append(
        f"{counted(rejected, 'file')} rejected: {reasons}." if rejected else "No document was rejected."
    )
    if isinstance(shown, Table) and rejected > len(shown.rows):
        section.notes.append(f"The first {len(shown.rows)} are below; `tidemill path {CORPUS.key}` has rejected.jsonl.")
    # Files of other types start no build, so the corpus may not know of the newest.
    source = live.source
    others = corpus.metrics.get("other_files") if source.listing_error else types_of(source.listing.other_files)
    if others:
        section.notes.append(passed_over(others))
        section.unmeasured.append(passed_over(others).rstrip("."))
    return section


def _attempts(project: Project, keys: Sequence[str]) -> dict[str, Attempt]:
    attempts = {key: last_attempt(project.store, key) for key in keys}
    return {key: attempt for key, attempt in attempts.items() if attempt}


def _latest_judged(project: Project, step: Step) -> JudgedArtifact | None:
    manifest = project.store.latest_manifest(step.key)
    return judged_artifact(project.store, step, manifest) if manifest else None


def _previous(ledger: Ledger, release: Release) -> Release | None:
    """Return the last release before this one that has not been withdrawn."""
    earlier = [each for each in ledger.releases if each.state == "released" and each.version < release.version]
    return earlier[-1] if earlier else None
