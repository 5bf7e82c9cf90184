"""Finding payment card numbers by an issuer's prefix and length, and by Luhn's check digit."""

import re
from collections.abc import Iterator

_GAP = r"(?:[\s\-–]{1,3}|\.)"
_DIGITS = re.compile(rf"[0-9](?:{_GAP}?[0-9]){{12,}}")
_GROUP = re.compile(r"[0-9]+")
_ISSUER_FORMAT = re.compile(
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|220[0-4])\d{12}"  # Mastercard, Mir
    r"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}"  # American Express, Diners Club
    r"|(?:35|5[06-8]|6\d|8[12])\d{14,17}"  # JCB, Maestro, Discover, UnionPay, RuPay
)
_USUAL_GROUP_LENGTHS = {(4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (16,), (15,)}
_CARD_WORD = re.compile(r"(?i)card|visa|amex|\bpan\b|\bcc\b|karte|carte|tarjeta|cartão|карт|कार्ड|カード|卡")
_SECURITY_CODE = re.compile(r"C[Vv][VvCc]2?[ :=|#]{1,4}(\d{3,4})\b")
_LOOK_BACK = 40
_MOST_GROUPS = 5


def find(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each card number, and of each security code."""
    for run in _DIGITS.finditer(text):
        before, after = text[max(run.start() - _LOOK_BACK, 0) : run.start()], text[run.end() : run.end() + 1]
        if before[-1:].isalpha() and before[-1].isascii():
            continue  # the digits of an identifier
        groups = list(_GROUP.finditer(text, *run.span()))
        labelled = bool(_CARD_WORD.search(before))
        for first in range(len(groups)):
            for last in range(first, min(first + _MOST_GROUPS, len(groups))):
                runs_into_word = last == len(groups) - 1 and after.isascii() and after.isalpha()
                if not runs_into_word and _is_card(text, groups, first, last, labelled and not first):
                    yield groups[first].start(), groups[last].end()
    yield from (code.span(1) for code in _SECURITY_CODE.finditer(text))


def _is_card(text: str, groups: list[re.Match[str]], first: int, last: int, labelled: bool) -> bool:
    """Return whether these groups of digits, from `first` to `last`, are a card number.

    One number in ten passes Luhn's check, so it must also be grouped as cards are, or follow a word such as "Visa".
    """
    digits = "".join(group[0] for group in groups[first : last + 1])
    if not _ISSUER_FORMAT.fullmatch(digits) or not _passes_luhn(digits):
        return False
    if labelled:
        return True
    lengths = tuple(len(group[0]) for group in groups[first : last + 1])
    start, end = groups[first].start(), groups[last].end()
    decimal = (first > 0 and text[start - 1] == ".") or (last + 1 < len(groups) and text[end] == ".")
    neighbours = (*groups[max(first - 1, 0) : first], *groups[last + 1 : last + 2])
    starts_or_ends_line = "\n" in text[start - 1 : start] or "\n" in text[end : end + 1]
    in_a_series = len(lengths) > 1 and not starts_or_ends_line and any(len(each[0]) == 4 for each in neighbours)
    return lengths in _USUAL_GROUP_LENGTHS and not decimal and not in_a_series


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0
