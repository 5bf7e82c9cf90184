"""Finding e-mail addresses and phone numbers, those that wrap to the next line among them."""

import re
from collections.abc import Iterator

from tidemill.data.documents.masking.tables import cells_below, tables_with

_LOCAL = r"[A-Za-zÀ-ɏ\d.+_%'-]"
_LABEL = r"[A-Za-zÀ-ɏ\d-]{1,63}"
_BREAK = r"\s{1,3}"
_COMMON_TLD = (
    r"(?:com|org|net|edu|gov|mil|int|info|biz|io|ai|eu|uk|de|fr|nl|ch|ca|au|jp|cn|ru|br|es|(?<=\.)(?:in|it|co))"
    r"(?:\.[a-z]{2})?(?![A-Za-z\d])"
)
# The mailbox and the domain are matched outwards from the @, which is quick to find.
# Both allow a space, which is what a line break inside an address leaves.
_MAILBOX = re.compile(
    rf"(?:\{{[\w.,+ -]{{1,200}}\}}|(?:(?<!\S)[a-z]{{3,}}(?:[._][a-z\d]*|-)+{_BREAK})?[A-Za-zÀ-ɏ\d]{_LOCAL}{{0,63}})"
    rf"(?P<gap>{_BREAK})?\Z"
)
_WHOLE_DOMAIN = re.compile(rf"(?:{_LABEL}\.){{1,8}}[A-Za-z]{{2,24}}")
_WRAPPED_DOMAIN = re.compile(
    rf"(?:{_LABEL}\.){{1,8}}{_BREAK}{_COMMON_TLD}"
    rf"|[A-Za-zÀ-ɏ\d.-]{{0,100}}{_BREAK}\.?(?:{_LABEL}\.){{0,8}}(?<=\.){_COMMON_TLD}"
)
_COMMON_DOMAIN = re.compile(rf"(?:{_LABEL}\.){{1,8}}{_COMMON_TLD}")
_LONGEST_MAILBOX = 210

_SEPARATOR = r"(?:[.\-–]\s?|\s{1,2})"
_PHONE_WORD = r"(?i:\b(?:tel|t[eé]l[eé](?:ph|f)one?|phone|mobile?|mob|cell|fax|call|whatsapp)\b|電話|电话|फ़ोन|फोन|هاتف)"
_PHONE_HEADER = re.compile(r"(?i)\b(?:tel|(?:tele)?phone|mobile|fax)\b")
_SEVEN_DIGITS = re.compile(r"\d(?:[\s./\-–)(]{0,2}\d){6}")
_NEAR_DIGITS = 40
_PHONES = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w+.])(\+[1-9](?!\d?\d?\.\d+(?![\d.]))(?:{_SEPARATOR}?\(?\d\)?){{8,14}}(?<!\)))(?!\d)",
        rf"(?<![\w./-])((?:1{_SEPARATOR})?"
        rf"(?:\([2-9]\d\d\)[\s-]?\d{{3}}{_SEPARATOR}|[2-9]\d\d([.\-–])\s?\d{{3}}\2\s?)\d{{4}})(?![\w-])",
        r"(?<![\w./,-])(?<!\d )(0\d{1,4}[\s-]\d{3,4}[\s-]\d{4}|0[1-9](?:[\s.]\d\d){4}|0?[6-9]\d{4} \d{5})(?![\w-]| \d)",
    )
]
_LABELLED_PHONE = re.compile(
    rf"{_PHONE_WORD}(?: (?:us|me|at|on|no|number|is))*[.:：\s|]{{0,4}}([+(]?\d(?:[\s./\-–)(]{{0,2}}\d){{6,14}})"
)
_YEARS_OR_DECIMALS = re.compile(r"(?:(?:19|20)\d\d\W*)+|\d+\.\d+(?:\s.*)?")


def find_emails(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each e-mail address."""
    for sign in re.finditer("@", text):
        common = _COMMON_DOMAIN.match(text, sign.end())
        whole = _WHOLE_DOMAIN.match(text, sign.end())
        domain = whole if common else _WRAPPED_DOMAIN.match(text, sign.end()) or whole
        mailbox = domain and _MAILBOX.search(text, max(sign.start() - _LONGEST_MAILBOX, 0), sign.start())
        # After a space, an @ is more often somebody's handle.
        if domain and mailbox and (common or not mailbox["gap"] or text[sign.end()].isspace()):
            yield mailbox.start(), domain.end()


def find_phones(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each phone number, known by its format or by a label such as "Tel"."""
    for digits in _SEVEN_DIGITS.finditer(text):
        window = max(digits.start() - _NEAR_DIGITS, 0), digits.end() + _NEAR_DIGITS
        # A match by format wins, since it knows where the number ends, which a match by label can only guess.
        by_format = {found.start(1): found for pattern in _PHONES for found in pattern.finditer(text, *window)}
        by_label = {found.start(1): found for found in _LABELLED_PHONE.finditer(text, *window)}
        for start, found in (by_label | by_format).items():
            if start < digits.end() and digits.start() < found.end(1) and not _YEARS_OR_DECIMALS.fullmatch(found[1]):
                yield found.span(1)
    for rows in tables_with(_PHONE_HEADER, text):
        for column, header in enumerate(rows[0]):
            if _PHONE_HEADER.search(header.text):
                yield from (cell.span for cell in cells_below(rows, 0, column) if _SEVEN_DIGITS.search(cell.text))
