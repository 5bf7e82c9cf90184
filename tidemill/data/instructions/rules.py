"""Questions that rules can make, each by taking a name, a number or a phrase out of a statement.

A statement is first asked for in well-formed ways. Where more is wanted, the words around the gap are shuffled and
thinned: that is not grammar, but it teaches a model to find the statement however people put the question.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from random import Random

import regex

from tidemill.data.instructions.question_set.prose import questions_on_prose
from tidemill.data.instructions.statements import FUNCTION_WORDS, Fact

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
_ARTICLES = ("a", "an", "the")


@dataclass(frozen=True)
class _Gap:
    """A name, number or phrase of a statement that a question can ask for, with the words before and after it."""

    statement: str
    kind: str
    before: Sequence[str]
    after: Sequence[str]
    span: tuple[int, int]

    @property
    def text(self) -> str:
        return self.statement[slice(*self.span)]

    @property
    def follows_article(self) -> bool:
        return bool(self.before) and self.before[-1].lower() in _ARTICLES


def facts_by_rule(statements: Sequence[str], subject: str, language: str, wordings: int, rng: Random) -> Iterator[Fact]:
    """Yield facts without end, from each statement in turn: well-formed questions first, and then the drill.

    Nothing is yielded if no statement has anything to ask for.
    """
    english = language == "en" or (language == "und" and all(statement.isascii() for statement in statements))
    gaps = [found for statement in statements if (found := _gaps(statement, english, rng))]
    earlier = [[], *([gap.text for gap in found if gap.kind == "name"] for found in gaps)]
    turns = list(zip(gaps, earlier, strict=False))
    rng.shuffle(turns)
    common_words = set(regex.findall(r"\b\p{Ll}+\b", " ".join(statements)))
    for choices, _ in turns:
        gap = choices[0]
        well_formed = list(_well_formed(gap.statement, common_words)) if english else []
        yield from well_formed or [Fact(_blanked(gap, subject, english)[:wordings], gap.text, gap.statement)]
    for turn in count(1) if turns else ():
        for choices, names in turns:
            gap = choices[turn % len(choices)]
            asked = [_loose(gap, [subject, *names], english, rng) for _ in range(wordings + 1)]
            yield Fact(list(dict.fromkeys(asked))[:wordings], gap.text, gap.statement)


def _well_formed(statement: str, common_words: Container[str]) -> Iterator[Fact]:
    for asked in questions_on_prose(f"{statement.removesuffix('.')}.", common_words):
        if asked.answer in statement:
            yield Fact([asked.question], asked.answer, statement)


def keywords_of(text: str, rng: Random) -> list[str]:
    """Return three of the text's longer words at random, in the text's order, for a request to refer to it by."""
    found = [token for token in dict.fromkeys(_TOKEN.findall(text)) if token.lower() not in FUNCTION_WORDS]
    longer = sorted(found, key=len)[len(found) // 2 :]
    return sorted(rng.sample(longer, min(3, len(longer))), key=found.index)


def _gaps(statement: str, english: bool, rng: Random) -> list[_Gap]:
    found = list(_TOKEN.finditer(statement))
    tokens = [each[0] for each in found]
    kinds = [_kind(token, first=not at, english=english) for at, token in enumerate(tokens)]
    gaps, start = [], 0
    for kind, run in groupby(kinds):
        end = start + len(list(run))
        step = 2 if kind == "phrase" else end - start
        for at in range(start, end, step) if kind else ():
            stop = min(at + step, end)
            if len(tokens) - (stop - at) >= 3:
                span = found[at].start(), found[stop - 1].end()
                gaps.append(_Gap(statement, kind, tokens[:at], tokens[stop:], span))
        start = end
    rng.shuffle(gaps)
    return sorted(gaps, key=lambda gap: (gap.kind == "phrase", gap.kind == "phrase" and not gap.follows_article))


def _kind(token: str, first: bool, english: bool) -> str:
    if english and token.lower() in FUNCTION_WORDS:
        return ""
    if _NUMBER.fullmatch(token):
        return "year" if _YEAR.fullmatch(token) else "number"
    return "name" if token[0].isupper() and not first else "phrase"


def _blanked(gap: _Gap, subject: str, english: bool) -> list[str]:
    before, after = gap.statement[: gap.span[0]], gap.statement[gap.span[1] :].rstrip(".!?।。")
    if not english:
        return [f"{about}{before}{BLANK}{after}?" for about in ("", f"{subject}: " if subject else "")]
    where = f'"{subject}"' if subject else "the documents"
    return [f'In {where}, what fills the blank in "{before}{BLANK}{after}"?']


def _loose(gap: _Gap, context: Sequence[str], english: bool, rng: Random) -> str:
    """Return an ungrammatical question for the gap, made by thinning and reordering the words around it.

    People name what a statement takes for granted, so some have a name from `context` too.
    """
    reach = rng.randint(6, 12)
    taken = max(min(rng.randint(0, reach), len(gap.before)), reach - len(gap.after))
    before, after = list(gap.before[max(len(gap.before) - taken, 0) :]), list(gap.after[: reach - taken])
    about = rng.choice(context) if rng.random() < 0.4 else ""
    if not english:
        return f"{about + ': ' if about else ''}{_joined([*before, BLANK, *after])}?"
    if before and before[0].lower() in FUNCTION_WORDS:
        before[0] = before[0].lower()
    while before and before[-1].lower() in _ARTICLES:
        before.pop()
    before, after = ([word for word in words if rng.random() > 0.2] for words in (before, after))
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
    order.insert(rng.randint(min(2, len(order)), len(order)), about)
    text = _joined(list(filter(None, order)))
    return f"{text[0].upper()}{text[1:]}?"


def _joined(tokens: Sequence[str]) -> str:
    return _UNSPACED.sub("", " ".join(tokens))
