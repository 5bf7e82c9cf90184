"""Spelling out the glyphs of symbol fonts."""

from tidemill.data.documents.readers.pdf.layout.content import Content, respell
from tidemill.data.documents.readers.symbol_fonts import translation_for


def spell_symbols(content: Content) -> None:
    """Give each glyph of a known symbol font the character that it shows."""
    for line in content.lines:
        for span in line["spans"]:
            if table := translation_for(span["font"]):
                respell(span, span["text"].translate(table))


def is_known_font(font: str) -> bool:
    """Return whether there is a table of this symbol font's characters."""
    return bool(translation_for(font))
