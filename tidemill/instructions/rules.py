"""Questions that rules can make. They are clumsy, and free, and there are as many as one likes.

Each takes a name, a number or a phrase out of a statement and asks for it with some of the words around it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from random import Random

import regex

from tidemill.instructions.statements import FUNCTION_WORDS, Fact

BLANK = "____"
_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{L}\p{N}$€£₹](?:[\p{L}\p{N}\p{M}%'’-]|[.,](?=\d))*")
_UNSPACED = regex.compile(r"(?<=[\p{Han}\p{Hiragana}\p{Katakana}]) | (?=[\p{Han}\p{Hiragana}\p{Katakana}])")
_YEAR = regex.compile(r"(1\d|20)\d\ds?")
_NUMBER = regex.compile(r"(?i)\D?\d.*|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty")
_ASKING = {
    "year": ("when", "in what year", "what year"),
    "number": ("how many", "how many", "how much", "what number of"),
    "name": ("who", "what", "which", "where", "what is the name of"),
    "phrase": ("what", "what", "what kind of", "how", "why", "which"),
}
_AUXILIARIES = ("", "is", "was", "did", "does", "are", "were")
_TRIES = 4


@dataclass(frozen=True)
class _Gap:
    statement: str
    kind: str
    before: Sequence[str]
    answer: Sequence[str]
    after: Sequence[str]


def facts_by_rule(statements: Sequence[str], subject: str, language: str, wordings: int, rng: Random) -> Iterator[Fact]:
    """Without end, unless there is nothing to ask: one fact of each statement in turn, names and numbers first."""
    english = language in ("en", "und") and all(statement.isascii() or language == "en" for statement in statements)
    gaps = [found for statement in statements if (found := _gaps(statement, english, rng))]
    rng.shuffle(gaps)
    turn = 0
    while gaps:
        for choices in gaps:
            gap = choices[turn % len(choices)]
            asked = (_question(gap, subject, english, rng) for _ in range(wordings * _TRIES))
            questions: dict[str, None] = {}
            while len(questions) < wordings and (question := next(asked, None)):
                questions[question] = None
            yield Fact(list(questions), _joined(gap.answer), gap.statement)
        turn += 1


def _gaps(statement: str, english: bool, rng: Random) -> list[_Gap]:
    tokens = _TOKEN.findall(statement)
    kinds = [_kind(token, first=not at, english=english) for at, token in enumerate(tokens)]
    gaps, start = [], 0
    for kind, run in groupby(kinds):
        end = start + len(list(run))
        step = 2 if kind == "phrase" else end - start
        for at in range(start, end, step) if kind else ():
            stop = min(at + step, end)
            if len(tokens) - (stop - at) >= 3:
                gaps.append(_Gap(statement, kind, tokens[:at], tokens[at:stop], tokens[stop:]))
        start = end
    rng.shuffle(gaps)
    return sorted(gaps, key=lambda gap: gap.kind == "phrase")


def _kind(token: str, first: bool, english: bool) -> str:
    if english and token.lower() in FUNCTION_WORDS:
        return ""
    if _NUMBER.fullmatch(token):
        return "year" if _YEAR.fullmatch(token) else "number"
    return "name" if token[0].isupper() and not first else "phrase"


def _question(gap: _Gap, subject: str, english: bool, rng: Random) -> str:
    reach = rng.randint(6, 12)
    taken = max(min(rng.randint(0, reach), len(gap.before)), reach - len(gap.after))
    before, after = list(gap.before[max(len(gap.before) - taken, 0) :]), list(gap.after[: reach - taken])
    about = subject if subject and rng.random() < 0.3 else ""
    if not english:
        return f"{about + ': ' if about else ''}{_joined([*before, BLANK, *after])}?"
    if before and before[0].lower() in FUNCTION_WORDS:
        before[0] = before[0].lower()
    while before and before[-1].lower() in ("a", "an", "the"):
        before.pop()
    before, after = ([word for word in side if rng.random() > 0.12] for side in (before, after))
    asking, auxiliary = rng.choice(_ASKING[gap.kind]), rng.choice(_AUXILIARIES)
    counted = [after.pop(0)] if after and gap.kind == "number" else []
    order = rng.choices(
        (
            [*before, asking, *counted, *after],
            [asking, *counted, auxiliary, *before, *after],
            [asking, *counted, *after, auxiliary, *before],
        ),
        weights=(1, 3, 2),
    )[0]
    text = _joined([*filter(None, order), *([f"({about})"] if about else [])])
    return f"{text[0].upper()}{text[1:]}?"


def _joined(tokens: Sequence[str]) -> str:
    return _UNSPACED.sub("", " ".join(tokens))


def keywords_of(text: str, rng: Random) -> list[str]:
    """Three of its longer words, in their order, by which to ask for it."""
    found = [token for token in dict.fromkeys(_TOKEN.findall(text)) if token.lower() not in FUNCTION_WORDS]
    longer = sorted(found, key=len)[len(found) // 2 :]
    return sorted(rng.sample(longer, min(3, len(longer))), key=found.index)
