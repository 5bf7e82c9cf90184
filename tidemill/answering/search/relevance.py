"""Deciding whether a search has found anything that bears on the question."""

from collections.abc import Sequence

from tidemill.answering.search.index import Index
from tidemill.data.retrieval.terms import question_terms, terms_of

_LEAST_LOGIT = -4.0
_LEAST_COVERAGE, _LEAST_COVERAGE_ALONE = 0.7, 0.3


def is_relevant(question: str, passages: Sequence[tuple[str, str]], best_logit: float | None, index: Index) -> bool:
    """Return whether the reranker takes some passage for an answer, or one has enough of the question's rarer words.

    `passages` are the texts and the languages of the best few. `best_logit` is None if no reranker has read them.
    """
    if best_logit is not None and best_logit >= _LEAST_LOGIT:
        return True
    rarities = {stems: min(map(index.words.rarity, stems)) for stems in question_terms(question, index.languages)}
    least = (_LEAST_COVERAGE_ALONE if best_logit is None else _LEAST_COVERAGE) * sum(rarities.values())
    for text, language in passages:
        terms = set(terms_of(text, language))
        if 0 < least <= sum(rarity for stems, rarity in rarities.items() if terms.intersection(stems)):
            return True
    return False
