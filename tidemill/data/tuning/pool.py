"""Drawing the passages that a model is tuned on, as search cuts them, with any questions that are known for each."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

import regex

from tidemill.core.build import Work
from tidemill.core.errors import TidemillError
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import Document, read_documents
from tidemill.data.documents.masking import Mask
from tidemill.data.instructions.question_set import QUESTION_SET
from tidemill.data.instructions.question_set.drawing import masked
from tidemill.data.instructions.question_set.items import read_items
from tidemill.data.instructions.question_set.prose import questions_on_prose
from tidemill.data.retrieval import pairs
from tidemill.data.search_passages import cut
from tidemill.data.tuning.queries import Phrase, phrases_in, title_words
from tidemill.data.tuning.settings import ExampleSettings

_LEFT_OUT_SHARE, _FEWEST_DOCUMENTS_TO_LEAVE_ONE_OUT = 0.1, 5
_RUN = 4
"""Passages are drawn in runs, since a passage's neighbours are what it is hardest to tell from."""


@dataclass(frozen=True)
class Target:
    """A passage that queries are to find."""

    text: str
    document: str
    """Its document's id; empty for a passage of the user's pairs."""
    position: int
    language: str
    phrases: Sequence[Phrase]
    """Its sentences or its rows, as words."""
    subject: Sequence[str]
    """The words of its document's title, which a person may add to a query though the passage lacks them."""
    by_rules: Sequence[str] = ()
    """Well-formed questions that rules have made of it."""
    given: Sequence[str] = ()
    """The user's or the teacher's queries for it."""


def draw_targets(settings: ExampleSettings, work: Work, most: int) -> list[Target]:
    """Return the user's passages and about `most` of the corpus's, masked, those of a document together and in order.

    A tenth of the documents are left out, on which the model is then measured as it will meet new ones.
    """
    corpus, mask = work.inputs[CORPUS.key], Mask.for_training(settings.mask)
    ids = sorted(corpus.manifest.documents)  # they are hashes
    left_out = round(len(ids) * _LEFT_OUT_SHARE + 0.01) if len(ids) >= _FEWEST_DOCUMENTS_TO_LEAVE_ONE_OUT else 0
    chosen = set(ids[: min(len(ids) - left_out, math.ceil(most / _RUN))])
    taught = defaultdict[tuple[str, int], list[str]](list)
    for item in read_items(work.inputs[QUESTION_SET.key]) if QUESTION_SET.key in work.inputs else ():
        if item.side == "train" and item.by == "teacher":
            taught[item.place].append(item.question)

    def candidates() -> Iterator[Target]:
        for document in work.track("Cutting documents", read_documents(corpus.path), len(ids)):
            yield from _targets(document, settings.passage_words, mask, taught) if document.id in chosen else ()

    def order(target: Target) -> tuple[bool, float]:
        return not target.given, Random(f"{settings.seed}:{target.document}:{target.position // _RUN}").random()

    drawn = sorted(heapq.nsmallest(most, candidates(), key=order), key=lambda each: (each.document, each.position))
    targets = [*_of_the_user(settings, work, mask, most), *drawn]
    if len(targets) < 2:
        raise TidemillError("Tuning needs at least two passages of text. Add documents, or turn `tune` off.")
    return targets


def _targets(document: Document, size: int, mask: Mask, taught: dict[tuple[str, int], list[str]]) -> Iterator[Target]:
    references = (each for each in document.sections if each["kind"] == "references")
    listed = "".join(document.text[each["start"] : each["end"]] for each in references)
    common_words = set(regex.findall(r"\b\p{Ll}+\b", document.text))
    subject, is_english = title_words(mask(document.title)), document.language == "en"
    for position, found in enumerate(cut(document, size)):
        passage = masked(found, mask)
        if found.body not in listed and (
            phrases := phrases_in(passage.gist if passage.table_head else passage.body, bool(passage.table_head))
        ):
            asked = [each.question for each in questions_on_prose(passage.body, common_words)] if is_english else []
            given = taught.get((document.id, position), ())
            yield Target(passage.gist, document.id, position, document.language, phrases, subject, asked, given)


def _of_the_user(settings: ExampleSettings, work: Work, mask: Mask, most: int) -> Iterator[Target]:
    """Yield the passages of the user's pairs. One that is only marked as wrong joins those that mining can find."""
    queries = defaultdict[str, list[str]](list)
    tested = set(work.resolved.get("test_queries", ()))
    for pair in pairs.read([settings.pairs], most, settings.seed, "tuning.pairs") if settings.pairs else ():
        is_answered = pair["relevant"] is not False and pair["query"] not in tested
        queries[mask(pair["passage"])] += [mask(pair["query"])] * is_answered
    for position, (text, given) in enumerate(queries.items()):
        if (phrases := phrases_in(text, False)) or given:
            yield Target(text, "", position, "und", phrases, (), (), given)
