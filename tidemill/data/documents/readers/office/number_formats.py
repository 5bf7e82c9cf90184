"""A value as Excel's number format displays it: `0.125` under `0.0%` is `12.5%`.

The format codes are those of ECMA-376, part 1, section 18.8.31. Separators and names are English.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tidemill.data.documents.readers.office.date_formats import date_text, is_date_token

_TOKEN = re.compile(
    r'"[^"]*"?|[\\_*].?|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|e+|g+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d*\.?\d+)\]")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<>": operator.ne, "<": operator.lt, ">": operator.gt}
_PLACEHOLDERS = ("0", "#", "?")
_DECIMALS = Context(prec=700, rounding=ROUND_HALF_UP)  # room for any float


class _Section(NamedTuple):
    """One of the up to four parts of a format: for positive numbers, negative ones, zero and text."""

    tokens: list[str]
    applies: Callable[[float], bool] | None
    is_date: bool


def displayed(value: str, code: str, date_1904: bool = False) -> str:
    """Return a stored number as the format shows it. What is no number is returned as it is."""
    try:
        number = float(value)
    except ValueError:
        return value
    if not math.isfinite(number):
        return ""
    if code in ("General", "@", ""):
        return _general(number)
    section, signed = _section_for(number, _sections(code))
    if section.is_date:
        return date_text(number, section.tokens, date_1904, _literal) or _general(number)
    text = _number_text(abs(number), section.tokens).strip()
    shows_digits = any(digit in text for digit in "123456789")
    return f"-{text}" if signed and number < 0 and shows_digits else text


def displayed_text(text: str, code: str) -> str:
    """Return a cell's text as the format shows it, which may add words to it or hide it."""
    sections = _sections(code)
    if len(sections) < 4 and "@" not in sections[-1].tokens:
        return text
    return "".join(text if token == "@" else _literal(token) for token in sections[-1].tokens).strip()


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[_Section]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    return [_Section(tokens, _condition(tokens), any(map(is_date_token, tokens))) for tokens in parts]


def _condition(tokens: list[str]) -> Callable[[float], bool] | None:
    if not (found := next(filter(None, map(_CONDITION.fullmatch, tokens)), None)):
        return None
    compare, bound = _COMPARISONS.get(found[1], operator.eq), float(found[2])
    return lambda number: compare(number, bound)


def _section_for(number: float, sections: list[_Section]) -> tuple[_Section, bool]:
    """Return the section that shows the number, and whether a minus sign must be added to what it gives."""
    numeric = [each for each in sections[:3] if "@" not in each.tokens] or _sections("General")
    if numeric[0].applies:
        section = next((each for each in numeric if not each.applies or each.applies(number)), numeric[-1])
        return section, not {"-", "\\-", "(", "\\("} & set(section.tokens)
    if number < 0 and len(numeric) > 1:
        return numeric[1], _differs_only_in_colour(numeric[1], numeric[0])
    return numeric[2 if number == 0 and len(numeric) > 2 else 0], True


def _differs_only_in_colour(negative: _Section, positive: _Section) -> bool:
    """A number that is negative by being red needs a sign in text."""
    shown = ["".join(map(_literal, each.tokens)).strip() for each in (negative, positive)]
    return shown[0] == shown[1] and any(token[0] == "[" and token[1:2] != "$" for token in negative.tokens)


def _general(number: float) -> str:
    """Whole numbers and typed decimals are given in full, and the results of division to ten digits."""
    if number.is_integer() and abs(number) < 1e21:
        return str(int(Decimal(f"{number:.15g}"))) if abs(number) >= 1e15 else str(int(number))
    text = f"{number:.15g}"
    if len(text.lstrip("-0.")) > 14 and abs(number) < 1e9:
        text = f"{number:.10g}"
    return format(Decimal(text), "f") if "e" in text and 1e-9 <= abs(number) < 1 else text.upper()


def _literal(token: str) -> str:
    """Return what a token shows that is no placeholder. Colours, conditions and padding show nothing."""
    match token[0]:
        case '"':
            return token.strip('"')
        case "\\":
            return token[1:]
        case "[":
            return token[2:-1].partition("-")[0] if token[1:2] == "$" else ""
        case "_" | "*":
            return ""
    return token


def _number_text(number: float, tokens: list[str]) -> str:
    if not any(token in _PLACEHOLDERS for token in tokens):
        return "".join(_general(number) if token.lower() == "general" else _literal(token) for token in tokens)
    value = Decimal(f"{number:.15g}").scaleb(2 * tokens.count("%"))
    for at, token in enumerate(tokens):
        if token in ("E+", "E-", "e+", "e-"):
            return _scientific(value, tokens[:at], token, tokens[at + 1 :])
        if token == "/" and at and tokens[at - 1] in _PLACEHOLDERS and re.match(r"[\d#?]", "".join(tokens[at + 1 :])):
            return _fraction(value, tokens[:at], tokens[at + 1 :])
    return _fixed(value, tokens)


