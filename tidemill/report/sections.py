"""The page's sections: one for each product, one for answering, one for the documents."""

from collections.abc import Sequence

from tidemill.answering import INDEX
from tidemill.core.product import Product
from tidemill.core.release.ledger import Ledger, Release
from tidemill.core.step import Step, with_upstream
from tidemill.core.views import Table, counted, listed
from tidemill.data.documents import CORPUS
from tidemill.data.documents.listing import passed_over, types_of
from tidemill.engine.project import Project
from tidemill.engine.running.history import Attempt, last_attempt
from tidemill.engine.sources.live_state import LiveState
from tidemill.report.evidence import Evidence, evidence_of
from tidemill.report.figures import all_figures, comparison, history, size_against_quality, trends
from tidemill.report.parts import Gates, Section
from tidemill.report.standing import Facts, standing_of, standing_of_stack


def of_product(live: LiveState, product: Product, step: Step) -> Section:
    project = live.project
    release_dir, section = project.release_dir(step.key), Section(product.name, step.build.description)
    ledger = release_dir.read()
    current = ledger.release(ledger.current)
    manifest = project.store.latest_manifest(step.key) or (
        release_dir.artifact(current.version).manifest if current else None
    )
    same = current if current and manifest and current.digest == manifest.digest else None
    candidate = evidence_of(project.store, step, manifest, same) if manifest else None
    upstream = with_upstream(step.upstream)
    before = {key: each for key, up in upstream.items() if (each := _last(project, up))}
    corpus = project.store.latest_manifest(CORPUS.key)
    # Of the corpus's gate, all but a failure is told once, in its own section.
    verdicts = [v for key, each in before.items() for v in each.verdicts if key != CORPUS.key or v.status == "failed"]
    verdicts += candidate.verdicts if candidate else ()
    faults = list(live.destination_faults(step.key))
    attempts = _attempts(project, [*upstream, step.key, f"{step.key}_release"])
    section.standing = standing_of(Facts(step.key, ledger, candidate, verdicts, attempts, faults), live)
    if not candidate:
        section.unmeasured.append("it has not been built")
        return section
    section.tally(verdicts)
    section.unmeasured += [each.text.rstrip(".") for each in faults if not each.certain]

    label = f"v{same.version}" if same else "candidate"
    earlier = _previous(ledger, same) if same else current
    baseline = product.baseline
    section.comparison = comparison(baseline, label, candidate, earlier)
    if baseline.remedy and baseline.name not in section.comparison.columns:
        section.notes.append(f"It has no baseline. {baseline.remedy}")
    read = current.sources.get(CORPUS.key) if current else None
    if current and corpus and read and read.fingerprint != corpus.fingerprint:
        section.notes.append(f"The source has been read again since v{current.version} was last checked against it.")
    section.gates = [Gates(f"Gates of {label if same else 'the candidate'}", candidate.verdicts, earlier=earlier)]
    if current and (not same or list(candidate.verdicts) != current.verdicts):
        section.gates.append(Gates(f"Gates of v{current.version}, when it was released", current.verdicts, False))
    for evaluation in candidate.evaluations:
        section.show(evaluation, unfolded=True)
    section.show(candidate.manifest, unfolded=False)
    section.plots += filter(None, [size_against_quality(baseline, label, candidate, earlier)])
    for key, each in before.items():
        if key != CORPUS.key:
            section.summaries.append((key, each.manifest.metrics.get("summary", "")))
            troubled = any(verdict.status in ("failed", "warned") for verdict in each.verdicts)
            section.gates += [Gates(f"Gates of {key}", each.verdicts, troubled)] if each.verdicts else []
    section.trends = list(trends(ledger, baseline))
    section.sheets += [history(ledger), all_figures(label, candidate, earlier)]
    return section


def of_answering(live: LiveState, step: Step) -> Section:
    project, section = live.project, Section("answering", step.build.description)
    measured, index = _last(project, step), project.store.latest_manifest(INDEX.key)
    section.standing = standing_of_stack(measured, _attempts(project, [INDEX.key, step.key]))
    if not measured:
        section.unmeasured.append(f"whether a question finds its page and its answer (`tidemill build {step.key}`)")
        return section
    section.gates = [Gates("Gate", measured.verdicts)]
    section.show(measured.manifest, unfolded=True)
    ledgers = {key: project.release_dir(key).read() for key in step.releases if "." not in key}
    now = {key: current.digest for key, ledger in ledgers.items() if (current := ledger.release(ledger.current))}
    if index:
        section.show(index, unfolded=False)
        now[INDEX.key] = index.digest
    had = {name: each.digest for name, each in measured.manifest.inputs.items()}
    if moved := [key for key, digest in now.items() if had.get(key) != digest]:
        section.notes.append(f"Measured before {listed(moved)} changed. Run `tidemill build {step.key}`.")
        section.unmeasured.append(f"the stack since {listed(moved)} changed")
    else:
        _tally_stack(section, measured)
    return section


def _tally_stack(section: Section, measured: Evidence) -> None:
    metrics, ours = measured.metrics, measured.metrics["released"]
    section.tally(measured.verdicts)
    own = metrics["questions"] and measured.manifest.resolved.get("questions")
    if not own:
        section.unmeasured.append("any question of yours (answering.questions)")
    elif ours["right_first"]:
        section.proven.append(
            f"right passage first for {ours['right_first']:.0%} of {counted(metrics['questions'], 'question')}"
        )
    if not metrics["answers"]:
        section.unmeasured.append("whether answers are right")
    elif own and ours["right_answers"]:
        section.proven.append(f"{ours['right_answers']:.0%} of {counted(metrics['answers'], 'answer')} right")
    if left_out := metrics["questions_not_in_corpus"]:
        section.unmeasured.append(f"{counted(left_out, 'question')} whose passage could not be told")


def of_documents(live: LiveState, step: Step) -> Section | None:
    if not (corpus := _last(live.project, step)):
        return None
    section = Section("documents", step.build.description, gates=[Gates("Gate", corpus.verdicts)])
    section.show(corpus.manifest, unfolded=True)
    section.tally(corpus.verdicts)
    rejected, shown = corpus.metrics["rejected"], corpus.manifest.views["rejected_files"]
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in corpus.metrics["rejected_as"].items())
    section.notes.append(f"{counted(rejected, 'file')} rejected: {reasons}." if rejected else "No PDF was rejected.")
    if isinstance(shown, Table) and rejected > len(shown.rows):
        section.notes.append(f"The first {len(shown.rows)} are below; `tidemill path {CORPUS.key}` has rejected.jsonl.")
    # Such files start no build, so the corpus may not know of them.
    source = live.source
    others = corpus.metrics.get("other_files") if source.listing_error else types_of(source.listing.other_files)
    if others:
        section.notes.append(passed_over(others))
        section.unmeasured.append(passed_over(others).rstrip("."))
    return section


def _attempts(project: Project, keys: Sequence[str]) -> dict[str, Attempt]:
    return {key: attempt for key in keys if (attempt := last_attempt(project.store, key))}


def _last(project: Project, step: Step) -> Evidence | None:
    manifest = project.store.latest_manifest(step.key)
    return evidence_of(project.store, step, manifest) if manifest else None


def _previous(ledger: Ledger, release: Release) -> Release | None:
    earlier = [each for each in ledger.releases if each.state == "released" and each.version < release.version]
    return earlier[-1] if earlier else None
