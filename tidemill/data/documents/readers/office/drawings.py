"""The text of DrawingML: shapes, tables, diagrams and charts, wherever an Office file embeds them."""

from collections.abc import Iterator, Sequence

from tidemill.data.documents.readers.archive import Element, local_name
from tidemill.data.documents.readers.blocks import Block, Run, text_of
from tidemill.data.documents.readers.numerals import numeral
from tidemill.data.documents.readers.office.charts import chart_blocks
from tidemill.data.documents.readers.office.equations import equation_text
from tidemill.data.documents.readers.office.package import RELATIONSHIP, Part, integer, is_true
from tidemill.data.documents.readers.office.symbols import spelt
from tidemill.data.documents.readers.tables import Cell, table_blocks
from tidemill.data.documents.readers.writer import Writer

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_BULLETS = [DRAWING + name for name in ("buNone", "buChar", "buBlip", "buAutoNum")]
_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}


def text_blocks(body: Element | None, writer: Writer, inherited: Sequence[Element] = ()) -> Iterator[Block]:
    """Yield the paragraphs of a text body. `inherited` are the list styles that apply after its own."""
    if body is None:
        return
    list_styles = [*body.iterfind(f"{DRAWING}lstStyle"), *inherited]
    numbers: dict[int, int] = {}
    for paragraph in body.iterfind(f"{DRAWING}p"):
        if not (text := text_of(list(_runs(paragraph, writer)))):
            continue
        own = paragraph.findall(f"{DRAWING}pPr")
        level = integer(own[0].get("lvl")) if own else 0
        styles = [*own, *(each for style in list_styles for each in style.iterfind(f"{DRAWING}lvl{level + 1}pPr"))]
        bullet = next((each for style in styles for each in style.iterchildren(*_BULLETS)), None)
        previous = numbers.get(level)
        numbers = {outer: number for outer, number in numbers.items() if outer < level}
        if bullet is None or local_name(bullet) == "buNone":
            yield Block("paragraph", text)
        elif local_name(bullet) == "buAutoNum":
            numbers[level] = integer(bullet.get("startAt"), 1) if previous is None else previous + 1
            yield Block("item", text, level, _marker(numbers[level], bullet.get("type", "")))
        else:
            yield Block("item", text, level)


def graphic_blocks(data: Element, part: Part, writer: Writer) -> list[Block]:
    """Return the content of a `graphicData` element that holds a table, a chart or a diagram. Others are counted."""
    if (table := data.find(f"{DRAWING}tbl")) is not None:
        return _table(table, writer)
    for reference in data.iterchildren("{*}chart"):
        if chart := part.by_id(reference.get(f"{RELATIONSHIP}id")):
            return list(chart_blocks(chart.root))
    for reference in data.iterchildren("{*}relIds"):
        if diagram := part.by_id(reference.get(f"{RELATIONSHIP}dm")):
            return list(_diagram(diagram.root, writer))
    writer.remove("picture" if data.find("{*}pic") is not None else "embedded_object")
    return []


def chosen_content(alternatives: Element) -> Sequence[Element]:
    """Return the children of the first choice of an `AlternateContent` element, which is the one that Office shows."""
    return list(alternatives[0]) if len(alternatives) else []


def _runs(parent: Element, writer: Writer) -> Iterator[Run]:
    for child in parent:
        match local_name(child):
            case "r" | "fld":
                text, style = child.findtext(f"{DRAWING}t") or "", child.find(f"{DRAWING}rPr")
                if style is None:
                    yield Run(text)
                elif style.get("strike", "noStrike") != "noStrike":
                    writer.remove("struck_text", text)
                else:
                    yield Run(_with_symbols(text, style), _shift(style.get("baseline", "0")))
            case "br":
                yield Run("\n")
            case "m":
                yield Run(equation_text(child))
            case "AlternateContent":
                yield from _runs(chosen_content(child), writer)


def _with_symbols(text: str, style: Element) -> str:
    for font in style.iterchildren(f"{DRAWING}sym", f"{DRAWING}latin"):
        text = spelt(text, font.get("typeface", ""), private_codes_only=local_name(font) == "sym")
    return text


def _shift(baseline: str) -> str:
    rise = integer(baseline.removesuffix("%"))
    return "^" if rise > 0 else "_" if rise < 0 else ""


def _marker(number: int, scheme: str) -> str:
    """A scheme is named like `arabicPeriod` or `alphaLcParenR`."""
    pattern = next((pattern for end, pattern in _PUNCTUATION.items() if scheme.endswith(end)), "{}.")
    return pattern.format(numeral(number, _NUMERALS.get(scheme[:7], "1")))


def _table(table: Element, writer: Writer) -> list[Block]:
    def cell(element: Element) -> Cell:
        blocks = list(text_blocks(element.find(f"{DRAWING}txBody"), writer))
        return Cell(blocks, integer(element.get("gridSpan"), 1), integer(element.get("rowSpan"), 1))

    def is_covered(element: Element) -> bool:
        return is_true(element.get("hMerge")) or is_true(element.get("vMerge"))

    rows = (row.iterfind(f"{DRAWING}tc") for row in table.iterfind(f"{DRAWING}tr"))
    return table_blocks([[cell(each) for each in row if not is_covered(each)] for row in rows])


def _diagram(model: Element, writer: Writer) -> Iterator[Block]:
    """Yield the nodes of a SmartArt diagram as a nested list."""
    nodes = {node.get("modelId"): node for node in model.iterfind("{*}ptLst/{*}pt")}
    children: dict[str, list[str]] = {}
    for link in sorted(model.iterfind("{*}cxnLst/{*}cxn"), key=lambda link: integer(link.get("srcOrd"))):
        if link.get("type", "parOf") == "parOf":
            children.setdefault(link.get("srcId"), []).append(link.get("destId"))

    def below(id: str, depth: int) -> Iterator[Block]:
        if (node := nodes.pop(id, None)) is not None:
            text = " ".join(block.text for block in text_blocks(node.find("{*}t"), writer))
            if text:
                yield Block("item", text, depth)
            for child in children.get(id, ()):
                yield from below(child, depth + bool(text))

    for id in sorted(nodes, key=lambda id: nodes[id].get("type") != "doc"):
        yield from below(id, 0)
