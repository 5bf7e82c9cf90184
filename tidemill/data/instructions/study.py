"""A passage's samples of every kind: what the teacher wrote first, and then what rules can make."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random

from tidemill.data.instructions import samples
from tidemill.data.instructions.questions import contains, plain_words
from tidemill.data.instructions.quotas import Study
from tidemill.data.instructions.rules import facts_by_rule, keywords_of
from tidemill.data.instructions.samples import Sample
from tidemill.data.instructions.settings import DatasetSettings, Kind
from tidemill.data.instructions.statements import Fact
from tidemill.data.instructions.teaching.lessons import Lesson

_UNANSWERABLE_SHARE = 0.2
_REQUESTS = {"restatement": samples.restatement_request, "summary": samples.summary_request}


def samples_of(
    studies: Sequence[Study], lessons: Sequence[Lesson], settings: DatasetSettings
) -> Iterator[tuple[Study, Sample]]:
    """For the passages of one document. One that is held out gives only its continuation."""
    facts = [_facts(study, lesson, settings) for study, lesson in zip(studies, lessons, strict=True)]
    askable = [fact for each in facts for fact, _ in each]
    held_back = {tuple(plain_words(fact.questions[0])) for lesson in lessons for fact in lesson.held_back}
    for study, lesson, known in zip(studies, lessons, facts, strict=True):
        origin, passage, rng = study.origin, study.passage, Random(study.seed)
        request = samples.continuation_request(origin.name, passage.pages[0][0], "".join(passage.before).strip())
        made: list[tuple[Kind, str, str, str]] = [("continuation", request, passage.text, "rules")]
        questions = {
            question: (_answer(fact, settings), author)
            for fact, author in known
            for question in fact.questions[: settings.wordings]
            if not held_back or tuple(plain_words(question)) not in held_back
        }
        made += [("qa", question, *rest) for question, rest in islice(questions.items(), study.wanted.get("qa", 0))]
        for kind in ("restatement", "summary"):
            for text in islice(cycle(lesson.texts.get(kind, ())), study.wanted.get(kind, 0)):
                made.append((kind, _REQUESTS[kind](origin, passage, keywords_of(passage.text, rng)), text, "teacher"))
        for fact, author in known[: study.wanted.get("grounded", 0)]:
            answer = _answer(fact, settings)
            if rng.random() < _UNANSWERABLE_SHARE and not contains(
                passage.text, [(other := rng.choice(askable)).answer]
            ):
                fact, answer = other, settings.no_answer
            made.append(
                ("grounded", samples.grounded_request(rng.choice(fact.questions), [passage.text]), answer, author)
            )
        for kind, request, answer, author in made:
            yield study, samples.sample(settings.system_prompt, origin, passage, kind, request, answer) | {"by": author}


def _facts(study: Study, lesson: Lesson, settings: DatasetSettings) -> list[tuple[Fact, str]]:
    """Enough for what is wanted, each with who made it."""
    origin, passage = study.origin, study.passage
    facts = [(fact, "teacher") for fact in lesson.facts if fact.questions]
    short = study.wanted.get("qa", 0) - sum(len(fact.questions[: settings.wordings]) for fact, _ in facts)
    if short > 0 or len(facts) < study.wanted.get("grounded", 0):
        about = passage.statements, passage.subject(origin), origin.language, settings.wordings, Random(study.seed)
        for fact in facts_by_rule(*about, open_ended=settings.answer_with == "statement"):
            facts.append((fact, "rules"))
            if (short := short - len(fact.questions)) <= 0 and len(facts) >= study.wanted.get("grounded", 0):
                break
    return facts


def _answer(fact: Fact, settings: DatasetSettings) -> str:
    return fact.statement if settings.answer_with == "statement" and fact.statement else fact.answer
