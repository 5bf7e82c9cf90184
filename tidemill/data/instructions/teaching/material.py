"""Having the teacher write facts, rewordings, restatements and summaries of passages, and checking them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tidemill.core.errors import TidemillError
from tidemill.core.redaction import redact
from tidemill.data.instructions.questions import contains, plain_words
from tidemill.data.instructions.quotas import Quota
from tidemill.data.instructions.settings import DatasetSettings, Kind
from tidemill.data.instructions.statements import Fact, statements_of
from tidemill.data.instructions.teaching import checks, prompts
from tidemill.data.instructions.teaching.caching import CachingTeacher
from tidemill.data.instructions.teaching.teacher import Prompt, Reply

TOKENS_A_PAIR, TOKENS_A_WORDING, TOKENS_A_SUMMARY = 32, 24, 80
MOST_TEXTS = {"restatement": 5, "summary": 2}
_FEWEST_JUDGED, _LEAST_READABLE = 4, 0.1
_COVERAGE = {"restatement": 0.4, "summary": 0.08}


@dataclass
class StudyMaterial:
    """What the teacher wrote about one passage and passed the checks, with counts of what was dropped."""

    facts: list[Fact] = field(default_factory=list)
    held_back: list[Fact] = field(default_factory=list)
    """Questions for the knowledge gate, each in one wording that training does not get."""
    texts: dict[str, list[str]] = field(default_factory=dict)
    """Restatements and summaries, by kind."""
    dropped: Counter[str] = field(default_factory=Counter)
    whole: bool = True
    """False if a request failed or was over budget, so that the material should not be cached."""


def teach(quotas: Sequence[Quota], teacher: CachingTeacher, settings: DatasetSettings) -> list[StudyMaterial]:
    """Ask the teacher about each passage, then have it reword its questions, and return the material of each."""
    materials = [StudyMaterial() for _ in quotas]
    first = [list(_first_prompts(quota, settings)) for quota in quotas]
    replies = teacher.ask("The teacher reads passages", (prompt for each in first for _, prompt in each))
    require_readable({prompt: kind for each in first for kind, prompt in each if prompt in replies}, replies, teacher)
    reasoning = prompts.may_be_reasoning(replies.values())
    for quota, material, asked in zip(quotas, materials, first, strict=True):
        for kind, prompt in asked:
            if prompt not in replies:
                material.whole = False
            elif kind == "qa":
                _take_facts(material, quota, replies[prompt])
            elif replies[prompt] in reasoning:
                material.dropped["cut_off_reply"] += 1
            else:
                _take_text(material, quota, kind, replies[prompt])

    second = [
        [_wording_prompt(quota, fact, at, settings) for at, fact in enumerate(material.facts)]
        for quota, material in zip(quotas, materials, strict=True)
    ]
    replies = teacher.ask("The teacher rewords questions", (prompt for each in second for prompt in each if prompt))
    for quota, material, rewordings in zip(quotas, materials, second, strict=True):
        for at, rewording in enumerate(rewordings):
            if rewording and rewording in replies:
                material.facts[at] = _reworded(material, quota, material.facts[at], replies[rewording])
            elif rewording:
                material.whole = False
        _hold_back(material, quota, settings)
    return materials


def require_readable(asked: Mapping[Prompt, Kind], replies: Mapping[Prompt, Reply], teacher: CachingTeacher) -> None:
    """Raise if hardly any reply answers its request, or rules would write everything in the teacher's name."""
    quizzes = [replies[prompt] for prompt, kind in asked.items() if kind == "qa"]
    readable = sum(any(prompts.pairs_in(reply)) for reply in quizzes)
    wordless = asked and not any(plain_words(replies[prompt].text) for prompt in asked)
    if wordless or (len(quizzes) >= _FEWEST_JUDGED and readable < _LEAST_READABLE * len(quizzes)):
        teacher.forget(asked)  # so that they are asked again once the teacher is mended
        example = (quizzes or list(replies.values()))[0]
        remedy = "raise instructions.teacher_thinking_tokens" if example.cut_off else "check its model and template"
        raise TidemillError(
            f"instructions.teacher: {readable:,} of its {len(quizzes):,} replies hold a question and an answer. One is "
            f"{redact(example.text)[:60]!r}. Use another model, or {remedy}."
        )


