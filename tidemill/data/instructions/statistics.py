"""Counting what went into the dataset and what did not, for the build's metrics and tables."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from tidemill.core.build import Outcome, Work
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.core.views import counted, table
from tidemill.data.documents.masking import masking_summary
from tidemill.data.instructions.cutting import LISTS, Outline
from tidemill.data.instructions.page import PAGE
from tidemill.data.instructions.rows import DocumentRows
from tidemill.data.instructions.samples import Sample
from tidemill.data.instructions.settings import DatasetSettings
from tidemill.data.instructions.teaching.caching import CachingTeacher
from tidemill.data.instructions.teaching.choosing import usage_of

log = logging.getLogger(__name__)
_ROWS_LOOKED_AT, _SHOWN_OF_A_KIND = 2000, 3


@dataclass
class DatasetStatistics:
    """Running counts of the samples written and of the text left out, from which the metrics are made."""

    counts: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    unfit_characters: Counter[str] = field(default_factory=Counter)
    masked: Counter[str] = field(default_factory=Counter)
    trained: int = 0
    left_out: dict[str, dict[str, str]] = field(default_factory=dict)
    """The reason and detail for each document that adds nothing to training."""

    def leave_out(self, document: str, characters: int, kind: str, detail: str) -> None:
        """Record that a whole document is kept out of the dataset, and why."""
        self.left_out[document] = {"reason": "duplicate" if kind == "versions" else kind, "detail": detail}
        self.dropped[f"{kind.removesuffix('s')}_documents"] += 1
        self.unfit_characters[kind] += characters

    def add(self, outline: Outline, rows: DocumentRows) -> None:
        """Count one document's rows, and record why if it adds nothing to training."""
        dropped = outline.dropped | rows.dropped
        self.counts.update({name: count for name, count in rows.counts.items() if name != "train"})
        self.dropped.update(dropped)
        self.unfit_characters.update(outline.unfit_characters)
        self.masked.update(outline.masked)
        if rows.counts.get("train"):
            self.trained += 1
            return
        if "duplicate_passages" in dropped:
            reason = "duplicate"
        else:
            reason = "only_lists" if any(kind in dropped for kind in LISTS.values()) else "too_short"
        self.left_out[outline.origin.id] = {
            "reason": reason,
            "detail": ", ".join(f"{count} {why.replace('_', ' ')}" for why, count in dropped.items()),
        }

    def count(self, sample: Sample) -> None:
        """Count a sample that has been written for training."""
        self.counts.update(["train", *(f"{name}.{sample[name]}" for name in ("kind", "by", "type") if name in sample)])

    def outcome(self, settings: DatasetSettings, teacher: CachingTeacher | None, work: Work) -> Outcome:
        """Write `left_out.jsonl`, and return the build's metrics and tables."""
        sources, counts = work.inputs["pdf_corpus"].manifest.documents, self.counts
        left_out = [{"source": sources[id]} | why for id, why in sorted(self.left_out.items())]
        write_jsonl(work.out / "left_out.jsonl", left_out)
        for row in left_out[:5]:
            log.warning("%(source)s adds nothing to training: %(detail)s", row)

        def named(prefix: str) -> dict[str, int]:
            return {name.removeprefix(prefix): n for name, n in sorted(counts.items()) if n and name.startswith(prefix)}

        kinds = named("kind.")
        mix = [
            {"kind": kind, "samples": kinds.get(kind, 0), "share": kinds.get(kind, 0) / counts["train"], "asked": share}
            for kind, share in (dict.fromkeys(kinds) | dict(settings.shares)).items()
        ]
        summary = (
            f"{counts['train']:,} training and {counted(counts['validation'], 'validation sample')} "
            f"from {counted(self.trained, 'document')}"
        )
        return Outcome(
            metrics={
                "summary": summary
                + (f"; {counts['by.teacher']:,} by the teacher" if settings.teacher else "")
                + masking_summary(self.masked),
                "masked": dict(self.masked),
                "train_samples": counts["train"],
                "validation_samples": counts["validation"],
                "train_answer_tokens": counts["train_tokens"],
                "validation_answer_tokens": counts["validation_tokens"],
                "samples_of_kind": kinds,
                "samples_by_teacher": counts["by.teacher"],
                "held_back_questions": counts["questions"],
                "grounded_samples_of_type": named("type."),
                "edited_samples": named("edits."),
                "documents_in_training": self.trained,
                "documents_left_out": len(left_out),
                "dropped": dict(self.dropped),
                "unfit_characters": dict(self.unfit_characters),
            }
            | ({"teacher": usage_of(teacher)} if teacher else {}),
            views={"mix": table(mix), "sample_rows": table(_examples(work.out)), "left_out": table(left_out)},
            incidental=("left_out.jsonl", PAGE),
            provisional=bool(teacher and (teacher.counts["failed"] or teacher.counts["over_budget"])),
        )


def _examples(dataset: Path) -> list[dict[str, Any]]:
    examples, shown = [], Counter[Any]()
    for split in ("train", "validation"):
        for row in islice(read_jsonl(dataset / f"{split}.jsonl"), _ROWS_LOOKED_AT):
            about = {"split": split, "kind": row["kind"], "type": row.get("type", ""), "by": row.get("by", "")}
            shown[tuple(about.values())] += 1
            if shown[tuple(about.values())] <= _SHOWN_OF_A_KIND:
                where = {"source": row["source"], "pages": ", ".join(map(str, row.get("pages", ())))}
                said = {"request": row["messages"][-2]["content"], "answer": row["messages"][-1]["content"]}
                examples.append(about | where | said)
    return examples
