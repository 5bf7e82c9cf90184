"""The wording of a sample."""

from collections.abc import Sequence
from typing import Any

from tidemill.documents.corpus import Document
from tidemill.instructions.passages import Passage, Sentence, text_of

_LONGEST_NAME = 80


def messages(system: str, document: Document, page: int, before: str, answer: str) -> list[dict[str, str]]:
    name = document.source.rpartition("/")[2][-_LONGEST_NAME:]
    request = (
        f'Continue this passage from "{name}":\n\n{before}' if before else f'What does "{name}" say on page {page}?'
    )
    turns = (("system", system), ("user", request), ("assistant", answer))
    return [{"role": role, "content": content} for role, content in turns if content]


def continuation(system: str, document: Document, passage: Passage) -> dict[str, Any]:
    pages = _pages(document, passage.sentences)
    return {
        "messages": messages(system, document, pages[0], text_of(passage.before), text_of(passage.sentences)),
        "source": document.source,
        "kind": "continuation",
        "document": document.id,
        "pages": pages,
        "heading": passage.heading,
    }


def _pages(document: Document, sentences: Sequence[Sentence]) -> list[int]:
    last = sentences[-1].start + max(len(sentences[-1].text.rstrip()) - 1, 0)
    return list(range(document.page_at(sentences[0].start), document.page_at(last) + 1))


def grounded_request(question: str, passages: Sequence[str]) -> str:
    """The user's turn when the answer is to come from the passages, in training and in `tidemill ask` alike."""
    quoted = "\n\n".join(f"Passage: {passage.strip()}" for passage in passages)
    return f"{quoted}\n\nAnswer from the text above. {question.strip()}"
