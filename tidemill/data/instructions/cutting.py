"""Cutting each document into passages once, and caching them with an outline of the document."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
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
from tidemill.data.instructions.overlap import fingerprints_of
from tidemill.data.instructions.passages import DocumentInfo, Passage, location_of, passages_of
from tidemill.data.instructions.samples import continuation_request, turns
from tidemill.data.instructions.settings import BaseModelSettings, DatasetSettings, PassageSettings
from tidemill.data.instructions.versions import Sketch, minhash
from tidemill.data.text.duplicates import Hashes

if TYPE_CHECKING:
    from tidemill.data.instructions.chat import Chat

LISTS = {"references": "reference_lists", "contents": "tables_of_contents"}
_SLACK = 8  # sentences counted one by one may take a few more tokens when joined
_SMALLEST_ROOM = 16
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Outline:
    """A compact summary of a cut document: the hashes that find its duplicates, and counts of what was dropped.

    Only outlines are held in memory while the documents are compared with each other.
    """

    origin: DocumentInfo
    key: str
    """A digest of the document's text and of how it was cut, under which its passages are cached."""
    sketch: Sketch
    fingerprints: Hashes
    fingerprint_counts: list[int]
    """How many of the fingerprints belong to each passage, in order."""
    dropped: dict[str, int]
    unfit_characters: dict[str, int]
    masked: dict[str, int]


class Cutter:
    """Cuts documents into passages that fit the base model, and caches the result for each document."""

    def __init__(self, settings: DatasetSettings, work: Work) -> None:
        self.settings, self.outlines, self._passages = settings, work.cache("outlines"), work.cache("passages")
        self.base = PinnedModel(**work.resolved["base_model"])
        self.mask = Mask.for_training(settings.mask)
        chosen = [identity(part.pick(settings)) for part in (PassageSettings, BaseModelSettings, MaskSettings)]
        self._method = digest_of([DATASET.version, self.base.revision, chosen])

    def outlines_of(self, documents: Iterable[Document]) -> Iterator[Outline]:
        """Yield each document's outline, cutting the document first if it is not in the cache."""
        self.outlines.read_ahead()
        keyed = ((document, self._key(document)) for document in documents)
        for (document, key), known in self.outlines.get_each(keyed, lambda each: (each[0].id, each[1])):
            yield self._outline(document, key, known or self._cut(self.mask.document(document), key))

    def _key(self, document: Document) -> str:
        named = document.id, document.source, document.title, document.language, document.format
        about = repr((self._method, named, document.page_starts, document.sections, document.places))
        return hashlib.sha256(f"{about}{document.text}".encode(errors="replace")).hexdigest()

    @staticmethod
    def _outline(document: Document, key: str, known: dict[str, Any]) -> Outline:
        origin = DocumentInfo(document.id, document.source, known["title"], document.language, known["name"])
        smallest, fingerprints = (
            np.frombuffer(base64.b64decode(known[name]), "<u8") for name in ("smallest", "fingerprints")
        )
        sketch = Sketch(document.id, (document.modified, len(document.text)), smallest)
        counts = {name: known[name] for name in ("fingerprint_counts", "dropped", "unfit_characters", "masked")}
        return Outline(origin, key, sketch, fingerprints, **counts)

    def passages(self, outline: Outline) -> list[Passage]:
        """Return the cached passages of the document that has this outline."""
        known = self._passages.get(outline.origin.id, outline.key)
        if known is None:
            lost = self.outlines.documents().keys() - self._passages.documents().keys()
            self.outlines.forget({outline.origin.id, *lost})  # so that the next build cuts them anew
            raise Outage(f"instruction_dataset: {outline.origin.source} left the cache during the build. Build again.")
        return [Passage(*each) for each in known]

    def fits(self, messages: list[dict[str, str]]) -> bool:
        """Return whether the messages, once tokenised, are within the longest input that training allows."""
        # No token is shorter than a byte, so most samples need not be tokenised.
        roomy = sum(len(each["content"].encode()) for each in messages) + self._frame <= self.limit
        return roomy or len(self.chat.encode(messages).input_ids) <= self.limit

    @cached_property
    def chat(self) -> "Chat":
        """The base model's tokenizer. It is loaded only when needed, since its import would dominate a cached build."""
        from tidemill.data.instructions.chat import Chat

        return Chat(self.base.fetch(weights=False), self.settings.trust_remote_code)

    @cached_property
    def limit(self) -> int:
        """The most tokens that a sample may have."""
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
        fingerprints, counts = fingerprints_of([passage.sentences for passage in passages])
        hashes = {"smallest": minhash(document.text), "fingerprints": fingerprints}
        outline = {kind: base64.b64encode(each.astype("<u8").tobytes()).decode() for kind, each in hashes.items()}
        rows = [[getattr(passage, field.name) for field in fields(Passage)] for passage in passages]
        self._passages.put(document.id, key, rows)
        known = outline | {"fingerprint_counts": counts, "dropped": dict(dropped), "unfit_characters": dict(unfit)}
        known |= {"title": document.title, "name": name, "masked": masked_in([document.text])}
        self.outlines.put(document.id, key, known)
        return known

    def _sizes(self, document: Document, name: str) -> tuple[int, int]:
        """Return the most tokens for a passage, and for the text quoted before it, that leave room for the request."""
        settings, location = self.settings, self._longest_location(document)
        requests = (continuation_request(name, location, before) for before in ("", "x"))
        frame = max(len(self.chat.encode(turns(settings.system_prompt, each, "x")).input_ids) for each in requests)
        room = self.limit - frame - _SLACK
        if room < _SMALLEST_ROOM:
            raise TidemillError(
                f"adapter.max_length: {self.limit} tokens leave no room for a passage of {document.source} beside the "
                f"request. It needs at least {self.limit - room + _SMALLEST_ROOM}."
            )
        scale = min(1, room / (settings.passage_tokens + settings.overlap_tokens))
        size = max(int(settings.passage_tokens * scale), 8)
        return size, min(int(settings.overlap_tokens * scale), room - size)

    def _longest_location(self, document: Document) -> str:
        """Return the location that takes the most tokens: that of a heading, or of the end with its high numbers."""
        offsets = [len(document.text), *(heading.start() for heading in re.finditer("(?m)^#", document.text))]
        locations = list(dict.fromkeys(location_of(document, offset) for offset in offsets))
        tokens = dict(zip(locations, self.chat.lengths(locations), strict=True))
        return max(locations, key=tokens.__getitem__)
