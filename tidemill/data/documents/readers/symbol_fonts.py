"""The characters of the common symbol fonts, which files often give as private codes or as Latin letters."""

import re
from functools import lru_cache

from tidemill.data.documents.readers.notation import UNKNOWN

_PRIVATE = 0xF000  # where Windows puts a symbol font's codes


def _codes(first: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, first))


_SYMBOL = (
    _codes(0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼")
    | _codes(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑")
    | _codes(0xF1, "〉∫")
)
_WINGDINGS = (
    dict.fromkeys(b"opqr\xa8", "□")
    | dict.fromkeys(b"lnsuvw\x9e\x9f\xa0\xa7\xd8", "•")
    | dict.fromkeys(b"x\xfd", "☒")
    | dict.fromkeys(b"m\xa1\xa2", "○")
    | {0x20: " ", 0x6E: "■", 0xA4: "◉", 0xFB: "✗", 0xFC: "✓", 0xFE: "☑"}
    | _codes(0xDF, "←→↑↓")
    | _codes(0xE7, "←→↑↓")
)
_WINGDINGS_2 = {0x20: " ", 0x2A: "□", 0xA3: "□", 0x97: "•", 0x98: "●", 0x99: "○", 0x9A: "○", 0x9C: "◉"} | _codes(
    0x4F, "✗✓☒☑☒☒"
)
_WEBDINGS = {0x20: " ", 0x61: "✓", 0x63: "□", 0x67: "■", 0x72: "✗"}
_DINGBATS = _codes(0x33, "✓✔✕✖✗✘") | _codes(0x6C, "●❍■❏❐❑❒▲▼◆❖") | {0x20: " ", 0x48: "★"}
# Publishers' fonts of signs, whose plus is "1" and whose minus is "2".
_MATHEMATICAL_PI = dict(zip(b"123456789#$,.;<mab", "+−×÷=±∓°′≤≥<>∼≈μαβ", strict=True))
# TeX's font of signs, under a typesetter's own name.
_TEX_SIGNS = dict(zip(b"\xbc\xfe\xf0\xde\xbd", "=+()[", strict=True))
_TEX_PUNCTUATION = dict(zip(b":;=", ".,/", strict=True))  # of its italic font, in which 0.01 is "0:01"

_FONTS = [
    (re.compile(r"^(?:MT)?[-_ ]?Symbol(?:MT|PS|Std|Neu)?(?![a-z])|StandardSym", re.IGNORECASE), _SYMBOL),
    (re.compile(r"Wingdings[-_ ]?2", re.IGNORECASE), _WINGDINGS_2),
    (re.compile(r"Wingdings(?![-_ ]?3)", re.IGNORECASE), _WINGDINGS),
    (re.compile(r"Webdings", re.IGNORECASE), _WEBDINGS),
    (re.compile(r"Dingbats|^ZaDb", re.IGNORECASE), _DINGBATS),
    (re.compile(r"Math(?:ematical)?Pi(?:LTStd)?-?(?:One|1)|GreekwithMathP", re.IGNORECASE), _MATHEMATICAL_PI),
    (re.compile(r"Rupee", re.IGNORECASE), {ord("`"): "₹"}),
    (re.compile(r"^AdvP4C4E74|^AdvMacMthSy|^AdvMathSymb|^TeX_CM_Maths_Symbols"), _TEX_SIGNS),
    (re.compile(r"^AdvP4C4E51|^AdvMacMthIt|^TeX_CM_Maths_Italic"), _TEX_PUNCTUATION),
]


@lru_cache(maxsize=1024)
def translation_for(font: str) -> dict[int, str]:
    """Return the table for `str.translate` from a symbol font's codes to what it shows; for other fonts it is empty.

    A code is taken for the font's own unless the font has that very character, so that right text stays right.
    """
    name = font.rpartition("+")[2]
    codes = next((codes for pattern, codes in _FONTS if pattern.search(name)), None)
    if not codes:
        return {}
    own = set(codes.values())
    pictures = codes in (_WINGDINGS, _WINGDINGS_2, _WEBDINGS, _DINGBATS)
    table = dict.fromkeys((code for code in range(0x21, 0x100) if chr(code).isalnum()), UNKNOWN) if pictures else {}
    table |= {code: shown for code, shown in codes.items() if chr(code) not in own and chr(code) not in "µ·\xa0"}
    return table | {_PRIVATE + code: shown for code, shown in codes.items()}
