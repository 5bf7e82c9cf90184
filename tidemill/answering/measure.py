"""The `answer_quality` build: the same questions through the released stack and through its full-precision twin."""

import gc
import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tidemill.answering import ADAPTER, EMBEDDER, FP32_RERANKER, INDEX, RERANKER
from tidemill.answering.cases import Case, derived, located
from tidemill.answering.index import Index
from tidemill.answering.models import Embedder, Reranker
from tidemill.answering.search import Dense, Search
from tidemill.answering.settings import MeasureSettings
from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of, write_jsonl
from tidemill.core.views import counted, table
from tidemill.data.instructions.questions import contains, read_questions
from tidemill.data.retrieval.metrics import mean, paired_interval
from tidemill.data.retrieval.passages import Passage

log = logging.getLogger(__name__)
_OURS, _FULL, _BM25 = "released", "full_precision", "bm25"
_ROWS_SHOWN = 10
Found = Sequence[Sequence[Passage]]


def measure(settings: MeasureSettings, work: Work) -> Outcome:
    if RERANKER in work.inputs and FP32_RERANKER not in work.inputs:
        raise TidemillError("answer_quality: the released reranker's fp32_onnx has left the store. Build that again.")
    with closing(Index.open(work.inputs[INDEX.key].path)) as index:
        cases, unanswerable = _cases(index, settings, work)
        spans = _haystack(index.spans(), cases, settings.measured_passages)
        retrieved, found = {}, {}
        for stack in (_OURS, _FULL, _BM25):
            retrieved[stack], found[stack] = _search(stack, cases, index, spans, settings, work)
    documents = work.inputs[INDEX.key].metrics["documents"]
    said = {stack: _answers(stack, cases, found[stack], settings, work) for stack in (_OURS, _FULL)}

    first = {stack: _hits(cases, each, 1) for stack, each in found.items()}
    stacks: dict[str, dict[str, float]] = {
        stack: {
            "right_first": mean(first[stack]),
            "right_cited": mean(_hits(cases, each, settings.passages)),
            "right_first_unreranked": mean(_hits(cases, retrieved[stack], 1)),
        }
        for stack, each in found.items()
    }
    for stack, answers in said.items():
        if answers:
            right = [contains(answer, case.answers) for case, answer in zip(cases, answers, strict=False)]
            stacks[stack]["right_answers"] = mean(right)
    rows = [_row(at, case, found, said) for at, case in enumerate(cases)]
    write_jsonl(work.out / "questions.jsonl", rows)
    differing = [row for row, ours, full in zip(rows, first[_OURS], first[_FULL], strict=True) if ours != full]
    return Outcome(
        metrics={
            "summary": _summary(stacks, len(cases), settings) + _caveats(unanswerable, len(spans), documents),
            "questions": len(cases),
            "questions_not_in_corpus": unanswerable,
            "answers": len(said[_OURS]),
            "passages": sum(map(len, spans.values())),
            "searches_compressed": EMBEDDER in work.inputs or RERANKER in work.inputs,
            **stacks,
            "right_first_change": paired_interval(first[_OURS], first[_FULL])._asdict(),
            "same_first": mean([ours[:1] == full[:1] for ours, full in zip(found[_OURS], found[_FULL], strict=True)]),
        },
        views={
            "stacks": table({"stack": stack.replace("_", " "), **each} for stack, each in stacks.items()),
            "sample_answers": table(_without("_first", rows[: min(len(said[_OURS]), _ROWS_SHOWN)])),
            "where_the_stacks_differ": table(_without("_answer", differing[:_ROWS_SHOWN])),
        },
        documents=work.inputs[INDEX.key].manifest.documents,
    )


def _cases(index: Index, settings: MeasureSettings, work: Work) -> tuple[list[Case], int]:
    """The questions, and how many of the user's had to be left out."""
    built = work.inputs[INDEX.key]
    if not settings.questions:
        return derived(index, built.metrics["passages"], settings.measured_questions), 0
    questions = read_questions("answering.questions", Path(settings.questions), log.debug)  # told when it was resolved
    spans, cases, lost = index.spans(), list[Case](), list[Case]()
    for question in sorted(questions, key=lambda each: digest_of(each.question)):
        if len(cases) < settings.measured_questions:
            case = located(question, index, spans, built.manifest.documents)
            (cases if case.right else lost).append(case)
    if lost:
        log.warning(
            "answering.questions: left out %s whose passage cannot be told, such as %r. Give `source` and `pages`.",
            counted(len(lost), "question"),
            lost[0].question[:200],
        )
    return cases, len(lost)


