"""The `question_set` build."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tidemill.core.build import Outcome, Work
from tidemill.core.files import digest_of, write_jsonl
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.views import counted
from tidemill.data.instructions.question_set.drawing import TAUGHT_OF_A_PASSAGE, Drawn, draw
from tidemill.data.instructions.question_set.items import FILE, HELD_OUT_PASSAGES, Item
from tidemill.data.instructions.question_set.prose import Asked
from tidemill.data.instructions.question_set.reader import Reader, agrees
from tidemill.data.instructions.questions import plain_words
from tidemill.data.instructions.settings import QuestionSetSettings
from tidemill.data.instructions.teaching import prompts
from tidemill.data.instructions.teaching.caching import CachingTeacher
from tidemill.data.instructions.teaching.choosing import require_taught, teacher_for, usage_of
from tidemill.data.instructions.teaching.material import TOKENS_A_PAIR, checked_facts, require_readable
from tidemill.data.instructions.teaching.teacher import Prompt

_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _HELD_OUT_OF_A_PASSAGE = 0.07, 30, 2
_FEWEST_REPLIES_JUDGED = 8


def build_question_set(settings: QuestionSetSettings, work: Work) -> Outcome:
    """Write questions on a draw of the passages, and keep those that a reader answers as they were meant."""
    held_out_passages: list[tuple[str, int]] = []
    drawn = draw(settings, work, held_out_passages)
    held_out = max(round(settings.questions * _HELD_OUT_SHARE), min(_FEWEST_HELD_OUT, settings.questions))
    wanted = settings.questions if "grounded" in settings.shares else 0
    chosen = [
        *_enough([each for each in drawn if not each.held_out], wanted, wanted),
        *_enough([each for each in drawn if each.held_out], held_out, _HELD_OUT_OF_A_PASSAGE),
    ]
    pinned = work.resolved["reader"]
    maker = _Maker(settings, work, teacher_for(settings, work), Reader(PinnedModel(**pinned)) if pinned else None)
    items = _with_enough_held_out(_unambiguous(maker.items(chosen), maker.dropped))
    write_jsonl(work.out / FILE, (each.model_dump() for each in items))
    write_jsonl(work.out / HELD_OUT_PASSAGES, ({"document": id, "passage": at} for id, at in held_out_passages))

    sides, teacher = Counter(each.side for each in items), maker.teacher
    unfinished = bool(teacher and (teacher.counts["failed"] or teacher.counts["over_budget"]))
    if teacher and not unfinished and teacher.counts["answered"] + teacher.counts["cached"] >= _FEWEST_REPLIES_JUDGED:
        require_taught(sum(each.by == "teacher" for each in items), maker.dropped)
    return Outcome(
        metrics={
            "summary": f"{counted(sides['train'], 'question')} to train on and {sides['validation']:,} held out; "
            f"{maker.dropped.total():,} dropped",
            "questions": dict(sides),
            "questions_of_type": dict(Counter(each.type for each in items)),
            "questions_by": dict(Counter(each.by for each in items)),
            "dropped": dict(maker.dropped),
            "full": sum(each.expected for each in drawn if not each.held_out) > settings.questions and not unfinished,
        }
        | ({"teacher": usage_of(teacher)} if teacher else {}),
        provisional=unfinished,
    )


def _enough(passages: Sequence[Drawn], wanted: int, most_of_one: int) -> Iterator[Drawn]:
    for each in passages:
        if wanted > 0:
            wanted -= min(each.expected, most_of_one)
            yield each


@dataclass
class _Maker:
    """Gets each passage's questions from the teacher or from rules, has them read, and counts what is dropped."""

    settings: QuestionSetSettings
    work: Work
    teacher: CachingTeacher | None
    reader: Reader | None
    dropped: Counter[str] = field(default_factory=Counter)

    def items(self, passages: Sequence[Drawn]) -> Iterator[Item]:
        taught = self._taught(passages)
        for each, by_teacher in self.work.track("Reading questions", zip(passages, taught, strict=True), len(passages)):
            kept = self._read(each, by_teacher)
            by = "teacher" if kept else "rules"
            kept = kept or self._read(each, each.by_rules)
            place = {"document": each.passage.document, "source": each.source, "page": each.passage.page}
            for asked in kept[: _HELD_OUT_OF_A_PASSAGE if each.held_out else None]:
                id = f"q{digest_of([each.passage.document, asked.question])[:11]}"
                about = {
                    "id": id,
                    "by": by,
                    "passage": each.position,
                    "side": "validation" if each.held_out else "train",
                }
                yield Item.model_validate(asked._asdict() | place | about)

    def _taught(self, passages: Sequence[Drawn]) -> list[list[Asked]]:
        if not self.teacher:
            return [[] for _ in passages]
        asked = [self._prompt(each) if each.is_taught else None for each in passages]
        replies = self.teacher.ask("The teacher writes questions", filter(None, asked))
        require_readable(dict.fromkeys(replies, "qa"), replies, self.teacher)
        return [
            [
                Asked(fact.questions[0], fact.answer, fact.statement)
                for fact in checked_facts(replies[prompt], _subject(each), each.passage.body, self.dropped)
            ][:TAUGHT_OF_A_PASSAGE]
            if prompt in replies
            else []
            for each, prompt in zip(passages, asked, strict=True)
        ]

    def _prompt(self, drawn: Drawn) -> Prompt:
        text = drawn.passage.body
        stretch = round(len(text.encode()) / len(text))  # most tokenizers spend more on other scripts
        tokens = (TOKENS_A_PAIR * TAUGHT_OF_A_PASSAGE + 8) * stretch + self.settings.teacher_thinking_tokens
        turns = prompts.for_facts(_subject(drawn), text, TAUGHT_OF_A_PASSAGE)
        return Prompt(drawn.passage.document, turns, tokens, self.settings.seed)

    def _read(self, drawn: Drawn, asked: Sequence[Asked]) -> Sequence[Asked]:
        """Return the questions that the reader answers as meant. A cell or a blank has one answer as it is made."""
        reader, passage = self.reader, drawn.passage
        if not (reader and asked and asked[0].type == "fact" and (drawn.is_english or reader.is_multilingual)):
            return asked
        questions, cache = [each.question for each in asked], self.work.cache("reader")
        key = [reader.model.revision, questions, passage.body]
        answers = cache.get(passage.document, key)
        if answers is None:
            answers = reader.answers(questions, passage.body)
            cache.put(passage.document, key, answers)
        kept = [each for each, answer in zip(asked, answers, strict=True) if agrees(answer, each.answer)]
        self.dropped.update(["read_otherwise"] * (len(asked) - len(kept)))
        return kept


