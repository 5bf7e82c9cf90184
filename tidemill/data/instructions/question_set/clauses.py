"""Finding the subject, the verb and the rest of an English sentence's main clause, without a parser.

It gives up on any sentence whose shape is in doubt. Documents have sentences to spare, and a wrong split would make a
question that nobody would ask.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from tidemill.data.instructions.question_set.verbs import AUXILIARIES, BE, FINITE, HAVE, is_participle

PREPOSITIONS = frozenset(
    "about across after against among as at before between by during for from in into of on over per since through "  # noqa: SIM905
    "throughout to towards under until upon via with within without".split()
)
DETERMINERS = frozenset({"a", "an", "the", "each", "every", "all", "most", "some", "many", "several", "both", "no"})
POINTS_ELSEWHERE = regex.compile(
    r"(?i)\b(?:(?-i:[Ii]t|[Ww]e|us|I)|its|they|them|their|this|these|those|he|she|his|her|him|our|you|your|such|here|"
    r"there|above|below|former|latter|same|other|others|another|similar|following|figs?|figures?|tables?|"
    r"respectively)\b"
)
"""Matches a word that means nothing without the text around it."""

_SUBORDINATORS = frozenset(
    "although because but how if once so than that though unless what when where whereas whether which while who whom "  # noqa: SIM905
    "whose why".split()
)
_ADVERBS = frozenset({"also", "not", "often", "then", "thus", "still", "now", "always", "never", "first", "further"})
_NEEDLESS_ADVERBS = frozenset({"also", "then", "thus", "still", "further"})
_REFERENCES = regex.compile(
    r"\s*(?:\[[\d,\s–-]+\]|\^\([^()]*\)|\((?:\d{1,3}(?:[,–-]\s?\d{1,3})*"
    r"|[^()]*(?:\bet al\b|, (?:19|20)\d\d|\b(?:[Ss]ee|Figs?|Figures?|Tables?|Note)\b)[^()]*)\))"
)
_LABEL = regex.compile(r"^(?:[-*•] |\d{1,3}\. |(?:\p{Lu}[\p{L}/]+(?: [\p{L}/]+){0,2}: )+)")
_CONNECTIVE = regex.compile(
    r"^(?:\p{Lu}\p{Ll}+ly|However|Moreover|Furthermore|Thus|Hence|Therefore|Also|Indeed|Instead|Nevertheless|"
    r"Meanwhile|Overall|First|Second|Third|Next|Then|Today|In (?:addition|contrast|fact|general|particular|summary|"
    r"conclusion|turn|total)|For (?:example|instance)|As a result|On the other hand|To date), "
)
_OPENING = regex.compile(
    r"^((?:In|On|At|During|By|After|Before|Since|Among|Under|When|If|As of|Between) [^,]{2,70}(?:, \d{4})?), "
)
_CLAUSE_END = regex.compile(
    r"[;:] |,? (?:but|while|whereas|although|though|which|so that|whose)\b| [–—] "
    r"|, (?:\w+ing|\w+ed (?:by|in|on|after|to)|with|as|so|who|where|when|thus|thereby|however|"
    r"especially|particularly|such as|respectively|an?|the)\b"
    r"|,? and (?=(?:it|they|this|these|there|we|its|their|then|thus|therefore|also)\b)|, and (?=(?:the|an?)\b)"
)
_COMMON = regex.compile(r"more|few|several|\p{Ll}{3,}(?:ical|ive|ed|tions?|ing|ments?|ity|ous)")
_NAMES_NOTHING = regex.compile(
    r"(?i)(?:the |an? |present |current )*(?:results?|stud(?:y|ies)|survey|data|analysis|authors|findings|increase|"
    r"decrease|change|[\d.,%]+)"
)
_ASIDE = regex.compile(r"\s*\([^()]*\)")
_LONGEST_SUBJECT = 10


@dataclass(frozen=True)
class Clause:
    """A main clause: "In 1911 | the bridge | was | first built | of granite"."""

    opening: str
    subject: str
    auxiliary: str
    """What goes before the subject in a question: the clause's own, or a form of "do"."""
    verb: str
    """What follows the subject in a question, which is nothing for "is" alone."""
    stated_verb: str
    """The whole verb as the sentence has it."""
    rest: str

    @property
    def is_passive(self) -> bool:
        words = self.stated_verb.split()
        return any(map(is_participle, words[-2:])) and bool(BE.intersection(words))


def tidied(sentence: str) -> str:
    """Return a sentence without its references, its list mark or label, and its closing full stop."""
    text = _LABEL.sub("", _REFERENCES.sub("", " ".join(sentence.replace("**", "").split())))
    return regex.sub(r" (?=[,.;](?: |$))", "", text).removesuffix(".")


def without_asides(text: str) -> str:
    """Return the text without what stands in parentheses."""
    return _ASIDE.sub("", text).strip()


def first_clause(text: str) -> str:
    """Return the text up to where another clause begins, and never up to the middle of a parenthesis."""
    ends = (found.start() for found in _CLAUSE_END.finditer(text))
    text = text[: next((end for end in ends if text.count("(", 0, end) == text.count(")", 0, end)), len(text))]
    words = text.split()
    for at in range(1, len(words) - 1):
        known = FINITE.get(words[at + 1])
        has_object = at + 2 < len(words) and words[at + 2] not in ("of", "and", "in")
        if words[at] == "and" and (words[at + 1] in AUXILIARIES or (known and known.do != "do" and has_object)):
            return " ".join(words[:at]).rstrip(",")
        if words[at] == "and" and is_participle(words[at + 1]) and PREPOSITIONS.intersection(words[at + 2 : at + 3]):
            return " ".join(words[:at]).rstrip(",")
        if words[at] == "and" and AUXILIARIES.intersection(words[at + 1 :]):
            return " ".join(words[:at]).rstrip(",")
    return text.rstrip(",")


