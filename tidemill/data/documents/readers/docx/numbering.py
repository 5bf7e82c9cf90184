"""The numbers that Word shows before list items and headings. The file holds only the rules for counting."""

import re
from typing import NamedTuple

from tidemill.data.documents.readers.archive import Element
from tidemill.data.documents.readers.docx.styles import Styles, W, is_on, value_of
from tidemill.data.documents.readers.notation import EMPTY_BOX, TICKED_BOX
from tidemill.data.documents.readers.numerals import numeral
from tidemill.data.documents.readers.office.package import Part, integer

NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}
_PLACEHOLDER = re.compile(r"%([1-9])")


class _Level(NamedTuple):
    """How one level of a list is counted and shown."""

    start: int
    format: str
    pattern: str
    """Such as `%1.%2)`, where `%1` is the count of the first level."""
    restarts_below: int
    """An item at a level below this one makes it start again."""
    in_digits: bool
    """Legal numbering, in which the outer levels lose their letters and Roman numerals."""
    style: str | None


class Numbering:
    """Counts the items of a document's lists. Lists that share a definition also share their counts."""

    def __init__(self, part: Part | None, styles: Styles) -> None:
        elements = list(part.root) if part else []
        self._definitions = {each.get(f"{W}abstractNumId"): each for each in elements if each.tag == f"{W}abstractNum"}
        self._lists = {each.get(f"{W}numId"): each for each in elements if each.tag == f"{W}num"}
        self._styles = styles
        self._rules: dict[str, tuple[str | None, dict[int, _Level], set[int]]] = {}
        self._counts: dict[str | None, dict[int, int]] = {}

    def count(self, list_id: str, depth: int | None, style: str | None) -> tuple[int, str]:
        """Count one more item, and return its depth and its marker: `-` for a bullet, and nothing if it shows none."""
        if list_id not in self._lists:
            return 0, ""
        if list_id not in self._rules:
            self._rules[list_id] = self._read_rules(self._lists[list_id])
        definition, levels, restarted = self._rules[list_id]
        if depth is None:
            depth = next((at for at, level in levels.items() if style and level.style == style), 0)
        if not (level := levels.get(depth)):
            return depth, "-"
        counts = self._counts.setdefault(definition, {})
        counts[depth] = counts[depth] + 1 if depth in counts and depth not in restarted else level.start
        restarted.discard(depth)
        for other, rule in levels.items():
            if other < depth:
                counts.setdefault(other, rule.start)
            elif other > depth < rule.restarts_below:
                counts.pop(other, None)
        return depth, _marker(level, levels, counts)

    def _read_rules(self, instance: Element) -> tuple[str | None, dict[int, _Level], set[int]]:
        """Return a list's definition, its levels, and those that start again at the list's first item."""
        id = value_of(instance, "abstractNumId")
        if link := value_of(self._definitions.get(id), "numStyleLink"):
            id = value_of(self._lists.get(self._styles[link].get("list")), "abstractNumId")
        own = self._definitions[id].findall(f"{W}lvl") if id in self._definitions else []
        elements = [*own, *instance.iterfind(f"{W}lvlOverride/{W}lvl")]
        levels = {integer(each.get(f"{W}ilvl")): _level(each) for each in elements}
        restarted = set()
        for override in instance.iterfind(f"{W}lvlOverride"):
            depth, start = integer(override.get(f"{W}ilvl")), value_of(override, "startOverride")
            if start is not None and depth in levels:
                levels[depth] = levels[depth]._replace(start=integer(start))
                restarted.add(depth)
        return id, levels, restarted


def _level(element: Element) -> _Level:
    return _Level(
        start=integer(value_of(element, "start")),
        format=value_of(element, "numFmt") or "decimal",
        pattern=value_of(element, "lvlText") or "",
        restarts_below=integer(value_of(element, "lvlRestart"), integer(element.get(f"{W}ilvl"))),
        in_digits=is_on(element.find(f"{W}isLgl")),
        style=value_of(element, "pStyle"),
    )


def _marker(level: _Level, levels: dict[int, _Level], counts: dict[int, int]) -> str:
    if level.format == "bullet":
        is_box = level.pattern in (EMPTY_BOX, TICKED_BOX)
        return level.pattern if is_box else "-" * bool(level.pattern.strip())

    def count(placeholder: re.Match[str]) -> str:
        depth = int(placeholder[1]) - 1
        if depth not in counts or depth not in levels or levels[depth].format in ("none", "bullet"):
            return ""
        return numeral(counts[depth], "1" if level.in_digits else NUMERALS.get(levels[depth].format, "1"))

    return _PLACEHOLDER.sub(count, level.pattern).strip()
