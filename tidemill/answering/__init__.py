"""Answering questions from the corpus, with the current releases or with stock models where there are none."""

from pathlib import Path
from typing import Any

from tidemill.answering.settings import IndexSettings, MeasureSettings, TrialSettings
from tidemill.core.build import Build, Inputs, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of
from tidemill.core.models.pinned import pin_model
from tidemill.core.store import Artifact, Manifest
from tidemill.data.documents import CORPUS

EMBEDDER, RERANKER, ADAPTER = "nvfp4_checkpoint", "int8_onnx", "qlora_adapter"
FP32_RERANKER = f"{RERANKER}.fp32_onnx"
_GROWTH_BEFORE_ASKING_AGAIN = 1.25


def question_files(settings: TrialSettings) -> dict[str, Path]:
    """Return the user's files of questions, by the setting that names each."""
    files = {"answering.questions": Path(settings.questions)} if settings.questions else {}
    if settings.corrections and Path(settings.corrections).is_file() and Path(settings.corrections).stat().st_size:
        files["answering.corrections"] = Path(settings.corrections)
    return files


def masking_of(corpus: Manifest) -> str:
    """Return a digest of what decides which text a corpus masks. An index with another one may hold that text."""
    return digest_of([corpus.version, corpus.settings.get("mask")])[:16]


def pin_stock_models(settings: IndexSettings, lookup: Lookup) -> dict[str, Any]:
    """Pin the stock embedder and reranker. Search can do without either, so one that is out of reach is left out."""
    pinned = {}
    for role, model in (("embedder", settings.embedder.model), ("reranker", settings.reranker.model)):
        try:
            pinned[role] = pin_model(f"{role}.model", model, lookup)
        except TidemillError as error:
            lookup.warn(f"{error} Search does without a stock {role}.")
    return pinned


def _pin_models_and_questions(settings: MeasureSettings, lookup: Lookup) -> dict[str, Any]:
    from tidemill.answering.evaluation.questions import drawn_questions

    questions = drawn_questions(question_files(settings), settings.measured_questions, lookup.warn)
    return pin_stock_models(settings, lookup) | ({"questions": questions} if questions else {})


def _still_telling(settings: MeasureSettings, inputs: Inputs, last: Artifact) -> bool:
    """Return whether the last trial was of this candidate, on a corpus that has since only grown, and not by much."""
    had, has = last.manifest.documents, inputs[CORPUS.key].manifest.documents
    same = last.manifest.inputs["candidate"].digest == inputs["candidate"].manifest.digest
    complete = not last.metrics["your_questions"]["not_read"]
    return same and complete and had.items() <= has.items() and len(has) <= _GROWTH_BEFORE_ASKING_AGAIN * len(had)


INDEX = Build(
    key="search_index",
    version=2,
    description="The corpus as passages that are found by their words and their vectors together.",
    function="tidemill.answering.search.indexing:build_index",
    settings=IndexSettings,
    sections=("answering",),
    resolve=pin_stock_models,
    updates=True,
    estimate="tidemill.answering.memory:estimate_index",
)

MEASURE = Build(
    key="answer_quality",
    version=3,
    description="The current releases together, against BM25, the stock models and themselves at full precision.",
    function="tidemill.answering.evaluation.releases:measure_releases",
    settings=MeasureSettings,
    sections=("answering", "instructions"),
    resolve=_pin_models_and_questions,
    estimate="tidemill.answering.memory:estimate",
)


def trial_of(key: str) -> Build[MeasureSettings]:
    """Return the evaluation that tries the embedder, the reranker or the adapter on the user's questions."""
    return Build(
        key=f"{key}_questions",
        version=1,
        description="Your questions, put to the stock models with this candidate in the place of one of them.",
        function="tidemill.answering.evaluation.candidate:try_candidate",
        settings=MeasureSettings,
        sections=("answering", "instructions"),
        resolve=_pin_models_and_questions,
        keep=_still_telling,
    )
