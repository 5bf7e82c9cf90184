"""The reranker, which reads a question and a passage together and says how well they match."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from tidemill.core.files import digest_of
from tidemill.core.models.converted import converted
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.processes.cores import cores
from tidemill.core.store import Artifact, Cache
from tidemill.products.reranker.graphs import MODEL, Array
from tidemill.products.reranker.runtime import PairTokenizer, Session, session_of

_STOCK_MAX_LENGTH, _MOST_REMEMBERED = 512, 100_000


class Reranker:
    """Scores one pair a call on each core, since padding would cost as much as text. Threads may share it."""

    def __init__(self, session: Session, folder: Path, max_length: int, threads: int, id: str) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.id = id
        """Two rerankers with one id give the same scores."""
        self._session, self._pairs = session, PairTokenizer(folder, max_length)
        self._threads = ThreadPoolExecutor(threads or cores())
        self._known: dict[str, float] | None = None

    @contextmanager
    def remembering(self, cache: Cache) -> Iterator[None]:
        """Take scores from the cache inside the block, and add the new ones to it. It holds only digests of texts."""
        self._known = known = cache.get(self.id, "scores") or {}
        had = len(known)
        try:
            yield
        finally:
            self._known = None
            if len(known) > had:
                cache.put(self.id, "scores", dict(list(known.items())[-_MOST_REMEMBERED:]))

    def scores(self, question: str, texts: Sequence[str]) -> Array:
        """Return each text's logit: above 0, the model takes it to answer the question."""
        return np.array(list(self._threads.map(lambda text: self._score((question, text)), texts)), np.float32)

    def _score(self, pair: tuple[str, str]) -> float:
        known, key = self._known, "" if self._known is None else digest_of(pair)[:20]
        if known is not None and key in known:
            return known[key]
        score = float(self._session.scores(self._pairs.batch([pair]))[0])
        if known is not None:
            known[key] = score
        return score

    def tokens(self, question: str, texts: Sequence[str]) -> int:
        """Return how many tokens the model reads to score the texts."""
        return sum(self._pairs.batch([(question, text)])["input_ids"].size for text in texts)


def released_reranker(release: Artifact, threads: int, fp32: Artifact | None = None) -> Reranker:
    """Return an `int8_onnx` artifact as a reranker; or with `fp32`, the model that it was made from."""
    model, length = fp32 or release, release.manifest.settings["max_length"]
    return Reranker(session_of(model, 1), release.path, length, threads, digest_of([model.manifest.digest, length]))


def tuned_reranker(tuned: Artifact, threads: int, folder: Path) -> Reranker:
    """Return a `tuned_reranker` artifact in the stock model's INT8 form, which is written into a new folder."""
    from tidemill.answering.models.export import export_reranker

    folder.mkdir()
    export_reranker(PinnedModel(name=tuned.manifest.key, revision=tuned.manifest.digest, folder=tuned.path), folder)
    return Reranker(Session(folder / MODEL, 1), folder, _STOCK_MAX_LENGTH, threads, tuned.manifest.digest)


def stock_reranker(model: PinnedModel, threads: int) -> Reranker:
    """Return a cross-encoder in INT8, converting it if this machine has not done so before."""

    def convert(out: Path) -> None:
        from tidemill.answering.models.export import export_reranker

        export_reranker(model, out)

    folder = converted("rerankers", model, convert)
    return Reranker(Session(folder / MODEL, 1), folder, _STOCK_MAX_LENGTH, threads, folder.name)
