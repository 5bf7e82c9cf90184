"""Choosing the retriever, the reranker and the generator that should answer now, without loading them yet."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, TypeVar

from tidemill.answering import ADAPTER, EMBEDDER, INDEX, RERANKER, masking_of
from tidemill.answering.generators import Generator
from tidemill.answering.generators.llama_cpp import llama_for_adapter, llama_for_base
from tidemill.answering.generators.server import KEY_VARIABLE, ServerGenerator, served_adapter
from tidemill.answering.models.embedders import Embedder, EmbeddingModel, open_converted, open_embedder
from tidemill.answering.models.hardware import on_gpu
from tidemill.answering.models.rerankers import Reranker, released_reranker, stock_reranker
from tidemill.answering.search.index import EMBEDDER_FOLDER, Index, add_documents, cut_documents
from tidemill.core.build import Lookup
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.models.openai_api import ModelServer
from tidemill.core.models.pinned import PinnedModel, pin_model
from tidemill.core.s3 import connect
from tidemill.core.store import Artifact, ArtifactId, Manifest
from tidemill.data.documents.corpus import read_documents
from tidemill.engine.project import Project
from tidemill.products.adapter.settings import AdapterSettings
from tidemill.products.embedder.settings import ModelSettings

T = TypeVar("T")
REFRESH = f"Run `tidemill build {INDEX.key}`."


@dataclass(frozen=True)
class Part(Generic[T]):
    """One part of the stack, which is loaded when it is first used."""

    id: Hashable
    """Parts with one id are the same."""
    name: str
    load: Callable[[], T]
    artifacts: Sequence[ArtifactId] = ()
    """What it is loaded from."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def value(self) -> T:
        return self.load()

    @property
    def is_loaded(self) -> bool:
        return "value" in vars(self)

    def with_notes(self, notes: list[str]) -> "Part[T]":
        """Return the loaded part with other notes."""
        part = replace(self, notes=notes)
        vars(part)["value"] = self.value
        return part

    def unloadable(self, reason: str) -> "Part[T]":
        """Return the part as one that raises the reason at once, so that no request tries to load it again."""

        def refuse() -> T:
            raise Outage(reason)

        return replace(self, load=refuse)


@dataclass(frozen=True)
class Retriever:
    """An index, and the embedder that made its vectors, since they mean nothing to any other."""

    index: Index
    embedder: Embedder | None


@dataclass(frozen=True)
class CurrentRelease:
    """The release of a product that is current."""

    name: str
    """Such as "int8_onnx v3"."""
    id: ArtifactId
    digest: str
    folder: Path

    def open(self) -> Artifact:
        """Return its files, or raise if any of them is damaged."""
        artifact = Artifact.open(self.folder)
        if damaged := artifact.damaged_files():
            raise TidemillError(f"{self.name}: {damaged[0]} is damaged. Run `tidemill verify`.")
        return artifact


def current_release(project: Project, key: str) -> CurrentRelease | None:
    """Return the key's current release, or None if there is none or its product is switched off."""
    release_dir = project.release_dir(key)
    ledger = release_dir.read()
    current = ledger.release(ledger.current)
    if not current or key not in project.settings.released_keys():
        return None
    folder = release_dir.path(current.version)
    return CurrentRelease(f"{key} v{current.version}", (key, current.fingerprint), current.digest, folder)


def current_index(project: Project, corpus: Manifest) -> Artifact | None:
    """Return the latest index; after a rollback, its twin by the embedder that is current again, if there is one."""
    latest = project.store.find_latest(INDEX.key) if project.settings.answering.enabled else None
    if not latest or latest.manifest.version != INDEX.version or latest.metrics["masking"] != masking_of(corpus):
        return None
    if not latest.manifest.documents.keys() & corpus.documents.keys():
        return None
    release, made_from = current_release(project, EMBEDDER), _made_from(latest.manifest)
    if not release or made_from.get(EMBEDDER) == release.digest:
        return latest
    others = (project.store.readable_manifest(*id) for id in project.store.contents() if id[0] == INDEX.key)
    for other in filter(None, others):
        if other.basis == latest.manifest.basis and _made_from(other) == made_from | {EMBEDDER: release.digest}:
            return project.store.find(INDEX.key, other.fingerprint)
    return latest


def retriever_of(project: Project, corpus: Manifest, index: Artifact | None) -> Part[Retriever]:
    """Return the index with its embedder; or without one, the corpus as cut just now for BM25."""
    if not index:
        note = (
            f"The corpus has no index of its present text, so it was cut just now and searched by BM25 alone. {REFRESH}"
        )
        return Part(corpus.digest, "BM25", partial(_cut_now, project, corpus), notes=[note])
    manifest, notes = index.manifest, []
    if missing := len(corpus.documents.keys() - manifest.documents.keys()):
        notes.append(f"The index lacks {missing:,} of the corpus's documents. {REFRESH}")
    name, release = _name_of_embedder(project, manifest), current_release(project, EMBEDDER)
    if release and name != release.name:
        notes.append(f"The index is not by {release.name}, and was searched with {name}, which made it. {REFRESH}")
    load = partial(_open_index, project, index)
    return Part((manifest.fingerprint, name), name, load, [index.id], notes)


