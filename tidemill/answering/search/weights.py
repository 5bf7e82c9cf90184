"""How much each word of a question counts, and how surely it names the document that the answer is in.

A word in a document's title or name is evidence for that document to the extent that the corpus uses it there and
nowhere else. "Boeing" among annual reports names one outright, while "pump" among manuals for pumps says nothing. So
the weight of a document as a whole follows the corpus and the question, and no setting is needed.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from tidemill.answering.search.index import Index
from tidemill.answering.search.words import inverse_frequency
from tidemill.data.retrieval.terms import is_year, question_terms

_LEAST_RATE = 0.1  # a document is about what it is named for, even if its text never says so
_TOPIC_LOG_RATIO = 2.0  # any document uses the words of its topic some seven times as often as others do
_POINTS_PER_LOG_RATIO = 2.0
_CONFINED = 0.95


@dataclass(frozen=True)
class Weights:
    """A question as BM25 is asked it."""

    terms: dict[str, float]
    """The factor on each term's usual weight."""
    bonuses: dict[str, float] = field(default_factory=dict)
    """The points that a passage gains for each of these terms in the identity of its document."""

    @classmethod
    def plain(cls, question: str, index: Index) -> Self:
        """Return the weights of plain stemmed BM25."""
        return cls({term: 1.0 for stems in question_terms(question, index.languages) for term in stems})

    @classmethod
    def of(cls, question: str, index: Index) -> Self:
        words, weights = index.words, cls.plain(question, index)
        for term in weights.terms:
            named = words.count(identity=term)
            if not 0 < named < len(words):
                continue
            everywhere, inside = words.count(text=term), words.count(text=term, identity=term)
            rate_elsewhere = (everywhere - inside + 1) / (len(words) - named + 1)
            evidence = math.log(max(inside / named, _LEAST_RATE) / rate_elsewhere)
            points = _POINTS_PER_LOG_RATIO * (
                evidence - (0 if is_year(term) else _TOPIC_LOG_RATIO)
            )  # a year is no topic
            if points > 0:
                weights.bonuses[term] = points
            # A name has done its work once it has found the document. Inside, it counts as rare as it is there.
            if evidence > 0 and inside + 1 >= _CONFINED * (everywhere + 1):
                weights.terms[term] = min(inverse_frequency(inside, named) / words.rarity(term), 1.0)
        return weights

    def bonus_for(self, identity_terms: Collection[str]) -> float:
        """Return the points of a document with these terms in its identity."""
        return sum(points for term, points in self.bonuses.items() if term in identity_terms)

    def inheriting(self, earlier: "Weights") -> "Weights":
        """Return these weights with the names or the years of an earlier question, where this one has none."""
        has = {is_year(term) for term in self.bonuses}
        inherited = {term: points for term, points in earlier.bonuses.items() if is_year(term) not in has}
        return Weights(self.terms, inherited | self.bonuses)
