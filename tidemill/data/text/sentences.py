"""Splitting text into sentences and words, in scripts with spaces and without."""

from collections.abc import Iterator

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_CLOSERS = r"""["'\p{Pe}\p{Pf}*]{0,4}"""
_ABBREVIATION = r"\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Nos?|Figs?|Eqs?|Sec|Vol|Art|pp?|vs|cf|al|e\.g|i\.e)"
_BOUNDARY = regex.compile(
    # A full stop also marks abbreviations, list numbers and leaders; the other marks only end sentences.
    rf"\.(?<![\s.]\.|{_ABBREVIATION}\.|(?:^|\n)[# ]{{0,7}}[\d.]{{1,9}}){_CLOSERS}\s++(?![\p{{Ll}}.])"
    rf"|[!?…]{_CLOSERS}\s++(?!\p{{Ll}})"
    rf"|[\p{{Sentence_Terminal}}--[.!?．]]++{_CLOSERS}\s*+"
    rf"|[.!?．](?<=[{_UNSPACED}].)(?![\x21-\x7e]){_CLOSERS}\s*+"
    # A blank line ends a paragraph, unless a page or a column broke it in mid-sentence.
    r"|\n\n++(?!\p{Ll})"
    r"|\n(?=[|#]|[-*] |\d{1,3}\. )",
    regex.V1,
)
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[^\s{_UNSPACED}]+")


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each sentence with the space after it. Together they cover the whole text."""
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        if boundary.end() < len(text) and not text[start : boundary.end()].isspace():
            yield start, boundary.end()
            start = boundary.end()
    if start < len(text):
        yield start, len(text)


def sentences_of(text: str) -> list[str]:
    """Return the text's sentences, each with the space after it."""
    return [text[start:end] for start, end in sentence_spans(text)]


def words(text: str) -> list[str]:
    """Return the text's words in one letter case. In scripts without spaces, each character is a word.

    Combining marks stay, since Hindi without them is other words.
    """
    text = text.casefold()
    return text.split() if text.isascii() else _WORD.findall(text)
