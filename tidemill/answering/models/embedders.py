"""The embedder that turns passages and questions into unit vectors."""

import base64
import shutil
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol, Self

import numpy as np
from tokenizers import Tokenizer

from tidemill.answering import EMBEDDER
from tidemill.answering.models.hardware import on_gpu
from tidemill.answering.search.index import Index
from tidemill.answering.search.vectors import STORED
from tidemill.answering.settings import ComputeSettings
from tidemill.core.files import digest_of
from tidemill.core.models.converted import converted
from tidemill.core.models.int8 import MODEL
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.settings import identity
from tidemill.core.store import Artifact, Cache
from tidemill.data.retrieval.nearest import Vectors
from tidemill.products.embedder.runtime import OnnxEmbedder, Role
from tidemill.products.embedder.settings import ModelSettings


class Embedder(Protocol):
    """A model that is ready to embed texts. Any number of threads may share it."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    def embed(self, role: Role, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each text."""


@dataclass(frozen=True)
class EmbeddingModel:
    """An embedding model that has not been loaded yet: a stock model, a tuned one, or an NVFP4 checkpoint."""

    name: str
    id: str
    """Vectors may be compared only if they were made under one id."""
    settings: ModelSettings
    source: PinnedModel | Artifact

    @classmethod
    def stock(cls, model: PinnedModel, settings: ModelSettings) -> Self:
        settings = ModelSettings.pick(settings)
        return cls(model.name, digest_of([identity(model), identity(settings)])[:24], settings, model)

    @classmethod
    def of_checkpoint(cls, checkpoint: Artifact) -> Self:
        manifest = checkpoint.manifest
        settings = ModelSettings.model_construct(
            **{name: manifest.settings[name] for name in ModelSettings.model_fields}
        )
        return cls(manifest.key, manifest.digest[:24], settings, checkpoint)

    @classmethod
    def for_index(cls, release: Artifact | None, resolved: Mapping[str, Any], settings: ModelSettings) -> Self | None:
        """Return the released checkpoint, or else the stock model that a build has pinned, if it could pin one."""
        if release:
            return cls.of_checkpoint(release)
        return cls.stock(PinnedModel(**resolved["embedder"]), settings) if "embedder" in resolved else None

    @property
    def cache_name(self) -> str:
        """The cache for its vectors. Each kind of model has one, as gc keeps only a document's last entry."""
        if isinstance(self.source, PinnedModel):
            return "stock-embeddings"
        return "embeddings" if self.source.manifest.key == EMBEDDER else "tuned-embeddings"

    def original(self) -> "EmbeddingModel":
        """Return the model that a checkpoint was made from. A stock model is its own original."""
        if isinstance(self.source, PinnedModel):
            return self
        return self.stock(PinnedModel(**self.source.manifest.resolved["model"]), self.settings)

    def load(self, device: str, scratch: Path, **options: Any) -> Any:
        """Return it as a `SentenceTransformer`. `scratch` is an empty folder that must outlive the result."""
        from tidemill.products.embedder.encoder import load
        from tidemill.products.embedder.serving import stage_original

        if isinstance(self.source, PinnedModel):
            folder = stage_original(self.source, self.settings, scratch / "model")
            return load(folder, self.settings, device, **{"dtype": "auto", **options})
        if self.source.manifest.key != EMBEDDER:
            return load(self.source.path, self.settings, device, **{"dtype": "auto", **options})
        encoder = load(self.source.path, self.settings, device, **options)
        if device == "cpu":  # the weights are the release's, but rounding activations too would be ten times slower
            from compressed_tensors.quantization import disable_quantization

            encoder.apply(disable_quantization)
        return encoder


def open_embedder(model: EmbeddingModel, settings: ComputeSettings, keep_in: Path | None = None) -> Embedder:
    """Return the model as INT8 ONNX on a CPU; or in PyTorch, on a GPU and for a model that cannot be converted.

    The ONNX form is taken from the folder `keep_in` if that exists, and is otherwise written there.
    """
    with TemporaryDirectory(prefix="tidemill-") as scratch:
        folder = keep_in or Path(scratch, "embedder")
        if not folder.exists() and not on_gpu(settings.device):
            if isinstance(model.source, PinnedModel) and not model.source.stored:
                shutil.copytree(converted("embedders", model.source, partial(_convert, model), model.id), folder)
            else:
                folder.mkdir()
                _convert(model, folder)
        return open_converted(folder, settings.threads) or TorchEmbedder(model, settings)


def open_converted(folder: Path, threads: int) -> Embedder | None:
    """Return the embedder that `open_embedder` has kept in a folder, or None if it could not convert the model."""
    return OnnxEmbedder(folder, threads) if (folder / MODEL).exists() else None


def _convert(model: EmbeddingModel, out: Path) -> None:
    from tidemill.answering.models.export import export_embedder

    export_embedder(model, out)


class TorchEmbedder:
    """Embeds with sentence-transformers. The model is loaded when it is first needed."""

    def __init__(self, model: EmbeddingModel, settings: ComputeSettings) -> None:
        self._model, self._settings = model, settings
        self._scratch, self._turn = TemporaryDirectory(prefix="tidemill-"), threading.Lock()

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self._encoder.tokenizer.backend_tokenizer.to_str())
        tokenizer.no_padding()
        return tokenizer

    def embed(self, role: Role, texts: Sequence[str]) -> Vectors:
        from tidemill.products.embedder.encoder import Text, embed_all

        with self._turn:
            return embed_all(self._encoder, [Text(role, text) for text in texts], self._settings.batch_size).numpy()

    @cached_property
    def _encoder(self) -> Any:
        return self._model.load("cuda" if on_gpu(self._settings.device) else "cpu", Path(self._scratch.name))


@dataclass
class DocumentVectors:
    """Embeds whole documents, and caches each one's vectors under its id, so that erasing it erases them too."""

    embedder: Embedder
    model_id: str
    cache: Cache
    embedded: int = 0
    """How many passages the cache did not have."""

    def of(
        self, index: Index, but: Container[str] = (), progress: Callable[[str, int, int], None] = lambda *_: None
    ) -> Iterator[Vectors]:
        """Yield the vectors of each of the index's documents in turn, but for those with the ids in `but`."""
        documents = [each for each in index.documents if each.passages and each.id not in but]
        done, total = 0, sum(each.passages for each in documents)
        listed = ((each.id, [passage.gist for passage in index.passages_of(each)]) for each in documents)
        for (id, texts), stored in self.cache.get_each(listed, lambda each: (each[0], self._key(each[1]))):
            progress("Embedding passages", done, total)
            if stored is None:
                stored = base64.b64encode(self.embedder.embed("document", texts).astype(STORED).tobytes()).decode()
                self.cache.put(id, self._key(texts), stored)
                self.embedded += len(texts)
            done += len(texts)
            yield np.frombuffer(base64.b64decode(stored), STORED).reshape(len(texts), -1)

    def _key(self, texts: Sequence[str]) -> list[str]:
        return [self.model_id, digest_of(texts)]
