"""Turning the corpus into chat samples to train an adapter on."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.files import digest_of
from tidemill.core.models.pinned import PinnedModel, pin_model
from tidemill.data.instructions.edits import read_edits
from tidemill.data.instructions.settings import DatasetSettings, TeachingSettings
from tidemill.data.sources import pin_source
from tidemill.data.sources.pinning import ask_or_recall

GROUNDED_SAMPLES = "grounded_samples"
"""The key of the dataset's input that has questions with the passages that search finds. The graph supplies it."""
HELD_OUT_FILE = "held_out_questions.jsonl"
"""The dataset's file of the questions that an adapter answers for its gate, with `answers`, `source` and `pages`."""


def _resolve(settings: DatasetSettings, lookup: Lookup) -> dict[str, Any]:
    return {
        "base_model": pin_model("adapter.base_model", settings.base_model, lookup),
        "teacher": pin_teacher(settings, lookup) if settings.is_closed_book else None,
        "edits": read_edits(settings.edits) if settings.edits else {},
        "chats": [pin_source("instructions.chats", each, lookup) for each in settings.chats],
        "general": [pin_source("instructions.general", each, lookup) for each in settings.general],
    }


def pin_teacher(settings: TeachingSettings, lookup: Lookup) -> PinnedModel | str | None:
    """Return the teacher's pinned model, or the name of the model that its server runs, or None.

    A server may be down for as long as there is nothing new to ask it.
    """
    if not settings.teacher_is_server:
        return pin_model("instructions.teacher", settings.teacher, lookup) if settings.teacher else None
    from tidemill.data.instructions.teaching.server import served_model

    if settings.teacher_model:
        return settings.teacher_model
    return ask_or_recall(
        lookup,
        (digest_of(settings.teacher), "served model"),
        lambda: served_model(settings.teacher),
        lambda _: "Taking it to serve the model that it served last.",
    )


DATASET = Build(
    key="instruction_dataset",
    version=8,
    description="Chat samples from the corpus: questions with the passages that search finds, and study material.",
    function="tidemill.data.instructions.build:build_dataset",
    settings=DatasetSettings,
    sections=("instructions", "adapter", "documents"),
    resolve=_resolve,
    estimate="tidemill.data.instructions.teaching.cost:estimate",
)
