"""Cutting each document once: its passages and their outline are cached."""

import base64
import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tidemill.core.build import Work
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import digest_of
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.settings import identity
from tidemill.data.documents.corpus import Document
from tidemill.data.documents.masking import Mask, masked_in
from tidemill.data.documents.settings import MaskSettings
from tidemill.data.instructions import DATASET
from tidemill.data.instructions.overlap import prints_of
from tidemill.data.instructions.passages import DocumentInfo, Passage, passages_of
from tidemill.data.instructions.samples import continuation_request, turns
from tidemill.data.instructions.settings import BaseModelSettings, DatasetSettings, PassageSettings
from tidemill.data.instructions.versions import Sketch, smallest_runs
from tidemill.data.text.duplicates import Hashes

if TYPE_CHECKING:
    from tidemill.data.instructions.chat import Chat

LISTS = {"references": "reference_lists", "contents": "tables_of_contents"}
_SLACK = 8  # sentences counted one by one may take a few more tokens when joined
_SMALLEST_ROOM = 16
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Outline:
    """All that is held of a document while the corpus is compared with itself."""

    origin: DocumentInfo
    key: str
    """Stands for its text and for how it was cut."""
    sketch: Sketch
    prints: Hashes
    print_counts: list[int]
    """How many of them each passage has."""
    dropped: dict[str, int]
    unfit_characters: dict[str, int]
    masked: dict[str, int]


class Cutter:
    def __init__(self, settings: DatasetSettings, work: Work) -> None:
        self.settings, self.outlines, self._passages = settings, work.cache("outlines"), work.cache("passages")
        self.base = PinnedModel(**work.resolved["base_model"])
        self.mask = Mask.for_training(settings.mask)
        chosen = [identity(part.pick(settings)) for part in (PassageSettings, BaseModelSettings, MaskSettings)]
        self._method = digest_of([DATASET.version, self.base.revision, chosen])

    def outline(self, document: Document) -> Outline:
        named = document.id, document.source, document.title, document.language
        about = repr((self._method, named, document.page_starts, document.sections))
        key = hashlib.sha256(f"{about}{document.text}".encode(errors="replace")).hexdigest()
        known = self.outlines.get(document.id, key) or self._cut(self.mask.document(document), key)
        origin = DocumentInfo(document.id, document.source, known["title"], document.language, known["name"])
        smallest, prints = (np.frombuffer(base64.b64decode(known[name]), "<u8") for name in ("smallest", "prints"))
        sketch = Sketch(document.id, (document.modified, len(document.text)), smallest)
        counts = {name: known[name] for name in ("print_counts", "dropped", "unfit_characters", "masked")}
        return Outline(origin, key, sketch, prints, **counts)

    def passages(self, outline: Outline) -> list[Passage]:
        if (known := self._passages.get(outline.origin.id, outline.key)) is None:
            lost = self.outlines.documents().keys() - self._passages.documents().keys()
            self.outlines.forget({outline.origin.id, *lost})  # so that the next build cuts them anew
            raise Outage(f"instruction_dataset: {outline.origin.source} left the cache during the build. Build again.")
        return [Passage(*each) for each in known]

    def fits(self, messages: list[dict[str, str]]) -> bool:
        # No token is shorter than a byte, so most samples need not be tokenised.
        roomy = sum(len(each["content"].encode()) for each in messages) + self._frame <= self.limit
        return roomy or len(self.chat.encode(messages).input_ids) <= self.limit

    @cached_property
    def chat(self) -> "Chat":
        """Loaded late: where every document is cached, its import would be most of the build."""
        from tidemill.data.instructions.chat import Chat

        return Chat(self.base.fetch(weights=False), self.settings.trust_remote_code)

    @cached_property
    def limit(self) -> int:
        from tidemill.data.instructions.chat import longest_input

        return longest_input(self.base.fetch(weights=False), self.settings.max_length, self.settings.trust_remote_code)

    @cached_property
    def _frame(self) -> int:
        return len(self.chat.encode(turns("x" if self.settings.system_prompt else "", "x", "x")).input_ids) + _SLACK

    def _cut(self, document: Document, key: str) -> dict[str, Any]:
        settings, dropped, unfit, passages = self.settings, Counter[str](), Counter[str](), []
        lists = [section for section in document.sections if section["kind"] in settings.leave_out]
        for section in lists:
            dropped[LISTS[section["kind"]]] += 1
            unfit[section["kind"]] += section["end"] - section["start"]
        omitted = [(section["start"], section["end"]) for section in lists]
        name = self.mask(document.source.rpartition("/")[2])[-_LONGEST_NAME:]
        size, overlap = self._sizes(document, name)
        share, seed = settings.validation_share, settings.seed
        for each in passages_of(document, self.chat.lengths, size, overlap, share, seed, omitted):
            if not each.text:
                continue
            if sum(each.tokens) < settings.min_passage_tokens:
                dropped["short_passages"] += 1
            else:
                passages.append(each)
        prints, counts = prints_of([passage.sentences for passage in passages])
        hashes = {"smallest": smallest_runs(document.text), "prints": prints}
        outline = {kind: base64.b64encode(each.astype("<u8").tobytes()).decode() for kind, each in hashes.items()}
        rows = [[each.split, each.heading, each.before, each.sentences, each.tokens, each.pages] for each in passages]
        self._passages.put(document.id, key, rows)
        known = outline | {"print_counts": counts, "dropped": dict(dropped), "unfit_characters": dict(unfit)}
        known |= {"title": document.title, "name": name, "masked": masked_in([document.text])}
        self.outlines.put(document.id, key, known)
        return known

    def _sizes(self, document: Document, name: str) -> tuple[int, int]:
        """The most tokens in a passage, and in the text quoted before it."""
        settings = self.settings
        requests = (continuation_request(name, document.pages, before) for before in ("", "x"))
        frame = max(len(self.chat.encode(turns(settings.system_prompt, each, "x")).input_ids) for each in requests)
        if (room := self.limit - frame - _SLACK) < _SMALLEST_ROOM:
            raise TidemillError(
                f"adapter.max_length: {self.limit} tokens leave no room for a passage of {document.source} beside the "
                f"request. It needs at least {self.limit - room + _SMALLEST_ROOM}."
            )
        scale = min(1, room / (settings.passage_tokens + settings.overlap_tokens))
        size = max(int(settings.passage_tokens * scale), 8)
        return size, min(int(settings.overlap_tokens * scale), room - size)
