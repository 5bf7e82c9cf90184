"""The PowerPoint reader: a page for each slide, with its shapes in the order of reading and the speaker's notes."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from tidemill.data.documents.readers.archive import Element, local_name
from tidemill.data.documents.readers.blocks import Block, flattened
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.office.drawings import DRAWING, chosen_content, graphic_blocks, text_blocks
from tidemill.data.documents.readers.office.package import (
    RELATIONSHIP,
    Part,
    extraction_with_properties,
    integer,
    is_true,
    open_package,
)
from tidemill.data.documents.readers.writer import Writer

P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
_SHAPES = f"{P}cSld/{P}spTree/*"
_TITLE_LEVELS = {"ctrTitle": 1, "title": 2}
_FURNITURE = {"ftr": "running_footer", "dt": "running_footer", "hdr": "running_header", "sldNum": "page_number"}

Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""


class _Shape(NamedTuple):
    """A shape, or a group of them, that has text."""

    box: Box | None
    blocks: list[Block]


def read_pptx(request: Request) -> Extraction:
    """Read a presentation. A hidden slide keeps its number, so that page 4 is the slide that PowerPoint calls 4."""
    writer = Writer(request.settings.max_pages, paginate=False)
    with open_package(request, "pptx") as presentation:
        slides = _Slides(presentation, writer)
        for at, entry in enumerate(presentation.root.iterfind(f"{P}sldIdLst/{P}sldId")):
            if at:
                writer.new_page()
            if not (slide := presentation.by_id(entry.get(f"{RELATIONSHIP}id"))):
                writer.leave_out_page("the slide is missing from the file")
            elif not is_true(slide.root.get("show", "1")):
                writer.remove("hidden_slide", _all_text(slide.root))
            else:
                writer.write(slides.blocks(slide))
        return extraction_with_properties(writer, presentation)


class _Slides:
    """Reads the slides of one presentation, each with the layout and the master that it draws on."""

    def __init__(self, presentation: Part, writer: Writer) -> None:
        self._writer = writer
        size = presentation.root.find(f"{P}sldSz")
        self._size = None if size is None else (integer(size.get("cx")), integer(size.get("cy")))
        self._templates: dict[str, Part] = {}

    def blocks(self, slide: Part) -> Iterator[Block]:
        layout = self._template(slide, "slideLayout")
        templates = list(filter(None, (layout, layout and self._template(layout, "slideMaster"))))
        yield from _in_reading_order(list(self._shapes(slide.root.iterfind(_SHAPES), slide, templates, self._size)))
        for notes in slide.all_related("notesSlide"):
            shapes = (each for each in notes.root.iter(f"{P}sp") if _kind(each) not in _FURNITURE)
            if text := flattened(block for each in shapes for block in text_blocks(_text(each), self._writer)):
                yield Block("paragraph", f"Notes: {text}")
        for part in slide.all_related("comments"):
            for comment in part.root:
                self._writer.remove("comment", " ".join(comment.itertext()))

    def _template(self, part: Part, kind: str) -> Part | None:
        """Return a slide's layout or a layout's master. Each is parsed once, and its own text counted once."""
        if not (template := part.related(kind)):
            return None
        if template.name not in self._templates:
            self._templates[template.name] = template
            for text in filter(None, map(_all_text, template.root.iterfind(_SHAPES))):
                self._writer.remove("master_text", text)
        return self._templates[template.name]

    def _shapes(
        self, elements: Iterable[Element], slide: Part, templates: list[Part], size: tuple[int, int] | None
    ) -> Iterator[_Shape]:
        """Yield those that show. `size` is the slide's, or None within a group, which has its own coordinates."""
        for element in elements:
            if local_name(element) == "AlternateContent":
                yield from self._shapes(chosen_content(element), slide, templates, size)
                continue
            lineage = [element, *_placeholders_behind(element, templates)]
            box = next(filter(None, map(_box, lineage)), None)
            if any(is_true(each.get("hidden")) for each in element.iterfind(f"*/{P}cNvPr")):
                self._leave_out("hidden_shape", element)
            elif box and size and (box[2] < 0 or box[3] < 0 or box[0] > size[0] or box[1] > size[1]):
                self._leave_out("off_slide", element)
            elif reason := _FURNITURE.get(_kind(element)):
                self._leave_out(reason, element)
            elif blocks := self._content(lineage, slide, templates):
                yield _Shape(box, blocks)

    def _content(self, lineage: list[Element], slide: Part, templates: list[Part]) -> list[Block]:
        shape = lineage[0]
        match local_name(shape):
            case "grpSp":
                return list(_in_reading_order(list(self._shapes(shape, slide, templates, None))))
            case "graphicFrame":
                graphics = shape.iterfind(f"{DRAWING}graphic/{DRAWING}graphicData")
                return [block for each in graphics for block in graphic_blocks(each, slide, self._writer)]
            case "pic":
                self._writer.remove("picture")
            case "sp" if level := _TITLE_LEVELS.get(_kind(shape)):
                title = " ".join(block.text for block in text_blocks(_text(shape), self._writer))
                return [Block("heading", title, level)] if title else []
            case "sp":
                styles = [style for each in lineage[1:] for style in each.iterfind(f"{P}txBody/{DRAWING}lstStyle")]
                if _kind(shape) and _kind(shape) != "subTitle":
                    styles += [style for each in templates for style in each.root.iterfind(f"{P}txStyles/{P}bodyStyle")]
                return list(text_blocks(_text(shape), self._writer, styles))
        return []

    def _leave_out(self, reason: str, shape: Element) -> None:
        if text := _all_text(shape):
            self._writer.remove(reason, text)


