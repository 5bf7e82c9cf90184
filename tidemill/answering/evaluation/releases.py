"""The `answer_quality` build: the same questions through the releases, their originals, the stock models and BM25."""

import gc
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from tidemill.answering import ADAPTER, EMBEDDER, FP32_RERANKER, INDEX, RERANKER
from tidemill.answering.evaluation.results import (
    Result,
    change_in,
    comparison_rows,
    intervals_of,
    means_of,
    miss_rows,
    scores_on,
)
from tidemill.answering.evaluation.trial import Trial
from tidemill.answering.models.embedders import EmbeddingModel, TorchEmbedder
from tidemill.answering.models.hardware import on_gpu
from tidemill.answering.models.rerankers import released_reranker
from tidemill.answering.search.index import Index
from tidemill.answering.settings import MeasureSettings
from tidemill.core.build import Inputs, Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import write_jsonl
from tidemill.core.views import counted, table
from tidemill.data.retrieval.metrics import mean

log = logging.getLogger(__name__)
_OURS, _FULL, _STOCK, _BM25 = "released", "full_precision", "stock", "bm25"
_ROWS_SHOWN = 10
Stacks = dict[str, list[Result]]


def measure_releases(settings: MeasureSettings, work: Work) -> Outcome:
    """Measure the current releases as one stack."""
    if RERANKER in work.inputs and FP32_RERANKER not in work.inputs:
        raise TidemillError("answer_quality: the released reranker's fp32_onnx has left the store. Build that again.")
    built = work.inputs[INDEX.key]
    index = Index.open(built.path)
    trial = Trial.in_build(index, settings, work)
    stacks = compared = _searched(trial, work.inputs)
    if "questions" in work.resolved and not settings.questions:  # a few corrections must not blind the gate
        compared = _searched(Trial.in_build(index, settings, work, own=False), work.inputs)
    if ADAPTER in work.inputs and settings.measured_answers and trial.cases:
        stacks |= _answered(trial, stacks, work.inputs)
    ours, own = stacks[_OURS], "questions" in work.resolved
    figures = {stack: means_of(results) for stack, results in stacks.items()}
    questions = len(scores_on("right_first", ours))
    unlocated = [case for case in trial.cases if case.question.answerable and not case.right and not case.not_read]
    if unlocated:
        log.warning(
            "answering.questions: the evidence for %s cannot be told, such as %r. Give `source` and `pages`.",
            counted(len(unlocated), "question"),
            unlocated[0].question.question[:200],
        )
    rows = [_row(released, full) for released, full in zip(ours, stacks[_FULL], strict=True)]
    write_jsonl(work.out / "questions.jsonl", rows)
    same_first = [row[f"{_OURS}_first"] == row[f"{_FULL}_first"] for row in rows]
    caveats = _caveats(len(unlocated), len(trial.index.documents), built.metrics["documents"])
    return Outcome(
        metrics={
            "summary": _summary(figures, questions, own) + caveats,
            "questions": questions,
            "questions_not_in_corpus": len(unlocated),
            "answers": len(scores_on("right_answers", ours)),
            "passages": len(trial.index.words),
            "searches_compressed": EMBEDDER in work.inputs or RERANKER in work.inputs,
            **figures,
            "right_first_change": change_in("right_first", compared[_OURS], compared[_FULL]),
            "same_first": mean(same_first),
            **({"your_questions": {"figures": figures[_OURS], "floors": _floors(work.inputs)}} if own else {}),
        },
        views={
            "stacks": table(comparison_rows({stack: intervals_of(results) for stack, results in stacks.items()})),
            "sample_answers": table(_sample_answers(rows)),
            "misses": table(miss_rows(ours)),
        },
        documents=built.manifest.documents,
    )


def _searched(trial: Trial, inputs: Inputs) -> Stacks:
    settings, embedder, reranker = trial.settings, trial.stock_embedder(), trial.stock_reranker()
    stock = trial.by_models("the stock models", embedder, reranker)
    stacks = {_BM25: trial.by_bm25(), _STOCK: stock, _OURS: stock, _FULL: stock}
    if EMBEDDER not in inputs and RERANKER not in inputs:
        return stacks
    original, in_torch, fp32 = embedder, None, reranker
    if EMBEDDER in inputs:
        embedder = EmbeddingModel.of_checkpoint(inputs[EMBEDDER])
        original = embedder.original()
        in_torch = TorchEmbedder(original, settings)
    if RERANKER in inputs:
        reranker = released_reranker(inputs[RERANKER], settings.threads)
        fp32 = released_reranker(inputs[RERANKER], settings.threads, inputs[FP32_RERANKER])
    stacks[_OURS] = trial.by_models("the releases", embedder, reranker)
    stacks[_FULL] = trial.results_of("their originals", trial.search_with(original, fp32, in_torch))
    return stacks


def _answered(trial: Trial, stacks: Stacks, inputs: Inputs) -> Stacks:
    from tidemill.answering.generators.local import LocalGenerator

    settings, gpu, most = trial.settings, on_gpu(trial.settings.device), trial.settings.measured_answers
    gc.collect()  # the search models
    generator = LocalGenerator.of_adapter(inputs[ADAPTER], "the adapter", gpu)
    answered = {_OURS: trial.answered(stacks[_OURS], generator, most)}
    with generator.without_adapter():
        answered[_STOCK] = trial.answered(stacks[_STOCK], generator, most)
    if settings.full_precision_base:
        del generator
        gc.collect()
        generator = LocalGenerator.of_adapter(inputs[ADAPTER], "the adapter, unquantised", gpu, quantised=False)
    return answered | {_FULL: trial.answered(stacks[_FULL], generator, most)}


def _floors(inputs: Inputs) -> list[str]:
    return ["evidence_page", *(["right_answers"] if ADAPTER in inputs else [])]


def _row(released: Result, full: Result) -> dict[str, Any]:
    question = released.case.question
    row = {"question": question.question, "expected": question.answers[0] if question.answers else ""}
    for stack, result in ((_OURS, released), (_FULL, full)):
        row[f"{stack}_first"] = result.first + ("" if result.measures.get("right_first", 1) else " (wrong passage)")
        row |= {} if result.answer is None else {f"{stack}_answer": result.answer}
    return row


def _sample_answers(rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    answered = [row for row in rows if f"{_OURS}_answer" in row][:_ROWS_SHOWN]
    return [{name: each for name, each in row.items() if not name.endswith("_first")} for row in answered]


def _summary(figures: Mapping[str, Mapping[str, float]], questions: int, own: bool) -> str:
    if not questions:
        return "no question to measure with"
    asked = counted(questions, "question" if own else "derived question")
    ours, full = (figures[stack]["right_first"] for stack in (_OURS, _FULL))
    return f"right passage first for {ours:.1%} of {asked}; at full precision {full:.1%}"


def _caveats(left_out: int, searched: int, documents: int) -> str:
    among = f"; searched among {searched:,} of the {documents:,} documents" if searched < documents else ""
    return among + (f"; {counted(left_out, 'question')} left out, as no passage could be told" if left_out else "")
