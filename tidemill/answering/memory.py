"""Whether `answer_quality` can load the adapter's base model where it is placed."""

from dataclasses import replace

from tidemill.answering import ADAPTER
from tidemill.answering.settings import ComputeSettings, TrialSettings
from tidemill.core.build import Estimate, EstimateInputs
from tidemill.core.models import footprint
from tidemill.core.models.footprint import room_shortage
from tidemill.core.models.pinned import GB, PinnedModel
from tidemill.products.adapter.memory import parts
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.shape import shape_of

_MOST_PARAMETERS_ON_A_CPU = 10e9
"""A larger model runs on a CPU only if the settings say so, since its answers would take days."""


def estimate(settings: TrialSettings, known: EstimateInputs) -> Estimate:
    if ADAPTER not in known.resolved or not settings.measured_answers:
        return Estimate(text="")
    model = PinnedModel(**known.resolved[ADAPTER]["base_model"])
    if not (shape := shape_of(model.config())):
        return Estimate(text="", refusal=room_shortage(model, 0, known, spread=True))
    if settings.full_precision_base:
        form, weights = "unquantised", shape.parameters * (2 if known.gpus else 4) / GB
    else:
        form, weights = "in 4 bits", parts(shape, TrainingSettings(), gpus=known.gpus, sharded=False)["weights"]
    if not known.gpus and settings.device == "auto" and shape.parameters > _MOST_PARAMETERS_ON_A_CPU:
        refusal = (
            f"answer_quality would load {model.name}, {weights:,.1f} GB {form}, on a CPU. Give [execution.answering] "
            'a GPU, or set answering.measured_answers = 0; or set answering.device = "cpu" if you mean it.'
        )
    else:
        refusal = room_shortage(model, weights, known, spread=True)
    text = f"{weights:,.1f} GB for {model.name} {form}"
    return Estimate(text=text, figures={"weights_gb": round(weights, 3)}, refusal=refusal)


def estimate_index(settings: ComputeSettings, known: EstimateInputs) -> Estimate:
    """Return whether the embedder's weights fit where the index is built."""
    if "embedder" not in known.resolved:
        return Estimate(text="")
    return footprint.estimate(settings, replace(known, resolved={"model": known.resolved["embedder"]}))
