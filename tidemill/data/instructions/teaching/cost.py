"""Estimating how many tokens the teacher will use, for `tidemill plan`."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from tidemill.core.build import Estimate, EstimateInputs
from tidemill.core.models.footprint import room_shortage
from tidemill.core.models.pinned import GB, PinnedModel
from tidemill.core.settings import identity
from tidemill.core.store import Cache
from tidemill.core.views import counted
from tidemill.data.documents.corpus import read_documents
from tidemill.data.instructions.question_set.drawing import TAUGHT_OF_A_PASSAGE
from tidemill.data.instructions.settings import DatasetSettings, QuestionSetSettings, TeachingSettings
from tidemill.data.instructions.teaching import prompts
from tidemill.data.instructions.teaching.material import MOST_TEXTS, TOKENS_A_SUMMARY
from tidemill.data.instructions.teaching.teacher import Prompt

_BYTES_A_TOKEN, _TOKENS_A_WORD = 4.2, 1.4
_FILL = 0.75  # of `passage_tokens`: passages end with a sentence, and where the split changes
_USUAL_PAIR, _USUAL_QUESTION = 26, 15
_KEPT_FACTS = 0.7


def estimate(settings: DatasetSettings, known: EstimateInputs) -> Estimate:
    """Estimate the teacher's tokens for the documents that it has not seen, and whether a local teacher fits."""
    if not (settings.teacher and settings.is_closed_book):
        return Estimate(text="" if settings.teacher else "rules alone; no teacher")
    return _cost(settings, known).model_copy(update={"refusal": _shortage(settings, known)})


def estimate_questions(settings: QuestionSetSettings, known: EstimateInputs) -> Estimate:
    """Estimate the most tokens that the teacher spends on the question set, and whether a local teacher fits."""
    if not settings.teacher:
        return Estimate(text="rules alone; no teacher")
    request = Prompt("", prompts.for_facts("", "", 1), 0, 0).tokens + settings.passage_words * _TOKENS_A_WORD
    tokens = round(settings.questions * (request / TAUGHT_OF_A_PASSAGE + _USUAL_PAIR))
    text = f"at most about {tokens:,} tokens of the teacher's, less what it has written before"
    return Estimate(text=text, figures={"most_teacher_tokens": tokens}, refusal=_shortage(settings, known))


def _shortage(settings: TeachingSettings, known: EstimateInputs) -> str:
    if not settings.uses_device:
        return ""
    teacher = PinnedModel(**known.resolved["teacher"])
    return room_shortage(teacher, teacher.weight_bytes() / GB, known, spread=True)


def _cost(settings: DatasetSettings, known: EstimateInputs) -> Estimate:
    rate = _tokens_a_token(settings)
    if "pdf_corpus" not in known.inputs:
        text = f"the teacher takes about {rate:.0f} tokens for each token of text; build pdf_corpus for a total"
        return Estimate(text=text, figures={"teacher_tokens_per_token": rate})
    taught, mark = known.cache("teacher"), _mark(settings, known.resolved)
    corpus = read_documents(known.inputs["pdf_corpus"].path)
    sizes = [len(document.text.encode()) / _BYTES_A_TOKEN for document in corpus if not taught.get(document.id, mark)]
    tokens = round(sum(sizes) * rate)
    text = (
        f"about {tokens:,} tokens of the teacher's for {counted(len(sizes), 'new document')} in the last corpus built"
    )
    if 0 < settings.teacher_token_budget < tokens:
        builds = math.ceil(tokens / settings.teacher_token_budget)
        text += f"; {builds} builds at instructions.teacher_token_budget"
    return Estimate(text=text, figures={"teacher_tokens": tokens, "teacher_tokens_per_token": rate})


def mark_as_taught(
    cache: Callable[[str], Cache], document: str, settings: DatasetSettings, resolved: Mapping[str, Any]
) -> None:
    """Record that the teacher has finished a document under these settings, so that estimates leave it out."""
    cache("teacher").put(document, _mark(settings, resolved), True)


def _mark(settings: DatasetSettings, resolved: Mapping[str, Any]) -> Any:
    asked = {name: value for name, value in identity(settings).items() if not name.startswith(("chats", "general"))}
    return ["taught", asked, to_jsonable_python(resolved["teacher"])]


def _tokens_a_token(settings: DatasetSettings) -> float:
    """Estimate how many tokens the teacher reads and writes for each token of the documents."""
    passage = min(settings.passage_tokens, settings.max_length) * _FILL
    each = {kind: share / settings.shares["continuation"] for kind, share in settings.shares.items()}
    facts = max(each.get("qa", 0) / settings.wordings, settings.held_back_facts)
    facts = min(math.ceil(facts), settings.teacher_facts, passage / 15)
    reading, rewording, writing = (
        Prompt("", turns, 0, 0).tokens
        for turns in (prompts.for_facts("", "", 1), prompts.for_wordings("", 1), prompts.for_summary("", ""))
    )
    reworded = facts if settings.wordings > 1 else min(facts, settings.held_back_facts)
    trained = (
        reworded * _KEPT_FACTS * (rewording + _USUAL_QUESTION * (1 + max(settings.wordings, 2)))
        + min(each.get("restatement", 0), MOST_TEXTS["restatement"]) * (writing + 2 * passage)
        + min(each.get("summary", 0), MOST_TEXTS["summary"]) * (writing + passage + TOKENS_A_SUMMARY * 0.7)
    )
    return (reading + passage + facts * _USUAL_PAIR + trained * (1 - settings.validation_share)) / passage
