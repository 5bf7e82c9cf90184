"""The `instruction_dataset` build."""

import json
from collections.abc import Container, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.data.documents.corpus import Document, read_documents
from tidemill.data.instructions import GROUNDED_SAMPLES, HELD_OUT_FILE
from tidemill.data.instructions.chats import read_chats
from tidemill.data.instructions.cutting import Cutter, Outline
from tidemill.data.instructions.mixing import Mixer
from tidemill.data.instructions.page import write_page
from tidemill.data.instructions.questions import plain_words
from tidemill.data.instructions.rows import FILES, QUESTION_SAMPLES, rows_by_document
from tidemill.data.instructions.samples import Sample
from tidemill.data.instructions.selection import removals_for
from tidemill.data.instructions.settings import DatasetSettings
from tidemill.data.instructions.statistics import DatasetStatistics
from tidemill.data.instructions.teaching.choosing import require_taught, teacher_for
from tidemill.data.instructions.versions import superseded
from tidemill.data.sources import PinnedSource

_OF_A_QUESTION = ("id", "question", "answers", "source", "pages")


def build_dataset(settings: DatasetSettings, work: Work) -> Outcome:
    """Write the training and validation samples of every document, without duplicates or leaks between them."""
    cutter, teacher, stats = Cutter(settings, work), teacher_for(settings, work), DatasetStatistics()
    # The user's files come first, so that a bad line is found before any study material is written.
    for _ in chain(_users_samples("chats", "chat", work), islice(_users_samples("general", "general", work), 1)):
        pass
    outlines = _usable_outlines(cutter, work, stats)
    paths = {name: (work.scratch if name == "train" else work.out) / f"{name}.jsonl" for name in FILES}
    with ExitStack() as stack:
        files = {name: stack.enter_context(path.open("w", encoding="utf-8")) for name, path in paths.items()}
        by_document = rows_by_document(outlines, removals_for(outlines, cutter), cutter, teacher, work)
        for outline, rows in zip(outlines, work.track("Writing samples", by_document, len(outlines)), strict=True):
            stats.add(outline, rows)
            for name, lines in rows.lines.items():
                files[name].write(lines)
        if not stats.trained:
            remedy = " or instructions.min_quality, or shorten instructions.leave_out" if stats.unfit_characters else ""
            raise TidemillError(
                f"instruction_dataset: no passage is left. Lower instructions.min_passage_tokens{remedy}."
            )
        mixer = Mixer(settings, work.resolved["edits"], cutter.mask, stats)
        grounded = {side: _grounded(side, work, stats) for side in ("train", "validation")}
        held_out = list(mixer.corrected(grounded["validation"]))
        files[QUESTION_SAMPLES].writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in held_out)
    held_back = {tuple(plain_words(row["question"])) for row in read_jsonl(paths["questions"])}
    grounded["train"] = [each for each in grounded["train"] if not _asks_any(each["question"], held_back)]
    asked = (each for each in held_out if each["answers"] and each["type"] != "two_passages")
    write_jsonl(work.out / HELD_OUT_FILE, ({name: each[name] for name in _OF_A_QUESTION} for each in asked))
    own = {
        kind: partial(_users_samples, name, kind, work) for name, kind in (("chats", "chat"), ("general", "general"))
    }
    write_jsonl(work.out / "train.jsonl", mixer.training_samples(paths["train"], grounded["train"], own))
    if teacher and not teacher.counts["over_budget"] and settings.shares.keys() - {"continuation", "grounded"}:
        require_taught(stats.counts["taught"] + stats.counts["questions"], stats.dropped)
    write_page(work.out)
    return stats.outcome(settings, teacher, work)


def _grounded(side: str, work: Work, stats: DatasetStatistics) -> list[Sample]:
    """Return the samples that search has prepared, but for those on documents that stay out of training."""
    samples = read_jsonl(work.inputs[GROUNDED_SAMPLES].path / f"{side}.jsonl")
    return [each for each in samples if each["document"] not in stats.left_out]


def _asks_any(question: str, questions: Container[tuple[str, ...]]) -> bool:
    """Return whether a question, or either half of a double one, is among these."""
    return any(tuple(plain_words(each)) in questions for each in (question, *question.split(", and ")))


def _usable_outlines(cutter: Cutter, work: Work, stats: DatasetStatistics) -> list[Outline]:
    """Cut every document, and return the outlines of those that are neither poorly read nor old versions."""
    corpus, settings = work.inputs["pdf_corpus"], cutter.settings

    def well_read() -> Iterator[Document]:
        for document in work.track("Cutting documents", read_documents(corpus.path), corpus.metrics["documents"]):
            if document.quality < settings.min_quality:
                stats.leave_out(document.id, len(document.text), "low_quality", f"its quality is {document.quality:g}")
            else:
                yield document

    outlines = list(cutter.outlines_of(well_read()))
    sketches = (outline.sketch for outline in outlines)
    replaced = superseded(sketches, settings.version_share) if "versions" in settings.leave_out else {}
    for sketch in (outline.sketch for outline in outlines if outline.origin.id in replaced):
        detail = f"a version of {corpus.manifest.documents[replaced[sketch.id]]}"
        stats.leave_out(sketch.id, sketch.preference[1], "versions", detail)
    return [outline for outline in outlines if outline.origin.id not in replaced]


def _users_samples(setting: str, kind: str, work: Work) -> Iterator[Sample]:
    """Yield the chat samples in the files that the setting names."""
    for source in work.resolved[setting]:
        yield from read_chats(PinnedSource(**source), kind, work)
