"""The `retrieval_tuning` and `retrieval_benchmark` builds."""

import heapq
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from more_itertools import interleave_longest

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl
from tidemill.core.views import counted, table
from tidemill.data.documents.masking import Mask
from tidemill.data.retrieval.beir import Beir, Qrels, layout, read_beir, read_entries, read_qrels, write_beir
from tidemill.data.retrieval.passages import Split, draw, duplicate_filter, filter_of, rank
from tidemill.data.retrieval.queries import derive, phrases
from tidemill.data.retrieval.settings import GatePartSettings, TuningPartSettings
from tidemill.data.text.duplicates import DuplicateFilter
from tidemill.data.text.language import language_of

log = logging.getLogger(__name__)
_Settings = TuningPartSettings | GatePartSettings
_TUNING_SHARE = 1 / 3
_TOO_FEW_TO_RANK, _SHORT_PASSAGE = 20, 45  # a small corpus is cut finer, or every passage would be in the top 10
_SPARE = 2  # passages drawn for each that is wanted, since some will repeat others


@dataclass
class _Part:
    """One part of the benchmark while it is being built: the tuning part, or the one for the gates."""

    beir: Beir = field(default_factory=lambda: Beir({}, {}, {}))
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)


def build_tuning(settings: TuningPartSettings, work: Work) -> Outcome:
    """Write the queries and passages on which a build chooses among its recipes."""
    make = _derived if settings.source == "corpus" else _labelled
    return _write(make(settings, work, "tuning", settings.tuning_queries, settings.tuning_passages), work)


def build_benchmark(settings: GatePartSettings, work: Work) -> Outcome:
    """Write the queries and passages that the gates use, without any text that calibration or tuning has."""
    if settings.source == "corpus":
        return _write(_derived(settings, work, "test", settings.max_queries, settings.derived_passages), work)
    return _write(_labelled(settings, work, "test", settings.max_queries, settings.max_passages), work)


def _calibrated_on(work: Work) -> Iterator[str]:
    """Yield every text, query and passage of the calibration set."""
    folder = work.inputs["calibration_set"].path
    yield from (row["text"] for row in read_jsonl(folder / "texts.jsonl"))
    yield from (row[name] for row in read_jsonl(folder / "pairs.jsonl") for name in ("query", "passage"))


def _derived(settings: _Settings, work: Work, split: Split, most_queries: int, most_passages: int) -> _Part:
    """Return a benchmark made from the corpus's passages in one split, with their headings and sentences as queries."""
    part, taken = _Part(), list(_calibrated_on(work))
    if split == "test":
        tuning = read_beir(work.inputs["retrieval_tuning"].path)
        taken += [*tuning.corpus.values(), *tuning.queries.values()]
    # The splits keep the pages apart, but two documents may hold the same text.
    elsewhere, mask = filter_of(taken), Mask.for_training(settings.mask)
    drawn = draw(work, split, most_passages * _SPARE, settings.passage_words, settings.seed, mask)
    if len(drawn) < min(most_passages, _TOO_FEW_TO_RANK) and settings.passage_words > _SHORT_PASSAGE:
        drawn = draw(work, split, most_passages * _SPARE, _SHORT_PASSAGE, settings.seed, mask)
    here = duplicate_filter(passage.text for passage in drawn)
    sentences = 1 if len(drawn) >= most_queries else 3
    asked: dict[str, str] = {}
    for passage in drawn:
        if len(part.beir.corpus) == most_passages:
            break
        derived = derive(passage, settings.seed, sentences)
        if passage.text in elsewhere or derived.passage in elsewhere:
            part.left_out["passages_used_elsewhere"] += 1
            continue
        if not here.add_if_new(passage.text):
            part.left_out["duplicate_passages"] += 1
            continue
        id = f"p{len(part.beir.corpus) + 1}"
        part.beir.corpus[id] = derived.passage
        part.notes[id] = {"source": passage.source, "page": passage.page}
        part.documents[passage.document] = passage.source
        for text, kind in derived.queries.items():
            if text.casefold() not in asked and len(asked) < most_queries and text not in elsewhere:
                query = asked[text.casefold()] = f"q{len(asked) + 1}"
                part.beir.queries[query], part.notes[query] = text, {"kind": kind}
            if text.casefold() in asked:
                part.beir.qrels.setdefault(asked[text.casefold()], {})[id] = 1
    if split == "test":
        _fill_with_phrases(part, most_queries, settings.seed, elsewhere)
    return part


