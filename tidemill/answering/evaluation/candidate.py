"""The evaluation that puts the user's questions to a candidate, before it may be released.

The other parts of the stack are the stock models, and not the current releases. A verdict therefore holds whatever
else is released later, and small losses cannot add up from one release to the next.
"""

from collections.abc import Sequence

from tidemill.answering import ADAPTER, EMBEDDER
from tidemill.answering.evaluation.results import Result, change_in, comparison_rows, intervals_of, means_of, miss_rows
from tidemill.answering.evaluation.trial import Trial
from tidemill.answering.models.embedders import EmbeddingModel
from tidemill.answering.models.hardware import on_gpu
from tidemill.answering.models.rerankers import released_reranker
from tidemill.answering.search.index import Index, add_documents, cut_documents
from tidemill.answering.settings import MeasureSettings
from tidemill.core.build import Outcome, Work
from tidemill.core.store import Artifact
from tidemill.core.views import counted, table
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import read_documents

_OF_SEARCH = ["evidence_page", "ndcg", "attempts", "right_abstentions"]


def try_candidate(settings: MeasureSettings, work: Work) -> Outcome:
    """Measure the stock stack, and the same stack with the candidate in its place."""
    candidate, corpus = work.inputs["candidate"], work.inputs[CORPUS.key]
    add_documents(work.scratch / "index", cut_documents(read_documents(corpus.path), settings.passage_words))
    trial = Trial.in_build(Index.open(work.scratch / "index"), settings, work)
    ours, stock = _both(candidate, trial)
    judged_by = ["right_answers"] if candidate.manifest.key == ADAPTER else _OF_SEARCH
    figures, baseline = means_of(ours), means_of(stock)
    measured = [name for name in judged_by if name in figures]
    shown = [f"{name.replace('_', ' ')} {figures[name]:.1%}, stock {baseline[name]:.1%}" for name in measured[:1]]
    return Outcome(
        metrics={
            "summary": "; ".join([counted(len(trial.cases), "question"), *shown]),
            "your_questions": {
                "figures": figures,
                "stock": baseline,
                "changes": {name: change_in(name, ours, stock) for name in measured},
                "floors": judged_by[:1],
                "not_read": sum(bool(case.not_read) for case in trial.cases),
            },
        },
        views={
            "your_questions": table(comparison_rows({"stock": intervals_of(stock), "candidate": intervals_of(ours)})),
            "its_misses": table(miss_rows(ours)[:20]),
        },
        documents=corpus.manifest.documents,
    )


def _both(candidate: Artifact, trial: Trial) -> tuple[Sequence[Result], Sequence[Result]]:
    """Return the results with the candidate, and with the stock model."""
    embedder, reranker, settings = trial.stock_embedder(), trial.stock_reranker(), trial.settings
    stock = trial.by_models("the stock models", embedder, reranker)
    if candidate.manifest.key == EMBEDDER:
        return trial.by_models("the candidate", EmbeddingModel.of_checkpoint(candidate), reranker), stock
    if candidate.manifest.key != ADAPTER:
        return trial.by_models("the candidate", embedder, released_reranker(candidate, settings.threads)), stock
    if not settings.measured_answers:
        return stock, stock
    from tidemill.answering.generators.local import LocalGenerator

    generator = LocalGenerator.of_adapter(candidate, "the candidate", on_gpu(settings.device))
    ours = trial.answered(stock, generator, settings.measured_answers)
    with generator.without_adapter():
        generator.name = "its base model"
        return ours, trial.answered(stock, generator, settings.measured_answers)