def _first_prompts(quota: Quota, settings: DatasetSettings) -> Iterator[tuple[Kind, Prompt]]:
    subject, text = _headings(quota), quota.passage.text
    if quota.taught_facts:
        turns = prompts.for_facts(subject, text, quota.taught_facts)
        yield "qa", _prompt(quota, turns, TOKENS_A_PAIR * quota.taught_facts + 8, settings)
    for number in range(min(quota.wanted.get("restatement", 0), MOST_TEXTS["restatement"])):
        turns = prompts.for_restatement(subject, text, quota.seed + number)
        yield "restatement", _prompt(quota, turns, sum(quota.passage.tokens) * 5 // 4 + 16, settings)
    for number in range(min(quota.wanted.get("summary", 0), MOST_TEXTS["summary"])):
        prompt = _prompt(quota, prompts.for_summary(subject, text), TOKENS_A_SUMMARY, settings)
        yield "summary", replace(prompt, seed=prompt.seed // 2 + number)


def _wording_prompt(quota: Quota, fact: Fact, at: int, settings: DatasetSettings) -> Prompt | None:
    # The first wording counts among those that are trained on, unless it is held back.
    others = settings.wordings if at < settings.held_back_facts else settings.wordings - 1
    if quota.passage.split != "train" or others < 1:
        return None
    others = max(others, 2)
    return _prompt(quota, prompts.for_wordings(fact.questions[0], others), TOKENS_A_WORDING * others, settings)


def _prompt(quota: Quota, turns: prompts.Turns, tokens: int, settings: DatasetSettings) -> Prompt:
    # The limits are set for English; most tokenizers spend several times as much on other scripts.
    text = quota.passage.text
    stretch = round(len(text.encode()) / len(text))
    return Prompt(quota.origin.id, turns, tokens * stretch + settings.teacher_thinking_tokens, quota.seed)


def _headings(quota: Quota) -> str:
    return ": ".join(dict.fromkeys(filter(None, (quota.origin.title, quota.passage.heading))))


def _context(quota: Quota) -> str:
    return f"{_headings(quota)}\n{quota.passage.text}"


def _take_facts(material: StudyMaterial, quota: Quota, reply: Reply) -> None:
    facts = list(checked_facts(reply, _headings(quota), quota.passage.text, material.dropped))
    material.facts = facts[: quota.taught_facts]


def checked_facts(reply: Reply, subject: str, passage: str, dropped: Counter[str]) -> Iterator[Fact]:
    """Yield the questions and answers of a reply that pass the checks, and count the faults of the others."""
    pairs, known = list(prompts.pairs_in(reply)), set()
    if not pairs:
        dropped["unreadable_reply"] += 1
    for question, answer in pairs:
        said = tuple(plain_words(question))
        fault = (
            checks.question_fault(question, f"{subject}\n{passage}")
            or checks.answer_fault(question, answer, passage)
            or ("repeated_question" if said in known else None)
        )
        if fault:
            dropped[fault] += 1
        else:
            known.add(said)
            yield Fact([question], answer, _statement(question, answer, statements_of(passage)))


def _statement(question: str, answer: str, statements: Sequence[str]) -> str:
    """Return the statement that holds the answer and has most words in common with the question, or ""."""
    asked = checks.stems(question)
    holding = (statement for statement in statements if contains(statement, [answer]))
    return max(holding, key=lambda statement: len(asked & checks.stems(statement)), default="")


def _take_text(material: StudyMaterial, quota: Quota, kind: str, reply: Reply) -> None:
    text = prompts.prose_in(reply)
    fault = checks.prose_fault(text, _context(quota), _COVERAGE[kind]) if text else "unreadable_reply"
    if fault:
        material.dropped[fault] += 1
    else:
        material.texts.setdefault(kind, []).append(text)


def _reworded(material: StudyMaterial, quota: Quota, fact: Fact, reply: Reply) -> Fact:
    question = fact.questions[0]
    wordings = {tuple(plain_words(question)): question}
    for wording in prompts.questions_in(reply):
        if fault := checks.wording_fault(wording, question, fact.answer, _context(quota)):
            material.dropped[fault] += 1
        else:
            wordings.setdefault(tuple(plain_words(wording)), wording)
    return replace(fact, questions=list(wordings.values()))


def _hold_back(material: StudyMaterial, quota: Quota, settings: DatasetSettings) -> None:
    """Move the first wording of some facts out of training, for the knowledge gate.

    Control questions are first wordings too, so that the two kinds are alike.
    """
    held = settings.held_back_facts if quota.passage.split == "train" else len(material.facts)
    material.held_back = [replace(fact, questions=fact.questions[:1]) for fact in material.facts[:held]]
    if quota.passage.split == "train":
        material.facts[:held] = [replace(fact, questions=fact.questions[1:]) for fact in material.facts[:held]]
    else:
        material.facts = []
