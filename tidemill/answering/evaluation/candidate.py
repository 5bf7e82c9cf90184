"""The evaluation that puts the user's questions to a compressed model, before it may be released.

The other parts of the stack are the stock models, and not the current releases. A verdict therefore holds whatever
else is released later, and small losses cannot add up from one release to the next.
"""

from collections.abc import Sequence
from typing import Any

from tidemill.answering import EMBEDDER
from tidemill.answering.evaluation.results import Result, change_in, comparison_rows, intervals_of, means_of, miss_rows
from tidemill.answering.evaluation.trial import Trial, corpus_index
from tidemill.answering.models.embedders import EmbeddingModel
from tidemill.answering.models.rerankers import released_reranker
from tidemill.answering.settings import MeasureSettings
from tidemill.core.build import Outcome, Work
from tidemill.core.views import counted, table
from tidemill.data.documents import CORPUS

_OF_SEARCH = ["evidence_page", "ndcg", "attempts", "right_abstentions"]


def try_candidate(settings: MeasureSettings, work: Work) -> Outcome:
    """Measure the stock stack, and the same stack with the compressed embedder or reranker in its place."""
    candidate = work.inputs["candidate"]
    trial = Trial.in_build(corpus_index(settings, work), settings, work)
    embedder, reranker = trial.stock_embedder(), trial.stock_reranker()
    stock = trial.by_models("the stock models", embedder, reranker)
    if candidate.manifest.key == EMBEDDER:
        ours = trial.by_models("the candidate", EmbeddingModel.of_checkpoint(candidate), reranker)
    else:
        ours = trial.by_models("the candidate", embedder, released_reranker(candidate, settings.threads))
    found = on_your_questions(ours, stock, _OF_SEARCH)
    shown = [
        f"{name.replace('_', ' ')} {found['figures'][name]:.1%}, stock {found['stock'][name]:.1%}"
        for name in list(found["changes"])[:1]
    ]
    return Outcome(
        metrics={"summary": "; ".join([counted(len(trial.cases), "question"), *shown]), "your_questions": found},
        views={
            "your_questions": table(comparison_rows({"stock": intervals_of(stock), "candidate": intervals_of(ours)})),
            "its_misses": table(miss_rows(ours)[:20]),
        },
        documents=work.inputs[CORPUS.key].manifest.documents,
    )


def on_your_questions(ours: Sequence[Result], stock: Sequence[Result], judged_by: Sequence[str]) -> dict[str, Any]:
    """Return what the gates on the user's questions read. A floor applies to the first of the measures."""
    figures = means_of(ours)
    return {
        "figures": figures,
        "stock": means_of(stock),
        "changes": {name: change_in(name, ours, stock) for name in judged_by if name in figures},
        "floors": judged_by[:1],
        "not_read": sum(bool(each.case.not_read) for each in ours),
    }
