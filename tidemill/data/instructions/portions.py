"""Each document's rows of the dataset, ready to be written. They are cached, so only a new document costs work."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tidemill.core.build import Work
from tidemill.core.files import digest_of
from tidemill.core.settings import identity
from tidemill.data.instructions.cutting import Cutter, Outline
from tidemill.data.instructions.quotas import Study, studies_of
from tidemill.data.instructions.samples import place
from tidemill.data.instructions.selection import Edits
from tidemill.data.instructions.settings import DatasetSettings, StudySettings
from tidemill.data.instructions.study import samples_of
from tidemill.data.instructions.teaching.cost import mark_taught
from tidemill.data.instructions.teaching.lessons import Lesson, teach
from tidemill.data.instructions.teaching.tutor import Tutor

FILES = ("train", "validation", "questions")
_PASSAGES_A_REQUEST_IN_FLIGHT = 32  # so that the teacher seldom waits for the last replies of a round


@dataclass(frozen=True)
class Portion:
    lines: dict[str, str]
    """JSONL, by the name of its file."""
    counts: dict[str, int]
    dropped: dict[str, int]


def portions_of(
    outlines: Sequence[Outline], edits: Mapping[str, Edits], cutter: Cutter, tutor: Tutor | None, work: Work
) -> Iterator[Portion]:
    settings, cache = cutter.settings, work.cache("samples")
    cache.read_ahead()
    method = digest_of([identity(StudySettings.pick(settings)), tutor and tutor.identity])
    round_size = settings.teacher_concurrency * _PASSAGES_A_REQUEST_IN_FLIGHT if tutor else 1
    for group in _rounds(outlines, round_size):
        keys, portions, studies, cuts = {}, {}, {}, {}
        for outline in group:
            id, edit = outline.origin.id, edits.get(outline.origin.id, Edits())
            keys[id] = [outline.key, method, vars(edit)]
            if known := cache.get(id, keys[id]):
                portions[id] = Portion(**known)
            else:
                passages = cutter.passages(outline)
                studies[id], cuts[id] = (
                    studies_of(outline.origin, edit.applied(passages), settings),
                    edit.counts(passages),
                )
        everything = [study for each in studies.values() for study in each]
        taught = iter(teach(everything, tutor, settings) if tutor else (Lesson() for _ in everything))
        for id, each in studies.items():
            lessons = list(islice(taught, len(each)))
            portions[id] = _portion(each, lessons, cuts[id], cutter)
            if all(lesson.whole for lesson in lessons):
                cache.put(id, keys[id], vars(portions[id]))
                if tutor:
                    mark_taught(work.cache, id, settings, work.resolved)
        yield from (portions[outline.origin.id] for outline in group)


def _rounds(outlines: Sequence[Outline], passages: int) -> Iterator[list[Outline]]:
    group, size = [], 0
    for outline in outlines:
        group.append(outline)
        size += len(outline.print_counts)
        if size >= passages:
            yield group
            group, size = [], 0
    yield group


def _portion(studies: Sequence[Study], lessons: Sequence[Lesson], dropped: Counter[str], cutter: Cutter) -> Portion:
    settings: DatasetSettings = cutter.settings
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in FILES}
    counts = Counter[str]()
    for study, sample in samples_of(studies, lessons, settings):
        split, kind = study.passage.split, sample["kind"]
        if kind != "continuation" and not cutter.fits(sample["messages"]):
            dropped["samples_over_max_length"] += 1
            continue
        rows[split].append(sample)
        counts.update([split, *([f"kind.{kind}", f"by.{sample['by']}"] if split == "train" else [])])
        counts[f"{split}_tokens"] += sum(study.passage.tokens) if kind == "continuation" else 0
    for study, lesson in zip(studies, lessons, strict=True):
        dropped.update(lesson.dropped)
        for fact in lesson.held_back:
            asked = {"question": fact.questions[0], "answers": [fact.answer], "side": study.passage.split}
            rows["questions"].append(asked | place(study.origin, study.passage))
    counts["questions"] = len(rows["questions"])
    lines = {name: "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in each) for name, each in rows.items()}
    return Portion(lines, dict(counts), dict(dropped))