def main_clause(sentence: str, common_words: Container[str]) -> Clause | None:
    """Return the main clause of a tidied sentence, or None if it cannot be told or needs the text around it.

    `common_words` are those that the document has in lower case, which tells a first word from a name.
    """
    text, opening = _CONNECTIVE.sub("", sentence), ""
    if found := _OPENING.match(text):
        opening, text = found[1][0].lower() + found[1][1:], text[found.end() :]
    words = text.split()
    at = _verb_position(words)
    if not at:
        return None
    start = at - (at > 1 and _is_adverb(words[at - 1]))
    subject = " ".join(words[:start])
    if not _stands_alone(without_asides(subject)):
        return None
    first = words[0].lower()
    if first in DETERMINERS or (
        words[0].istitle() and not words[1].istitle() and (first in common_words or _COMMON.fullmatch(first))
    ):
        subject = subject[0].lower() + subject[1:]
    end = _verb_end(words, at)
    group = [word for word in words[start:end] if word not in _NEEDLESS_ADVERBS]
    rest = first_clause(" ".join(words[end:]))
    if (
        not rest
        or rest.startswith(("and ", "or "))
        or rest.split()[-1] in PREPOSITIONS
        or group[-1].endswith(",")
        or {"not", "never"}.intersection(group)
    ):
        return None
    others = [word for word in group if word != words[at]]
    if words[at] not in AUXILIARIES:
        auxiliary, others = FINITE[words[at]].do, [FINITE[word].base if word == words[at] else word for word in group]
    elif words[at] in HAVE and end == at + 1:
        auxiliary, others = {"has": "does", "have": "do", "had": "did"}[words[at]], [*others, "have"]  # type: ignore[assignment]
    else:
        auxiliary = words[at]  # type: ignore[assignment]
    return Clause(opening, subject, auxiliary, " ".join(others), " ".join(group), rest)


def _verb_position(words: Sequence[str]) -> int | None:
    """Return where the main verb stands. An auxiliary is surer than a word that may also be a noun."""
    depth, guess = 0, None
    for at, word in enumerate(words[:-1]):
        if not depth:
            if word in AUXILIARIES and not (guess and (words[at - 1] == "and" or words[guess + 1] in DETERMINERS)):
                return None if guess and FINITE[words[guess]].do == "did" and at - guess > 2 else at
            if word in _SUBORDINATORS or word == "and" and guess or word.endswith((",", ";", ":")):  # noqa: RUF021
                break
            if at and not guess and _may_be_verb(words, at):
                guess = at
        depth += word.count("(") - word.count(")")
    return guess


def _may_be_verb(words: Sequence[str], at: int) -> bool:
    verb, after = FINITE.get(words[at]), words[at + 1]
    before = words[at - 2 if at > 1 and _is_adverb(words[at - 1]) else at - 1].lower()
    if not verb or before in {*DETERMINERS, *PREPOSITIONS, "and", "or"} or before.endswith(("'s", "’s", "ed")):
        return False
    if after in FINITE and FINITE[after].do != "does":
        return False
    if verb.do == "did":  # "samples collected from…" has no verb yet
        return after not in PREPOSITIONS or verb.base in _INTRANSITIVE
    if after == "of" and verb.base != "consist":
        return False
    plural = before.endswith("s") and not before.endswith(("ss", "us", "is"))
    return plural == (verb.do == "do") and (after not in PREPOSITIONS or verb.base in _INTRANSITIVE)


_INTRANSITIVE = frozenset(
    "account act arrive begin belong bind come consist contribute correspond decline depend differ drain fall last "  # noqa: SIM905
    "lead live occur pass refer rely result rise serve stand".split()
)


def _verb_end(words: Sequence[str], at: int) -> int:
    """Return where the verb that starts at this word ends, with its further auxiliaries and its adverbs."""
    end = at + 1
    for later in range(at + 1, len(words) - 1) if words[at] in AUXILIARIES else ():
        last, word = words[end - 1], words[later]
        if _is_adverb(word):
            end = later + 1 if word in ("not", "never") else end
            continue
        after_modal = last in AUXILIARIES - BE - HAVE
        if not (after_modal or (last in BE | HAVE and (word == "been" or is_participle(word)))):
            break
        end = later + 1
    return end + (words[end : end + 1] in (["out"], ["up"], ["down"]))


def _is_adverb(word: str) -> bool:
    return word in _ADVERBS or (word.endswith("ly") and word.islower() and word not in ("family", "supply", "assembly"))


def _stands_alone(subject: str) -> bool:
    words = subject.lower().split()
    if _NAMES_NOTHING.fullmatch(subject):
        return False
    if not 0 < len(words) <= _LONGEST_SUBJECT or POINTS_ELSEWHERE.search(subject) or regex.search(r'["“=|]', subject):
        return False
    opens_otherwise = words[0] in {*PREPOSITIONS, *_SUBORDINATORS, "and", "or", "none", "no", "only", "not", "using"}
    ends_otherwise = words[-1] in {*PREPOSITIONS, *DETERMINERS, "and", "or", "one"}
    has_verb = any(word in AUXILIARIES or word in ("did", "does", "do") for word in words)
    has_verb |= any(is_participle(word) and after == "and" for word, after in pairwise(words[1:]))
    return not (opens_otherwise or ends_otherwise or has_verb or _is_adverb(words[0]) or is_participle(words[-1]))
