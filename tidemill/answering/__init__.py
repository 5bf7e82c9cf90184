"""Answering questions from the corpus with the current releases."""

from pathlib import Path
from typing import Any

from tidemill.answering.settings import IndexSettings, MeasureSettings
from tidemill.core.build import Build, Lookup
from tidemill.data.sources import TextSource, pin_source

EMBEDDER, RERANKER, ADAPTER = "nvfp4_checkpoint", "int8_onnx", "qlora_adapter"
FP32_RERANKER = f"{RERANKER}.fp32_onnx"


def _pin_questions(settings: MeasureSettings, lookup: Lookup) -> dict[str, Any]:
    if not settings.questions:
        return {}
    from tidemill.data.instructions.questions import read_questions

    pinned = pin_source("answering.questions", TextSource(path=str(settings.questions)), lookup)
    read_questions("answering.questions", Path(settings.questions), lookup.warn)  # so that `doctor` finds its faults
    return {"questions": pinned}


INDEX = Build(
    key="search_index",
    version=2,
    description="The corpus as passages that `tidemill ask` finds by BM25, or by the released embedder's vectors.",
    function="tidemill.answering.indexing:build_index",
    settings=IndexSettings,
    sections=("answering",),
)

MEASURE = Build(
    key="answer_quality",
    version=2,
    description="The released embedder, reranker and adapter together, against the same stack at full precision.",
    function="tidemill.answering.measure:measure",
    settings=MeasureSettings,
    sections=("answering", "instructions"),
    resolve=_pin_questions,
    estimate="tidemill.answering.memory:estimate",
)
