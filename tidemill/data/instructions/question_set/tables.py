"""Questions on a table's cells, which name the row, the column and the document, and answers with their unit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from random import Random

import regex

from tidemill.data.instructions.question_set.prose import Asked
from tidemill.data.search_passages import Passage

_BORDER = regex.compile(r"(?<!\\)\|")
_NOTE_MARK = regex.compile(r"\^\([^()]*\)|\^\w|\s*\((?:\w|\d\d|Note [^()]*)\)|\*+|:$")
_SCALE = regex.compile(r"(?i)\b(thousand|million|billion)s\b")
_UNITS = regex.compile(r"(?i)\s*\([^()]*\b(?:thousands|millions|billions|unaudited)\b[^()]*\)")
_HAS_OWN_UNIT = regex.compile(r"(?i)\bper\b|%|percent|ratio\b|\brate\b|margin|shares|number|EPS|basic|diluted|years")
_FIGURE = regex.compile(r"(?P<currency>\p{Sc}?) ?(?P<minus>[(−-]?)(?P<digits>\d[\d,]*(?:\.\d+)?)\)?(?P<percent> ?%?)")
_YEAR = regex.compile(r"\b(?:19|20)\d\d\b")
_DAY = rf"\p{{Lu}}\p{{Ll}}+\.? \d\d?,? {_YEAR.pattern}"
_SPAN = regex.compile(rf"(?i:(?:for the )?((?:[\w-]+ ){{0,2}}(?:weeks|months|quarter|year)s? ended)) ({_DAY})")
_SAYS_NOTHING_ALONE = regex.compile(rf"(?i)(?:totals?|others?|net|all other|subtotal|other, net|{_DAY}|\w+ \d\d?)")
_LONGEST_LABEL, _LONGEST_COLUMN, _LONGEST_NAME, _LONGEST_VALUE = 12, 8, 8, 6
_ON_A_PERIOD = (
    "What did {name} report for {row} {column}?",
    "How much was {row} {column}, according to {name}?",
    "What was the figure for {row} {column} in {name}?",
    "According to {name}, what was {row} {column}?",
    "What was {row} for {name} {column}?",
    "What was {owner} {row} {column}?",
    "{Column}, what was {owner} {row}?",
)
_ON_A_PROPERTY = (
    "According to {name}, what is the {column} for {row}?",
    "What {column} does {name} give for {row}?",
    "What is the {column} of {row}, according to {name}?",
)
_WORKED_OUT = {
    "difference": "By how much did {row} change from {first} to {second}, according to {name}?",
    "sum": "What is the sum of {row} in {first} and {second}, according to {name}?",
}
_CELLS_OF_A_ROW, _WORKED_OUT_SHARE = 2, 0.12


@dataclass(frozen=True)
class _Column:
    """A column that a question can name."""

    position: int
    wordings: Sequence[str]
    """The ways to name it. Those of a period begin with their preposition, as in "in 2019"."""
    year: str
    """Its year, if no other column has that."""
    is_period: bool
    scale: str


def questions_on_table(passage: Passage, title: str, rng: Random) -> Iterator[Asked]:
    """Yield questions on the cells of each row that its label tells from the others, and for some a sum or a change."""
    *caption, header, _ = passage.table_head.split("\n")
    name = " ".join(regex.split(r"[,;:(] ", title)[0].split()[:_LONGEST_NAME])
    headings = _cells(header)
    columns = _columns(headings, _scale_in(header) or _scale_in(" ".join(caption)))
    owner = f"{name}’" if name.endswith("s") else f"{name}’s"
    for label, line in _labelled_rows(passage):
        cells = _cells(line)
        values = [(each, _value(cells[each.position], label, each)) for each in columns if len(cells) == len(headings)]
        values = [(column, value) for column, value in values if name and value and value not in headings]
        for column, value in rng.sample(values, min(len(values), _CELLS_OF_A_ROW)):
            wording = rng.choice(column.wordings)
            template = rng.choice(_ON_A_PERIOD if column.is_period else _ON_A_PROPERTY)
            named = {"column": wording, "Column": wording[0].upper() + wording[1:], "name": name, "owner": owner}
            yield Asked(template.format(row=label, **named), value, line, "cell")
        if values and rng.random() < _WORKED_OUT_SHARE:
            yield from _worked_out(label, name, line, [each for each, _ in values], rng)


def _worked_out(label: str, name: str, line: str, columns: Sequence[_Column], rng: Random) -> Iterator[Asked]:
    """Yield a question on the sum or the difference of two years' figures, whose answer shows the calculation."""
    figures = [(each, _FIGURE.fullmatch(_cells(line)[each.position])) for each in columns if each.year]
    plain = [(each, found["digits"]) for each, found in figures if found and not (found["minus"] or found["percent"])]
    if pairs := list(pairwise(sorted(plain, key=lambda each: each[0].year))):
        (first, old), (second, new) = rng.choice(pairs)
        kind, before, after = rng.choice(list(_WORKED_OUT)), *(Decimal(each.replace(",", "")) for each in (old, new))
        working = f"{old} + {new} = {before + after:,}" if kind == "sum" else f"{new} - {old} = {after - before:,}"
        question = _WORKED_OUT[kind].format(row=label, first=first.year, second=second.year, name=name)
        yield Asked(question, f"{working} {_scale_of(new, label, second)}".strip(), line, kind)


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in _BORDER.split(line.strip())[1:-1]]


