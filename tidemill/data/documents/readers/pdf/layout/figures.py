"""Recognising the figures of a table, and joining them to the signs and brackets that are set apart from them."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

from tidemill.data.documents.readers.pdf.layout.characters import UNKNOWN
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row

_CURRENCY = r"(?:[A-Z]{1,3}\$|[$€£¥₹₩₽₪]|Rs\.?|CHF|EUR|USD|GBP)"
_NOTE = r"(?: ?\^\S+| ?(?:\([a-z1-9]{1,2}\))+|[*†‡]+)?"
_FIGURE = re.compile(
    rf"[-–−+±<>≤≥~{UNKNOWN}(\[ ]*{_CURRENCY}?[-–−+(\[ ]*[.,]?\d[\d.,:/%‰*†)\] ±–−$€£-]*(?:[a-zA-Z]|bps|pts?)?{_NOTE}"
)
_NO_FIGURE = re.compile(rf"(?i){_CURRENCY}? ?(?:[-–—−‒―]+|n/?[am]|n\.[am]\.?|nil|[*†‡#]+) ?%?")
_YEAR = re.compile(rf"\(?(?:19|20)\d\d(?:[-–/](?:19|20)?\d\d)?[a-zA-Z]?\)?{_NOTE}")
_SIGN = re.compile("[€£₽₪]|CHF|EUR")
_OPENER = re.compile(rf"{_CURRENCY} ?\(?|\( ?{_CURRENCY}?")
_CLOSER = re.compile(r"\)? ?%\)?|\)")
_TRAILING_OPENER = re.compile(r"(?<=\S) ?((?:[A-Z]{1,3}\$|[$€£¥₹]) ?\(?)$")
_AMOUNTS = re.compile(r"[$€£¥₹] ?[\d(—][\d,.)]*(?: [$€£¥₹] ?[\d(—][\d,.)]*)+(?: [$€£¥₹])?")
_LOOSE = re.compile(r"(?:(?<=[$€£¥₹(]) (?=[-–—−(\d.])|(?<=[\d)—]) (?=[)%]))")
_FARTHEST_OPENER = 40  # ems; a lone column of amounts may take half the page
_FARTHEST_CLOSER = 2
_NARROW = dict.fromkeys(" .,:;'ijltfI()[]-/r", 0.56) | dict.fromkeys("%mMW—", 1.65)


@lru_cache(maxsize=4096)
def is_figure(text: str) -> bool:
    """Return whether the text is one number or range, perhaps with a currency, brackets, a unit or a footnote mark."""
    return bool(_FIGURE.fullmatch(text))


def is_year(text: str) -> bool:
    """Return whether the text is a year or a span of years, such as `2031` or `2030/31`."""
    return bool(_YEAR.fullmatch(text))


def is_value(text: str) -> bool:
    """Return whether the text is a figure, or the dash or "n/a" that stands where there is none."""
    return is_figure(text) or bool(_NO_FIGURE.fullmatch(text))


def with_signs_attached(row: Row) -> Row:
    """Return the row with `$`, `(`, `)` and `%` joined to their figures, where they stand in columns of their own."""
    row = [piece for line in row for piece in _amounts(line)] if len(row) > 1 else row
    if len(row) == 1 or not any(line.text[-1] in "$€£¥₹₩₽₪()%.FRDP" for line in row):
        return row
    lines: Row = []
    if _SIGN.fullmatch(row[-1].text) and is_value(row[-2].text):  # as in 12 € | 15 €, the sign follows its figure
        for line in row:
            if lines and _SIGN.fullmatch(line.text) and is_value(lines[-1].text):
                lines[-1] = replace(lines[-1], text=f"{lines[-1].text} {line.text}", x1=line.x1, halves=None)
            else:
                lines.append(line)
        return lines
    for line in _with_openers_freed(row):
        last = lines[-1] if lines else None
        gap = (line.x0 - last.x1) / line.size if last else 0
        if last and _OPENER.fullmatch(last.text) and gap < _FARTHEST_OPENER and _takes_opener(line.text):
            lines[-1] = replace(line, text=last.text + " " * last.text[-1].isalpha() + line.text, x0=last.x0)
            lines[-1].follows_rule, lines[-1].halves = last.follows_rule, None
        elif last and _CLOSER.fullmatch(line.text) and gap < _FARTHEST_CLOSER and _takes_closer(last.text, line):
            lines[-1] = replace(last, text=last.text + line.text, x1=line.x1, halves=None)
        else:
            lines.append(line)
    return lines


def tidied(text: str) -> str:
    """Return a figure without the spaces after its currency sign or inside its brackets, and other text as it is."""
    return _LOOSE.sub("", text) if " " in text and is_value(text) else text


def words_of(line: Line) -> Row:
    """Split the line into words. Spans do not say where each character is, so the places are estimates."""
    if line.halves and line.text == " ".join(half.text for half in line.halves) and line.text.count(" ") < 60:
        return [word for half in line.halves for word in words_of(half)]
    text = line.verbatim if line.verbatim.split() == line.text.split() else line.text
    widths = [1 if line.mono else _NARROW.get(each, 1.25 if each.isupper() else 1) for each in text]
    unit = (line.x1 - line.x0) / sum(widths)
    places = [line.x0 + unit * width for width in accumulate(widths, initial=0)]
    return [
        replace(line, text=word[0], x0=places[word.start()], x1=places[word.end()], halves=None, verbatim="")
        for word in re.finditer(r"\S+", text)
    ]


def _amounts(line: Line) -> Row:
    """Split a line of several amounts, such as `$ 4,106 $ 1,271`, into one line for each."""
    if not _AMOUNTS.fullmatch(line.text):
        return [line]
    amounts: Row = []
    for word in words_of(line):
        if word.text[0] in "$€£¥₹":
            amounts.append(word)
        else:
            amounts[-1] = replace(amounts[-1], text=amounts[-1].text + word.text, x1=word.x1)
    return amounts


def _takes_opener(text: str) -> bool:
    """Return whether the text starts with a figure that has no currency sign yet."""
    first = text.split()[0]
    return is_value(first) and not _OPENER.match(first.lstrip("("))


def _takes_closer(text: str, closer: Line) -> bool:
    """Return whether a `)` or `%` belongs to the text before it. After a year or a word, `%` heads a column."""
    last = text.split()[-1]
    return is_value(last) and not is_year(last) and not last.endswith("%") and not closer.follows_rule


def _with_openers_freed(row: Row) -> Row:
    """Cut off a currency sign that ends a line, where it stands so close to one figure and belongs to the next."""
    lines = []
    for line, following in zip(row, [*row[1:], None], strict=True):
        found = _TRAILING_OPENER.search(line.text)
        # In 12 € | 15 € the sign follows its figure, as it then does at the row's end.
        if found and following and _takes_opener(following.text) and not _TRAILING_OPENER.search(row[-1].text):
            start = max(line.x1 - 0.55 * line.size * len(found[1]), line.x0)
            end = line.halves[0].x1 if line.halves and line.halves[1].text == found[1] else start - 0.3 * line.size
            lines.append(replace(line, text=line.text[: found.start()], x1=max(end, line.x0 + 1), halves=None))
            lines.append(replace(line, text=found[1], x0=start, halves=None, follows_rule=False))
        else:
            lines.append(line)
    return lines