def _haystack(spans: Mapping[str, range], cases: Sequence[Case], most: int) -> dict[str, range]:
    """Whole documents, since their vectors are cached. Ids are hashes, so their order is a fair draw."""
    chosen = {case.right[0].document for case in cases}
    room = most - sum(len(spans[id]) for id in chosen)
    for id in sorted(spans.keys() - chosen):
        if len(spans[id]) <= room:
            chosen.add(id)
            room -= len(spans[id])
    return {id: span for id, span in spans.items() if id in chosen}


def _search(
    stack: str, cases: Sequence[Case], index: Index, spans: Mapping[str, range], settings: MeasureSettings, work: Work
) -> tuple[Found, Found]:
    """Each question's candidates as retrieved, and as reranked."""
    dense, reranker, name = None, None, stack.replace("_", " ")
    if cases and stack != _BM25 and EMBEDDER in work.inputs:
        embedder = Embedder(work.inputs[EMBEDDER], settings, work.scratch / "original" if stack == _FULL else None)
        documents = work.track(f"Embedding, {name}", spans.values(), len(spans))
        cache = work.cache("original-embeddings" if stack == _FULL else "embeddings")
        vectors = [embedder.of_document([index[number] for number in span], cache) for span in documents]
        dense = Dense(embedder, np.concatenate(vectors), [number for span in spans.values() for number in span])
    if stack != _BM25 and RERANKER in work.inputs:
        fp32 = work.inputs[FP32_RERANKER] if stack == _FULL else None
        reranker = Reranker(work.inputs[RERANKER], settings.threads, fp32)
    search, questions = Search(index, spans, settings, dense, reranker), [case.question for case in cases]
    retrieved = list(search.retrieve(questions))
    return retrieved, list(work.track(f"Reranking, {name}", map(search.order, questions, retrieved), len(cases)))


def _answers(stack: str, cases: Sequence[Case], found: Found, settings: MeasureSettings, work: Work) -> list[str]:
    asked = list(zip(cases, found, strict=True))[: settings.measured_answers]
    if not asked or ADAPTER not in work.inputs:
        return []
    from tidemill.answering.generator import Generator

    gc.collect()  # the models before this one
    load = Generator.at_full_precision if stack == _FULL and settings.full_precision_base else Generator.of_adapter
    generator, answers = load(work.inputs[ADAPTER], settings.device), list[str]()
    requests = [generator.request(settings.system_prompt, c.question, each[: settings.passages]) for c, each in asked]
    for start in range(0, len(requests), settings.batch_size):
        work.progress(f"Answering, {stack.replace('_', ' ')}", start, len(requests))
        answers += generator.answer(requests[start : start + settings.batch_size], settings.max_new_tokens)
    return answers


def _hits(cases: Sequence[Case], found: Found, depth: int) -> list[float]:
    return [float(any(each in case.right for each in best[:depth])) for case, best in zip(cases, found, strict=True)]


def _row(at: int, case: Case, found: Mapping[str, Found], said: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    def place(passages: Sequence[Passage]) -> str:
        if not passages:
            return "nothing"
        return f"{passages[0].source}, page {passages[0].page}{'' if passages[0] in case.right else ' (wrong passage)'}"

    row = {"question": case.question, "expected": case.answers[0]}
    for stack, answers in said.items():
        row[f"{stack}_first"] = place(found[stack][at])
        row |= {f"{stack}_answer": answers[at]} if at < len(answers) else {}
    return row


def _without(suffix: str, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{name: each for name, each in row.items() if not name.endswith(suffix)} for row in rows]


def _summary(stacks: Mapping[str, Mapping[str, float]], questions: int, settings: MeasureSettings) -> str:
    if not questions:
        return "no question to measure with"
    asked = counted(questions, "question" if settings.questions else "derived question")
    ours, full = (stacks[stack]["right_first"] for stack in (_OURS, _FULL))
    return f"right passage first for {ours:.1%} of {asked}; at full precision {full:.1%}"


def _caveats(left_out: int, searched: int, documents: int) -> str:
    among = f"; searched among {searched:,} of the {documents:,} documents" if searched < documents else ""
    return among + (f"; {counted(left_out, 'question')} left out, as no passage could be told" if left_out else "")
