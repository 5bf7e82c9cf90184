"""The `search_index` build."""

from contextlib import closing

from numpy.lib import format as npy

from tidemill.answering import EMBEDDER
from tidemill.answering.index import VECTORS, Index
from tidemill.answering.models import Embedder
from tidemill.answering.settings import IndexSettings
from tidemill.core.build import Outcome, Work
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import read_documents


def build_index(settings: IndexSettings, work: Work) -> Outcome:
    """Cut every document, and embed those that the released embedder has not met."""
    corpus = work.inputs[CORPUS.key]
    documents = work.track("Cutting documents", read_documents(corpus.path), len(corpus.manifest.documents))
    with closing(Index.of(documents, settings.passage_words, work.out)) as index:
        spans = index.spans()
        passages = sum(map(len, spans.values()))
        embedder = Embedder(work.inputs[EMBEDDER], settings) if EMBEDDER in work.inputs and passages else None
        if embedder:
            _write_vectors(index, spans, embedder, work)
    how = f"{embedder.embedded:,} newly embedded in NVFP4" if embedder else "for BM25 alone"
    return Outcome(
        metrics={
            "summary": f"{counted(passages, 'passage')} of {counted(len(spans), 'document')}, {how}",
            "documents": len(spans),
            "passages": passages,
            "embedded": embedder.embedded if embedder else 0,
        },
        documents=corpus.manifest.documents,
    )


def _write_vectors(index: Index, spans: dict[str, range], embedder: Embedder, work: Work) -> None:
    cache, passages = work.cache("embeddings"), sum(map(len, spans.values()))
    with (work.out / VECTORS).open("wb") as file:
        for span in work.track("Embedding documents", spans.values(), len(spans)):
            vectors = embedder.of_document([index[number] for number in span], cache)
            if not span.start:
                header = npy.header_data_from_array_1_0(vectors) | {"shape": (passages, vectors.shape[1])}
                npy.write_array_header_1_0(file, header)
            file.write(vectors.tobytes())
