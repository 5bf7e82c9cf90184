"""Whether a placement can hold a model that a build loads whole, from the sizes of its files."""

import math

from tidemill.build import Estimate, Outlook
from tidemill.models import GB, PinnedModel
from tidemill.settings import Section


def estimate(settings: Section, outlook: Outlook) -> Estimate:
    """For a build whose `resolve` gives a `model`, and which runs it on one device."""
    model = PinnedModel(**outlook.resolved["model"])
    weights = model.weight_bytes() / GB
    return Estimate(
        text=f"{weights:,.1f} GB of weights" if weights >= 0.1 else "",
        figures={"weights_gb": round(weights, 3)},
        refusal=lack_of_room(model, weights, outlook, spread=False),
    )


def lack_of_room(model: PinnedModel, needed_gb: float, outlook: Outlook, *, spread: bool) -> str:
    """Why the placement's memory or disk is too small, with the remedy; else empty. `spread` uses all its GPUs."""
    devices = max(outlook.gpus, 1) if spread else 1
    if not 0 < outlook.memory_gb * devices < needed_gb:
        return model.lack_of_disk() if outlook.local else ""
    kind, setting = ("GPU memory", "gpu_memory_gb") if outlook.gpus else ("memory", "memory_gb")
    more = ", or more GPUs" if spread and outlook.gpus else ""
    return (
        f"Loading {model.name} needs at least {needed_gb:,.1f} GB of {kind}, and there are "
        f"{outlook.memory_gb * devices:.4g} GB. Give execution.{outlook.group} {math.ceil(needed_gb / devices)} GB "
        f"({setting}){more}, or name a smaller model."
    )
