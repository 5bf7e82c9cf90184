"""A text's language, as far as its script and its commonest words tell."""

import unicodedata
from collections import Counter

from tidemill.data.retrieval.bm25 import terms

_OF_SCRIPT = {"cjk": "zh", "hangul": "ko", "thai": "th", "greek": "el", "hebrew": "he", "tamil": "ta"}
_COMMON_WORDS = {
    "en": "the of and to is that for with are this be by it from what how",
    "fr": "le les des et une est dans pour qui sur du au pas sont nous",
    "de": "der und das ist nicht mit von den für ein eine auf zu werden",
    "es": "el los las y una por para con es como más pero sus",
    "it": "il di che della per non sono gli nel alla è anche",
    "pt": "não uma os com são em dos das ao pelo também é",
    "nl": "het een van niet zijn voor ook aan wordt dat op",
    "hi": "है हैं के में की और से को का यह था",
}
_LANGUAGE_OF_WORD = {word: language for language, words in _COMMON_WORDS.items() for word in words.split()}
_ENOUGH_CHARACTERS = 2000
_LETTERS_IN_A_HAN_CHARACTER = 3


def language_of(text: str) -> str:
    """An ISO 639-1 code; else the script's name, such as `cyrillic`; `und` for a text without letters."""
    text = unicodedata.normalize("NFKC", text[:_ENOUGH_CHARACTERS])
    scripts = Counter(unicodedata.name(each, "und").split()[0].lower() for each in text if each.isalpha())
    kana = scripts.pop("hiragana", 0) + scripts.pop("katakana", 0)
    scripts["cjk"] = (scripts["cjk"] + kana) * _LETTERS_IN_A_HAN_CHARACTER
    script, letters = scripts.most_common(1)[0]
    if not letters:
        return "und"
    if script == "cjk" and kana:
        return "ja"
    if script in ("latin", "devanagari"):
        known = (word for word in terms(text) if word in _LANGUAGE_OF_WORD)
        votes = Counter(_LANGUAGE_OF_WORD[word] for word in known if (word[0] >= "\u0900") == (script != "latin"))
        return votes.most_common(1)[0][0] if votes else script
    return _OF_SCRIPT.get(script, script)
