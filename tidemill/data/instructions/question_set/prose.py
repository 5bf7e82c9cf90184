"""Turning English statements into questions: "The bridge was built in 1911" gives "When was the bridge built?"."""

from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import takewhile
from random import Random
from typing import NamedTuple

import regex

from tidemill.data.instructions.question_set.clauses import (
    DETERMINERS,
    POINTS_ELSEWHERE,
    PREPOSITIONS,
    Clause,
    first_clause,
    main_clause,
    tidied,
    without_asides,
)
from tidemill.data.instructions.question_set.verbs import BE, FINITE, is_participle, synonym, third_person
from tidemill.data.instructions.questions import contains
from tidemill.data.instructions.statements import FUNCTION_WORDS
from tidemill.data.text.sentences import sentences_of

_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_YEAR = r"(?:1\d|20)\d\ds?"
_DATE = rf"(?:(?:early|late|the) )*(?:(?:\d\d? )?{_MONTH}(?: \d\d?\b)?(?:,? {_YEAR})?|{_YEAR})"
_NUMBER_WORD = (
    "(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen|"
    "(?:twen|thir|for|fif|six|seven|eigh|nine)ty)"
)
_NUMBER = rf"(?:(?:about|nearly|over|at least|up to|approximately|more than) )?(?:\d[\d,.]*|(?i:{_NUMBER_WORD}))"
_AMOUNT = rf"{_NUMBER}(?:(?:-| to | )(?:\d[\d,.]*|{_NUMBER_WORD}|hundred|thousand|million|billion)\b)*"
_PERIOD = r"(?:second|minute|hour|day|night|week|month|year|morning|evening)s?"
_ADJUNCTS = {
    "Why": regex.compile(r"(?:^|,? )((?:because|(?<![^sui]s )due to|in order to|owing to|as a result of) .+)"),
    "How often": regex.compile(rf"(?:^| )((?:every|once an?|twice an?) (?:{_AMOUNT} )?{_PERIOD})$"),
    "For how long": regex.compile(rf"(?:^| )for ({_AMOUNT} {_PERIOD})$"),
    "When": regex.compile(rf"(?:^| )(?:in|on) ({_DATE})(?=$| in | by |,)"),
    "How": regex.compile(r"(?:^| )((?:by \p{Ll}+ing|via|using|by means of) .+)"),
}
"""The endings of a clause that a word of its own asks for. In "deaths due to flu", the cause is only the noun's."""
_IS_DATE = regex.compile(rf"(?:in|on) ({_DATE})")
_COUNTED = regex.compile(
    rf"(?:a total of )?({_AMOUNT})(?<!\b{_YEAR}) ((?:\p{{L}}[\w-]* ){{0,2}}?\p{{Ll}}+[^sui ]s)\b(.*)"
)
_SHARE = regex.compile(rf"({_AMOUNT} ?(?:%|per ?cent)) (of .+)")
_ABBREVIATION = regex.compile(r"((?:[\p{L}-]+ ){2,7})\((\p{Lu}{2,6})\)")
_EXAMPLES = regex.compile(r"((?:[\p{L}][\w-]* ){0,2}\p{L}[\w-]*[^sui ]s),? (?:such as|including) ([^;:()]+)")
_APPOSITION = regex.compile(r"(?:^|(?<=\p{Ll} ))(\p{Lu}[\w-]+(?: \p{Lu}[\w-]+)*)(?: \([^()]*\))?, (an? [^,;()]{8,}),")
_PEOPLE = regex.compile(
    r"(?i)\b(?:people|persons?|patients|children|adults|women|men|participants|researchers|authors|staff|employees?|"
    r"workers|customers|students|officers?|directors?|managers?|users|residents|members|et al\.?)$"
)
_PLACED = frozenset({"located", "found", "born", "kept", "stored", "held", "conducted", "built", "made", "based"})
_FOR_A_PURPOSE = frozenset({"used", "designed", "needed", "required", "performed", "conducted", "added"})
_INFINITIVE = regex.compile(r"(?:be|have)\b|\p{Ll}+ (?:an?|the|its|their|whether|that)\b")
_VAGUE = regex.compile(r"(?:the|an?|all) \p{Ll}+|(?i:results?)\b.*|.*\. \p{Lu}.*")
_NEEDS_MORE = frozenset({"be", "become", "make", "allow", "help", "give", "play", "take", "enable", "appear", "aim"})
_KIND = regex.compile(
    r"(?!.* (?:of|and|or|in|for|with|on|to|from|by|between) )(?:the |an? )?(?!the |an? )\S+(?: \S+)* (\p{Ll}{4,})"
)
_STARTS_A_DETAIL = frozenset({"in", "at", "after", "during", "under", "for", "when", "before", "within", "without"})
_REWORDED_SHARE, _SHORTEST_REST = 0.6, 4
_LAST_ASIDE = regex.compile(r" \([^()]*\)$")
_OPEN_A_SENTENCE = frozenset({"although", "however", "the", "in", "while", "when", "because", "since"})
_JOINERS = ("including", "and", "or")
_SINGULAR = {"are": "is", "were": "was", "have": "has"}
_LIST_OR_NUMBER = regex.compile(r",(?= ?\d|(?: [\w-]+){1,3}(?:,| and| or)| and | or )")
_MOST_QUESTION_WORDS, _MOST_ANSWER_WORDS, _FEWEST_TELLING_WORDS = 22, 24, 2