def _fixed(value: Decimal, tokens: list[str]) -> str:
    whole_tokens, decimal_tokens, grouped, thousands = _layout(tuple(tokens))
    places = sum(token in _PLACEHOLDERS for token in decimal_tokens)
    rounded = value.scaleb(-3 * thousands).quantize(Decimal(1).scaleb(-places), context=_DECIMALS)
    whole, _, decimals = format(rounded, "f").partition(".")
    digits = iter(decimals.rstrip("0"))
    after = [next(digits, "0" * (each == "0")) if each in _PLACEHOLDERS else _literal(each) for each in decimal_tokens]
    return _whole(whole.lstrip("0"), whole_tokens, grouped) + "".join(after)


@lru_cache(maxsize=1024)
def _layout(tokens: tuple[str, ...]) -> tuple[list[str], list[str], bool, int]:
    """Return the tokens before and from the point, whether digits are grouped, and the powers of 1,000 dropped."""
    places = [at for at, token in enumerate(tokens) if token in _PLACEHOLDERS] or [0]
    point = tokens.index(".") if "." in tokens else len(tokens)
    last_whole = max((at for at in places if at < point), default=-1)
    kept, grouped, thousands, after_digit = [], False, 0, False
    for at, token in enumerate(tokens):
        if token == "," and places[0] < at < last_whole:
            grouped = True
        elif token == "," and after_digit:
            thousands += 1
        else:
            kept.append(token)
            after_digit = token in _PLACEHOLDERS
    point = kept.index(".") if "." in kept else len(kept)
    return kept[:point], kept[point:], grouped, thousands


def _whole(digits: str, tokens: list[str], grouped: bool) -> str:
    """Fill the placeholders from the right. The first takes all the digits that are left."""
    places = [at for at, token in enumerate(tokens) if token in _PLACEHOLDERS]
    if not places:
        return "".join(map(_literal, tokens)) + digits
    digits = digits.zfill(next((len(places) - nth for nth, at in enumerate(places) if tokens[at] == "0"), 0))
    shown = ["" if token in _PLACEHOLDERS else _literal(token) for token in tokens]
    if grouped and digits:
        digits = ",".join(digits[max(end - 3, 0) : end] for end in reversed(range(len(digits), 0, -3)))
    else:
        for at in reversed(places[1:]):
            digits, shown[at] = digits[:-1], digits[-1:]
    shown[places[0]] = digits
    return "".join(shown)


def _scientific(value: Decimal, mantissa: list[str], letter: str, exponent: list[str]) -> str:
    """With several places before the point, as in `##0.0E+0`, the exponent is a multiple of their number."""
    whole_tokens, decimal_tokens, _, _ = _layout(tuple(mantissa))
    step, places = (sum(token in _PLACEHOLDERS for token in each) for each in (whole_tokens, decimal_tokens))
    step = max(step, 1)
    power = value.adjusted() // step * step if value else 0
    if value.scaleb(-power).quantize(Decimal(1).scaleb(-places), context=_DECIMALS) >= 10**step:
        power += step
    sign = "-" if power < 0 else "+" * (letter[1] == "+")
    return f"{_fixed(value.scaleb(-power), mantissa)}{letter[0]}{sign}{_whole(str(abs(power)), exponent, False)}"


def _fraction(value: Decimal, before: list[str], after: list[str]) -> str:
    """Show a format such as `# ?/?` or `?/8`."""
    numerator_start = max((at + 1 for at, token in enumerate(before) if token not in _PLACEHOLDERS), default=0)
    size = next((at for at, token in enumerate(after) if not re.fullmatch(r"[\d#?]", token)), len(after))
    lead, written = before[:numerator_start], "".join(after[:size])
    if written.isdecimal() and int(written):
        denominator = int(written)
        numerator = int((value * denominator).to_integral_value(ROUND_HALF_UP))
    else:
        numerator, denominator = Fraction(value).limit_denominator(10**size - 1).as_integer_ratio()
    is_mixed = any(token in _PLACEHOLDERS for token in lead)
    whole, numerator = divmod(numerator, denominator) if is_mixed else (0, numerator)
    fraction = f"{numerator}/{denominator}" if numerator or not is_mixed else ""
    digits = str(whole) if whole or not fraction else ""
    return _whole(digits, lead, grouped=False) + fraction + "".join(map(_literal, after[size:]))
