"""The checks and measures of a saved tokenizer. Each check returns the cases that go wrong."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import regex
from tokenizers import Tokenizer

from tidemill.data.text.sentences import words

PROBES = (
    "Emoji 😀, a flag 🇮🇳, a skin tone 👍🏽, a family 👨\u200d👩\u200d👧, a heart ❤\ufe0f and a key 1\ufe0f\u20e3",
    "क्\u200dष and क्\u200cष, र्\u200dया, می\u200cخواهم",
    "\u095bरूर, ज\u093cरूर, ल\u095cकी, \u0929, न\u093c, हिन्दी में किताबें पढ़ीं।",
    "cafe\u0301, q\u0323\u0307, தமிழ், বাংলা, น้ำ, عَرَبِيّ, \u1112\u1161\u11ab, か\u3099",
    "def f(x):\n\tif x != 0 :\n        return {'a': [1_000.5, \"\\n\"]}  # isn 't , .\r\n",
    "  two leading,   three inner,\t\ta tab, no-break\u00a0and wide\u3000spaces\n\n\n  \n trailing  ",
    "controls \x00\x1b\x7f\x85, \ufeff\ufffd, private \U000f0000, ① ﬁ ½ Ａ",
)
"""Hard cases that a sample of ordinary lines may lack."""

# A variation selector is a mark by category, but only picks a glyph.
_MARK_ON_A_LETTER = regex.compile(r"(?=[\p{M}--\p{Variation_Selector}])(?<=\p{L}\p{M}{0,30})", regex.V1)
_MARK = regex.compile(r"\p{M}")


@dataclass(frozen=True)
class Density:
    """How compactly a tokenizer encodes some lines: tokens per word, and bytes per token."""

    bytes: int
    tokens: int
    tokens_per_word: float | None
    bytes_per_token: float | None
    has_spaces: bool
    """Whether most of the text puts spaces between words. If not, there is no `tokens_per_word`."""


def density(tokenizer: Tokenizer, lines: Sequence[str]) -> Density:
    """Measure how many tokens the tokenizer spends on the lines, for each word and for each byte."""
    tokens = [len(encoding) for encoding in tokenizer.encode_batch_fast(list(lines), add_special_tokens=False)]
    sizes = [len(line.encode()) for line in lines]
    spaced = [index for index, line in enumerate(lines) if len(words(line)) <= 2 * len(line.split())]
    word_count = sum(len(lines[index].split()) for index in spaced)
    has_spaces = 2 * sum(sizes[index] for index in spaced) >= sum(sizes)
    return Density(
        bytes=sum(sizes),
        tokens=sum(tokens),
        tokens_per_word=sum(tokens[index] for index in spaced) / word_count if word_count and has_spaces else None,
        bytes_per_token=sum(sizes) / sum(tokens) if sum(tokens) else None,
        has_spaces=has_spaces,
    )


def broken_special_tokens(tokenizer: Tokenizer, special_tokens: Sequence[str], lines: Sequence[str]) -> list[str]:
    """Return the special tokens that do not encode to their own single id, or do not decode back.

    Each is tried alone and in the middle of the lines.
    """

    def holds(id: int, token: str) -> bool:
        around = [
            ("", ""),
            ("a", "b"),
            (" ", " "),
            *((line[: len(line) // 2], line[len(line) // 2 :]) for line in lines),
        ]
        for before, after in around:
            ids = [
                tokenizer.encode(text, add_special_tokens=False).ids for text in (before, after, before + token + after)
            ]
            if ids[2] != [*ids[0], id, *ids[1]]:
                return False
        return tokenizer.decode([id], skip_special_tokens=False) == token

    return [token for id, token in enumerate(special_tokens) if not holds(id, token)]


def changed_by_round_trip(tokenizer: Tokenizer, lines: Sequence[str]) -> list[str]:
    """Return the lines that come back as anything but their NFC form when encoded and decoded."""
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(lines), add_special_tokens=False)]
    decoded = tokenizer.decode_batch(ids, skip_special_tokens=False)
    return [line for line, back in zip(lines, decoded, strict=True) if back != unicodedata.normalize("NFC", line)]


def with_parted_marks(tokenizer: Tokenizer, lines: Sequence[str]) -> list[str]:
    """Return the lines in which the pre-tokenizer separates a combining mark from its letter."""

    def parts(line: str) -> bool:
        starts = (start for _, (start, _) in tokenizer.pre_tokenizer.pre_tokenize_str(line))
        return any(_MARK_ON_A_LETTER.match(line, start) for start in starts)

    normal = (unicodedata.normalize("NFC", line) for line in lines)
    return [line for line in normal if _MARK.search(line) and parts(line)]
