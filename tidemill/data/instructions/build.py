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
from tidemill.data.instructions.portions import FILES, portions_of
from tidemill.data.instructions.samples import Sample
from tidemill.data.instructions.selection import edits_for
from tidemill.data.instructions.settings import DatasetSettings
from tidemill.data.instructions.tally import Tally
from tidemill.data.instructions.teaching.teacher import Teacher
from tidemill.data.instructions.teaching.tutor import Tutor
from tidemill.data.instructions.versions import superseded
from tidemill.data.sources import PinnedSource

log = logging.getLogger(__name__)


def build_dataset(settings: DatasetSettings, work: Work) -> Outcome:
    """Cut every document, drop the repeats, clear validation of training's text, and make samples of the rest."""
    cutter, tutor, tally = Cutter(settings, work), _tutor(settings, work), Tally()
    with ExitStack() as stack:
        files = {name: stack.enter_context((work.out / f"{name}.jsonl").open("w", encoding="utf-8")) for name in FILES}
        # The user's files come first, so that a bad line is found before the teacher is paid.
        _write(files["train"], _brought("chats", "chat", work), cutter.mask, tally)
        next(_brought("general", "general", work), None)
        outlines = _fit_documents(cutter, work, tally)
        portions = portions_of(outlines, edits_for(outlines, cutter), cutter, tutor, work)
        for outline, portion in zip(outlines, work.track("Writing samples", portions, len(outlines)), strict=True):
            tally.add(outline, portion)
            for name, lines in portion.lines.items():
                files[name].write(lines)
        if not tally.trained:
            remedy = " or instructions.min_quality, or shorten instructions.leave_out" if tally.unfit_characters else ""
            raise TidemillError(
                f"instruction_dataset: no passage is left. Lower instructions.min_passage_tokens{remedy}."
            )
        if tutor and not tutor.counts["over_budget"]:
            _require_taught(settings, tally)
        wanted = round(tally.counts["train"] * settings.general_share / (1 - settings.general_share))
        _write(files["train"], islice(_brought("general", "general", work), wanted), cutter.mask, tally)
    if settings.general and (have := tally.counts["kind.general"]) < wanted:
        log.warning("instructions.general has %d samples, and general_share calls for %d.", have, wanted)
    return tally.outcome(settings, tutor, work)


def _tutor(settings: DatasetSettings, work: Work) -> Tutor | None:
    if not (name := work.resolved["teacher"]):
        return None
    teacher: Teacher
    if settings.teacher_is_server:
        from tidemill.data.instructions.teaching.server import ServerTeacher

        teacher = ServerTeacher(settings, name)
    else:
        from tidemill.data.instructions.teaching.local import LocalTeacher

        teacher, name = LocalTeacher(settings, PinnedModel(**name)), name["revision"]
    identity = [name, settings.teacher_temperature]
    return Tutor(teacher, identity, work.cache("teacher"), settings.teacher_token_budget, work.progress)


def _require_taught(settings: DatasetSettings, tally: Tally) -> None:
    asked = settings.shares.keys() - {"continuation"}
    if asked and not tally.counts["by.teacher"] and not tally.counts["questions"]:
        reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in tally.dropped.most_common(3))
        raise TidemillError(
            f"instructions.teacher: nothing that it wrote could be used (dropped: {reasons or 'nothing'}). "
            'Use another model, or set it to "" for rules alone.'
        )


def _fit_documents(cutter: Cutter, work: Work, tally: Tally) -> list[Outline]:
    corpus, settings, outlines = work.inputs["pdf_corpus"], cutter.settings, []
    cutter.outlines.read_ahead()
    for document in work.track("Cutting documents", read_documents(corpus.path), corpus.metrics["documents"]):
        if document.quality < settings.min_quality:
            tally.leave_out(document.id, len(document.text), "low_quality", f"its quality is {document.quality:g}")
        else:
            outlines.append(cutter.outline(document))
    sketches = (outline.sketch for outline in outlines)
    replaced = superseded(sketches, settings.version_share) if "versions" in settings.leave_out else {}
    for sketch in (outline.sketch for outline in outlines if outline.origin.id in replaced):
        detail = f"a version of {corpus.manifest.documents[replaced[sketch.id]]}"
        tally.leave_out(sketch.id, sketch.preference[1], "versions", detail)
    return [outline for outline in outlines if outline.origin.id not in replaced]


def _brought(setting: str, kind: str, work: Work) -> Iterator[Sample]:
    for source in work.resolved[setting]:
        yield from read_chats(PinnedSource(**source), kind, work)


def _write(file: TextIO, samples: Iterator[Sample], mask: Mask, tally: Tally) -> None:
    for sample in samples:
        sample["messages"] = [turn | {"content": mask(turn["content"])} for turn in sample["messages"]]
        tally.masked.update(masked_in(turn["content"] for turn in sample["messages"]))
        file.write(json.dumps(sample, ensure_ascii=False) + "\n")
        tally.counts.update(["train", f"kind.{sample['kind']}"])
