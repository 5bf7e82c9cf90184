"""Whether a model knows the language of a question, told from how its tokenizer takes the question apart."""

import regex
from tokenizers import Tokenizer

from tidemill.data.retrieval.bm25 import UNSPACED

_MULTILINGUAL_VOCABULARY = 100_000
_FOREIGN_LETTER = regex.compile(rf"[[\p{{L}}\p{{M}}]--[\p{{Latin}}{UNSPACED}]]\p{{M}}*", regex.V1)
_LETTER = regex.compile(r"\p{L}")
_MOST_UNKNOWN, _MOST_SPELT_OUT = 0.25, 0.5


def knows_language(tokenizer: Tokenizer, question: str) -> bool:
    """Return False if the tokenizer has no tokens for much of the question, or spells it out letter by letter.

    An English model's opinion of a Hindi passage is noise, and search does better without it.
    """
    if tokenizer.get_vocab_size(with_added_tokens=False) >= _MULTILINGUAL_VOCABULARY:
        return True
    encoding = tokenizer.encode(question, add_special_tokens=False)
    pieces = [
        (token, question[start:end]) for token, (start, end) in zip(encoding.tokens, encoding.offsets, strict=True)
    ]
    pieces = [(token, text) for token, text in pieces if _LETTER.search(text)]
    unknown = sum(token.lower() in ("[unk]", "<unk>") for token, _ in pieces)
    spelt_out = sum(bool(_FOREIGN_LETTER.fullmatch(text)) for _, text in pieces)
    return unknown <= _MOST_UNKNOWN * len(pieces) and spelt_out <= _MOST_SPELT_OUT * len(pieces)
