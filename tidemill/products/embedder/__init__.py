"""Quantising an embedding model to an NVFP4 checkpoint."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.models.pinned import pin_model
from tidemill.products.embedder.settings import EvaluationSettings, QuantizationSettings


def _resolve(settings: QuantizationSettings, lookup: Lookup) -> dict[str, Any]:
    return {"model": pin_model("embedder.model", settings.model, lookup)}


QUANTIZE = Build(
    key="nvfp4_checkpoint",
    version=2,
    description="The embedding model with 4-bit weights and activations in its MLP layers, as vLLM loads it.",
    function="tidemill.products.embedder.quantize:quantize",
    settings=QuantizationSettings,
    sections=("embedder",),
    resolve=_resolve,
    estimate="tidemill.core.models.footprint:estimate",
)

EVALUATE = Build(
    key="nvfp4_checkpoint_evaluation",
    version=3,
    description="The saved checkpoint against the original: structure, size, embeddings and rankings.",
    function="tidemill.products.embedder.evaluate:evaluate",
    settings=EvaluationSettings,
    sections=("embedder",),
)
