"""Answering a question with what the project has now: its releases, its index, and what its source still holds."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tidemill.answering import ADAPTER, EMBEDDER, INDEX, RERANKER
from tidemill.answering.index import VECTORS, Index
from tidemill.answering.models import Embedder, Reranker
from tidemill.answering.search import Dense, Search
from tidemill.core.build import Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import pin_model
from tidemill.core.s3 import connect
from tidemill.core.store import Artifact, Manifest
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import read_documents
from tidemill.data.retrieval.passages import Passage
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import Source
from tidemill.products.adapter.settings import AdapterSettings

if TYPE_CHECKING:
    from tidemill.answering.generator import Generator

_REFRESH = f"Run `tidemill build {INDEX.key}`."
_NOTHING_FOUND = "No passage of the documents matches the question."


@dataclass
class Reply:
    question: str
    answer: str = _NOTHING_FOUND
    base_answer: str | None = None
    passages: Sequence[Passage] = ()
    """What the model read, best first."""
    stack: dict[str, str] = field(default_factory=lambda: dict.fromkeys(("retriever", "reranker", "generator"), ""))
    notes: list[str] = field(default_factory=list)


def reply_to(project: Project, question: str, *, compare: bool = False, retrieval: bool = True) -> Reply:
    settings, reply = project.settings.answering, Reply(question)
    found = _passages(project, reply)[: settings.passages] if retrieval else []
    if retrieval and not found:
        return reply
    generator = _generator(project, reply)
    request = generator.request(project.settings.instructions.system_prompt, question, found)
    reply.passages = request.passages
    (reply.answer,) = generator.answer([request], settings.max_new_tokens)
    if compare and generator.has_adapter:
        with generator.model.disable_adapter():
            (reply.base_answer,) = generator.answer([request], settings.max_new_tokens)
    elif compare:
        reply.notes.append("There is no released adapter to compare: this is the base model's answer.")
    return reply


def _passages(project: Project, reply: Reply) -> list[Passage]:
    settings = project.settings.answering
    if not (corpus := project.store.find_latest(CORPUS.key)):
        raise TidemillError(f"{CORPUS.key} has not been built yet. Run `tidemill build`, or ask with --no-retrieval.")
    names = _citable(project, corpus, reply)
    built = _index_for(project) if settings.enabled else None
    if built and names.keys() & built.manifest.documents.keys():
        if missing := names.keys() - built.manifest.documents.keys():
            reply.notes.append(f"The index lacks {counted(len(missing), 'document')} of the corpus. {_REFRESH}")
        index, dense = Index.open(built.path), _dense(project, built, reply)
    else:
        reply.notes.append("The corpus has no index, so it was cut for this question and searched by BM25.")
        index, dense = Index.of(read_documents(corpus.path), settings.passage_words), None
    reply.stack["retriever"] = reply.stack["retriever"] or "BM25"
    release = _release(project, RERANKER, reply, "reranker")
    reranker = Reranker(release, settings.threads) if release else None
    with closing(index):
        search = Search(index, names, settings, dense, reranker)
        found = search.order(reply.question, next(search.retrieve([reply.question])))
    return [replace(each, source=names[each.document]) for each in found]


def _citable(project: Project, corpus: Artifact, reply: Reply) -> dict[str, str]:
    """The documents that are both in the latest corpus and in the source, under their present names."""
    settings, documents = project.settings, corpus.manifest.documents
    source = Source(project, partial(connect, settings.s3.model_copy(update={"attempts": 1})))
    try:
        names = source.names_now(corpus.manifest)
    except TidemillError as error:
        reply.notes.append(f"{str(error).rstrip('.')}. A document deleted since the last build may be cited.")
        return documents
    if not names:
        raise TidemillError(
            f"documents.source: {settings.documents.source} no longer holds any document of the corpus. "
            "Add PDFs and run `tidemill build`, or ask with --no-retrieval."
        )
    if gone := len(documents) - len(names):
        reply.notes.append(f"Left out: {counted(gone, 'document')} deleted or changed since the last build.")
    return names


def _index_for(project: Project) -> Artifact | None:
    """The latest index; after a rollback, its twin by the embedder that is current again, if the store has one."""
    if not (latest := project.store.find_latest(INDEX.key)):
        return None
    ledger = project.release_dir(EMBEDDER).read()
    current, made_from = ledger.release(ledger.current), _made_from(latest.manifest)
    if not current or made_from.get(EMBEDDER) == current.digest:
        return latest
    wanted = made_from | {EMBEDDER: current.digest}
    for other in filter(
        None, (project.store.manifest(*each) for each in project.store.contents() if each[0] == INDEX.key)
    ):
        if other.basis == latest.manifest.basis and _made_from(other) == wanted:
            return project.store.find(INDEX.key, other.fingerprint)
    return latest


def _dense(project: Project, built: Artifact, reply: Reply) -> Dense | None:
    """Vectors mean something only to the embedder that made them, so it is that one or none."""
    release_dir = project.release_dir(EMBEDDER)
    ledger = release_dir.read()
    if EMBEDDER not in project.settings.released_keys() or ledger.current is None:
        return None
    digest = _made_from(built.manifest).get(EMBEDDER) if VECTORS in built.manifest.files else None
    own = [
        each.version for each in ledger.releases if each.digest == digest and release_dir.path(each.version).is_dir()
    ]
    if ledger.current not in own:
        instead = f"v{own[-1]}, which made it" if own else "BM25"
        reply.notes.append(
            f"The index is not by {EMBEDDER} v{ledger.current}, and was searched with {instead}. {_REFRESH}"
        )
    if not own:
        return None
    version = ledger.current if ledger.current in own else own[-1]
    reply.stack["retriever"] = f"{EMBEDDER} v{version}"
    vectors = np.load(built.path / VECTORS, mmap_mode="r")
    return Dense(Embedder(release_dir.artifact(version), project.settings.answering), vectors, range(len(vectors)))


def _generator(project: Project, reply: Reply) -> "Generator":
    from tidemill.answering.generator import Generator

    settings = project.settings
    if adapter := _release(project, ADAPTER, reply, "generator"):
        return Generator.of_adapter(adapter, settings.answering.device)
    lookup = Lookup(project.store, partial(connect, settings.s3), reply.notes.append)
    limits = settings.table(AdapterSettings)
    base = pin_model("adapter.base_model", limits.base_model, lookup)
    reply.stack["generator"] = base.name
    return Generator.of_base(base, limits, settings.answering.device)


def _release(project: Project, key: str, reply: Reply, role: str) -> Artifact | None:
    release_dir = project.release_dir(key)
    if key not in project.settings.released_keys() or (version := release_dir.read().current) is None:
        return None
    reply.stack[role] = f"{key} v{version}"
    return release_dir.artifact(version)


def _made_from(manifest: Manifest) -> dict[str, str]:
    return {name: each.digest for name, each in manifest.inputs.items()}
