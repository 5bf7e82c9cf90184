"""Turning the corpus into chat samples to train an adapter on."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.files import digest_of
from tidemill.core.models.pinned import PinnedModel, pin_model
from tidemill.data.instructions.settings import DatasetSettings
from tidemill.data.sources import pin_source
from tidemill.data.sources.pinning import ask_or_recall


def _resolve(settings: DatasetSettings, lookup: Lookup) -> dict[str, Any]:
    return {
        "base_model": pin_model("adapter.base_model", settings.base_model, lookup),
        "teacher": _pin_teacher(settings, lookup),
        "chats": [pin_source("instructions.chats", each, lookup) for each in settings.chats],
        "general": [pin_source("instructions.general", each, lookup) for each in settings.general],
    }


def _pin_teacher(settings: DatasetSettings, lookup: Lookup) -> PinnedModel | str | None:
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
    version=6,
    description="Continuations, questions and other study material from the corpus, with no text in both the "
    "training and the validation split.",
    function="tidemill.data.instructions.build:build_dataset",
    settings=DatasetSettings,
    sections=("instructions", "adapter", "documents"),
    resolve=_resolve,
    estimate="tidemill.data.instructions.teaching.cost:estimate",
)
