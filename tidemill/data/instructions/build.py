"""The `instruction_dataset` build."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import TextIO

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import PinnedModel
from tidemill.data.documents.corpus import read_documents
from tidemill.data.documents.masking import Mask, masked_in
from tidemill.data.instructions.chats import read_chats
from tidemill.data.instructions.cutting import Cutter, Outline
from tidemill.data.instructions.rows import FILES, rows_by_document
from tidemill.data.instructions.samples import Sample
from tidemill.data.instructions.selection import removals_for
from tidemill.data.instructions.settings import DatasetSettings
from tidemill.data.instructions.statistics import DatasetStatistics
from tidemill.data.instructions.teaching.caching import CachingTeacher
from tidemill.data.instructions.teaching.teacher import Teacher
from tidemill.data.instructions.versions import superseded
from tidemill.data.sources import PinnedSource

log = logging.getLogger(__name__)


def build_dataset(settings: DatasetSettings, work: Work) -> Outcome:
    """Write the training and validation samples of every document, without duplicates or leaks between them."""
    cutter, teacher, stats = Cutter(settings, work), _teacher(settings, work), DatasetStatistics()
    with ExitStack() as stack:
        files = {name: stack.enter_context((work.out / f"{name}.jsonl").open("w", encoding="utf-8")) for name in FILES}
        # The user's files come first, so that a bad line is found before the teacher is paid.
        _write(files["train"], _users_samples("chats", "chat", work), cutter.mask, stats)
        next(_users_samples("general", "general", work), None)  # only to check that it can be read
        outlines = _usable_outlines(cutter, work, stats)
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
        if teacher and not teacher.counts["over_budget"]:
            _require_taught(settings, stats)
        wanted = round(stats.counts["train"] * settings.general_share / (1 - settings.general_share))
        _write(files["train"], islice(_users_samples("general", "general", work), wanted), cutter.mask, stats)
    have = stats.counts["kind.general"]
    if settings.general and have < wanted:
        log.warning("instructions.general has %d samples, and general_share calls for %d.", have, wanted)
    return stats.outcome(settings, teacher, work)


def _teacher(settings: DatasetSettings, work: Work) -> CachingTeacher | None:
    """Return the configured teacher behind a cache of its replies, or None if rules alone make the samples."""
    name = work.resolved["teacher"]
    if not name:
        return None
    backend: Teacher
    if settings.teacher_is_server:
        from tidemill.data.instructions.teaching.server import ServerTeacher

        backend = ServerTeacher(settings, name)
    else:
        from tidemill.data.instructions.teaching.local import LocalTeacher

        backend, name = LocalTeacher(settings, PinnedModel(**name)), name["revision"]
    identity = [name, settings.teacher_temperature]
    return CachingTeacher(backend, identity, work.cache("teacher"), settings.teacher_token_budget, work.progress)


def _require_taught(settings: DatasetSettings, stats: DatasetStatistics) -> None:
    """Raise if a teacher was asked for samples and every one of them was dropped."""
    asked = settings.shares.keys() - {"continuation"}
    if asked and not stats.counts["by.teacher"] and not stats.counts["questions"]:
        reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in stats.dropped.most_common(3))
        raise TidemillError(
            f"instructions.teacher: nothing that it wrote could be used (dropped: {reasons or 'nothing'}). "
            'Use another model, or set it to "" for rules alone.'
        )


def _usable_outlines(cutter: Cutter, work: Work, stats: DatasetStatistics) -> list[Outline]:
    """Cut every document, and return the outlines of those that are neither poorly read nor old versions."""
    corpus, settings, outlines = work.inputs["pdf_corpus"], cutter.settings, []
    cutter.outlines.read_ahead()
    for document in work.track("Cutting documents", read_documents(corpus.path), corpus.metrics["documents"]):
        if document.quality < settings.min_quality:
            stats.leave_out(document.id, len(document.text), "low_quality", f"its quality is {document.quality:g}")
        else:
            outlines.append(cutter.outline(document))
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


def _write(file: TextIO, samples: Iterator[Sample], mask: Mask, stats: DatasetStatistics) -> None:
    for sample in samples:
        sample["messages"] = [turn | {"content": mask(turn["content"])} for turn in sample["messages"]]
        stats.masked.update(masked_in(turn["content"] for turn in sample["messages"]))
        file.write(json.dumps(sample, ensure_ascii=False) + "\n")
        stats.counts.update(["train", f"kind.{sample['kind']}"])