def _subject(drawn: Drawn) -> str:
    return ": ".join(dict.fromkeys(filter(None, (drawn.title, drawn.passage.headings.rpartition(" > ")[2]))))


def _unambiguous(made: Iterator[Item], dropped: Counter[str]) -> list[Item]:
    """Return each question once, and none that the documents answer in several ways. The held-out copy is kept."""
    items = list(made)
    alike: dict[tuple[str, ...], list[Item]] = {}
    for item in items:
        alike.setdefault(tuple(plain_words(item.question)), []).append(item)
    clear = [each for each in alike.values() if len({item.answer.casefold() for item in each}) == 1]
    dropped.update(["repeated_question"] * (len(items) - len(clear)))
    return [max(each, key=lambda item: item.side) for each in clear]


def _with_enough_held_out(items: Sequence[Item]) -> list[Item]:
    """Hold out the questions on some more sentences if the gates would have too few, up to a third of all.

    They are taken in a fixed order, so new documents can only bring a question back into training.
    """
    lacking = min(_FEWEST_HELD_OUT, len(items) // 3) - sum(each.side == "validation" for each in items)
    trained = Counter(digest_of(each.evidence or each.id) for each in items if each.side == "train")
    moved = set()
    for evidence in sorted(trained):
        if lacking > 0:
            moved.add(evidence)
            lacking -= trained[evidence]
    return [
        each.model_copy(update={"side": "validation"}) if digest_of(each.evidence or each.id) in moved else each
        for each in items
    ]
