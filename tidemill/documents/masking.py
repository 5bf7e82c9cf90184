"""Replacing e-mail addresses, phone numbers and credentials by a word that says what stood there."""

import re
from collections import Counter
from collections.abc import Iterable

from tidemill.documents.layout.characters import PAGE_TURN

_SEPARATOR = r"[ .\-–]\f?"
_PHONE_WORD = r"(?i:\b(?:tel|t[eé]l[eé](?:ph|f)one?|phone|mobile?|mob|cell|fax|call|whatsapp)\b|電話|电话|फ़ोन|फोन|هاتف)"
_SECRET_WORD = r"(?i:pass(?:word|wd|phrase)|pwd|secret|token|(?:api|access|secret|private|account)[ _-]?key)"

# Where a pattern has the group `secret`, what stands before that group stays.
_PATTERNS = {
    "credentials": [
        r"(?s:-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:.*?-----END [A-Z ]{0,20}PRIVATE KEY-----|.*?(?=\n```|\Z)))",
        r"(?<![\w+/])(?=[A-Za-z+/]{0,63}\d)(?=[A-Z\d+/]{0,63}[a-z])(?=[a-z\d+/]{0,63}[A-Z])[A-Za-z\d+/]{64,}={0,2}",
        r"\b(?:(?:AKIA|ASIA)[A-Z\d]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|hf_[A-Za-z\d]{30,})",
        r"\b(?:[sr]k[-_](?=[\w-]{0,60}\d)[\w-]{20,}|xox[abprs]-[\w-]{10,}|AIza[\w-]{35})",
        r"\beyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]{8,}",
        r"(?<=://)[^\s/:@]{1,100}:[^\s/@]{1,200}(?=@)",
        r"\b(?:Bearer|Basic) (?P<secret>(?=[A-Za-z]{0,40}[\d=_])[\w.~+/-]{16,}=*)",
        # After a colon, an ordinary word is prose: "Password: enter it twice".
        rf"{_SECRET_WORD}[\"']?(?: ?= ?| ?: ?(?=[\"']|[A-Za-z][a-z]{{0,40}}[A-Z\d_!@#$%&*]|\d)"
        r"| is (?=[A-Za-z]{0,40}\d))"
        r"(?P<secret>\"[^\"\n]{4,200}\"|'[^'\n]{4,200}'|(?!\[)[^\s|]{3,200}[^\s|.,;)])",
    ],
    "emails": [
        r"(?:\{[\w.,+ -]{1,200}\}|(?<![A-Za-z\d.+_%-])[A-Za-zÀ-ɏ\d.+_%'-]{1,64})\f?@\f?"
        r"(?:[A-Za-zÀ-ɏ\d\f-]{1,63}\.){1,8}[A-Za-z]{2,24}"
    ],
    "phones": [
        rf"(?<![\w+.])\+[1-9](?!\d?\d?\.\d+(?![\d.]))(?:(?:{_SEPARATOR})?\(?\d\)?){{8,14}}(?<!\))(?!\d)",
        rf"(?<![\w./-])(?:1{_SEPARATOR})?"
        rf"(?:\([2-9]\d\d\) ?\d{{3}}{_SEPARATOR}|[2-9]\d\d([.\-–])\d{{3}}\1)\d{{4}}(?![\w-])",
        r"(?<![\w./,-])(?<!\d )(?:0\d{1,4}[ -]\d{3,4}[ -]\d{4}|0[1-9](?:[ .]\d\d){4})(?![\w-]| \d)",
        rf"{_PHONE_WORD}(?: (?:us|at|on|no|number))*[.:： ]{{0,4}}(?P<secret>\(?\d(?:[ ./\-–)(]{{0,2}}\d){{6,14}})",
    ],
}
_COMPILED = {kind: [re.compile(pattern) for pattern in patterns] for kind, patterns in _PATTERNS.items()}
_STAND_INS = {"credentials": "[CREDENTIAL]", "emails": "[EMAIL]", "phones": "[PHONE]"}


class Mask:
    def __init__(self, kinds: Iterable[str]) -> None:
        self._kinds = sorted(set(kinds))  # credentials first: the password in a URL looks like an address
        self.counts = Counter[str]()

    def __call__(self, text: str) -> str:
        for kind in self._kinds:
            for pattern in _COMPILED[kind]:
                text = self._without(kind, pattern, text)
        return text

    def _without(self, kind: str, pattern: re.Pattern[str], text: str) -> str:
        def stand_in(found: re.Match[str]) -> str:
            start = found.start("secret") if "secret" in pattern.groupindex else found.start()
            turns = text.count(PAGE_TURN, start, found.end())
            return text[found.start() : start] + _STAND_INS[kind] + PAGE_TURN * turns

        masked, count = pattern.subn(stand_in, text)
        self.counts += {kind: count}
        return masked
