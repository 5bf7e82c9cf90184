"""Word's footnotes and endnotes, numbered in the order in which the text refers to them."""

from tidemill.data.documents.readers.archive import Element, local_name
from tidemill.data.documents.readers.docx.numbering import NUMERALS
from tidemill.data.documents.readers.docx.styles import W, value_of
from tidemill.data.documents.readers.numerals import numeral
from tidemill.data.documents.readers.office.package import Part, integer, is_true

_USUAL_NUMERALS = {"footnote": "decimal", "endnote": "lowerRoman"}


class Notes:
    """Gives each reference its mark, and keeps the note until it is written."""

    def __init__(self, document: Part) -> None:
        self.waiting: list[tuple[str, Element, Part]] = []
        """The mark, the content and the part of each note that was referred to and is not written yet."""
        self._notes: dict[tuple[str, str], tuple[Element, Part]] = {}
        self._next_number: dict[str, int] = {}
        self._numerals: dict[str, str] = {}
        for kind, usual in _USUAL_NUMERALS.items():
            if part := document.related(f"{kind}s"):
                self._notes |= {(kind, note.get(f"{W}id")): (note, part) for note in part.root}
            rules = document.root.find(f"{W}body/{W}sectPr/{W}{kind}Pr")
            self._next_number[kind] = integer(value_of(rules, "numStart"), 1)
            self._numerals[kind] = NUMERALS.get(value_of(rules, "numFmt") or usual, "1")

    def refer_to(self, reference: Element) -> str:
        """Return the mark of a reference, or nothing if the author typed a mark of their own after it."""
        kind, mark = local_name(reference).removesuffix("Reference"), ""
        if not is_true(reference.get(f"{W}customMarkFollows")):
            mark = numeral(self._next_number[kind], self._numerals[kind])
            self._next_number[kind] += 1
        if note := self._notes.pop((kind, reference.get(f"{W}id")), None):
            self.waiting.append((mark, *note))
        return mark
