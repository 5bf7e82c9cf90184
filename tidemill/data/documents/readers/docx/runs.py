"""The text within Word's paragraphs: runs, fields, tracked changes, and the marks of footnotes and pages."""

from dataclasses import dataclass, field

from tidemill.data.documents.readers.archive import Element, local_name
from tidemill.data.documents.readers.blocks import Run
from tidemill.data.documents.readers.docx.notes import Notes
from tidemill.data.documents.readers.docx.styles import VAL, Properties, Styles, W, is_on, run_properties, value_of
from tidemill.data.documents.readers.notation import EMPTY_BOX, PAGE_TURN, TICKED_BOX, UNKNOWN
from tidemill.data.documents.readers.office.drawings import chosen_content
from tidemill.data.documents.readers.office.equations import equation_text
from tidemill.data.documents.readers.office.package import integer
from tidemill.data.documents.readers.office.symbols import spelt
from tidemill.data.documents.readers.writer import Writer

_CHARACTERS = {"tab": "\t", "ptab": "\t", "cr": "\n", "br": "\n", "noBreakHyphen": "-"}


@dataclass
class Content:
    """What one paragraph holds."""

    runs: list[Run] = field(default_factory=list)
    drawings: list[Element] = field(default_factory=list)
    """The text boxes, charts and pictures that are anchored in it."""
    is_bold: bool = True
    """All of its words are."""


class RunReader:
    """Reads paragraphs in their order, since a field may begin in one and end in another."""

    def __init__(self, styles: Styles, notes: Notes, writer: Writer) -> None:
        self._styles, self._notes, self._writer = styles, notes, writer
        self._fields: list[bool] = []
        """For each field that is open, whether its instruction, which is not shown, is still going on."""
        self._at_top_of_page = True

    def read(self, parent: Element, inherited: Properties, content: Content) -> None:
        """Add the runs below an element to the content. `inherited` are the properties of the paragraph's style."""
        for child in parent:
            match local_name(child):
                case "r":
                    self._run(child, inherited, content)
                case "del" | "moveFrom":
                    self._writer.remove("tracked_deletion", all_text(child))
                case "oMath" | "oMathPara":
                    self._add(equation_text(child), {}, content)
                case "sdt" if child.find(f"{W}sdtPr/{W}showingPlcHdr") is not None:
                    self._writer.remove("placeholder", all_text(child))
                case "AlternateContent":
                    self.read(chosen_content(child), inherited, content)
                case "pPr" | "sdtPr" | "sdtEndPr":
                    pass
                case _:  # links, insertions, simple fields, content controls
                    self.read(child, inherited, content)

    def start_paragraph(self) -> None:
        """End the instructions of open fields, so that a field that is never closed hides no more than its line."""
        self._fields = [False] * len(self._fields)

    def turn_page(self, content: Content) -> None:
        """Start a page. Word marks the same turn twice where a break causes it, so one at the top does not count."""
        if not self._at_top_of_page:
            content.runs.append(Run(PAGE_TURN))
        self._at_top_of_page = True

    def _run(self, run: Element, inherited: Properties, content: Content) -> None:
        properties = inherited
        for child in _parts_of(run):
            match name := local_name(child):
                case "t":
                    self._add(child.text or "", properties, content)
                case "rPr":
                    own = run_properties(child)
                    properties = inherited | self._styles[own.get("style")] | own
                case "lastRenderedPageBreak":
                    self.turn_page(content)
                case "br" if child.get(f"{W}type") == "page":
                    content.runs.append(Run(" "))
                    self.turn_page(content)
                case "sym":
                    self._add(_symbol(child), properties | {"font": ""}, content)
                case "fldChar":
                    self._field_mark(child, properties, content)
                case "footnoteReference" | "endnoteReference" if not properties.get("hidden"):
                    self._add_note_mark(self._notes.refer_to(child), content)
                case "drawing" | "pict" | "object" if not properties.get("hidden"):
                    content.drawings.append(child)
                case "ruby":
                    self.read(child.iterfind(f"{W}rubyBase"), inherited, content)
                    self._writer.remove("ruby", all_text(child))
                case _ if name in _CHARACTERS:
                    self._add(_CHARACTERS[name], properties, content)

    def _add(self, text: str, properties: Properties, content: Content) -> None:
        if not text or any(self._fields):
            return
        if properties.get("hidden") or properties.get("struck"):
            if not text.isspace():
                self._writer.remove("hidden_text" if properties.get("hidden") else "struck_text", text)
            return
        if not text.isspace():
            self._at_top_of_page = False
            content.is_bold = content.is_bold and properties.get("bold", False)
        font = properties.get("font")
        content.runs.append(Run(spelt(text, font) if font else text, properties.get("shift", "")))

    def _add_note_mark(self, mark: str, content: Content) -> None:
        """A comma keeps the mark from running into a superscript before it: notes 1 and 2 are not note 12."""
        last = content.runs[-1] if content.runs else Run("")
        if mark:
            content.runs.append(Run(f",{mark}" if last.shift == "^" and last.text[-1].isalnum() else mark, "^"))

    def _field_mark(self, mark: Element, properties: Properties, content: Content) -> None:
        kind = mark.get(f"{W}fldCharType")
        if kind == "begin":
            self._add(_form_value(mark), properties | {"font": ""}, content)
            self._fields.append(True)
        elif self._fields:
            self._fields[-1:] = [False] if kind == "separate" else []


def all_text(element: Element) -> str:
    """Return all the text below an element, for the record of what was left out."""
    return "".join(each.text or "" for each in element.iter(f"{W}t", f"{W}delText"))


def _parts_of(run: Element) -> list[Element]:
    """Of alternatives, a drawing is read in its newer form, and anything else, such as an emoji, in its plain one."""
    parts = []
    for child in run:
        if not child.tag.endswith("}AlternateContent"):
            parts.append(child)
        elif len(child):
            parts += child[0] if child[0].find(f"{W}drawing") is not None else child[-1]
    return parts


def _symbol(element: Element) -> str:
    try:
        character = chr(int(element.get(f"{W}char", ""), 16))
    except (ValueError, OverflowError):
        return UNKNOWN
    return spelt(character, element.get(f"{W}font", ""))


def _form_value(mark: Element) -> str:
    """Return what a check box or a drop-down list shows. Other fields keep their result as ordinary runs."""
    if (box := mark.find(f"{W}ffData/{W}checkBox")) is not None:
        state = next((each for name in ("checked", "default") for each in box.iterfind(W + name)), None)
        return TICKED_BOX if is_on(state) else EMPTY_BOX
    if (choices := mark.find(f"{W}ffData/{W}ddList")) is not None:
        chosen = integer(value_of(choices, "result") or value_of(choices, "default"))
        return "".join(each.get(VAL, "") for each in choices.findall(f"{W}listEntry")[chosen : chosen + 1])
    return ""
