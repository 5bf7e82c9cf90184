"""The embedder and the reranker, as released or at full precision. Each is loaded when it is first needed."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tidemill.answering.settings import ComputeSettings
from tidemill.core.files import digest_of
from tidemill.core.store import Artifact, Cache
from tidemill.data.retrieval.nearest import Vectors
from tidemill.data.retrieval.passages import Passage

_STORED = np.dtype("<f2")


@dataclass
class Embedder:
    checkpoint: Artifact
    settings: ComputeSettings
    original_in: Path | None = None
    """With a new folder here, it is the model that the checkpoint was made from."""
    embedded: int = 0
    """How many passages the cache did not have."""

    def of_questions(self, questions: Sequence[str]) -> Vectors:
        return self._embed("query", questions)

    def of_document(self, passages: Sequence[Passage], cache: Cache) -> Vectors:
        document, texts, manifest = passages[0].document, [each.text for each in passages], self.checkpoint.manifest
        model = [manifest.basis, "original"] if self.original_in else manifest.digest
        key = [model, digest_of(texts)]
        if (stored := cache.get(document, key)) is None:
            stored = base64.b64encode(self._embed("document", texts).astype(_STORED).tobytes()).decode()
            cache.put(document, key, stored)
            self.embedded += len(texts)
        return np.frombuffer(base64.b64decode(stored), _STORED).reshape(len(texts), -1)

    def _embed(self, role: Literal["query", "document"], texts: Sequence[str]) -> Vectors:
        from tidemill.products.embedder.encoder import Text, embed_all

        return embed_all(self._encoder, [Text(role, text) for text in texts], self.settings.batch_size).numpy()

    @cached_property
    def _encoder(self) -> Any:
        from tidemill.core.models.devices import device_for
        from tidemill.products.embedder.encoder import load_checkpoint, load_original

        device = device_for("answering.device", self.settings.device)
        if self.original_in:
            return load_original(self.checkpoint, self.original_in, device)
        return load_checkpoint(self.checkpoint, device)


@dataclass
class Reranker:
    release: Artifact
    threads: int
    fp32: Artifact | None = None
    """If given, it scores in place of the release."""

    def order(self, question: str, passages: Sequence[Passage]) -> list[Passage]:
        from tidemill.products.reranker.runtime import score_all

        session, tokenizer = self._runtime
        # One pair a call is the fastest on a CPU, where padding costs as much as text.
        scores = score_all(session, tokenizer, [(question, each.text) for each in passages], 1)
        return [passages[at] for at in np.argsort(-scores, kind="stable")]

    @cached_property
    def _runtime(self) -> tuple[Any, Any]:
        from tidemill.products.reranker.runtime import PairTokenizer, session_of

        tokenizer = PairTokenizer(self.release.path, self.release.manifest.settings["max_length"])
        return session_of(self.fp32 or self.release, self.threads), tokenizer
