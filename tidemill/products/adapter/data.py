"""Turning chat samples into rows of token ids for the trainer, and counting those that do not fit."""

import heapq
import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from more_itertools import chunked

from tidemill.core.files import digest_of, read_jsonl
from tidemill.core.store import Artifact
from tidemill.data.instructions.chat import IGNORED, Chat, Encoded
from tidemill.products.adapter.prefixes import sharing_prefixes

_QUESTIONS = "validation_questions.jsonl"
_SCHEMA = pa.schema(dict.fromkeys(("input_ids", "labels"), pa.list_(pa.int32())))
_WITH_POSITIONS = _SCHEMA.append(pa.field("position_ids", pa.list_(pa.int32())))


def held_out(
    dataset: Artifact, count: int, *, for_selection: bool = False, of: Container[str] | None = None
) -> list[dict[str, Any]]:
    """Return the same validation samples every time, from all documents or from those in `of`.

    Each kind has the share of `count` that it has in training, so that the loss is on what the adapter was taught. One
    with passages counts twice, as it costs more to read. Choosing a checkpoint and judging it draw from opposite ends
    of one order, so they share no sample unless there are too few for both.
    """
    draw = heapq.nlargest if for_selection else heapq.nsmallest

    def drawn(file: str, kind: str, most: float) -> list[dict[str, Any]]:
        rows = read_jsonl(dataset.path / file) if (dataset.path / file).exists() else ()
        wanted = (row for row in rows if row["kind"] == kind and (of is None or row["document"] in of))
        return draw(round(most), wanted, key=lambda row: digest_of(row["messages"]))

    kinds = dataset.metrics.get("samples_of_kind", {})
    each = count / max(sum(kinds.get(kind, 0) for kind in ("continuation", "qa", "grounded")), 1)
    closed_book = drawn(_QUESTIONS, "qa", each * kinds.get("qa", 0))
    grounded = drawn(_QUESTIONS, "grounded", each * kinds.get("grounded", 0) / 2)
    rest = each * kinds.get("continuation", 0) if closed_book or grounded else count
    return [*closed_book, *grounded, *drawn("validation.jsonl", "continuation", math.floor(rest))]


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


def on_disk(rows: Iterable[Encoded], path: Path, *, branches: bool = False) -> Path:
    """Write the rows to an Arrow file that the trainer memory-maps, and return its path.

    With `branches`, neighbouring samples that open alike share a row.
    """
    schema = _WITH_POSITIONS if branches else _SCHEMA
    with pa.ipc.new_stream(str(path), schema) as writer:
        writer.write_table(schema.empty_table())  # so that a file without rows still has its columns
        for batch in chunked(sharing_prefixes(rows) if branches else map(vars, rows), 1000):
            writer.write_table(pa.Table.from_pylist(batch, schema))
    return path


def tokens_in(rows: Path) -> int:
    """Return the number of tokens in a file that `on_disk` has written."""
    with pa.memory_map(str(rows)) as file:
        return sum(len(batch["input_ids"].flatten()) for batch in pa.ipc.open_stream(file))