def reranker_of(project: Project, index: Artifact | None) -> Part[Reranker | None]:
    """Return the released reranker, or else the stock one that the index has pinned, if any."""
    threads, release = project.settings.answering.threads, current_release(project, RERANKER)
    if release:
        return Part(release.name, release.name, lambda: released_reranker(release.open(), threads), [release.id])
    if index and "reranker" in index.manifest.resolved:
        stock = PinnedModel(**index.manifest.resolved["reranker"])
        return Part(stock, stock.name, lambda: stock_reranker(stock, threads))
    return Part(None, "", lambda: None)


def generator_of(project: Project, *, in_process: bool = False, stock: bool = False) -> Part[Generator]:
    """Return `answering.model`, or else the released adapter, or else its base model.

    With `in_process` an adapter runs in transformers, where it can be switched off, and never in llama.cpp.
    With `stock` the adapter is passed over.
    """
    settings, release = project.settings.answering, None if stock else current_release(project, ADAPTER)
    if "://" in settings.model:
        return Part(
            release and release.name,
            release.name if release else "answering.model",
            partial(_on_server, project, release),
        )
    if release and not settings.model:
        return Part(release.name, release.name, partial(_adapter, project, release, in_process), [release.id])
    return Part(None, "answering.model" if settings.model else "the base model", partial(_base_model, project))


def _cut_now(project: Project, manifest: Manifest) -> Retriever:
    corpus = project.store.find(manifest.key, manifest.fingerprint)
    documents = read_documents(corpus.path) if corpus else ()
    with TemporaryDirectory(prefix="tidemill-") as folder:
        add_documents(Path(folder), cut_documents(documents, project.settings.answering.passage_words))
        return Retriever(Index.open(Path(folder)), None)


def _open_index(project: Project, built: Artifact) -> Retriever:
    index, made_by = Index.open(built.path), built.manifest.inputs.get(EMBEDDER)
    if index.vectors is None:
        return Retriever(index, None)
    folder = built.path / EMBEDDER_FOLDER
    if embedder := open_converted(folder, project.settings.answering.threads):
        return Retriever(index, embedder)
    checkpoint = project.store.find(*made_by.id) if made_by else None
    if made_by and not checkpoint:
        raise TidemillError(f"The embedder that made the index has left the store. {REFRESH}")
    stock_settings = ModelSettings.model_construct(**built.manifest.settings["embedder"])
    model = EmbeddingModel.for_index(checkpoint, built.manifest.resolved, stock_settings)
    embedder = open_embedder(model, project.settings.answering) if model else None
    if embedder:
        embedder.embed("query", ["?"])  # PyTorch's form loads on first use, and a failure must show now
    return Retriever(index, embedder)


def _name_of_embedder(project: Project, index: Manifest) -> str:
    if EMBEDDER not in index.inputs:
        return str(index.resolved["embedder"]["name"]) if index.metrics["embedder_id"] else "BM25"
    ledger = project.release_dir(EMBEDDER).read()
    versions = [each.version for each in ledger.releases if each.digest == index.inputs[EMBEDDER].digest]
    return f"{EMBEDDER} v{ledger.current if ledger.current in versions else max(versions, default='?')}"


def _on_server(project: Project, release: CurrentRelease | None) -> Generator:
    settings = project.settings.answering
    server = ModelServer(settings.model, "answering.model", "answering.model_name", KEY_VARIABLE)
    if settings.model_name or not release:
        return ServerGenerator(server, settings.model_name)
    versioned = release.name.replace(" ", "-")
    served = served_adapter(server, versioned, release.folder)
    return ServerGenerator(server, served, release.name if served == versioned else "")


def _adapter(project: Project, release: CurrentRelease, in_process: bool) -> Generator:
    settings, adapter = project.settings.answering, release.open()
    gpu = on_gpu(settings.device)
    if not (gpu or in_process) and (generator := llama_for_adapter(adapter, release.name, settings.threads)):
        generator.trained_length = adapter.manifest.settings["max_length"]
        return generator
    from tidemill.answering.generators.local import LocalGenerator

    return LocalGenerator.of_adapter(adapter, release.name, gpu)


def _base_model(project: Project) -> Generator:
    settings, adapter = project.settings.answering, project.settings.table(AdapterSettings)
    lookup = Lookup(project.store, partial(connect, project.settings.s3), lambda _: None)
    setting = "answering.model" if settings.model else "adapter.base_model"
    model = pin_model(setting, settings.model or adapter.base_model, lookup)
    gpu, trusted = on_gpu(settings.device), adapter.trust_remote_code and not settings.model
    if not gpu and (generator := llama_for_base(model, settings.threads)):
        return generator
    from tidemill.answering.generators.local import LocalGenerator

    return LocalGenerator.of_base(model, gpu, trusted)


def _made_from(manifest: Manifest) -> dict[str, str]:
    return {name: each.digest for name, each in manifest.inputs.items()}
