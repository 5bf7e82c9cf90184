"""Answering questions from the corpus, with the current releases or with stock models where there are none."""

from pathlib import Path
from typing import Any

from tidemill.answering.settings import IndexSettings, MeasureSettings, SampleSettings, TrialSettings
from tidemill.core.build import Build, Inputs, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of
from tidemill.core.models.pinned import pin_model
from tidemill.core.store import Artifact, Manifest
from tidemill.data.documents import CORPUS
from tidemill.data.instructions import GROUNDED_SAMPLES
from tidemill.data.instructions.question_set import QUESTION_SET

EMBEDDER, RERANKER, ADAPTER = "nvfp4_checkpoint", "int8_onnx", "qlora_adapter"
TUNED_EMBEDDER, TUNED_RERANKER = "tuned_embedder", "tuned_reranker"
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
    tried = last.manifest.inputs
    same = tried.keys() == inputs.keys() and tried["candidate"].digest == inputs["candidate"].manifest.digest
    if QUESTION_SET.key in inputs:
        same = same and last.metrics.get("teachers_questions") == inputs[QUESTION_SET.key].manifest.basis
    complete = not last.metrics.get("your_questions", {}).get("not_read") and last.metrics.get("had_enough", True)
    return same and complete and had.items() <= has.items() and len(has) <= _GROWTH_BEFORE_ASKING_AGAIN * len(had) + 1


def _pin_base_and_stock_models(settings: SampleSettings, lookup: Lookup) -> dict[str, Any]:
    base = pin_model("adapter.base_model", settings.base_model, lookup)
    return pin_stock_models(settings, lookup) | {"base_model": base}


def _has_same_questions(settings: SampleSettings, inputs: Inputs, last: Artifact) -> bool:
    """Return whether the last samples have today's questions, and no document has gone since."""
    same = last.manifest.inputs[QUESTION_SET.key].digest == inputs[QUESTION_SET.key].manifest.digest
    return same and last.manifest.documents.items() <= inputs[CORPUS.key].manifest.documents.items()


SAMPLES = Build(
    key=GROUNDED_SAMPLES,
    version=1,
    description="Each question with the passages that search finds for it, as a chat sample.",
    function="tidemill.answering.samples.build:build_samples",
    settings=SampleSettings,
    sections=("answering", "instructions", "adapter", "documents"),
    resolve=_pin_base_and_stock_models,
    keep=_has_same_questions,
)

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
    """Return the evaluation that puts questions to a model of the stack, and to the stock model in its place."""
    modules = {ADAPTER: "adapter", TUNED_EMBEDDER: "tuned", TUNED_RERANKER: "tuned"}
    return Build(
        key=f"{key}_questions",
        version=2,
        description="Questions put to the stock models, with this candidate in the place of one of them.",
        function=f"tidemill.answering.evaluation.{modules.get(key, 'candidate')}:try_candidate",
        settings=MeasureSettings,
        sections=("answering", "instructions"),
        resolve=_pin_models_and_questions,
        keep=_still_telling,
    )
