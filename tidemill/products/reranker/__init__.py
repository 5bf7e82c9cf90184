"""Tuning a cross-encoder, exporting it to fp32 ONNX, and quantising that to static INT8."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.models.pinned import pin_model
from tidemill.data.tuning import SECTIONS, pin_pairs, still_serves
from tidemill.products.reranker.settings import (
    EvaluationSettings,
    ExportSettings,
    QuantizationSettings,
    RuntimeSettings,
    TuningSettings,
)


def _resolve(settings: ExportSettings, lookup: Lookup) -> dict[str, Any]:
    return {"model": pin_model("reranker.model", settings.model, lookup)}


def _resolve_tuning(settings: TuningSettings, lookup: Lookup) -> dict[str, Any]:
    return {"model": pin_model("reranker.model", settings.model, lookup), **pin_pairs(settings, lookup)}


TUNE = Build(
    key="tuned_reranker",
    version=1,
    description="The cross-encoder, trained on the corpus's passages that BM25 cannot tell apart.",
    function="tidemill.products.reranker.tune:tune",
    settings=TuningSettings,
    sections=("reranker", *SECTIONS),
    resolve=_resolve_tuning,
    keep=still_serves,
    estimate="tidemill.core.models.footprint:estimate",
)

EXPORT = Build(
    key="fp32_onnx",
    version=2,
    description="The cross-encoder as an fp32 ONNX model with free batch size and length.",
    function="tidemill.products.reranker.export:export",
    settings=ExportSettings,
    sections=("reranker",),
    resolve=_resolve,
    estimate="tidemill.core.models.footprint:estimate",
)

CHECK_EXPORT = Build(
    key="fp32_onnx_evaluation",
    version=1,
    description="The saved fp32 model against PyTorch, at other batch sizes and lengths than the export's.",
    function="tidemill.products.reranker.parity:compare_with_pytorch",
    settings=RuntimeSettings,
    sections=("reranker",),
)

QUANTIZE = Build(
    key="int8_onnx",
    version=1,
    description="The fastest static INT8 model that keeps the fp32 ranking.",
    function="tidemill.products.reranker.search:search",
    settings=QuantizationSettings,
    sections=("reranker",),
)

EVALUATE = Build(
    key="int8_onnx_evaluation",
    version=1,
    description="The saved INT8 model against fp32, on queries that the search did not see: ranking, size and speed.",
    function="tidemill.products.reranker.evaluate:evaluate",
    settings=EvaluationSettings,
    sections=("reranker",),
)