def _in_reading_order(shapes: list[_Shape]) -> Iterator[Block]:
    """Yield the title, then the shapes by their places, then those that have no place."""
    titles = [each for each in shapes if each.blocks[0].kind == "heading"]
    others = [each for each in shapes if each.blocks[0].kind != "heading"]
    placed = _by_place([(each.box, each) for each in others if each.box])
    for shape in [*titles, *placed, *(each for each in others if not each.box)]:
        yield from shape.blocks


def _by_place(shapes: list[tuple[Box, _Shape]]) -> list[_Shape]:
    """Divide the shapes at the widest empty strip, across or down, again and again (the XY cut)."""
    cuts = []
    for start, end in ((1, 3), (0, 2)):
        ordered = sorted(shapes, key=lambda each: each[0][start])
        reach = accumulate((box[end] for box, _ in ordered), max)
        gaps = [box[start] - edge for (box, _), edge in zip(ordered[1:], reach, strict=False)]
        if gaps and (widest := max(gaps)) >= 0:
            cuts.append((widest, ordered, [at + 1 for at, gap in enumerate(gaps) if gap >= 0.9 * widest]))
    if not cuts:
        return [shape for _, shape in sorted(shapes, key=lambda each: (each[0][1], each[0][0]))]
    _, ordered, places = max(cuts, key=lambda cut: cut[0])
    parts = (ordered[first:last] for first, last in zip([0, *places], [*places, len(ordered)], strict=True))
    return [shape for part in parts for shape in _by_place(part)]


def _placeholder(shape: Element) -> Element | None:
    return shape.find(f"*/{P}nvPr/{P}ph")


def _kind(shape: Element) -> str:
    """Return the type of the placeholder that a shape fills, such as `title` or `body`, or nothing."""
    placeholder = _placeholder(shape)
    return "" if placeholder is None else str(placeholder.get("type", "body"))


def _placeholders_behind(shape: Element, templates: list[Part]) -> Iterator[Element]:
    """Yield the shapes that it inherits from: the layout's with the same index, and the master's of the same type."""
    if (own := _placeholder(shape)) is None:
        return
    for template in templates:
        by_index = local_name(template.root) == "sldLayout"
        for other in template.root.iterfind(f"{_SHAPES}/*/{P}nvPr/{P}ph"):
            key, default = ("idx", "0") if by_index else ("type", "body")
            if other.get(key, default) == own.get(key, default):
                yield other.getparent().getparent().getparent()
                break


def _box(shape: Element) -> Box | None:
    for transform in [*shape.iterfind(f"{P}xfrm"), *shape.iterfind(f"*/{DRAWING}xfrm")]:
        for corner, size in zip(transform.iterfind(f"{DRAWING}off"), transform.iterfind(f"{DRAWING}ext"), strict=False):
            left, top = integer(corner.get("x")), integer(corner.get("y"))
            return left, top, left + integer(size.get("cx")), top + integer(size.get("cy"))
    return None


def _text(shape: Element) -> Element | None:
    return shape.find(f"{P}txBody")


def _all_text(element: Element) -> str:
    return " ".join(each.text for each in element.iter(f"{DRAWING}t") if each.text)