def _fill_with_phrases(part: _Part, most_queries: int, seed: int, elsewhere: DuplicateFilter) -> None:
    """Add short phrases from the passages as queries, until there are `most_queries`.

    A small corpus has too few sentences to decide a gate: on 25 queries, one changed rank moves nDCG by 0.015.
    """
    beir = part.beir
    if len(beir.queries) >= most_queries:
        return
    asked = {text.casefold() for text in beir.queries.values()}
    by_passage = ([(id, phrase) for phrase in phrases(text, seed)] for id, text in beir.corpus.items())
    for id, text in interleave_longest(*by_passage):
        if len(asked) < most_queries and text.casefold() not in asked and text not in elsewhere:
            asked.add(text.casefold())
            query = f"q{len(asked)}"
            beir.queries[query], part.notes[query] = text, {"kind": "phrase"}
            beir.qrels[query] = {each: 1 for each, passage in beir.corpus.items() if each == id or text in passage}


def _labelled(settings: _Settings, work: Work, split: Split, most_queries: int, most_passages: int) -> _Part:
    """Return a sample of the user's BEIR folder: the split's queries, their labelled passages, and others to fill."""
    files, part, seen = layout(Path(settings.source)), _Part(), filter_of(list(_calibrated_on(work)))
    qrels, mask = _labels_of(split, files, settings.seed), Mask.for_training(settings.mask)
    texts = {id: mask(text) for id, text in read_entries(files["queries.jsonl"]) if id in qrels and text}
    usable = [id for id, text in texts.items() if text not in seen]
    chosen = heapq.nsmallest(most_queries, usable, key=lambda id: rank(settings.seed, f"query {id}"))
    labelled = {passage for id in chosen for passage in qrels[id]}
    absent, total = set(labelled), 0

    def passages() -> Iterator[tuple[str, str]]:
        nonlocal total
        for id, text in read_entries(files["corpus.jsonl"]):
            total += 1
            absent.discard(id)
            yield id, text

    room = max(most_passages, len(labelled))
    kept = heapq.nsmallest(room, passages(), key=lambda each: (each[0] not in labelled, rank(settings.seed, each[0])))
    kept = [(id, mask(text)) for id, text in kept]
    kept.sort(key=lambda each: rank(0, each[0]))
    part.beir.corpus.update((id, text) for id, text in kept if text not in seen)
    for id in chosen:
        labels = {passage: label for passage, label in qrels[id].items() if passage in part.beir.corpus}
        if any(label > 0 for label in labels.values()):
            part.beir.queries[id], part.beir.qrels[id] = texts[id], labels
    faults = {"labelled_queries_without_text": len(qrels) - len(texts), "labelled_passages_missing": len(absent)}
    if qrels and (not texts or (labelled and absent == labelled)):
        name = "corpus.jsonl" if texts else "queries.jsonl"
        raise TidemillError(f"benchmark.source: no id in the qrels of {settings.source} is in {name}. Check the ids.")
    part.left_out.update(
        faults,
        queries_used_elsewhere=len(texts) - len(usable),
        queries_over_the_limit=len(usable) - len(chosen),
        queries_without_a_relevant_passage=len(chosen) - len(part.beir.queries),
        passages_over_the_limit=total - len(kept),
        passages_used_elsewhere=len(kept) - len(part.beir.corpus),
    )
    for fault in (*faults, "passages_used_elsewhere"):
        if part.left_out[fault]:
            log.warning("benchmark.source: left out %s %s.", part.left_out[fault], fault.replace("_", " "))
    return part


def _labels_of(split: Split, files: dict[str, Path], seed: int) -> Qrels:
    """Return the split's labels: from the folder's own splits if it has two, else by dividing its queries."""
    paths = [path for name, path in files.items() if "qrels" in name]
    test, *others = map(read_qrels, paths[:2])
    if not test:
        raise TidemillError('benchmark.source: its qrels hold no label. Add some, or use "corpus".')
    tuning = {id: labels for id, labels in others[0].items() if id not in test} if others else {}
    if tuning:
        return test if split == "test" else tuning
    order = sorted(test, key=lambda id: rank(seed, f"side {id}"))
    boundary = round(len(order) * _TUNING_SHARE)
    return {id: test[id] for id in (order[boundary:] if split == "test" else order[:boundary])}


def _write(part: _Part, work: Work) -> Outcome:
    beir = part.beir
    write_beir(work.out, beir, part.notes)
    examples = (
        {"query": text, "kind": part.notes.get(id, {}).get("kind", "labelled")}
        | {"passage": beir.corpus[max(beir.qrels[id], key=beir.qrels[id].__getitem__)]}
        for id, text in list(beir.queries.items())[:8]
    )
    corpus = work.inputs.get("pdf_corpus")
    return Outcome(
        metrics={
            "summary": f"{len(beir.queries):,} {'query' if len(beir.queries) == 1 else 'queries'} over "
            f"{counted(len(beir.corpus), 'passage')}",
            "queries": len(beir.queries),
            "passages": len(beir.corpus),
            "labels": sum(map(len, beir.qrels.values())),
            "languages": dict(Counter(map(language_of, beir.corpus.values())).most_common()),
            "left_out": dict(+part.left_out),
            "corpus_documents": len(corpus.manifest.documents) if corpus else 0,
        },
        views={"sample_queries": table(examples)},
        documents=part.documents,
    )
