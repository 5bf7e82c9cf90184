"""What the teacher makes of passages: facts in several wordings, restatements and summaries, all checked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tidemill.core.errors import TidemillError
from tidemill.core.redaction import redact
from tidemill.data.instructions.questions import contains, plain_words
from tidemill.data.instructions.quotas import Study
from tidemill.data.instructions.settings import DatasetSettings, Kind
from tidemill.data.instructions.statements import Fact
from tidemill.data.instructions.teaching import checks, prompts
from tidemill.data.instructions.teaching.teacher import Prompt, Reply
from tidemill.data.instructions.teaching.tutor import Tutor

TOKENS_A_PAIR, TOKENS_A_WORDING, TOKENS_A_SUMMARY = 32, 24, 80
MOST_TEXTS = {"restatement": 5, "summary": 2}
_FEWEST_JUDGED, _LEAST_READABLE = 4, 0.1
_COVERAGE = {"restatement": 0.4, "summary": 0.08}


@dataclass
class Lesson:
    facts: list[Fact] = field(default_factory=list)
    held_back: list[Fact] = field(default_factory=list)
    """Each in one wording that training does not get."""
    texts: dict[str, list[str]] = field(default_factory=dict)
    """Restatements and summaries, by kind."""
    dropped: Counter[str] = field(default_factory=Counter)
    whole: bool = True
    """No reply is missing."""


def teach(studies: Sequence[Study], tutor: Tutor, settings: DatasetSettings) -> list[Lesson]:
    lessons = [Lesson() for _ in studies]
    first = [list(_first_prompts(study, settings)) for study in studies]
    replies = tutor.ask("The teacher reads passages", (prompt for each in first for _, prompt in each))
    _require_readable({prompt: kind for each in first for kind, prompt in each if prompt in replies}, replies, tutor)
    reasoning = prompts.may_be_reasoning(replies.values())
    for study, lesson, asked in zip(studies, lessons, first, strict=True):
        for kind, prompt in asked:
            if prompt not in replies:
                lesson.whole = False
            elif kind == "qa":
                _take_facts(lesson, study, replies[prompt])
            elif replies[prompt] in reasoning:
                lesson.dropped["cut_off_reply"] += 1
            else:
                _take_text(lesson, study, kind, replies[prompt])

    second = [
        [_wording_prompt(study, fact, at, settings) for at, fact in enumerate(lesson.facts)]
        for study, lesson in zip(studies, lessons, strict=True)
    ]
    replies = tutor.ask("The teacher rewords questions", (prompt for each in second for prompt in each if prompt))
    for study, lesson, rewordings in zip(studies, lessons, second, strict=True):
        for at, rewording in enumerate(rewordings):
            if rewording and rewording in replies:
                lesson.facts[at] = _reworded(lesson, study, lesson.facts[at], replies[rewording])
            elif rewording:
                lesson.whole = False
        _hold_back(lesson, study, settings)
    return lessons


def _require_readable(asked: Mapping[Prompt, Kind], replies: Mapping[Prompt, Reply], tutor: Tutor) -> None:
    """Fail if the replies are no answers to what was asked, or rules would write everything under a teacher's name."""
    quizzes = [replies[prompt] for prompt, kind in asked.items() if kind == "qa"]
    readable = sum(any(prompts.pairs_in(reply)) for reply in quizzes)
    wordless = asked and not any(plain_words(replies[prompt].text) for prompt in asked)
    if wordless or (len(quizzes) >= _FEWEST_JUDGED and readable < _LEAST_READABLE * len(quizzes)):
        tutor.forget(asked)  # so that they are asked again once the teacher is mended
        example = (quizzes or list(replies.values()))[0]
        remedy = "raise instructions.teacher_thinking_tokens" if example.cut_off else "check its model and template"
        raise TidemillError(
            f"instructions.teacher: {readable:,} of its {len(quizzes):,} replies hold a question and an answer. One is "
            f"{redact(example.text)[:60]!r}. Use another model, or {remedy}."
        )


