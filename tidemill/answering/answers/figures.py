"""Reading the numbers in a text, and telling whether two of them say the same."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import regex
from text_to_num import alpha2digit

_SCALES = {"thousand": 3, "k": 3, "lakh": 5, "million": 6, "mn": 6, "mm": 6, "m": 6, "crore": 7}
_SCALES |= {"billion": 9, "bn": 9, "b": 9, "trillion": 12, "tn": 12}
_FIGURE = regex.compile(
    r"(?<![\p{Cased}\d.,]|\p{Cased}-)(?P<currency>(?:\p{Sc}|Rs\.?|USD|EUR|GBP|CHF|INR|JPY|CNY)\s?\(?)?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{2,3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)\)?"
    r"(?i:\s?(?P<percent>%|per\s?cent\b)|\s?(?P<scale>thousand|lakh|million|mn|crore|billion|bn|trillion|tn)s?\b"
    r"|(?(currency)(?P<scale>k|mm|m|b)\b|(?!)))?"
)
_NO_FIGURE = regex.compile(r"(?m)^\s*\d{1,2}[.)]\s|\[\d{1,2}\]|\b\d{1,2}-[A-Z]\b")
# 1.234,5 and 1 234,5 are 1,234.5. With one group and no decimals, 1.234 is taken as English has it.
_CONTINENTAL = regex.compile(
    r"(?<![\d.,])(?:\d{1,3}(?:(?: \d{3})+|(?:\.\d{3}){2,})(?:,\d+)?|\d{1,3}\.\d{3},\d+|\d+,\d{1,2})(?![.,]?\d)"
)
_NO_NUMBER_WORD = regex.compile(
    r"(?i)((?<=[\d)]\s?)(?:thousand|[mb]illion|trillion)|\b(?:hundreds|thousands|[mb]illions|second|first|third)\b|\p{Cs})"
)
_MOST_DIGITS = 30


@dataclass(frozen=True)
class Figure:
    """A number as a text states it. Its sign is left out, since accounts show the same cost with one and without."""

    text: str
    value: float
    """Without its scale: 1.5 for "$1.5 billion"."""
    decimals: int
    exponent: int
    """The power of ten that its "million" or "%" stands for."""

    @property
    def is_bare(self) -> bool:
        """Whether it has no currency, scale or per cent sign."""
        return not self.text.strip("0123456789.,")

    @property
    def is_plain_integer(self) -> bool:
        """Whether it is a bare count or year, of which the neighbour is simply another one."""
        return self.text.isdigit() and self.value < 10_000

    def rounds(self, other: "Figure") -> bool:
        """Return whether this is the other number, or the other one rounded, perhaps in another unit."""
        return any(self._is_rounding_of(value) for value in other._in_units_of(self))

    def is_close_to(self, expected: "Figure", tolerance: float) -> bool:
        """Return whether this is the expected number, in any unit, within a relative tolerance or its rounding."""
        if expected.is_plain_integer and self.is_plain_integer:
            return self.value == expected.value
        values = self._in_units_of(expected)
        return any(
            expected._is_rounding_of(each) or math.isclose(each, expected.value, rel_tol=tolerance) for each in values
        )

    def _is_rounding_of(self, value: float) -> bool:
        # Rounded to one digit, too many numbers would pass.
        slack = 0.5 * 10.0**-self.decimals if self.value * 10**self.decimals >= 10 else 0
        return abs(value - self.value) <= slack + 1e-9 * self.value

    def _in_units_of(self, other: "Figure") -> list[float]:
        """Return what this may be in the other's unit. A table states its unit once, so a bare figure may have any."""
        if self.exponent and other.exponent:
            exponents = [self.exponent - other.exponent]
        elif -2 in (self.exponent, other.exponent):
            exponents = [0, self.exponent - other.exponent]
        else:
            stated = self.exponent - other.exponent
            exponents = [0, *(stated + each * (1 if other.exponent else -1) for each in (0, 3, 6, 9) if stated)]
        return [self.value * 10.0**each for each in exponents]


def figures_in(text: str) -> list[Figure]:
    """Return the numbers of a text, but for those that number a list or a citation, and names like "10-K"."""
    found = []
    for match in _FIGURE.finditer(_NO_FIGURE.sub(" ", _normalised(text))):
        digits = match["digits"].replace(",", "")
        if len(digits) <= _MOST_DIGITS:
            exponent = -2 if match["percent"] else _SCALES.get((match["scale"] or "").lower(), 0)
            shown = match[0] if "(" in match[0] else match[0].replace(")", "")
            found.append(Figure(shown, float(digits), len(digits.partition(".")[2]), exponent))
    return found


def without_figures(text: str) -> str:
    """Return the text with a space in the place of each number."""
    return _FIGURE.sub(" ", _normalised(text))


def _normalised(text: str) -> str:
    """Return the text with its numbers in digits, and with the separators that English uses."""
    parts = _NO_NUMBER_WORD.split(unicodedata.normalize("NFKC", text))
    parts[::2] = [alpha2digit(each, "en", threshold=2) for each in parts[::2]]  # "one" is mostly a pronoun
    english = str.maketrans({" ": ",", ".": ",", ",": "."})
    return _CONTINENTAL.sub(lambda number: number[0].translate(english), "".join(parts))


def is_worked_out(figure: Figure, operands: Sequence[Figure]) -> bool:
    """Return whether the figure is the sum, difference, product, ratio or change in per cent of two of the operands."""
    return any(figure.rounds(Figure("", abs(value), 9, exponent)) for value, exponent in _results(operands))


def _results(operands: Sequence[Figure]) -> Iterator[tuple[float, int]]:
    for a, b in permutations(operands, 2):
        other = b.value * 10.0 ** (b.exponent - a.exponent if a.exponent and b.exponent else 0)
        yield from ((a.value + other, a.exponent), (a.value - other, a.exponent))
        yield a.value * b.value * (0.01 if b.exponent == -2 else 1), a.exponent
        if other:
            yield from ((a.value / other, 0), ((a.value - other) / other, 0))
