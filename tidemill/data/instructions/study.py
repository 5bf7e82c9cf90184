"""Making a passage's continuation and closed-book samples: first from what the teacher wrote, and then by rules."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

from tidemill.data.instructions import samples
from tidemill.data.instructions.questions import plain_words
from tidemill.data.instructions.quotas import Quota
from tidemill.data.instructions.rules import facts_by_rule, keywords_of
from tidemill.data.instructions.samples import Sample
from tidemill.data.instructions.settings import DatasetSettings, Kind
from tidemill.data.instructions.statements import Fact
from tidemill.data.instructions.teaching.material import StudyMaterial

_REQUESTS = {"restatement": samples.restatement_request, "summary": samples.summary_request}


class _Exchange(NamedTuple):
    """The request and the answer of one sample, with its kind and whether rules or the teacher wrote it."""

    kind: Kind
    request: str
    answer: str
    author: str


def samples_of(
    quotas: Sequence[Quota], materials: Sequence[StudyMaterial], settings: DatasetSettings
) -> Iterator[tuple[Quota, Sample]]:
    """Yield the samples of one document's passages. A validation passage gives only its continuation."""
    facts = [_facts(quota, material, settings) for quota, material in zip(quotas, materials, strict=True)]
    held_back = {tuple(plain_words(fact.questions[0])) for material in materials for fact in material.held_back}
    for quota, material, own_facts in zip(quotas, materials, facts, strict=True):
        origin, passage, rng = quota.origin, quota.passage, Random(quota.seed)
        request = samples.continuation_request(origin.name, passage.locations[0], "".join(passage.before).strip())
        exchanges = [
            _Exchange("continuation", request, passage.text, "rules"),
            *_closed_book(quota, own_facts, held_back, settings),
            *_retellings(quota, material, rng),
        ]
        for kind, request, answer, author in exchanges:
            yield quota, samples.sample(settings.system_prompt, origin, passage, kind, request, answer) | {"by": author}


def _closed_book(
    quota: Quota, facts: Sequence[tuple[Fact, str]], held_back: set[tuple[str, ...]], settings: DatasetSettings
) -> list[_Exchange]:
    """Return questions that come without their passage, in any wording that the knowledge gate does not use."""
    by_question = {
        question: _Exchange("qa", question, answer_to(fact, settings), author)
        for fact, author in facts
        for question in fact.questions[: settings.wordings]
        if not held_back or tuple(plain_words(question)) not in held_back
    }
    return list(by_question.values())[: quota.wanted.get("qa", 0)]


def _retellings(quota: Quota, material: StudyMaterial, rng: Random) -> Iterator[_Exchange]:
    """Yield the teacher's restatements and summaries, repeated under other requests if it wrote too few."""
    for kind in ("restatement", "summary"):
        for text in islice(cycle(material.texts.get(kind, ())), quota.wanted.get(kind, 0)):
            request = _REQUESTS[kind](quota.origin, quota.passage, keywords_of(quota.passage.text, rng))
            yield _Exchange(kind, request, text, "teacher")


def _facts(quota: Quota, material: StudyMaterial, settings: DatasetSettings) -> list[tuple[Fact, str]]:
    """Return enough facts to fill the quota, the teacher's first, each with its author: "teacher" or "rules"."""
    origin, passage = quota.origin, quota.passage
    facts = [(fact, "teacher") for fact in material.facts if fact.questions]
    short = quota.wanted.get("qa", 0) - sum(len(fact.questions[: settings.wordings]) for fact, _ in facts)
    if short > 0:
        about = passage.statements, passage.subject(origin), origin.language, settings.wordings, Random(quota.seed)
        for fact in facts_by_rule(*about):
            facts.append((fact, "rules"))
            short -= len(fact.questions)
            if short <= 0:
                break
    return facts


def answer_to(fact: Fact, settings: DatasetSettings) -> str:
    """Return what a closed-book question on the fact is answered with."""
    return fact.statement if settings.answer_with == "statement" and fact.statement else fact.answer
