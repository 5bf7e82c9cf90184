"""Putting the same questions to several stacks."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from more_itertools import chunked

from tidemill.answering.answers.marks import without_marks
from tidemill.answering.answers.prompt import Conversation, prompt_for
from tidemill.answering.answers.reply import NOTHING_FOUND
from tidemill.answering.evaluation.cases import Case, derived, located
from tidemill.answering.evaluation.grading import Grader, is_right
from tidemill.answering.evaluation.results import Result
from tidemill.answering.generators import Generator, Sampling
from tidemill.answering.models.embedders import DocumentVectors, Embedder, EmbeddingModel, open_embedder
from tidemill.answering.models.rerankers import Reranker, stock_reranker
from tidemill.answering.search.index import Index, add_documents, cut_documents
from tidemill.answering.search.ranking import Search
from tidemill.answering.search.vectors import VectorIndex, append_vectors
from tidemill.answering.search.weights import Weights
from tidemill.answering.settings import CuttingSettings, MeasureSettings
from tidemill.core.build import Work
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import Cache
from tidemill.core.store.encrypted import EncryptedCache
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import read_documents
from tidemill.data.instructions.questions import Question

_LIKELY_PASSAGES = 5
_DEPTH = 50  # passages, among which there are five different pages


@dataclass(frozen=True)
class Trial:
    """Questions, and an index in which each stack searches for them with vectors of its own."""

    index: Index
    cases: Sequence[Case]
    settings: MeasureSettings
    stock: Mapping[str, Any]
    """The stock `embedder` and `reranker` as they were pinned, in JSON."""
    scratch: Path
    cache: Callable[[str], Cache]
    progress: Callable[[str, int, int], None]

    @classmethod
    def in_build(cls, index: Index, settings: MeasureSettings, work: Work, *, own: bool = True) -> Self:
        """Return a build's trial, on the user's questions or else derived ones, in a bounded part of the index."""
        questions = [Question(**each) for each in work.resolved.get("questions", ()) if own]
        cases = [located(each, index) for each in questions] or derived(index, settings.measured_questions)
        return cls.of_cases(index, cases, settings, work)

    @classmethod
    def of_cases(cls, index: Index, cases: Sequence[Case], settings: MeasureSettings, work: Work) -> Self:
        """Return a build's trial on these cases, in a bounded part of the index."""
        part = part_of(index, cases, settings.measured_passages, Path(tempfile.mkdtemp(dir=work.scratch)))
        return cls(part, cases, settings, work.resolved, work.scratch, work.cache, work.progress)

    def stock_embedder(self) -> EmbeddingModel | None:
        return EmbeddingModel.for_index(None, self.stock, self.settings.embedder)

    def stock_reranker(self) -> Reranker | None:
        pinned = self.stock.get("reranker")
        return stock_reranker(PinnedModel(**pinned), self.settings.threads) if pinned else None

    def by_bm25(self) -> list[Result]:
        """Search by plain stemmed BM25."""
        return self.results_of("BM25", Search(self.index, self.settings, plain=True))

    def by_models(self, label: str, model: EmbeddingModel | None, reranker: Reranker | None) -> list[Result]:
        """Search as `tidemill search` would with these models."""
        return self.results_of(label, self.search_with(model, reranker))

    def search_with(
        self, model: EmbeddingModel | None, reranker: Reranker | None, embedder: Embedder | None = None
    ) -> Search:
        """Return the search that these models make. `embedder` runs the model in place of its usual form."""
        if not model or not len(self.index.words):
            return Search(self.index, self.settings, None, reranker)
        cache = self.cache("original-embeddings" if embedder else model.cache_name)
        embedder = embedder or open_embedder(model, self.settings, self.scratch / model.id)
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        append_vectors(folder, DocumentVectors(embedder, model.id, cache).of(self.index, progress=self.progress))
        return Search(replace(self.index, vectors=VectorIndex.open(folder)), self.settings, embedder, reranker)

    def results_of(self, label: str, search: Search) -> list[Result]:
        """Return what the search finds for each question. Other trials ask the reranker much the same."""
        results = []
        with search.reranker.remembering(self.cache("reranked")) if search.reranker else nullcontext():
            for done, case in enumerate(self.cases):
                self.progress(f"Searching with {label}", done, len(self.cases))
                found = search.find(case.question.question, depth=_DEPTH)
                results.append(Result(case, found, self.settings.passages))
        return results

    def answered(
        self, results: Sequence[Result], generator: Generator, most: int, grade: Grader = is_right
    ) -> list[Result]:
        """Return the results with the generator's answers to the first `most` questions that have an expected one."""
        answered = list(results)
        asked = [at for at, each in enumerate(results) if each.case.question.answers][:most]
        for at in asked:
            answered[at] = replace(results[at], answer=NOTHING_FOUND)
        asked = [at for at in asked if results[at].found.relevant]
        for at, said in zip(asked, self.answers([results[at] for at in asked], generator), strict=True):
            answered[at] = replace(results[at], answer=said, answered_rightly=grade(results[at].case.question, said))
        return answered

    def answers(self, results: Sequence[Result], generator: Generator, *, widen: bool = True) -> list[str]:
        """Return the generator's answer to each question from the best passages that were found for it.

        Answers are cached, so a base model is not asked again for each candidate.
        """
        requests, sampling = (
            [self._request(each, generator, widen) for each in results],
            Sampling(self.settings.max_new_tokens),
        )
        keys = [[generator.id, sampling.max_tokens, each] for each in requests]
        memories = [
            EncryptedCache(self.cache("answers"), result.found.hits[0].document.id, json.dumps(request).encode())
            if generator.id and result.found.hits
            else None
            for result, request in zip(results, requests, strict=True)
        ]
        said = [memory and memory.get(key) for memory, key in zip(memories, keys, strict=True)]
        for batch in chunked([at for at, each in enumerate(said) if each is None], self.settings.batch_size):
            self.progress(f"Answering with {generator.name}", batch[0], len(results))
            for at, completion in zip(
                batch, generator.generate_all([requests[at] for at in batch], sampling), strict=True
            ):
                said[at] = completion.text
                if memory := memories[at]:
                    memory.put(keys[at], completion.text)
        return [without_marks(str(each)).strip() for each in said]

    def _request(self, result: Result, generator: Generator, widen: bool) -> Sequence[Mapping[str, str]]:
        conversation = Conversation(result.case.question.question, self.settings.system_prompt)
        hits = result.found.hits[: self.settings.passages]
        return prompt_for(
            conversation, hits, self.index if widen else None, generator, self.settings.max_new_tokens
        ).messages


