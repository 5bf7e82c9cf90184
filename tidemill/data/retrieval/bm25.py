"""BM25, for the candidates that a reranker sees and for negatives that are hard to tell from positives."""

import heapq
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUN = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+)", regex.V1)
_K1, _B = 1.2, 0.75


def terms(text: str) -> list[str]:
    """Return the text's search terms: normalised words, or pairs of characters in scripts without spaces."""
    found = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
    return found


def top_k(corpus: Mapping[str, str], queries: Mapping[str, str], k: int) -> dict[str, list[str]]:
    """Return the ids of each query's `k` best passages by BM25, best first. Ties keep the corpus's order."""
    ids = list(corpus)
    asked = {id: terms(text) for id, text in queries.items()}
    wanted = {term for found in asked.values() for term in found}
    postings: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    lengths = []
    for position, text in enumerate(corpus.values()):
        counts = Counter(terms(text))
        lengths.append(counts.total())
        for term in counts.keys() & wanted:
            postings[term].append((position, counts[term]))
    mean_length = max(sum(lengths), 1) / max(len(lengths), 1)
    saturation = [_K1 * (1 - _B + _B * length / mean_length) for length in lengths]

    def best(query: list[str]) -> list[str]:
        scores = [0.0] * len(ids)
        for term in query:
            rarity = math.log(1 + (len(ids) - len(postings[term]) + 0.5) / (len(postings[term]) + 0.5))
            for position, count in postings[term]:
                scores[position] += rarity * count / (count + saturation[position])
        return [ids[position] for position in heapq.nlargest(k, range(len(ids)), key=scores.__getitem__)]

    return {id: best(query) for id, query in asked.items()}
