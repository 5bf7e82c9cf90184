"""Text in a symbol font, where `m` shows as μ and the private code F0B1 as ±."""

import re

from tidemill.data.documents.readers.notation import EMPTY_BOX, TICKED_BOX
from tidemill.data.documents.readers.symbol_fonts import translation_for

_SYMBOL_FONT = re.compile(r"Symbol$|W[ei][bn]g?dings")
_BOXES = str.maketrans({"□": EMPTY_BOX, "☑": TICKED_BOX})
_PRIVATE = re.compile("[\uf000-\uf0ff]+")


def spelt(text: str, font: str, private_codes_only: bool = False) -> str:
    """Return the characters that the text shows in that font."""
    if not _SYMBOL_FONT.match(font):
        return text
    table = translation_for(font)
    if private_codes_only:
        return _PRIVATE.sub(lambda found: found[0].translate(table).translate(_BOXES), text)
    return text.translate(table).translate(_BOXES)
