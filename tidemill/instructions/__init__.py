"""A corpus to chat samples."""

from typing import Any

from tidemill.build import Build, Lookup
from tidemill.instructions.settings import DatasetSettings
from tidemill.models import pin_model


def _resolve(settings: DatasetSettings, lookup: Lookup) -> dict[str, Any]:
    return {"base_model": pin_model("adapter.base_model", settings.base_model, lookup)}


DATASET = Build(
    key="instruction_dataset",
    version=2,
    description="Chat samples cut from the corpus at sentence boundaries, with no text on both the "
    "training and the validation side.",
    function="tidemill.instructions.build:build_dataset",
    settings=DatasetSettings,
    sections=("instructions", "adapter"),
    kinds=("json", "huggingface"),
    resolve=_resolve,
)