class Asked(NamedTuple):
    """A question with its answer, and the sentence or the row of a table that gives it."""

    question: str
    answer: str
    evidence: str
    type: str = "fact"


def questions_on_prose(text: str, common_words: Container[str]) -> Iterator[Asked]:
    """Yield the questions that rules can make of a text, at most two for each sentence.

    `common_words` are those that its document has in lower case.
    """
    for sentence in (each.strip() for each in sentences_of(text)):
        if sentence.endswith(".") and sentence[0].isalnum() and not sentence[0].islower():
            tidy = tidied(sentence)
            clause = main_clause(tidy, common_words)
            rng = Random(tidy)
            made = [*(_on_clause(_reworded(clause, rng), rng) if clause else ()), *_on_phrases(tidy)]
            fit = (Asked(f"{without_asides(asked)}?", _LAST_ASIDE.sub("", said), sentence) for asked, said in made)
            by_answer = {each.answer: each for each in reversed(list(filter(_is_fit, fit)))}
            yield from list(by_answer.values())[:-3:-1]


def _reworded(clause: Clause, rng: Random) -> Clause:
    """Return the clause, often with a synonym for its verb, since people seldom ask in a document's own words."""
    *before, verb = clause.stated_verb.split()
    if not clause.verb or clause.rest.split()[0] in PREPOSITIONS - {"in", "by"} or rng.random() > _REWORDED_SHARE:
        return clause
    *asked_before, asked = clause.verb.split()
    stated = synonym(verb, after_auxiliary=clause.auxiliary not in ("do", "does", "did"))
    reworded = " ".join([*asked_before, synonym(asked, after_auxiliary=True)])
    return replace(clause, verb=reworded, stated_verb=" ".join([*before, stated]))


def _on_clause(clause: Clause, rng: Random) -> Iterator[tuple[str, str]]:
    """Yield questions and their answers, the most natural first."""
    asked = " ".join(filter(None, (clause.auxiliary, clause.subject, clause.verb)))
    where = f" {clause.opening}" if clause.opening and not POINTS_ELSEWHERE.search(clause.opening) else ""
    if (date := _IS_DATE.fullmatch(clause.opening)) and not clause.rest.startswith("that "):
        yield f"When {asked} {clause.rest}", date[1]
    for word, pattern in _ADJUNCTS.items():
        if (found := pattern.search(clause.rest)) and (clause.verb or found.start()):
            before = clause.rest[: found.start()]
            if before or clause.is_passive or word != "Why":
                yield f"{word} {asked} {before}".strip() + where, found[1]
            break
    else:
        yield from ((question + where, answer) for question, answer in _on_rest(clause, asked))
    yield from ((question + where, answer) for question, answer in _on_subject(clause, rng))


def _on_rest(clause: Clause, asked: str) -> Iterator[tuple[str, str]]:
    first, _, after = clause.rest.partition(" ")
    verb = (clause.verb or "be").split()[-1]
    if verb in BE:
        is_thing = first in ("a", "an", "the", "one") or regex.match(rf"{_NUMBER}|\p{{Lu}}|\p{{Sc}}", clause.rest)
        if is_thing and not clause.verb and not regex.match(_NUMBER, clause.subject):
            yield f"What {asked}", clause.rest
    elif first == "to" and (verb in _FOR_A_PURPOSE or _INFINITIVE.match(after) or after.split(" ")[0] in FINITE):
        if verb in _FOR_A_PURPOSE:
            yield f"What {asked} for", clause.rest
    elif first in ("in", "at") and verb in _PLACED:
        yield f"Where {asked}", clause.rest
    elif first in ("with", "by", "as", "of", "from", "to", "on", "for", "into") and after:
        if not regex.match(rf"{_DATE}|\w+ly |follows|\w+ed ", after):
            yield f"What {asked} {first}", after
    elif clause.is_passive:
        if verb in ("called", "named", "termed", "considered"):
            yield f"What {asked}", clause.rest
    elif first not in PREPOSITIONS and not first.endswith("ly"):
        counted = _COUNTED.match(clause.rest)
        if counted and regex.match(r"$| (?:of|in|on|at|from|for|to)\b", counted[3]) and verb not in _NEEDS_MORE:
            yield f"How many {counted[2]} {asked}", f"{counted[1]} {counted[2]}"
        elif verb not in {*_NEEDS_MORE, "have"} and FINITE.get(verb, FINITE["use"]).base not in _NEEDS_MORE:
            yield f"What {asked}", clause.rest.removeprefix("that ")


