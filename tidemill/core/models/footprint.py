"""Whether a placement can hold a model that a build loads whole, from the sizes of its files."""

import math

from tidemill.core.build import Estimate, EstimateInputs
from tidemill.core.models.pinned import GB, PinnedModel
from tidemill.core.settings import Section


def estimate(settings: Section, known: EstimateInputs) -> Estimate:
    """For a build whose `resolve` gives a `model`, and which runs it on one device."""
    model = PinnedModel(**known.resolved["model"])
    weights = model.weight_bytes() / GB
    return Estimate(
        text=f"{weights:,.1f} GB of weights" if weights >= 0.1 else "",
        figures={"weights_gb": round(weights, 3)},
        refusal=lack_of_room(model, weights, known, spread=False),
    )


def lack_of_room(model: PinnedModel, needed_gb: float, known: EstimateInputs, *, spread: bool) -> str:
    """Why the placement's memory or disk is too small, with the remedy; else empty. `spread` uses all its GPUs."""
    devices = max(known.gpus, 1) if spread else 1
    if not 0 < known.memory_gb * devices < needed_gb:
        return model.lack_of_disk() if known.local else ""
    kind, setting = ("GPU memory", "gpu_memory_gb") if known.gpus else ("memory", "memory_gb")
    more = ", or more GPUs" if spread and known.gpus else ""
    return (
        f"Loading {model.name} needs at least {needed_gb:,.1f} GB of {kind}, and there are "
        f"{known.memory_gb * devices:.4g} GB. Give execution.{known.group} {math.ceil(needed_gb / devices)} GB "
        f"({setting}){more}, or name a smaller model."
    )