def part_of(index: Index, cases: Sequence[Case], most: int, folder: Path) -> Index:
    """Return an index of the documents that answer the questions, and of others up to `most` passages in all."""
    chosen = {id for case in cases for id in sorted(case.documents)[:1]}
    for case in (case for case in cases if case.question.answerable and not case.documents):  # it could be anywhere
        likely = index.words.best(Weights.plain(case.question.question, index).terms, {}, _LIKELY_PASSAGES)
        chosen |= {index.document_of(number).id for number in likely}
    room = most - sum(index.by_id[id].passages for id in chosen)
    for id in sorted(index.by_id.keys() - chosen):  # ids are hashes, so their order is a fair draw
        if index.by_id[id].passages <= room:
            chosen.add(id)
            room -= index.by_id[id].passages
    if len(chosen) == len(index.documents):
        return index
    add_documents(folder, ((each, index.passages_of(each)) for each in index.documents if each.id in chosen))
    return Index.open(folder)


def corpus_index(settings: CuttingSettings, work: Work) -> Index:
    """Return an index of the build's corpus that has no vectors yet."""
    documents = read_documents(work.inputs[CORPUS.key].path)
    add_documents(work.scratch / "index", cut_documents(documents, settings.passage_words))
    return Index.open(work.scratch / "index")