def _on_subject(clause: Clause, rng: Random) -> Iterator[tuple[str, str]]:
    subject, rest = without_asides(clause.subject), _shortened(without_asides(clause.rest), rng)
    if share := _SHARE.fullmatch(subject):
        yield f"What percentage {share[2]} {clause.stated_verb} {rest}", share[1]
    elif counted := _COUNTED.fullmatch(subject):
        yield f"How many {counted[2]}{counted[3]} {clause.stated_verb} {rest}", counted[1]
    elif not (regex.match(_NUMBER, subject) or _VAGUE.fullmatch(subject)) and not regex.match(
        rf"that |to |{_NUMBER}\b|\p{{Sc}}", rest
    ):
        first, *others = clause.stated_verb.split()
        if (kind := _KIND.fullmatch(subject)) and rng.random() < _REWORDED_SHARE and not is_participle(kind[1]):
            yield f"{rng.choice(('Which', 'What'))} {kind[1]} {clause.stated_verb} {rest}", clause.subject
        if first in BE and not others and (rest.split()[0] in ("a", "an") or first in _SINGULAR):
            return
        if clause.auxiliary == "do":
            first, *others = [
                *clause.verb.split()[:-1],
                "has" if first == "have" else third_person(clause.verb.split()[-1]),
            ]
        head = " ".join(takewhile(lambda word: word not in PREPOSITIONS, subject.split()))
        word = "Who" if _PEOPLE.search(head) else "What"
        yield " ".join([word, _SINGULAR.get(first, first), *others, rest]), clause.subject


def _shortened(rest: str, rng: Random) -> str:
    """Return the end of a clause, or if it is long, as much as goes before one of its prepositions."""
    words = rest.split()
    cuts = [at for at, word in enumerate(words) if word in _STARTS_A_DETAIL and at >= _SHORTEST_REST]
    cuts = [at for at in cuts if not (is_participle(words[at - 1]) or words[at - 1] in {*FUNCTION_WORDS, *FINITE})]
    return " ".join(words[: rng.choice(cuts)]).rstrip(",") if cuts and len(words) > 2 * _SHORTEST_REST else rest


def _on_phrases(sentence: str) -> Iterator[tuple[str, str]]:
    """Yield the questions that need no main clause: on an abbreviation, an apposition or a list of examples."""
    for long, short in _ABBREVIATION.findall(sentence):
        words = long.split()[-len(short) :]
        if "".join(word[0] for word in words).upper() == short:
            yield f"What does {short} stand for", " ".join(words)
    for name, description in _APPOSITION.findall(sentence):
        if not name.lower().endswith("ly") and name.lower() not in {*FUNCTION_WORDS, "thus", "moreover", "therefore"}:
            yield f"What is {name}", description
    for kind, examples in _EXAMPLES.findall(sentence):
        words = kind.split()
        stops = [at for at, word in enumerate(words) if _ends_noun_phrase(word.lower())]
        words = words[max(stops) + 1 :] if stops else words[-2:]  # an unknown word before those may be a verb
        if len(words) > 1 and not set(examples.split()) & {*BE, *FINITE, "has", "have", "can", "may"}:
            yield f"What are examples of {' '.join(words)}", first_clause(examples).strip()


def _ends_noun_phrase(word: str) -> bool:
    return (
        word in {*FUNCTION_WORDS, *DETERMINERS, *PREPOSITIONS, "various", "multiple", "different", "certain"}
        or word in FINITE
        or is_participle(word)
    )


def _is_fit(asked: Asked) -> bool:
    """Return whether a question is short, whole, and can be understood without its passage, and its answer too."""
    words, answer = asked.question.removesuffix("?").split(), asked.answer
    telling = [word for word in words if word.lower() not in FUNCTION_WORDS]
    is_defined = words[1:2] == ["is"] and len(words) <= 4 and answer.startswith(("a ", "an "))
    names_something = any(not word.islower() for word in telling) or is_defined
    if len(words) > _MOST_QUESTION_WORDS or len(answer.split()) > _MOST_ANSWER_WORDS:
        return False
    if len(telling) < (1 if names_something else _FEWEST_TELLING_WORDS) or words[-1] in {*DETERMINERS, "and", "or"}:
        return False
    if POINTS_ELSEWHERE.search(asked.question) or POINTS_ELSEWHERE.search(" ".join(answer.split()[:2])):
        return False
    if "some" in words or any(word.istitle() and word.lower() in _OPEN_A_SENTENCE for word in words[1:]):
        return False
    if {word.lower() for word in answer.split()} <= {*FUNCTION_WORDS, *DETERMINERS, *map(str.lower, words)}:
        return False
    if answer.split()[-1] in {*PREPOSITIONS, *DETERMINERS, *_JOINERS} or answer.split()[0] in _JOINERS:
        return False
    if regex.search(r"[()\[\]]|,", _LIST_OR_NUMBER.sub("", asked.question)) or regex.search(
        r"\p{Ll}{3}\. ", asked.question + answer
    ):
        return False
    return answer.count("(") == answer.count(")") and not contains(asked.question, [answer])
