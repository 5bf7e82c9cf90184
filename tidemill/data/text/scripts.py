"""Writing systems, under the names that Tesseract's script detection uses, and Tesseract's languages for each."""

from collections import Counter

import regex

_LANGUAGES = {
    "Arabic": "ara fas urd pus snd uig",
    "Armenian": "hye",
    "Bengali": "ben asm",
    "Cyrillic": "rus ukr bul srp bel mkd kaz kir mon tgk tat aze_cyrl uzb_cyrl",
    "Devanagari": "hin mar nep san",
    "Ethiopic": "amh tir",
    "Georgian": "kat kat_old",
    "Greek": "ell grc",
    "Gujarati": "guj",
    "Gurmukhi": "pan",
    "Han": "chi_sim chi_tra chi_sim_vert chi_tra_vert jpn jpn_vert",
    "Hangul": "kor kor_vert",
    "Hebrew": "heb yid",
    "Japanese": "jpn jpn_vert",
    "Kannada": "kan",
    "Khmer": "khm",
    "Lao": "lao",
    "Malayalam": "mal",
    "Myanmar": "mya",
    "Oriya": "ori",
    "Sinhala": "sin",
    "Syriac": "syr",
    "Tamil": "tam",
    "Telugu": "tel",
    "Thaana": "div",
    "Thai": "tha",
    "Tibetan": "bod dzo",
}
_ALIASES = {"Korean": "Hangul", "Katakana": "Japanese", "Hiragana": "Japanese", "Fraktur": "Latin"}
_RUNS = regex.compile(
    "|".join(rf"(?P<{name}>\p{{{name}}}+)" for name in ("Latin", *_LANGUAGES) if name != "Japanese")
    + r"|(?P<Japanese>[\p{Hiragana}\p{Katakana}]+)"
)


def letters_by_script(text: str) -> Counter[str]:
    """Count the text's letters by script. Han characters count as Japanese when there is kana among them."""
    counts = Counter[str]()
    for run in _RUNS.finditer(text):
        counts[str(run.lastgroup)] += len(run[0])
    if counts["Japanese"] > counts["Han"] / 10:
        counts["Japanese"] += counts.pop("Han", 0)
    return +counts


def main_script(text: str) -> str:
    """Return the name of the script that the text is mostly written in, or "" if it has no letters."""
    letters = letters_by_script(text)
    # Texts in other scripts are full of Latin names and code, and say more with fewer letters.
    return max(letters, key=lambda name: letters[name] * (1 if name == "Latin" else 3), default="")


def script_named(name: str) -> str:
    """Return this module's name for a script that Tesseract has detected."""
    return _ALIASES.get(name, name)


def languages_for(script: str, among: list[str]) -> list[str]:
    """Return those of the given Tesseract languages that use the script. An unknown one counts as Latin."""
    if script in _LANGUAGES:
        return [language for language in among if language in _LANGUAGES[script].split()]
    others = " ".join(_LANGUAGES.values()).split()
    return [language for language in among if language not in others]


def usual_language(script: str) -> str:
    """Return the Tesseract code of the commonest language that is written in the script."""
    return _LANGUAGES.get(script, "eng").split()[0]