def _columns(headings: Sequence[str], scale: str) -> list[_Column]:
    names = [" ".join(_NOTE_MARK.sub("", _UNITS.sub("", heading)).split()) for heading in headings]
    years, columns = Counter(year for name in names[1:] for year in set(_YEAR.findall(name))), []
    for position, name in enumerate(names):
        if (
            not position
            or names.count(name) > 1
            or "," in regex.sub(_DAY, "", name)
            or not 0 < len(name.split()) <= _LONGEST_COLUMN
        ):
            continue
        found = _YEAR.findall(name)
        year, period = found[0] if len(found) == 1 and years[found[0]] == 1 else "", _as_period(name)
        if period:
            columns.append(_Column(position, [period, *([f"in {year}"] if year else [])], year, True, scale))
        elif not found and regex.search(r"\p{L}{3}", name) and not regex.search(r"(?i)change|ended|\bvs\b|%", name):
            columns.append(_Column(position, [_in_a_sentence(name)], "", False, _scale_in(headings[position])))
    return columns


def _as_period(heading: str) -> str:
    """Return a column's heading as the words that say when, or nothing if it says more than that."""
    if found := regex.fullmatch(
        rf"(?i)(?:(?:fiscal|years? ended|as of|at) )?(?:\w+ \d\d?,? )?({_YEAR.pattern})", heading
    ):
        day = regex.fullmatch(rf"(?i:as of |at )?({_DAY})", heading)
        return f"as of {day[1]}" if day else f"in {found[1]}"
    span = _SPAN.fullmatch(heading)
    return f"in the {span[1].lower()} {span[2]}" if span else ""


def _labelled_rows(passage: Passage) -> Iterator[tuple[str, str]]:
    """Yield each row whose label is unlike the others', as a question would name it, and its line."""
    lines = [line for line in passage.body.split("\n") if line.startswith("|") and len(_cells(line)) > 1]
    labels = [" ".join(_NOTE_MARK.sub("", _cells(line)[0]).split()) for line in lines]
    subject = _NOTE_MARK.sub("", passage.headings.rpartition(" > ")[2])
    for label, line in zip(labels, lines, strict=True):
        is_name = regex.match(r"\p{L}", label) and len(label.split()) <= _LONGEST_LABEL and not _YEAR.search(label)
        if is_name and labels.count(label) == 1 and not _SAYS_NOTHING_ALONE.fullmatch(label):
            needs_subject = len(label.split()) == 1 and 0 < len(subject.split()) <= _LONGEST_COLUMN
            yield f'{label} under "{subject}"' if needs_subject else _in_a_sentence(label), line


def _value(cell: str, label: str, column: _Column) -> str:
    """Return a cell as an answer, or nothing if it is empty or no short value."""
    if figure := _FIGURE.fullmatch(cell):
        return cell if figure["percent"] else f"{cell} {_scale_of(figure['digits'], label, column)}".strip()
    is_short = regex.search(r"[\p{L}\d]", cell) and len(cell.split()) <= _LONGEST_VALUE and len(cell) > 2
    return cell if is_short and not column.is_period and cell.lower() not in ("n/a", "n/m") else ""


def _scale_of(digits: str, label: str, column: _Column) -> str:
    """Return the table's "million" if it surely applies. It does not to a rate, or to an amount for each share."""
    return "" if _HAS_OWN_UNIT.search(label) or regex.search(r"\.\d\d", digits) else column.scale


def _scale_in(text: str) -> str:
    found = _SCALE.search(text)
    return found[1].lower() if found else ""


def _in_a_sentence(label: str) -> str:
    """Return a label with a small first letter, unless it seems to be a name."""
    first, *others = label.split()
    is_name = not first.istitle() or not others or any(word.istitle() for word in others) or not first.isalpha()
    return label if is_name else label[0].lower() + label[1:]
