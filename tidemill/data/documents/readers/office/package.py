"""The parts of an Office Open XML file, and the relationships between them."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.archive import Archive, Element, open_archive, parse_xml
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.writer import Writer

RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_STRICT_NAMESPACE = re.compile(rb'(?<=["\'])http://purl\.oclc\.org/ooxml/(\w+)/')


class Part:
    """One XML file of the package."""

    def __init__(self, archive: Archive, name: str) -> None:
        self.archive, self.name = archive, name

    @cached_property
    def root(self) -> Element:
        """Its root element. The namespaces of Strict Open XML are given as the usual ones."""
        data = self.archive.read(self.name)
        if b"purl.oclc.org/ooxml" in data:
            data = _STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", data)
        return parse_xml(data)

    def stream(self, *tags: str) -> Iterator[Element]:
        """Yield its elements that have these tags, without holding the whole part."""
        return self.archive.stream(self.name, *tags)

    def by_id(self, id: str | None) -> "Part | None":
        """Return the part that one of its relationships points to, if that is in the package."""
        return Part(self.archive, self._relationships[id][1]) if id in self._relationships else None

    def all_related(self, kind: str) -> list["Part"]:
        """Return the parts that it is related to in one way, such as `styles` or `notesSlide`."""
        return [Part(self.archive, name) for each, name in self._relationships.values() if each == kind]

    def related(self, kind: str) -> "Part | None":
        return next(iter(self.all_related(kind)), None)

    @cached_property
    def _relationships(self) -> dict[str | None, tuple[str, str]]:
        """The kind and the target of each, by its id. One that points outside the file is never followed."""
        folder, name = posixpath.split(self.name)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) not in self.archive:
            return {}
        found = {}
        for each in parse_xml(self.archive.read(listing)):
            target = self.archive.resolve(self.name, each.get("Target", ""))
            if each.get("TargetMode") != "External" and target in self.archive:
                found[each.get("Id")] = each.get("Type", "").rpartition("/")[2], target
        return found


@contextmanager
def open_package(request: Request, format: str) -> Iterator[Part]:
    """Open an Office file at its main part: the document, the presentation or the workbook."""
    with open_archive(request, format) as archive:
        if not (main := Part(archive, "").related("officeDocument")):
            reason = "damaged" if archive.formats else "wrong_extension"
            raise Rejected(reason, f"it is a ZIP archive without the main part of a .{format} file")
        if not main.name.endswith(".xml"):
            raise Rejected("wrong_extension", f"it is one of Office's binary formats: save it as .{format}")
        yield main


def extraction_with_properties(writer: Writer, main: Part) -> Extraction:
    """Return what was written, with the title and the date that the package states."""
    if not (core := Part(main.archive, "").related("core-properties")):
        return writer.extraction()
    modified = core.root.findtext("{*}modified") or core.root.findtext("{*}created") or ""
    return writer.extraction(core.root.findtext("{*}title") or "", modified)


def integer(text: str | None, default: int = 0) -> int:
    """Return an attribute's whole number, or the default if it is absent or no number."""
    try:
        return int(text) if text else default
    except ValueError:
        return default


def is_true(text: str | None) -> bool:
    """Return an attribute's truth value, which is false where it is absent."""
    return text in ("1", "true", "on")
