"""BM25, for the candidates that a reranker sees and for negatives that are hard to tell from positives."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUN = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+)", regex.V1)
_K1, _B = 1.2, 0.75


def terms(text: str) -> list[str]:
    """Return the text's search terms: normalised words, or pairs of characters in scripts without spaces."""
    found = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
    return found


class Bm25:
    """Scores a fixed list of texts, each given as its terms, against any number of queries."""

    def __init__(self, texts: Iterable[Sequence[str]]) -> None:
        postings: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        lengths = []
        for position, found in enumerate(texts):
            lengths.append(len(found))
            for term, count in Counter(found).items():
                postings[term].append((position, count))
        self._postings = {term: np.array(each).T for term, each in postings.items()}
        mean_length = max(sum(lengths), 1) / max(len(lengths), 1)
        self._saturation = _K1 * (1 - _B + _B * np.array(lengths, float) / mean_length)

    def scores(self, query: Iterable[str]) -> NDArray[np.float64]:
        """Return each text's score for a query that is given as its terms."""
        scores = np.zeros(len(self._saturation))
        for positions, counts in (self._postings[term] for term in query if term in self._postings):
            rarity = math.log(1 + (len(scores) - len(positions) + 0.5) / (len(positions) + 0.5))
            scores[positions] += rarity * counts * (_K1 + 1) / (counts + self._saturation[positions])
        return scores

    def best(self, query: Iterable[str], k: int) -> list[int]:
        """Return the positions of the query's `k` best texts, best first. Ties keep the texts' order."""
        return [int(each) for each in np.argsort(-self.scores(query), kind="stable")[:k]]


def top_k(corpus: Mapping[str, str], queries: Mapping[str, str], k: int) -> dict[str, list[str]]:
    """Return the ids of each query's `k` best passages by BM25, best first. Ties keep the corpus's order."""
    ids, index = list(corpus), Bm25(map(terms, corpus.values()))
    return {id: [ids[position] for position in index.best(terms(text), k)] for id, text in queries.items()}
