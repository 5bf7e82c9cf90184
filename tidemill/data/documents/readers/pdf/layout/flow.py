"""Joining paragraphs and tables that go on in the next column or on the next page."""

from tidemill.data.documents.readers.notation import PAGE_TURN
from tidemill.data.documents.readers.pdf.layout.characters import ends_sentence, joint
from tidemill.data.documents.readers.pdf.layout.figures import is_value
from tidemill.data.documents.readers.pdf.layout.paragraphs import CAPTION
from tidemill.data.documents.readers.pdf.layout.shapes import Block, Page, Removal

_MOST_BLOCKS_BETWEEN = 40
_LONGEST_LABEL = 60


def extend(blocks: list[Block], new: list[Block], page: Page) -> None:
    """Add a page's blocks to the document's."""
    for block in new:
        if block.cells:
            if not (block is new[0] and blocks and _table_goes_on(blocks[-1], block, page)):
                blocks.append(block)
        elif (at := _unfinished(blocks, block)) is None:
            blocks.append(block)
        else:
            start, *between = blocks[at:]
            # Footnotes move ahead of a paragraph that leaves their page, so that pages stay in order.
            ahead = [each for each in between if each.page < block.page]
            blocks[at:] = [*ahead, start, *between[len(ahead) :]]
            _continue(start, block)


def _last_page(block: Block) -> int:
    return block.later_pages[-1] if block.later_pages else block.page


def _unfinished(blocks: list[Block], block: Block) -> int | None:
    """Return the position of the paragraph that this one completes, looking past footnotes, captions and tables."""
    if block.kind != "paragraph" or CAPTION.match(block.text):
        return None
    lower = block.text[0].islower()
    interrupted = False
    for at in range(len(blocks) - 1, max(len(blocks) - _MOST_BLOCKS_BETWEEN, 0) - 1, -1):
        before = blocks[at]
        if _last_page(before) < block.page - 1:
            break
        alike = abs(before.size - block.size) < 0.06 * block.size and before.bold == block.bold
        prose = before.kind in ("paragraph", "item") and not CAPTION.match(before.text)
        label = len(before.text) <= _LONGEST_LABEL and (
            not before.reaches_margin or (before.lines > 1 and len(before.text) < 30)
        )
        if alike and prose and not label:
            moved = block.opens_region or any(each.opens_region for each in blocks[at + 1 :])
            broken_off = moved or (lower and interrupted)
            return at if broken_off and _goes_on(before, block, adjacent=at == len(blocks) - 1) else None
        aside = before.size < 0.94 * block.size or (not prose and (before.kind != "code" or block.opens_region))
        if not aside and not (lower and len(block.text) > 30 and len(before.text) <= 2 * _LONGEST_LABEL):
            break
        interrupted = interrupted or not prose
    return None


def _goes_on(before: Block, block: Block, adjacent: bool) -> bool:
    """Return whether the wording and the shape of two paragraphs show that they are one."""
    if block.text[0].islower():
        return not ends_sentence(before.text) or (before.reaches_margin and not block.indented)
    if (
        not before.reaches_margin
        or block.indented
        or (block.lines == 1 and not block.reaches_margin and not ends_sentence(block.text))
    ):
        return False
    if before.lines == block.lines == 1 and not adjacent:  # two headings, with smaller text between them
        return False
    # Where paragraphs are indented, one that is not goes on from the last, even after a full stop.
    return not ends_sentence(before.text) or (adjacent and before.indented and block.lines > 1)


def _continue(start: Block, block: Block) -> None:
    text, between = joint(start.text, block.text)
    if block.page > _last_page(start):
        between, start.later_pages = between + PAGE_TURN, (*start.later_pages, block.page)
    start.text, start.lines, start.reaches_margin = (
        text + between + block.text,
        start.lines + block.lines,
        block.reaches_margin,
    )


def _table_goes_on(before: Block, block: Block, page: Page) -> bool:
    """Add the table's rows to the one that ended the last page if they belong to it, and return whether they do."""
    if not before.cells or not block.cells or _last_page(before) != block.page - 1:
        return False
    if len(before.cells[0]) != len(block.cells[0]):
        return False
    rows = block.cells
    if rows[0] == before.cells[0] and len(rows) > 1:
        page.removed.append(Removal("repeated_table_header", " ".join(rows[0])))
        rows = rows[1:]
    elif block.bold or (block.headed and any(map(is_value, rows[-1][1:]))):  # a header of its own
        return False
    rows[0][0] = PAGE_TURN + rows[0][0]
    before.cells += rows
    before.later_pages = (*before.later_pages, block.page)
    return True
