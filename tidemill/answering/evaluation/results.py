"""What a stack made of each question, and the figures over all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tidemill.answering.evaluation.cases import Case
from tidemill.answering.search.ranking import Found, Hit
from tidemill.data.retrieval.metrics import Interval, mean, ndcg, paired_interval

PAGES = 5
LABELS = {
    "evidence_page": "evidence page in first 5",
    "document_first": "right document first",
    "ndcg": "nDCG@10",
    "right_answers": "right answer",
    "wrong_abstentions": "abstains wrongly",
    "right_abstentions": "abstains rightly",
}
"""The measures that people are shown."""
STACKS = {"bm25": "BM25", "stock": "stock models", "released": "current releases", "full_precision": "full precision"}


@dataclass(frozen=True)
class Result:
    """What one stack found and answered for one question."""

    case: Case
    found: Found
    passages_read: int
    answer: str | None = None
    """None if it was not asked to answer."""
    answered_rightly: bool = False

    @property
    def measures(self) -> dict[str, float]:
        """The question's score on each measure that can be taken on it."""
        case, hits = self.case, self.found.hits
        if not case.question.answerable:
            return {"right_abstentions": not self.found.relevant}
        scores: dict[str, float] = {}
        if not case.not_read:
            scores = {"attempts": self.found.relevant, "wrong_abstentions": not self.found.relevant}
        if case.documents or case.not_read:
            scores["document_first"] = bool(hits) and hits[0].document.id in case.documents
        if case.right or case.not_read:
            labels = {repr(each): 1 for each in case.right}
            scores["evidence_page"] = self._has_page(self.found.pages(PAGES))
            scores["ndcg"] = ndcg(list(dict.fromkeys(repr(hit.passage) for hit in hits)), labels)
            scores["right_first"] = self._has_passage(hits[:1])
            scores["right_cited"] = self._has_passage(hits[: self.passages_read])
            scores["right_first_unreranked"] = self._has_passage(self.found.candidates[:1])
        return scores | ({} if self.answer is None else {"right_answers": self.answered_rightly})

    @property
    def miss(self) -> str:
        """The stage at which it went wrong, or an empty string if it did not."""
        if not self.case.question.answerable:
            return "misanswered" if self.found.relevant else ""
        if self.case.not_read:
            return "not read"
        wrong = not self.found.relevant or (self.answer is not None and not self.answered_rightly)
        if self.case.right:
            if not self._has_page(self.found.candidates):
                return "not retrieved"
            unread = wrong and self.found.relevant and not self._has_page(self.found.hits[: self.passages_read])
            if unread or not self._has_page(self.found.pages(PAGES)):
                return "outranked"
        return "misanswered" if wrong else ""

    @property
    def first(self) -> str:
        """The place of the best passage, in words."""
        hits = self.found.hits
        return f"{hits[0].document.source}, {hits[0].passage.where}" if hits else "nothing"

    def _has_page(self, hits: Sequence[Hit]) -> bool:
        return any((hit.document.id, hit.passage.page) in self.case.pages for hit in hits)

    def _has_passage(self, hits: Sequence[Hit]) -> bool:
        return any(hit.passage in self.case.right for hit in hits)


def scores_on(measure: str, results: Sequence[Result]) -> list[float]:
    """Return the scores of the questions that have one on this measure."""
    return [float(measures[measure]) for measures in (each.measures for each in results) if measure in measures]


def means_of(results: Sequence[Result]) -> dict[str, float]:
    """Return the mean of each measure that any question has."""
    names = dict.fromkeys(name for each in results for name in each.measures)
    return {name: mean(scores_on(name, results)) for name in names}


def intervals_of(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    """Return each measure for people with its 95% interval: Wilson's for a share, and the bootstrap's for nDCG."""
    from scipy.stats import binomtest

    intervals = {}
    for name in LABELS:
        scores = scores_on(name, results)
        if scores and name == "ndcg":
            intervals[name] = _with_count(paired_interval(scores, [0] * len(scores)), scores)
        elif scores:
            low, high = binomtest(round(sum(scores)), len(scores)).proportion_ci(method="wilson")
            intervals[name] = _with_count(Interval(mean(scores), float(low), float(high)), scores)
    return intervals


def change_in(measure: str, results: Sequence[Result], baseline: Sequence[Result]) -> dict[str, float]:
    """Return the mean gain over a baseline on the same questions, with its 95% interval."""
    scores = scores_on(measure, results)
    return _with_count(paired_interval(scores, scores_on(measure, baseline)), scores)


def comparison_rows(stacks: Mapping[str, Mapping[str, Mapping[str, float]]]) -> list[dict[str, Any]]:
    """Return a row for each measure and a column for each stack, given the `intervals_of` each stack."""
    rows = []
    for name, label in LABELS.items():
        having = {STACKS.get(stack, stack): each[name] for stack, each in stacks.items() if name in each}
        if having:
            form = "{mean:.3f} ({low:.3f}–{high:.3f})" if name == "ndcg" else "{mean:.0%} ({low:.0%}–{high:.0%})"
            cells = {STACKS.get(stack, stack): "" for stack in stacks} | {
                s: form.format(**each) for s, each in having.items()
            }
            rows.append({"measure": label, "questions": max(each["questions"] for each in having.values()), **cells})
    return rows


def miss_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Return a row for each question that went wrong, with the stage at which it did."""
    rows = []
    for each in (each for each in results if each.miss):
        question = each.case.question
        pages = f", page {', '.join(map(str, question.pages))}" if question.pages else ""
        rows.append(
            {
                "stage": each.miss,
                "question": question.question,
                "evidence": each.case.not_read or f"{question.source}{pages}",
                "found": each.first,
                "expected": question.answers[0] if question.answers else "",
                "answer": each.answer or "",
            }
        )
    return rows


def _with_count(interval: Interval, scores: Sequence[float]) -> dict[str, float]:
    return interval._asdict() | {"questions": len(scores)}
