"""The steps that follow any reader: title, sections, language and masking."""

import re
from bisect import bisect_right
from typing import Any

from tidemill.data.documents.masking import Mask
from tidemill.data.documents.readers.interface import Extraction
from tidemill.data.documents.sections import find_sections
from tidemill.data.documents.settings import MaskSettings
from tidemill.data.documents.titles import title_of
from tidemill.data.text.language import language_of


def finish(extraction: Extraction, settings: MaskSettings) -> dict[str, Any]:
    """Return what is cached for a file: the fields of its `Document`, and the counts for the build's manifest."""
    text, mask = extraction.text, Mask(settings.mask)
    unmasked = {
        "text": text,
        "title": title_of(extraction.stated_title, extraction.headings, _first_two_pages(extraction)),
        "page_starts": extraction.page_starts,
        "places": extraction.places,
        "sections": find_sections(text),
    }
    return {
        "pages": len(extraction.page_methods),
        **mask.fields(unmasked),
        "language": language_of(text),
        "modified": "".join(re.findall(r"\d", extraction.modified))[:14],
        "page_methods": extraction.page_methods,
        "quality": extraction.quality,
        "removed": dict(sorted(extraction.removed.items())),
        "doubts": dict(sorted(extraction.doubts.items())),
        "masked": dict(mask.counts),
        "left_out": extraction.left_out,
    }


def _first_two_pages(extraction: Extraction) -> str:
    """Return the text of the first page that has any, and of the page after it."""
    third = bisect_right(extraction.page_starts, 0) + 1
    later_starts = extraction.page_starts[third:]
    return extraction.text[: later_starts[0]] if later_starts else extraction.text
