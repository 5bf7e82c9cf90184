"""Scoring pairs as a server would: the folder's tokenizer, and stock onnxruntime."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from tidemill.core.processes.cores import cores
from tidemill.core.store import Artifact
from tidemill.data.retrieval.batching import Progress, batches_by_length, no_progress, run_batches
from tidemill.products.reranker.graphs import MODEL, Array

Pair = tuple[str, str]
Batch = dict[str, NDArray[np.int64]]
INPUTS = ("input_ids", "attention_mask", "token_type_ids")


class PairTokenizer:
    """Tokenises query–passage pairs with `tokenizer.json` alone, without importing transformers or torch."""

    def __init__(self, folder: Path, max_length: int) -> None:
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        self.max_length = min(max_length, config["model_max_length"])
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(self.max_length)
        self._tokenizer.no_padding()
        self._padding_id = self._tokenizer.token_to_id(config["pad_token"])

    def batch(self, pairs: Sequence[Pair], length: int = 0) -> Batch:
        """Return the model's inputs for the pairs, padded to the longest pair, or to `length` if that is more."""
        encodings = [self._tokenizer.encode(*pair) for pair in pairs]
        length = max(length, *map(len, encodings))
        for encoding in encodings:
            encoding.pad(length, pad_id=self._padding_id)
        columns = zip(*((each.ids, each.attention_mask, each.type_ids) for each in encodings), strict=True)
        return {name: np.array(rows, np.int64) for name, rows in zip(INPUTS, columns, strict=True)}

    def places(self, pairs: Sequence[Pair], size: int) -> list[list[int]]:
        """Return the pairs' indices in batches of similar length."""
        return batches_by_length({at: len(self._tokenizer.encode(*pair)) for at, pair in enumerate(pairs)}, size)

    def batches(self, pairs: Sequence[Pair], size: int) -> list[Batch]:
        """Return the model's inputs for all the pairs, in batches of similar length."""
        return [self.batch([pairs[at] for at in places]) for places in self.places(pairs, size)]


class Session:
    """An onnxruntime session of a cross-encoder on the CPU."""

    def __init__(self, path: Path, threads: int, *, as_with_vnni: bool = False) -> None:
        """Load the model. With `as_with_vnni`, a CPU without VNNI computes, more slowly, what one with it would."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or cores()
        options.log_severity_level = 4
        # Idle threads of one session would spin on the cores that the next is being timed on.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.x64quantprecision", str(int(as_with_vnni)))
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._narrow = {each.name: each.type == "tensor(int32)" for each in self._session.get_inputs()}

    def run(self, batch: Mapping[str, NDArray[Any]], outputs: Sequence[str] | None = None) -> list[Array]:
        """Run the model on a batch, and return the named outputs, or all of them."""
        feed = {name: batch[name].astype(np.int32) if narrow else batch[name] for name, narrow in self._narrow.items()}
        return self._session.run(outputs, feed)

    def scores(self, batch: Mapping[str, NDArray[Any]]) -> Array:
        """Return the relevance score of each pair in the batch."""
        return scores_of(self.run(batch)[0])


def session_of(model: Artifact, threads: int) -> Session:
    """Open an `fp32_onnx` or `int8_onnx` artifact so that it scores as on the CPU that it was made for."""
    return Session(model.path / MODEL, threads, as_with_vnni=model.metrics.get("needs_vnni", False))


def score_all(
    session: Session, tokenizer: PairTokenizer, pairs: Sequence[Pair], batch_size: int, progress: Progress = no_progress
) -> Array:
    """Return the relevance score of every pair, in order, computed in batches of similar length."""

    def run(places: list[int]) -> Array:
        return session.scores(tokenizer.batch([pairs[at] for at in places]))

    return run_batches(tokenizer.places(pairs, batch_size), run, progress)


def scores_of(logits: Array) -> Array:
    """Return a relevance score for each row of logits: the only logit, or the second minus the first."""
    logits = logits.reshape(len(logits), -1)
    return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]


def batch_effect(session: Session, tokenizer: PairTokenizer, pairs: Sequence[Pair]) -> float:
    """Return the most that a pair's score changes when it is batched with others or padded further."""
    alone = np.concatenate([session.scores(tokenizer.batch([pair])) for pair in pairs])
    together = session.scores(tokenizer.batch(pairs))
    padded = session.scores(tokenizer.batch(pairs[:1], tokenizer.max_length))
    return float(np.abs(np.concatenate([together - alone, padded - alone[:1]])).max())


def speedup(candidate: Session, baseline: Session, batches: Sequence[Batch], threads: int, rounds: int) -> float:
    """Return how many times as fast the candidate runs the batches as the baseline does.

    The two take turns, and each counts its best round, so that a busy spell favours neither.
    """
    clock = time.thread_time if threads == 1 else time.perf_counter
    seconds = np.empty((rounds, len(batches), 2))
    for turn, batch, model in np.ndindex(seconds.shape):
        started = clock()
        (candidate, baseline)[model].run(batches[batch])
        seconds[turn, batch, model] = clock() - started
    ours, theirs = seconds.min(axis=0).sum(axis=0)
    return float(theirs / ours)
