"""Keeping the notes that a reader wrote on the page, as annotations, out of its sentences."""

from tidemill.data.documents.readers.pdf.layout.characters import joined
from tidemill.data.documents.readers.pdf.layout.shapes import Block, Line, Page, touches

_MOST_LINES = 3000


def set_comments_apart(page: Page) -> None:
    """Move the notes that lie on or between the lines of the text to `comments`.

    One that is level with a label and touches nothing stays where it is, since that is how forms are filled in.
    """
    if not (notes := [line for line in page.lines if line.comment]):
        return
    printed = [line for line in page.lines[:_MOST_LINES] if not line.comment]
    page.comments = [note for note in notes if not _is_entry(note, printed)]
    page.lines = [line for line in page.lines if not line.comment or line not in page.comments]


def comment_blocks(page: Page) -> list[Block]:
    """Return a block for each of the page's notes, to stand after its text."""
    notes: list[list[Line]] = []
    for line in page.comments:
        last = notes[-1][-1] if notes else None
        if not (last and abs(line.x0 - last.x0) < line.size and 0 < line.base - last.base < 1.7 * line.size):
            notes.append([])
        notes[-1].append(line)
    return [Block("comment", joined([line.text for line in note]), page.number, note[0].size) for note in notes]


def _is_entry(note: Line, printed: list[Line]) -> bool:
    """Return whether the note fills in a form: it follows a label on its line and lies on no other text."""
    level = [line for line in printed if abs(line.base - note.base) < 0.6 * line.size and line.x0 < note.x0]
    if not (label := max(level, key=lambda line: line.x0, default=None)):
        return not printed
    if "__" in label.text or "...." in label.text:
        return True
    prose = len(label.text) > 45 and label.text[-1] not in ":?"
    return not prose and not any(touches(note.box, line.box) for line in printed)
