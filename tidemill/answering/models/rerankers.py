"""The reranker, which reads a question and a passage together and says how well they match."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from tidemill.answering.models.converted import converted
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.processes.parallel import cores
from tidemill.core.store import Artifact
from tidemill.products.reranker.graphs import MODEL, Array
from tidemill.products.reranker.runtime import PairTokenizer, Session, session_of

_STOCK_MAX_LENGTH = 512


class Reranker:
    """Scores one pair a call on each core, since padding would cost as much as text. Threads may share it."""

    def __init__(self, session: Session, folder: Path, max_length: int, threads: int) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._session, self._pairs = session, PairTokenizer(folder, max_length)
        self._threads = ThreadPoolExecutor(threads or cores())

    def scores(self, question: str, texts: Sequence[str]) -> Array:
        """Return each text's logit: above 0, the model takes it to answer the question."""
        scores = self._threads.map(lambda text: self._session.scores(self._pairs.batch([(question, text)]))[0], texts)
        return np.array(list(scores), np.float32)

    def tokens(self, question: str, texts: Sequence[str]) -> int:
        """Return how many tokens the model reads to score the texts."""
        return sum(self._pairs.batch([(question, text)])["input_ids"].size for text in texts)


def released_reranker(release: Artifact, threads: int, fp32: Artifact | None = None) -> Reranker:
    """Return an `int8_onnx` artifact as a reranker; or with `fp32`, the model that it was made from."""
    return Reranker(session_of(fp32 or release, 1), release.path, release.manifest.settings["max_length"], threads)


def stock_reranker(model: PinnedModel, threads: int) -> Reranker:
    """Return a cross-encoder in INT8, converting it if this machine has not done so before."""

    def convert(out: Path) -> None:
        from tidemill.answering.models.export import export_reranker

        export_reranker(model, out)

    folder = converted("rerankers", model, convert)
    return Reranker(Session(folder / MODEL, 1), folder, _STOCK_MAX_LENGTH, threads)
