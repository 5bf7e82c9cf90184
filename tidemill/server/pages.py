"""Showing the page that a citation points to: as a picture of a PDF's page, or else as its text."""

import base64
import threading
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tidemill.core.errors import TidemillError
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.fetching import Fetcher
from tidemill.data.documents.masking import Mask, masked_in
from tidemill.data.instructions.questions import plain_words
from tidemill.data.search_passages import joined
from tidemill.engine.asking.stack import Stack
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import Source
from tidemill.server.bodies import PageBody
from tidemill.server.errors import ApiError

_LONGER_SIDE_PIXELS = 1600
_PASSAGE_COLOUR, _QUOTE_COLOUR = (1, 0.97, 0.75), (1, 0.85, 0.3)
_drawing = threading.Lock()  # MuPDF is not safe for threads


def show_page(stack: Stack, body: PageBody) -> dict[str, Any]:
    """Return a page of a document that may be cited. It has no picture if that would show what was masked."""
    index = stack.retriever.value.index
    document = index.by_id.get(body.document) if body.document in stack.presence.names else None
    passages = [each for each in index.passages_of(document) if each.page == body.page] if document else []
    if not document or not passages:
        raise ApiError(404, "not_found", "The corpus has no such page, or its document has been deleted.")
    texts = [joined(list(block)).text for _, block in groupby(passages, key=lambda each: each.block)]
    name = stack.presence.names[document.id]
    shown = {"source": name, "page": body.page, "text": "\n\n".join(texts), "picture": None, "mark_at": 0}
    if document.format == "pdf" and not masked_in(texts):
        with suppress(Rejected, TidemillError):
            shown |= _picture(stack.project, name, body)
    return shown


def _picture(project: Project, name: str, body: PageBody) -> dict[str, Any]:
    from tidemill.data.documents.readers.pdf.extraction import opened

    source, settings = Source.of(project), project.settings
    entry = next((each for each in source.listing.documents if each.source == name), None)
    if not entry or source.id_of(entry) != body.document:
        raise ApiError(404, "not_found", "The document has been deleted or replaced.")
    with (
        TemporaryDirectory(prefix="tidemill-") as scratch,
        Fetcher(settings.documents.source, settings.s3, Path(scratch))(entry) as path,
        _drawing,
        opened(path, settings.documents) as (pdf, _),
    ):
        page = pdf[body.page - 1]
        # The corpus lacks running headers, so the page itself is searched for secrets too.
        if Mask(settings.documents.mask).spans(page.get_text()):
            return {}
        words = page.get_text("words")
        tops = [_mark(page, words, body.passage, _PASSAGE_COLOUR), _mark(page, words, body.quote, _QUOTE_COLOUR)]
        picture = page.get_pixmap(dpi=max(round(72 * _LONGER_SIDE_PIXELS / max(page.rect.width, page.rect.height)), 1))
        return {
            "picture": f"data:image/png;base64,{base64.b64encode(picture.tobytes('png')).decode()}",
            "mark_at": (tops[1] or tops[0]) / page.rect.height,
        }


def _mark(page: Any, words: Sequence[Any], text: str, colour: tuple[float, float, float]) -> float:
    """Highlight the runs of the page's words that the text has too, and return how far down the longest begins."""
    on_page = [(each, word) for word in words for each in plain_words(word[4])]
    wanted = [each for word in text.split() for each in plain_words(word)]
    matcher = SequenceMatcher(None, [each for each, _ in on_page], wanted, autojunk=False)
    runs = [run for run in matcher.get_matching_blocks() if run.size >= min(3, len(wanted)) and run.size]
    if not runs:
        return 0.0
    marked = ([word for _, word in on_page[run.a : run.a + run.size]] for run in runs)
    lines = [list(line) for run in marked for _, line in groupby(run, key=lambda word: word[5:7])]  # block and line
    highlight = page.add_highlight_annot([_box_around(line) for line in lines])
    highlight.set_colors(stroke=colour)
    highlight.update()
    return float(on_page[max(runs, key=lambda run: run.size).a][1][1])


def _box_around(words: Sequence[Any]) -> tuple[float, float, float, float]:
    lefts, tops, rights, bottoms = zip(*(word[:4] for word in words), strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
