"""Tuning an embedding model, and quantising it to an NVFP4 checkpoint."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.models.pinned import pin_model
from tidemill.data.tuning import SECTIONS, pin_pairs, still_serves
from tidemill.products.embedder.settings import EvaluationSettings, QuantizationSettings, TuningSettings


def _resolve(settings: QuantizationSettings, lookup: Lookup) -> dict[str, Any]:
    return {"model": pin_model("embedder.model", settings.model, lookup)}


def _resolve_tuning(settings: TuningSettings, lookup: Lookup) -> dict[str, Any]:
    return {"model": pin_model("embedder.model", settings.model, lookup), **pin_pairs(settings, lookup)}


TUNE = Build(
    key="tuned_embedder",
    version=1,
    description="The embedding model, trained to find the corpus's passages.",
    function="tidemill.products.embedder.tune:tune",
    settings=TuningSettings,
    sections=("embedder", *SECTIONS),
    resolve=_resolve_tuning,
    keep=still_serves,
    estimate="tidemill.core.models.footprint:estimate",
)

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
    version=4,
    description="The saved checkpoint against the original: structure, size, embeddings and rankings.",
    function="tidemill.products.embedder.evaluate:evaluate",
    settings=EvaluationSettings,
    sections=("embedder",),
)
