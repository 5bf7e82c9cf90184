"""The `instruction_dataset` build."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from typing import Any

from tidemill.build import Outcome, Work
from tidemill.documents.corpus import Document, read_documents
from tidemill.errors import TidemillError
from tidemill.files import read_jsonl, write_jsonl
from tidemill.instructions.chat import Chat, longest_input
from tidemill.instructions.overlap import Leaks, Seen
from tidemill.instructions.passages import Passage, cut, text_of
from tidemill.instructions.samples import continuation, messages
from tidemill.instructions.settings import DatasetSettings
from tidemill.instructions.versions import superseded
from tidemill.models import PinnedModel
from tidemill.views import counted, table

log = logging.getLogger(__name__)
_SLACK = 8  # sentences counted one by one may take a few more tokens when joined
_SMALLEST_ROOM = 16
_LISTS = {"references": "reference_lists", "contents": "tables_of_contents"}


@dataclass
class _Tally:
    kept: Counter[str] = field(default_factory=Counter)
    tokens: Counter[str] = field(default_factory=Counter)
    dropped: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By document id and reason."""
    trained: set[str] = field(default_factory=set)
    unfit: dict[str, dict[str, str]] = field(default_factory=dict)
    """The reason and detail for each document that is left out whole."""
    unfit_characters: Counter[str] = field(default_factory=Counter)


def build_dataset(settings: DatasetSettings, work: Work) -> Outcome:
    """Cut every document into samples, drop the repeats, and clear validation of training's text."""
    corpus = work.inputs["pdf_corpus"]
    folder = PinnedModel(**work.resolved["base_model"]).fetch(weights=False)
    chat = Chat(folder, settings.trust_remote_code)
    limit = longest_input(folder, settings.max_length, settings.trust_remote_code)
    seen, tally = Seen(corpus.metrics["characters"]), _Tally()

    held_out: list[tuple[Document, Passage]] = []
    trained_text = work.scratch / "trained.jsonl"

    def training_samples() -> Iterator[dict[str, Any]]:
        with trained_text.open("w", encoding="utf-8") as spool:
            for document in _fit_documents(settings, work, tally):
                outline = replace(document, text="")
                for passage in _new_passages(document, settings, chat, limit, seen, tally):
                    if passage.side == "validation":
                        held_out.append((outline, passage))
                    else:
                        spool.write(json.dumps(_sentences(passage)) + "\n")
                        yield _counted_sample(settings, document, passage, tally)

    if not write_jsonl(work.out / "train.jsonl", training_samples()):
        remedy = "Lower instructions.min_passage_tokens"
        if tally.unfit_characters:
            remedy += " or instructions.min_quality, or shorten instructions.leave_out"
        raise TidemillError(f"instruction_dataset: no passage is left. {remedy}.")
    leaks = Leaks(_sentences(passage) for _, passage in held_out)
    for sentences in read_jsonl(trained_text):
        leaks.train_on(sentences)
    cleared = ((document, _without_leaks(document, passage, leaks, tally)) for document, passage in held_out)
    write_jsonl(
        work.out / "validation.jsonl",
        (_counted_sample(settings, document, passage, tally) for document, passage in cleared if passage.sentences),
    )
    return _report(work, tally)


def _fit_documents(settings: DatasetSettings, work: Work, tally: _Tally) -> Iterator[Document]:
    corpus = work.inputs["pdf_corpus"]
    replaced = {}
    if "versions" in settings.leave_out:
        candidates = (each for each in read_documents(corpus.path) if each.quality >= settings.min_quality)
        replaced = superseded(candidates, settings.version_share)
    for document in work.track("Cutting documents", read_documents(corpus.path), corpus.metrics["documents"]):
        if document.quality < settings.min_quality:
            kind, why = "low_quality", {"reason": "low_quality", "detail": f"its quality is {document.quality:g}"}
        elif document.id in replaced:
            latest = corpus.manifest.documents[replaced[document.id]]
            kind, why = "versions", {"reason": "duplicate", "detail": f"a version of {latest}"}
        else:
            yield document
            continue
        tally.unfit[document.id] = why
        tally.dropped[document.id][f"{kind.removesuffix('s')}_documents"] += 1
        tally.unfit_characters[kind] += len(document.text)


def _omitted(document: Document, settings: DatasetSettings, tally: _Tally) -> list[tuple[int, int]]:
    sections = [section for section in document.sections if section["kind"] in settings.leave_out]
    for section in sections:
        tally.dropped[document.id][_LISTS[section["kind"]]] += 1
        tally.unfit_characters[section["kind"]] += section["end"] - section["start"]
    return [(section["start"], section["end"]) for section in sections]


