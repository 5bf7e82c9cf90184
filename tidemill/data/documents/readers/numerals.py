"""The numbers of lists, in the styles that documents use."""

_ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
_LARGEST = 3999


def numeral(number: int, style: str) -> str:
    """Return the number in a style that is named by how it writes one: `a`, `A`, `i`, `I`, `01`, or else in digits."""
    if style in ("a", "A", "i", "I") and 0 < number <= _LARGEST:
        written = _roman(number) if style in "iI" else _letters(number)
        return written.lower() if style.islower() else written
    return f"{number:02}" if style == "01" else str(number)


def _letters(number: int) -> str:
    """After Z come AA and BB, as in Office."""
    rounds, index = divmod(number - 1, 26)
    return chr(ord("A") + index) * (rounds + 1)


def _roman(number: int) -> str:
    written = ""
    for letters, value in _ROMAN.items():
        count, number = divmod(number, value)
        written += letters * count
    return written
