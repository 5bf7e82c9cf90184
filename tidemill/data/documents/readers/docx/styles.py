"""What a Word style, or formatting applied directly, says about a paragraph or a run."""

import re
from typing import Any

from tidemill.data.documents.readers.archive import Element
from tidemill.data.documents.readers.office.package import Part, integer

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
VAL = f"{W}val"

Properties = dict[str, Any]
"""Those that matter to the text: `hidden`, `struck`, `bold`, `shift`, `font`, `heading`, `code`, `list` and `level`."""

_SWITCHES = {f"{W}vanish": "hidden", f"{W}strike": "struck", f"{W}dstrike": "struck", f"{W}b": "bold"}
_SHIFTS = {"superscript": "^", "subscript": "_"}
_HEADING = re.compile(r"heading ?([1-9])")
_CODE = re.compile(r"(?:source ?)?code(?: ?(?:block|sample|listing|snippet))?|html preformatted|preformatted text")
_BODY_LEVEL = 9


class Styles:
    """A document's styles, each with all that it inherits."""

    def __init__(self, part: Part | None) -> None:
        elements = part.root.findall(f"{W}style") if part else []
        self._elements = {each.get(f"{W}styleId"): each for each in elements}
        self._resolved: dict[str | None, Properties] = {}

    def __getitem__(self, id: str | None) -> Properties:
        if id not in self._resolved:
            self._resolved[id] = {}  # so that a style that is based on itself comes to an end
            if id and (style := self._elements.get(id)) is not None:
                own = run_properties(style.find(f"{W}rPr")) | paragraph_properties(style.find(f"{W}pPr"))
                self._resolved[id] = self[value_of(style, "basedOn")] | own | _by_name(value_of(style, "name") or "")
            elif id:
                self._resolved[id] = _by_name(id)
        return self._resolved[id]


def value_of(parent: Element | None, name: str) -> str | None:
    """Return the `val` of the child with that name, if there is one."""
    child = None if parent is None else parent.find(W + name)
    return None if child is None else str(child.get(VAL, ""))


def is_on(switch: Element | None) -> bool:
    """Whether an element such as `<w:b/>` is there and not turned off."""
    return switch is not None and switch.get(VAL) not in ("0", "false", "off")


def run_properties(element: Element | None) -> Properties:
    """Return what an `rPr` element sets, and under `style` the character style that it names."""
    found: Properties = {}
    for child in () if element is None else element:
        tag = child.tag
        if name := _SWITCHES.get(tag):
            found[name] = found.get(name) or is_on(child)
        elif tag == f"{W}vertAlign":
            found["shift"] = _SHIFTS.get(child.get(VAL), "")
        elif tag == f"{W}rFonts" and (font := child.get(f"{W}ascii")):
            found["font"] = font
        elif tag == f"{W}rStyle":
            found["style"] = child.get(VAL)
    return found


def paragraph_properties(element: Element | None) -> Properties:
    """Return the outline level and the list that a `pPr` element sets."""
    found: Properties = {}
    if (outline := value_of(element, "outlineLvl")) is not None:
        found["heading"] = level + 1 if (level := integer(outline)) < _BODY_LEVEL else None
    if element is not None and (numbering := element.find(f"{W}numPr")) is not None:
        if (list_id := value_of(numbering, "numId")) is not None:
            found["list"] = list_id
        if (depth := value_of(numbering, "ilvl")) is not None:
            found["level"] = integer(depth)
    return found


def _by_name(name: str) -> Properties:
    """Word stores the names of its own styles in English, whatever language it shows them in."""
    name = name.lower()
    if found := _HEADING.fullmatch(name):
        return {"heading": int(found[1])}
    if name in ("title", "subtitle"):
        return {"heading": 0 if name == "title" else None}
    return {"code": True} if _CODE.fullmatch(name) else {}
