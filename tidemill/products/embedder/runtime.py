"""Embedding texts with the INT8 ONNX form of a model, which needs neither torch nor transformers."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
from tokenizers import Tokenizer

from tidemill.core.models.int8 import MODEL, one_thread_session
from tidemill.core.processes.cores import cores
from tidemill.data.retrieval.nearest import Vectors

Role = Literal["query", "document"]
PROMPTS = "prompts.json"


class OnnxEmbedder:
    """Embeds one text a call on each core. Padding would cost as much as text, and change a vector with its batch."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._prompts = json.loads((folder / PROMPTS).read_bytes())
        self._session = one_thread_session(folder / MODEL)
        self._threads = ThreadPoolExecutor(threads or cores())

    def embed(self, role: Role, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text."""
        return np.array(list(self._threads.map(self._embed_one, (self._prompts[role] + text for text in texts))))

    def _embed_one(self, text: str) -> Vectors:
        vectors: Vectors = self._session.run(None, {"input_ids": [self.tokenizer.encode(text).ids]})[0][0]
        return vectors
