"""Checks of what the teacher wrote. They only compare words, so they cost nothing but cannot judge meaning."""

from functools import lru_cache

import regex

from tidemill.data.instructions.questions import contains, plain_words
from tidemill.data.instructions.statements import FUNCTION_WORDS
from tidemill.data.text.language import UNDETERMINED, language_of
from tidemill.data.text.scripts import letters_by_script, main_script

_STEM = 5
_LONGEST_QUESTION, _LONGEST_ANSWER = 60, 40
_QUESTION_MARKS = ("?", "？", "؟", ";", "か。")
_POINTS_AT_PASSAGE = regex.compile(
    r"(?i)\b(?:the|this|given|above) (?:passage|text|paragraph|excerpt|extract)\b|\b(?:mentioned|described|stated) "
    r"(?:above|here)\b|\bof the following\b|\b(?:ce|le|du) (?:passage|texte)\b|\b(?:im|dem|diesem) (?:Text|Abschnitt)\b"
    r"|\b(?:el|este|del) (?:pasaje|texto)\b|गद्यांश|इस (?:पाठ|अंश)|这段|文中"
)
_NAMELESS_SUBJECT = regex.compile(r"(?i)^(?:\w+ ){1,3}(?:he|she|they|it|this|these|his|her|their)\b")
_ENGLISH_QUESTION = regex.compile(r"(?i)^(?:what|which|who|whose|whom|when|where|why|how)\b")


def question_fault(question: str, passage: str) -> str | None:
    """Return the reason to drop a question that the teacher wrote about the passage, or None to keep it.

    `passage` starts with the document's title and heading.
    """
    found = plain_words(question)
    if not 3 <= len(found) <= _LONGEST_QUESTION or not question.endswith(_QUESTION_MARKS):
        return "not_a_question"
    if _other_language(question, passage):
        return "other_language"
    nameless = _NAMELESS_SUBJECT.match(question) and not regex.search(r"\s\p{Lu}", question)
    if nameless or _POINTS_AT_PASSAGE.search(question):
        return "needs_its_passage"
    return None if _share_in(question, passage) >= 0.4 else "off_the_subject"


def answer_fault(question: str, answer: str, passage: str) -> str | None:
    """Return the reason to drop an answer, if the passage does not support it or the question gives it away."""
    if not 1 <= len(plain_words(answer)) <= _LONGEST_ANSWER:
        return "unsupported_answer"
    if contains(question, [answer]):
        return "answer_in_question"
    # A sentence that repeats the question is supported or not by what it adds.
    added = " ".join(word for word in plain_words(answer) if word[:_STEM] not in stems(question))
    supported = contains(passage, [answer]) or (_share_in(added, passage) >= 0.8 and not _new_numbers(answer, passage))
    return None if supported else "unsupported_answer"


def wording_fault(wording: str, question: str, answer: str, passage: str) -> str | None:
    """Return the reason to drop a rewording of a question, or None to keep it."""
    if _share_in(question, wording) < 0.4 or _new_numbers(wording, question):
        return "another_question"
    return "answer_in_question" if contains(wording, [answer]) else question_fault(wording, f"{passage}\n{question}")


def prose_fault(text: str, passage: str, coverage: float) -> str | None:
    """Return the reason to drop a restatement or a summary, or None to keep it.

    `coverage` is the share of the passage's words that it must have.
    """
    if _other_language(text, passage):
        return "other_language"
    if _share_in(text, passage) < 0.6 or _new_numbers(text, passage):
        return "unsupported_text"
    return None if _share_in(passage, text) >= coverage else "off_the_subject"


def stems(text: str) -> set[str]:
    """Return the first five letters of each of the text's words, leaving out function words."""
    return {word[:_STEM] for word in plain_words(text) if word not in FUNCTION_WORDS}


def _share_in(part: str, whole: str) -> float:
    ours = stems(part)
    return len(ours & stems(whole)) / len(ours) if ours else 0.0


def _new_numbers(text: str, passage: str) -> set[str]:
    ours, theirs = (set(regex.findall(r"\d+", " ".join(plain_words(each)))) for each in (text, passage))
    return ours - theirs


@lru_cache(maxsize=16)  # a passage is compared with each of its many questions in turn
def _language_and_script(passage: str) -> tuple[str, str]:
    return language_of(passage), main_script(passage)


def _other_language(text: str, passage: str) -> bool:
    """Return whether the text is in another script or language than the passage."""
    language, main = _language_and_script(passage)
    used = letters_by_script(text)
    if main and used and not used[main] and {main, *used} != {"Japanese", "Han"}:
        return True
    if language == UNDETERMINED:
        return False
    # A question is too short to tell neighbouring languages apart; the usual slip is into English.
    if _ENGLISH_QUESTION.match(text) and language != "en":
        return True
    return len(text) > 200 and language_of(text) not in (language, UNDETERMINED)
