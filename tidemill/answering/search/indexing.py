"""The `search_index` build."""

import os
import shutil
from pathlib import Path

from tidemill.answering import EMBEDDER, masking_of
from tidemill.answering.models.embedders import DocumentVectors, EmbeddingModel, open_embedder
from tidemill.answering.models.rerankers import stock_reranker
from tidemill.answering.search.index import (
    CATALOGUE,
    EMBEDDER_FOLDER,
    VECTORS,
    WORDS,
    Index,
    add_documents,
    cut_documents,
    digest_of_document,
)
from tidemill.answering.search.vectors import append_vectors
from tidemill.answering.settings import IndexSettings
from tidemill.core.build import PREVIOUS, Outcome, Work
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import Artifact
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import read_documents


def build_index(settings: IndexSettings, work: Work) -> Outcome:
    """Add the new documents to the last index, or write the index anew if anything else has changed."""
    corpus, previous = work.inputs[CORPUS.key], work.inputs.get(PREVIOUS)
    model = EmbeddingModel.for_index(work.inputs.get(EMBEDDER), work.resolved, settings.embedder)
    same_model = previous and previous.metrics["embedder_id"] == (model.id if model else "")
    if previous and same_model:
        _share(previous, work.out, EMBEDDER_FOLDER)
    kept = _take_over(previous, corpus, work.out) if previous and same_model else set()

    new = (each for each in read_documents(corpus.path) if each.id not in kept)
    tracked = work.track("Cutting documents", new, len(corpus.manifest.documents) - len(kept))
    add_documents(work.out, cut_documents(tracked, settings.passage_words))
    index, embedded = Index.open(work.out), 0
    if model and len(index.words):
        embedder = open_embedder(model, settings, work.out / EMBEDDER_FOLDER)
        vectors = DocumentVectors(embedder, model.id, work.cache(model.cache_name))
        append_vectors(work.out / VECTORS, vectors.of(index, kept, work.progress))
        embedded = vectors.embedded
    if "reranker" in work.resolved:  # now, so that the first question does not wait for it
        stock_reranker(PinnedModel(**work.resolved["reranker"]), settings.threads)

    how = f"{embedded:,} newly embedded by {model.name}" if model else "for BM25 alone"
    return Outcome(
        metrics={
            "summary": f"{counted(len(index.words), 'passage')} of {counted(len(index.documents), 'document')}, {how}",
            "documents": len(index.documents),
            "passages": len(index.words),
            "embedded": embedded,
            "documents_kept": len(kept),
            "masking": masking_of(corpus.manifest),
            "embedder_id": model.id if model else "",
        },
        documents=corpus.manifest.documents,
    )


def _take_over(previous: Artifact, corpus: Artifact, out: Path) -> set[str]:
    """Share the last index's files if the corpus has all its documents unchanged, and return those documents' ids.

    tantivy only marks what is deleted, and a deleted document's words must leave the disk.
    """
    had = {each.id: each.digest for each in Index.open(previous.path).documents}
    has = {each.id: digest_of_document(each) for each in read_documents(corpus.path) if each.id in had}
    if had != has:
        return set()
    for name in (CATALOGUE, WORDS, VECTORS):
        _share(previous, out, name)
    return set(had)


def _share(previous: Artifact, out: Path, name: str) -> None:
    """Make hard links to a file or a folder of the last index, which cost neither time nor space."""
    for file in previous.manifest.files:
        if Path(file).parts[0] == name:
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(previous.path / file, out / file)
            except OSError:  # the file system has no hard links
                shutil.copyfile(previous.path / file, out / file)
