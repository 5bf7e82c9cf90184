"""The evaluation that decides whether a tuned embedder or reranker is used in place of the stock one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tidemill.answering import TUNED_EMBEDDER
from tidemill.answering.evaluation.cases import Case, located
from tidemill.answering.evaluation.general import embedder_ndcg, reranker_ndcg
from tidemill.answering.evaluation.results import Result, change_in, scores_on
from tidemill.answering.evaluation.trial import Trial, corpus_index
from tidemill.answering.models.embedders import EmbeddingModel, open_embedder
from tidemill.answering.models.rerankers import tuned_reranker
from tidemill.answering.search.index import Index
from tidemill.answering.settings import MeasureSettings
from tidemill.core.build import Outcome, Work
from tidemill.core.errors import Outage
from tidemill.core.views import counted, table
from tidemill.data.documents import CORPUS
from tidemill.data.instructions.question_set import QUESTION_SET
from tidemill.data.instructions.question_set.items import read_items
from tidemill.data.instructions.questions import Question
from tidemill.data.retrieval.metrics import mean, paired_interval
from tidemill.data.tuning.examples import query_digest, trained_queries

_LABELS = {
    "search": "the whole search",
    "alone": "the embedder alone",
    "new_documents": "the whole search, on documents left out of tuning",
    "general": "general text",
}
Figures = dict[str, Any]


@dataclass(frozen=True)
class _Pair:
    """The same questions' results with the tuned model and with the stock one."""

    tuned: Sequence[Result]
    stock: Sequence[Result]

    def figures(self) -> Figures:
        scores = {"ndcg": scores_on("ndcg", self.tuned), "stock_ndcg": scores_on("ndcg", self.stock)}
        return {name: mean(each) for name, each in scores.items()} | change_in("ndcg", self.tuned, self.stock)

    def outside(self, documents: set[str]) -> "_Pair":
        """Return the results of the questions that none of these documents answers."""
        return _Pair(
            *([each for each in results if not each.case.documents & documents] for results in (self.tuned, self.stock))
        )


def try_candidate(settings: MeasureSettings, work: Work) -> Outcome:
    """Measure the tuned model against the stock one: on questions, on documents that it never saw, and in general."""
    candidate, index = work.inputs["candidate"], corpus_index(settings, work)
    whose, cases, seen = _questions(index, settings, work)
    trial = Trial.of_cases(index, cases, settings, work)
    is_embedder = candidate.manifest.key == TUNED_EMBEDDER
    if ("embedder" if is_embedder else "reranker") not in work.resolved:
        raise Outage(f"{candidate.manifest.key}: its stock model is out of reach, so the two cannot be compared.")
    pairs, general = (_embedders if is_embedder else _rerankers)(trial, work)
    if cases:
        pairs["new_documents"] = pairs["search"].outside(set(candidate.manifest.documents))
    measured = {name: pair.figures() for name, pair in pairs.items() if pair.tuned} | {"general": general}
    teachers = work.inputs.get(QUESTION_SET.key)
    return Outcome(
        metrics={
            "summary": _summary(whose, measured),
            "tuning": {"questions": len(cases), "whose": whose, "seen_in_training": seen, **measured},
            "had_enough": bool(cases) or "questions" not in work.resolved,
            "teachers_questions": teachers.manifest.basis if teachers else "",
        },
        views={"tuned_against_stock": table(_row(name, each) for name, each in measured.items())},
        documents=work.inputs[CORPUS.key].manifest.documents,
    )


def _questions(index: Index, settings: MeasureSettings, work: Work) -> tuple[str, list[Case], int]:
    """Return whose questions judge, those whose evidence is known, and how many were left out as trained on."""
    trained = trained_queries(work.inputs["candidate"])
    given = [Question(**each) for each in work.resolved.get("questions", ())]
    unseen = [each for each in given if query_digest(each.question) not in trained]
    cases = [case for case in (located(each, index) for each in unseen) if case.right]
    # A few corrections from the page must not take the place of the teacher's many questions.
    if QUESTION_SET.key not in work.inputs or (cases and settings.questions):
        return "yours", cases, len(given) - len(unseen)
    items = (
        each for each in read_items(work.inputs[QUESTION_SET.key]) if each.side != "train" and each.by == "teacher"
    )
    for item in (each for each in items if query_digest(each.question) not in trained):
        passages = index.words.passages([index.by_id[item.document].first + item.passage])
        cases.append(Case(Question(question=item.question), frozenset([item.document]), frozenset(passages)))
    return "the teacher's", cases[: settings.measured_questions], len(given) - len(unseen)


def _embedders(trial: Trial, work: Work) -> tuple[dict[str, _Pair], Figures]:
    models = (
        EmbeddingModel.of_checkpoint(work.inputs["candidate"]),
        EmbeddingModel.for_index(None, trial.stock, trial.settings.embedder),
    )
    whole, alone, general = [], [], []
    for label, model in zip(("the tuned embedder", "the stock embedder"), filter(None, models), strict=True):
        general.append(embedder_ndcg(open_embedder(model, trial.settings, trial.scratch / model.id)))
        if trial.cases:
            search = trial.search_with(model, trial.stock_reranker())
            whole.append(trial.results_of(label, search))
            alone.append(trial.results_of(f"{label} alone", replace(search, reranker=None, plain=True)))
    return {"search": _Pair(*whole), "alone": _Pair(*alone)} if trial.cases else {}, _general(*general)


def _rerankers(trial: Trial, work: Work) -> tuple[dict[str, _Pair], Figures]:
    tuned = tuned_reranker(work.inputs["candidate"], trial.settings.threads, work.scratch / "reranker")
    models = [tuned, *filter(None, [trial.stock_reranker()])]
    general = _general(*map(reranker_ndcg, models))
    if not trial.cases:
        return {}, general
    search, labels = trial.search_with(trial.stock_embedder(), None), ("the tuned reranker", "the stock reranker")
    results = (
        trial.results_of(label, replace(search, reranker=each)) for label, each in zip(labels, models, strict=True)
    )
    return {"search": _Pair(*results)}, general


def _general(tuned: Sequence[float], stock: Sequence[float]) -> Figures:
    change = paired_interval(tuned, stock)._asdict()
    return {"ndcg": mean(tuned), "stock_ndcg": mean(stock), "questions": len(tuned), **change}


def _row(name: str, figures: Figures) -> dict[str, Any]:
    shown = {"questions": figures["questions"], "stock nDCG@10": figures["stock_ndcg"], "tuned": figures["ndcg"]}
    return {
        "measured on": _LABELS[name],
        **shown,
        "gain": "{mean:+.3f} ({low:+.3f} to {high:+.3f})".format_map(figures),
    }


def _summary(whose: str, measured: dict[str, Figures]) -> str:
    parts = [
        f"{_LABELS[name]} {each['stock_ndcg']:.3f} → {each['ndcg']:.3f}"
        for name, each in measured.items()
        if name != "new_documents"
    ]
    asked = (
        counted(measured["search"]["questions"], "question") + f" ({whose})" if "search" in measured else "no question"
    )
    return f"{asked}; nDCG@10 of {', '.join(parts)}"
