"""Telling which language a text is written in."""

from functools import cache
from typing import Any

import regex

from tidemill.data.text.scripts import main_script

UNDETERMINED = "und"

_COMMON_LATIN_WORDS = (
    "aan ada adalah akan ale alla als amet ancak and are atau att auch auf aut bij bir ble blev být care che cho com "
    "como con csak cum các của daha dalam dan dans dapat dari das dat dei del della dem den dengan der des det deze "
    "die din dla dolor door dos een egy ein eine eller enim est este ett että for fra from från för für gibi gli göre "
    "har her het hogy ikke ile ini inte ipsum ise ist itu için jak jako jego jeho jest joka jos jsou juga kadar kan "
    "kell khi không který który kuin kun las les los lub mai med meg met mint mit mukaan mutta myös már một nebo nel "
    "nem người những nicht nie niet non not này não och olan olarak ole oleh oli ook oraz ovat pada par para pas "
    "pentru per podle por pour prin pro przez při quae que qui quod sau sebagai sed sekä sen sich sit się som sono "
    "sonra sont sunt sur szerint são tai také that the theo this tidak til till trong tym tämä uma una und une untuk "
    "vagy van veya voi volt von voor với werden which with wordt yang zijn által çok được "
)
COMMON_LATIN_WORDS = frozenset(_COMMON_LATIN_WORDS.split())
"""The commonest words of three letters or more in nineteen languages that use the Latin script."""

_SAMPLE_CHARACTERS, _SAMPLE_SLICES = 12_000, 8
_LEAST_CONFIDENCE = 0.4
_ONLY_ENGLISH = frozenset({"the", "and", "that", "with", "from", "this", "which"})
_LEAST_ENGLISH_SHARE = 0.06


def language_of(text: str) -> str:
    """Return the ISO 639-1 code of the text's language, or "und" if the text is too short or too mixed to tell."""
    step = max(len(text), _SAMPLE_CHARACTERS) // _SAMPLE_SLICES + 1
    sample = " ".join(text[at : at + _SAMPLE_CHARACTERS // _SAMPLE_SLICES + 1] for at in range(0, len(text), step))
    script = main_script(sample)
    if not script:
        return UNDETERMINED
    if script != "Latin":
        sample = regex.sub(r"[!-~]+", " ", sample)  # names and code in ASCII would outweigh the text's own letters
    elif _is_plainly_english(sample):
        return "en"
    language, confidence = _identifier().classify(sample)
    return str(language) if confidence >= _LEAST_CONFIDENCE else UNDETERMINED


def _is_plainly_english(text: str) -> bool:
    """Return whether the text is full of English function words. That spares most processes loading the model."""
    words = text.split()  # not lowered, so that "The Who" in a German text does not count
    return sum(word in _ONLY_ENGLISH for word in words) >= max(2, _LEAST_ENGLISH_SHARE * len(words))


@cache
def _identifier() -> Any:
    """Load py3langid's model, which takes half a second, and keep the languages that have an ISO 639-1 code."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages({code for code in identifier.nb_classes if len(code) == 2})
    return identifier