def _first_prompts(study: Study, settings: DatasetSettings) -> Iterator[tuple[Kind, Prompt]]:
    subject, text = _headings(study), study.passage.text
    if study.taught_facts:
        turns = prompts.for_facts(subject, text, study.taught_facts)
        yield "qa", _prompt(study, turns, TOKENS_A_PAIR * study.taught_facts + 8, settings)
    for number in range(min(study.wanted.get("restatement", 0), MOST_TEXTS["restatement"])):
        turns = prompts.for_restatement(subject, text, study.seed + number)
        yield "restatement", _prompt(study, turns, sum(study.passage.tokens) * 5 // 4 + 16, settings)
    for number in range(min(study.wanted.get("summary", 0), MOST_TEXTS["summary"])):
        prompt = _prompt(study, prompts.for_summary(subject, text), TOKENS_A_SUMMARY, settings)
        yield "summary", replace(prompt, seed=prompt.seed // 2 + number)


def _wording_prompt(study: Study, fact: Fact, at: int, settings: DatasetSettings) -> Prompt | None:
    others = settings.wordings - (at >= settings.held_back_facts)
    if study.passage.split != "train" or others < 1:
        return None
    others = max(others, 2)
    return _prompt(study, prompts.for_wordings(fact.questions[0], others), TOKENS_A_WORDING * others, settings)


def _prompt(study: Study, turns: prompts.Turns, tokens: int, settings: DatasetSettings) -> Prompt:
    # The limits are set for English; most tokenizers spend several times as much on other scripts.
    text = study.passage.text
    stretch = round(len(text.encode()) / len(text))
    return Prompt(study.origin.id, turns, tokens * stretch + settings.teacher_thinking_tokens, study.seed)


def _headings(study: Study) -> str:
    return ": ".join(dict.fromkeys(filter(None, (study.origin.title, study.passage.heading))))


def _context(study: Study) -> str:
    return f"{_headings(study)}\n{study.passage.text}"


def _take_facts(lesson: Lesson, study: Study, reply: Reply) -> None:
    pairs, known = list(prompts.pairs_in(reply)), set()
    if not pairs:
        lesson.dropped["unreadable_reply"] += 1
    for question, answer in pairs:
        fault = checks.question_fault(question, _context(study)) or checks.answer_fault(
            question, answer, study.passage.text
        )
        if fault := fault or ("repeated_question" if (said := tuple(plain_words(question))) in known else None):
            lesson.dropped[fault] += 1
        elif len(lesson.facts) < study.taught_facts:
            known.add(said)
            lesson.facts.append(Fact([question], answer, _statement(question, answer, study.passage.statements)))


def _statement(question: str, answer: str, statements: Sequence[str]) -> str:
    """Of those that hold the answer, the one that has most in common with the question."""
    asked = checks.stems(question)
    holding = (statement for statement in statements if contains(statement, [answer]))
    return max(holding, key=lambda statement: len(asked & checks.stems(statement)), default="")


def _take_text(lesson: Lesson, study: Study, kind: str, reply: Reply) -> None:
    text = prompts.prose_in(reply)
    if fault := checks.prose_fault(text, _context(study), _COVERAGE[kind]) if text else "unreadable_reply":
        lesson.dropped[fault] += 1
    else:
        lesson.texts.setdefault(kind, []).append(text)


def _reworded(lesson: Lesson, study: Study, fact: Fact, reply: Reply) -> Fact:
    question = fact.questions[0]
    wordings = {tuple(plain_words(question)): question}
    for wording in prompts.questions_in(reply):
        if fault := checks.wording_fault(wording, question, fact.answer, _context(study)):
            lesson.dropped[fault] += 1
        else:
            wordings.setdefault(tuple(plain_words(wording)), wording)
    return replace(fact, questions=list(wordings.values()))


def _hold_back(lesson: Lesson, study: Study, settings: DatasetSettings) -> None:
    """The first wording is the one held back, so that the control's questions are of the same make."""
    held = settings.held_back_facts if study.passage.split == "train" else len(lesson.facts)
    lesson.held_back = [replace(fact, questions=fact.questions[:1]) for fact in lesson.facts[:held]]
    trained = (replace(fact, questions=fact.questions[at < held :]) for at, fact in enumerate(lesson.facts))
    lesson.facts = list(trained) if study.passage.split == "train" else []