def _new_passages(
    document: Document, settings: DatasetSettings, chat: Chat, limit: int, seen: Seen, tally: _Tally
) -> Iterator[Passage]:
    frames = (messages(settings.system_prompt, document, document.pages, before, "x") for before in ("", "x"))
    room = limit - max(len(chat.encode(frame).input_ids) for frame in frames) - _SLACK
    if room < _SMALLEST_ROOM:
        raise TidemillError(
            f"adapter.max_length: {limit} tokens leave no room for a passage of {document.source} beside the "
            f"request. It needs at least {limit - room + _SMALLEST_ROOM}."
        )
    scale = min(1, room / (settings.passage_tokens + settings.overlap_tokens))
    size, overlap = max(int(settings.passage_tokens * scale), 8), int(settings.overlap_tokens * scale)
    overlap = min(overlap, room - size)
    omitted = _omitted(document, settings, tally)
    for passage in cut(document, chat.lengths, size, overlap, settings.validation_share, settings.seed, omitted):
        if not (text := text_of(passage.sentences)):
            continue
        if sum(sentence.tokens for sentence in passage.sentences) < settings.min_passage_tokens:
            tally.dropped[document.id]["short_passages"] += 1
        elif seen.repeats(text, settings.duplicate_share):
            tally.dropped[document.id]["duplicate_passages"] += 1
        else:
            yield passage


def _sentences(passage: Passage) -> list[str]:
    return [sentence.text for sentence in (*passage.before, *passage.sentences)]


def _without_leaks(document: Document, passage: Passage, leaks: Leaks, tally: _Tally) -> Passage:
    clean = [not leaked for leaked in leaks.leaked(_sentences(passage))]
    before, answer = clean[: len(passage.before)], clean[len(passage.before) :]
    if not all(answer):
        tally.dropped[document.id]["validation_sentences_also_in_training"] += answer.count(False)
    sentences = tuple(compress(passage.sentences, answer))
    return replace(
        passage, before=tuple(compress(passage.before, before)), sentences=sentences if text_of(sentences) else ()
    )


def _counted_sample(settings: DatasetSettings, document: Document, passage: Passage, tally: _Tally) -> dict[str, Any]:
    tally.kept[passage.side] += 1
    tally.tokens[passage.side] += sum(sentence.tokens for sentence in passage.sentences)
    if passage.side == "train":
        tally.trained.add(document.id)
    return continuation(settings.system_prompt, document, passage)


def _why_nothing(dropped: Counter[str]) -> dict[str, str]:
    lists = any(dropped[kind] for kind in _LISTS.values())
    return {
        "reason": "duplicate" if dropped["duplicate_passages"] else "only_lists" if lists else "too_short",
        "detail": ", ".join(f"{count} {why.replace('_', ' ')}" for why, count in dropped.items()),
    }


def _report(work: Work, tally: _Tally) -> Outcome:
    documents = work.inputs["pdf_corpus"].manifest.documents
    left_out = [
        {"source": source} | (tally.unfit.get(id) or _why_nothing(tally.dropped[id]))
        for id, source in documents.items()
        if id not in tally.trained
    ]
    write_jsonl(work.out / "left_out.jsonl", left_out)
    for row in left_out[:5]:
        log.warning("%(source)s adds nothing to training: %(detail)s", row)
    examples = [
        {"side": side, "source": row["source"], "pages": ", ".join(map(str, row["pages"]))}
        | {"request": row["messages"][-2]["content"], "answer": row["messages"][-1]["content"]}
        for side in ("train", "validation")
        for row in islice(read_jsonl(work.out / f"{side}.jsonl"), 3)
    ]
    return Outcome(
        metrics={
            "summary": f"{tally.kept['train']:,} training and {counted(tally.kept['validation'], 'validation sample')} "
            f"from {counted(len(tally.trained), 'document')}",
            "train_samples": tally.kept["train"],
            "validation_samples": tally.kept["validation"],
            "train_answer_tokens": tally.tokens["train"],
            "validation_answer_tokens": tally.tokens["validation"],
            "documents_in_training": len(tally.trained),
            "documents_left_out": len(left_out),
            "dropped": dict(sum(tally.dropped.values(), Counter())),
            "unfit_characters": dict(tally.unfit_characters),
        },
        views={"sample_rows": table(examples), "left_out": table(left_out)},
        incidental=("left_out.jsonl",),
    )
