"""An answer with its evidence, and the JSON in which commands and the server give it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tidemill.answering.answers.citations import Support
from tidemill.answering.generators import Completion
from tidemill.answering.search.ranking import Found, Hit
from tidemill.core.redaction import redact

NOTHING_FOUND = "Nothing in the documents answers this question."


@dataclass
class Reply:
    """The answer to one question, with what it was made from."""

    question: str
    completion: Completion = field(default_factory=lambda: Completion(NOTHING_FOUND))
    abstained: bool = False
    """Whether nothing relevant was found, so that no model was asked."""
    base_answer: str | None = None
    hits: Sequence[Hit] = ()
    """What the model read, best first."""
    support: Support = field(default_factory=Support)
    stack: dict[str, str] = field(default_factory=dict)
    """The `retriever`, the `reranker` and the `generator` that were used, with their versions."""
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        places = dict.fromkeys(hit.place for hit in self.hits)
        return {
            "question": self.question,
            "answer": self.completion.text.strip(),
            "base_answer": self.base_answer,
            "abstained": self.abstained,
            "sources": [{"source": source, "page": page} for source, page in places],
            "citations": [_described(each.hit) | {"quote": each.quote} for each in self.support.citations],
            "unsupported_numbers": list(self.support.unsupported_numbers),
            "passages": [_described(hit) | {"text": hit.passage.text} for hit in self.hits],
            "stack": self.stack,
            "notes": [redact(note) for note in self.notes],
        }


def found_json(question: str, found: Found, top: int) -> dict[str, Any]:
    """Return the best different pages as `sources`, and the best passage of each as `passages`."""
    hits = found.pages(top)
    scored = [{"source": hit.document.source, "page": hit.passage.page, "score": round(hit.score, 3)} for hit in hits]
    passages = [each | _described(hit) | {"text": hit.passage.text} for each, hit in zip(scored, hits, strict=True)]
    return {"question": question, "relevant": found.relevant, "sources": scored, "passages": passages}


def _described(hit: Hit) -> dict[str, Any]:
    document, passage = hit.document, hit.passage
    place = {"source": document.source, "page": passage.page, "where": passage.where}
    return place | {"title": document.identity, "document": document.id}
