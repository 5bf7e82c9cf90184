"""Query–passage pairs, relevant and not: derived from passages, or read from the user's file."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError
from tidemill.data.retrieval.bm25 import top_k
from tidemill.data.retrieval.passages import Passage, rank
from tidemill.data.retrieval.queries import derive
from tidemill.data.sources import read_records

_LABELS = {"true": True, "yes": True, "false": False, "no": False, "": None, "none": None}


def derived(passages: Sequence[Passage], most: int, seed: int) -> list[dict[str, Any]]:
    """Make up to `most` query–passage pairs from the passages, half of them relevant.

    Each query is paired with its own passage and with another: by turns BM25's best wrong one, or a random one.
    """
    made = [derive(passage, seed) for passage in passages]
    corpus = {str(number): each.passage for number, each in enumerate(made)}
    answers = {query: str(number) for number, each in enumerate(made) for query in each.queries}
    if not answers:  # single sentences: the first half asks for the second
        halves = [(each[: _middle(each)].strip(), each[_middle(each) :].strip()) for each in corpus.values()]
        corpus = {str(number): rest for number, (first, rest) in enumerate(halves) if first and rest}
        answers = {halves[int(id)][0]: id for id in corpus}
    queries = heapq.nsmallest((most + 1) // 2, answers, key=lambda query: rank(seed, query))
    nearest = top_k(corpus, {query: query for query in queries}, 2)
    pairs, ids = [], list(corpus)
    for number, query in enumerate(queries):
        at = int.from_bytes(rank(seed + 1, query)) % len(ids)
        others = [id for id in ([ids[at], ids[at - 1]] if number % 2 else nearest[query]) if id != answers[query]]
        for id in (answers[query], *others[:1]):
            pairs.append({"query": query, "passage": corpus[id], "relevant": id == answers[query]})
    return pairs[:most]


def read(
    files: Sequence[Path], most: int, seed: int, setting: str = "calibration.pairs_source"
) -> list[dict[str, Any]]:
    """Return a seeded sample of the pairs in the user's files. `relevant` is None where a row does not say."""

    def rows() -> Iterator[tuple[bytes, dict[str, Any]]]:
        seen = set()
        for pair in rows_in(files, setting):
            place = rank(seed, f"{pair['query']}\n{pair['passage']}")
            if place not in seen:
                seen.add(place)
                yield place, pair

    sample = heapq.nsmallest(most, rows(), key=lambda each: each[0])
    if not sample:
        raise TidemillError(f"{setting}: {files[0]} has no rows. Add some with `query` and `passage`.")
    return [pair for _, pair in sample]


def rows_in(files: Sequence[Path], setting: str) -> Iterator[dict[str, Any]]:
    """Yield every pair in the files that the setting names."""
    for path in files:
        yield from (_pair(row, f"{setting}: {path}, line {line}") for line, row in read_records(path))


def _pair(row: dict[str, Any], where: str) -> dict[str, Any]:
    texts = {name: row.get(name) for name in ("query", "passage")}
    for name, text in texts.items():
        if not isinstance(text, str | int | float) or not str(text).strip():
            raise TidemillError(f"{where}: no text under `{name}`. A row needs `query` and `passage`.")
    label = str(row.get("relevant")).strip().lower()
    try:
        relevant = _LABELS[label] if label in _LABELS else float(label) > 0
    except ValueError:
        raise TidemillError(f"{where}: `relevant` must be true, false or a number.") from None
    return {name: str(text).strip() for name, text in texts.items()} | {"relevant": relevant}


def _middle(text: str) -> int:
    space = text.find(" ", len(text) // 3)
    return space if space > 0 else len(text) // 2
