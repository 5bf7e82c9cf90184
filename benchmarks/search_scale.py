"""The first stage of search on a million synthetic passages, beside exact search and other engines.

The vectors are drawn as real ones lie: around a direction that the corpus shares, in documents and topics, and with
most of their variance in few dimensions. The words follow Zipf's law.
"""

import argparse
import importlib.util
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import RESULTS, measure, print_table, remembered
from tidemill.answering.search.vectors import VectorIndex, append_vectors
from tidemill.answering.search.words import WordIndex, writing_words
from tidemill.data.search_passages import Passage

_WIDTH, _BATCH, _QUERIES, _TOP = 384, 20_000, 50, 30
_WORDS_OF_A_PASSAGE, _VOCABULARY = 60, 200_000
Engine = Callable[[int], Sequence[int]]
"""Takes the number of a query, and returns its best passages."""


def vectors(count: int) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    spread = np.arange(1, _WIDTH + 1, dtype=np.float32) ** -0.4
    rotation = np.linalg.qr(random.standard_normal((_WIDTH, _WIDTH)))[0].astype(np.float32)
    shared, topics = (random.standard_normal((rows, _WIDTH), np.float32) for rows in (1, 1000))
    for _ in range(count // _BATCH):
        documents = topics[random.integers(len(topics), size=_BATCH // 50)]
        documents += random.standard_normal(documents.shape, np.float32)
        batch = np.repeat(documents, 50, axis=0) + 1.5 * random.standard_normal((_BATCH, _WIDTH), np.float32) + shared
        batch = (batch * spread) @ rotation
        yield batch / np.linalg.norm(batch, axis=1, keepdims=True)


def texts(count: int) -> Iterator[list[str]]:
    random, words = np.random.default_rng(0), np.array([f"w{rank}" for rank in range(_VOCABULARY)], object)
    for _ in range(count // _BATCH):
        yield from words[(_VOCABULARY ** random.random((_BATCH, _WORDS_OF_A_PASSAGE))).astype(int) - 1].tolist()


def queries() -> tuple[np.ndarray, list[list[str]]]:
    """Return queries that resemble a passage about as much as a question does, with six of its rarer words."""
    near = next(vectors(_BATCH))[:: _BATCH // _QUERIES]
    near = near + np.random.default_rng(1).standard_normal(near.shape, np.float32) / _WIDTH**0.5
    words = [[word for word in each if int(word[1:]) > 20][:6] for each in list(texts(_BATCH))[:: _BATCH // _QUERIES]]
    return near / np.linalg.norm(near, axis=1, keepdims=True), words


def timed(engine: Engine) -> tuple[float, list[Sequence[int]]]:
    """Return the CPU milliseconds of a query, and what each query found."""
    engine(0)
    started = time.process_time()
    found = [engine(number) for number in range(_QUERIES)]
    return (time.process_time() - started) / _QUERIES * 1000, found


def ours(folder: Path) -> dict[str, Engine]:
    (near, words), dense, sparse = queries(), VectorIndex.open(folder / "vectors"), WordIndex(folder / "words")
    return {
        "vectors: sign bits, then exact": lambda at: dense.nearest(near[at], 100)[:_TOP].tolist(),
        "words: tantivy": lambda at: list(sparse.best(dict.fromkeys(words[at], 1.0), {}, 100)),
    }


def write_ours(folder: Path, count: int) -> dict[str, float]:
    started = time.process_time()
    folder.mkdir(parents=True, exist_ok=True)
    append_vectors(folder / "vectors", vectors(count))
    halfway = time.process_time()
    with writing_words(folder / "words") as writer:
        for number, words in enumerate(texts(count)):
            writer.add(number, Passage(str(number // 50), 1, "", "", "", " ".join(words), 0), words, ())
    return {"vectors": halfway - started, "words": time.process_time() - halfway}


def others(folder: Path, count: int) -> Iterator[tuple[str, Engine]]:
    """Yield SQLite's FTS5, and usearch and LanceDB where they are installed, each as soon as it is built."""
    near, words = queries()
    database = sqlite3.connect("")
    database.execute("CREATE VIRTUAL TABLE words USING fts5 (terms, content = '', tokenize = 'ascii')")
    database.executemany("INSERT INTO words (terms) VALUES (?)", ([" ".join(each)] for each in texts(count)))
    best = "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT 100"
    yield "words: SQLite FTS5", lambda at: database.execute(best, [" OR ".join(words[at])]).fetchall()
    if importlib.util.find_spec("usearch"):
        from usearch.index import Index

        graph = Index(ndim=_WIDTH, metric="cos", dtype="f16", expansion_search=128)
        for batch in vectors(count):
            graph.add(np.arange(len(graph), len(graph) + len(batch)), batch, threads=1)
        yield "vectors: usearch HNSW", lambda at: graph.search(near[at], _TOP).keys.tolist()
    if importlib.util.find_spec("lancedb"):
        import lancedb
        import pyarrow as pa

        column = pa.FixedSizeListArray.from_arrays(np.concatenate(list(vectors(count))).ravel(), _WIDTH)
        rows = pa.table({"number": np.arange(count), "vector": column})
        table = lancedb.connect(folder / "lance").create_table("passages", rows, mode="overwrite")
        table.create_index(metric="cosine", index_type="IVF_RQ")

        def search(at: int) -> list[int]:
            return table.search(near[at]).nprobes(50).refine_factor(10).limit(_TOP).to_arrow()["number"].to_pylist()

        yield "vectors: LanceDB IVF_RQ", search


def compare(folder: Path, count: int, with_others: bool) -> list[dict[str, Any]]:
    built = remembered(folder / "built.json", partial(write_ours, folder, count))
    near, everything = queries()[0], np.concatenate(list(vectors(count)))
    exact_ms, truth = timed(lambda at: np.argpartition(-(everything @ near[at]), _TOP)[:_TOP].tolist())
    rows: list[dict[str, Any]] = [{"engine": "vectors: exact, 32 bits in memory", "ms": exact_ms}]

    def add(name: str, engine: Engine, seconds_to_build: float) -> None:
        milliseconds, found = timed(engine)
        rows.append({"engine": name, "ms": milliseconds, "CPU-seconds to build": round(seconds_to_build)})
        if name.startswith("vectors"):
            rows[-1]["times exact"] = exact_ms / milliseconds
            rows[-1]["recall@30"] = float(np.mean([len({*a} & {*b}) / _TOP for a, b in zip(found, truth, strict=True)]))

    for name, engine in ours(folder).items():
        add(name, engine, built[name.partition(":")[0]])
    rows[-1]["peak MB, both"] = measure(
        [sys.executable, "-m", __spec__.name, "--passages", str(count), "--only-ask"]
    ).peak_mb
    started = time.process_time()
    for name, engine in others(folder, count) if with_others else ():
        add(name, engine, time.process_time() - started)
        started = time.process_time()
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=1_000_000, help=f"a multiple of {_BATCH:,}")
    parser.add_argument("--others", action="store_true", help="also build SQLite, usearch and LanceDB")
    parser.add_argument("--only-ask", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    folder = RESULTS / f"search_scale/{arguments.passages}"
    if arguments.only_ask:
        for engine in ours(folder).values():
            timed(engine)
    else:
        print_table(compare(folder, arguments.passages, arguments.others))


if __name__ == "__main__":
    main()
