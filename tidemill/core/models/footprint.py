"""Estimating from the sizes of a model's files whether it fits where its build is placed."""

import math

from tidemill.core.build import Estimate, EstimateInputs
from tidemill.core.models.pinned import GB, PinnedModel
from tidemill.core.settings import Section


def estimate(settings: Section, known: EstimateInputs) -> Estimate:
    """Return the estimate for a build that loads the `model` from its `resolve` onto one device."""
    model = PinnedModel(**known.resolved["model"])
    weights = model.weight_bytes() / GB
    return Estimate(
        text=f"{weights:,.1f} GB of weights" if weights >= 0.1 else "",
        figures={"weights_gb": round(weights, 3)},
        refusal=room_shortage(model, weights, known, spread=False),
    )


def room_shortage(model: PinnedModel, needed_gb: float, known: EstimateInputs, *, spread: bool) -> str:
    """Return a message if the placement has too little memory or disk for the model, or else an empty string.

    With `spread`, the model may be divided among all the placement's GPUs.
    """
    devices = max(known.gpus, 1) if spread else 1
    if not 0 < known.memory_gb * devices < needed_gb:
        return model.disk_shortage() if known.local else ""
    kind, setting = ("GPU memory", "gpu_memory_gb") if known.gpus else ("memory", "memory_gb")
    more = ", or more GPUs" if spread and known.gpus else ""
    return (
        f"Loading {model.name} needs at least {needed_gb:,.1f} GB of {kind}, and there are "
        f"{known.memory_gb * devices:.4g} GB. Give execution.{known.group} {math.ceil(needed_gb / devices)} GB "
        f"({setting}){more}, or name a smaller model."
    )
