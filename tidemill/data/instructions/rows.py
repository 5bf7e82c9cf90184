"""Making each document's rows of the dataset. They are cached, so that only a new document costs work."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tidemill.core.build import Work
from tidemill.core.files import digest_of
from tidemill.core.iteration import batches_reaching
from tidemill.core.settings import identity
from tidemill.data.instructions.cutting import Cutter, Outline
from tidemill.data.instructions.edits import with_id
from tidemill.data.instructions.quotas import Quota, quotas_of
from tidemill.data.instructions.samples import place
from tidemill.data.instructions.samples import sample as sample_of
from tidemill.data.instructions.selection import Removals
from tidemill.data.instructions.settings import DatasetSettings, StudySettings
from tidemill.data.instructions.study import answer_to, samples_of
from tidemill.data.instructions.teaching.caching import CachingTeacher
from tidemill.data.instructions.teaching.cost import mark_as_taught
from tidemill.data.instructions.teaching.material import StudyMaterial, teach

QUESTION_SAMPLES = "validation_questions"
FILES = ("train", "validation", QUESTION_SAMPLES, "questions")
_PASSAGES_A_REQUEST_IN_FLIGHT = 32  # so that the teacher seldom waits for the last replies of a round


@dataclass(frozen=True)
class DocumentRows:
    """All that one document adds to the dataset's files, with counts of its samples and of what was dropped."""

    lines: dict[str, str]
    """The JSONL text to append to each file, by the file's name."""
    counts: dict[str, int]
    dropped: dict[str, int]


def rows_by_document(
    outlines: Sequence[Outline],
    removals: Mapping[str, Removals],
    cutter: Cutter,
    teacher: CachingTeacher | None,
    work: Work,
) -> Iterator[DocumentRows]:
    """Yield each document's rows in order: from the cache, or newly made by rules and by the teacher."""
    settings, cache = cutter.settings, work.cache("samples")
    cache.read_ahead()
    method = digest_of([identity(StudySettings.pick(settings)), teacher and teacher.identity])
    round_size = settings.teacher_concurrency * _PASSAGES_A_REQUEST_IN_FLIGHT if teacher else 1

    def key_of(outline: Outline) -> Any:
        return [outline.key, method, vars(removals.get(outline.origin.id, Removals()))]

    stored = cache.get_each(outlines, lambda outline: (outline.origin.id, key_of(outline)))
    # The teacher is asked about the passages of a whole group together.
    for group in batches_reaching(round_size, stored, lambda each: len(each[0].fingerprint_counts)):
        keys, by_document, quotas, removed = {}, {}, {}, {}
        for outline, known in group:
            id, removal = outline.origin.id, removals.get(outline.origin.id, Removals())
            keys[id] = key_of(outline)
            if known:
                by_document[id] = DocumentRows(**known)
            else:
                passages = cutter.passages(outline)
                quotas[id] = quotas_of(outline.origin, removal.applied(passages), settings)
                removed[id] = removal.counts(passages)
        everything = [quota for each in quotas.values() for quota in each]
        taught = iter(teach(everything, teacher, settings) if teacher else (StudyMaterial() for _ in everything))
        for id, each in quotas.items():
            materials = list(islice(taught, len(each)))
            by_document[id] = _rows(each, materials, removed[id], cutter)
            if all(material.whole for material in materials):
                cache.put(id, keys[id], vars(by_document[id]))
                if teacher:
                    mark_as_taught(work.cache, id, settings, work.resolved)
        yield from (by_document[outline.origin.id] for outline, _ in group)


def _rows(
    quotas: Sequence[Quota], materials: Sequence[StudyMaterial], dropped: Counter[str], cutter: Cutter
) -> DocumentRows:
    settings: DatasetSettings = cutter.settings
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in FILES}
    counts = Counter[str]()
    for quota, sample in samples_of(quotas, materials, settings):
        split, kind = quota.passage.split, sample["kind"]
        if kind != "continuation" and not cutter.fits(sample["messages"]):
            dropped["samples_over_max_length"] += 1
            continue
        rows[split].append(with_id(sample))
        counts.update(
            {split: 1, "taught": sample["by"] == "teacher", "passages": kind == "continuation" and split == "train"}
        )
        counts[f"{split}_tokens"] += sum(quota.passage.tokens) if kind == "continuation" else 0
    for quota, material in zip(quotas, materials, strict=True):
        dropped.update(material.dropped)
        for fact in material.held_back:
            asked = {"question": fact.questions[0], "answers": [fact.answer], "side": quota.passage.split}
            rows["questions"].append(asked | place(quota.origin, quota.passage))
            if quota.passage.split == "train" and quota.wanted.get("qa"):
                said = fact.questions[0], answer_to(fact, settings)
                rows[QUESTION_SAMPLES].append(
                    sample_of(settings.system_prompt, quota.origin, quota.passage, "qa", *said)
                )
    counts["questions"] = len(rows["questions"])
    lines = {name: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in each) for name, each in rows.items()}
    return DocumentRows(lines, dict(counts), dict(dropped))
