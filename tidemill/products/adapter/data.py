"""Turning chat samples into rows of token ids for the trainer, and counting those that do not fit."""

import heapq
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from more_itertools import chunked

from tidemill.core.files import digest_of, read_jsonl
from tidemill.data.instructions.chat import IGNORED, Chat, Encoded

_SCHEMA = pa.schema({"input_ids": pa.list_(pa.int32()), "labels": pa.list_(pa.int32())})


def held_out(
    dataset: Path, count: int, *, for_selection: bool = False, of: Container[str] | None = None
) -> list[dict[str, Any]]:
    """Return the same `count` validation samples every time, from all documents or from those in `of`.

    Choosing a checkpoint and judging it draw from opposite ends of one order, so they share no sample
    unless there are too few for both.
    """
    draw = heapq.nlargest if for_selection else heapq.nsmallest
    rows = (row for row in read_jsonl(dataset / "validation.jsonl") if of is None or row["document"] in of)
    return draw(count, rows, key=lambda row: digest_of(row["messages"]))


def encode(
    samples: Iterable[dict[str, Any]],
    chat: Chat,
    limit: int,
    counts: Counter[str],
    all_tokens: bool = False,
    with_opening: bool = False,
) -> Iterator[Encoded]:
    """Yield each sample tokenised and cut to `limit`, and add to `counts`. One whose answer is cut off is dropped."""
    for sample in samples:
        encoded = chat.encode(sample["messages"], with_opening=with_opening)
        ids, labels = encoded.input_ids[:limit], encoded.labels[:limit]
        if all(label == IGNORED for label in labels):
            counts["lost"] += 1
            continue
        counts.update(samples=1, tokens=len(ids), truncated=int(len(encoded.input_ids) > limit))
        yield Encoded(ids, ids if all_tokens else labels)


def on_disk(rows: Iterable[Encoded], path: Path) -> Path:
    """Write the rows to an Arrow file that the trainer memory-maps, and return its path."""
    with pa.ipc.new_stream(str(path), _SCHEMA) as writer:
        writer.write_table(_SCHEMA.empty_table())  # so that a file without rows still has its columns
        for batch in chunked(map(vars, rows), 1000):
            writer.write_table(pa.Table.from_pylist(batch, _SCHEMA))
    return path
