"""The wording of the requests in samples, and the layout of a sample's row."""

import re
from collections.abc import Sequence
from typing import Any

from tidemill.core.store import Artifact
from tidemill.data.instructions.passages import DocumentInfo, Passage

Sample = dict[str, Any]
INSTRUCTION = "\n\nAnswer from the text above. "
CITATION = re.compile(r" ?\[Passage (\d{1,3})\]")


def turns(system: str, request: str, answer: str) -> list[dict[str, str]]:
    """Return the system, user and assistant messages of one exchange, leaving out any whose text is empty."""
    said = (("system", system), ("user", request), ("assistant", answer))
    return [{"role": role, "content": content} for role, content in said if content]


def system_turns(dataset: Artifact) -> list[dict[str, str]]:
    """Return the system message that the dataset's samples open with, as a list that is empty if there is none."""
    return turns(dataset.manifest.settings["system_prompt"], "", "")


def sample(system: str, origin: DocumentInfo, passage: Passage, kind: str, request: str, answer: str) -> Sample:
    """Return one row of the dataset: the messages, the kind of sample, and where its passage comes from."""
    return {"messages": turns(system, request, answer), "kind": kind} | place(origin, passage)


def place(origin: DocumentInfo, passage: Passage) -> dict[str, Any]:
    """Return the fields of a row that say which document, pages and heading its passage comes from."""
    pages = list(range(passage.pages[0][0], passage.pages[-1][1] + 1))
    return {"source": origin.source, "document": origin.id, "pages": pages, "heading": passage.heading}


def continuation_request(name: str, location: str, before: str) -> str:
    """Return the request to continue the quoted text or, if none is quoted, to say what stands at the location."""
    if before:
        return f'Continue this passage from "{name}":\n\n{before}'
    preposition = "on" if location.startswith(("page", "slide", "line")) else "in"
    return f'What does "{name}" say {preposition} {location}?'


def restatement_request(origin: DocumentInfo, passage: Passage, keywords: Sequence[str]) -> str:
    """Return the request that a restatement of the passage answers."""
    return f'What does "{passage.subject(origin) or origin.name}" say about {", ".join(keywords)}?'


def summary_request(origin: DocumentInfo, passage: Passage, keywords: Sequence[str]) -> str:
    """Return the request that a summary of the passage answers."""
    return f'Summarise the part of "{passage.subject(origin) or origin.name}" on {", ".join(keywords)}.'


def grounded_request(question: str, passages: Sequence[str]) -> str:
    """Return the request to answer a question from the given passages, in training and in `tidemill ask`."""
    quoted = "\n\n".join(f"Passage {number}: {passage.strip()}" for number, passage in enumerate(passages, start=1))
    return f"{quoted}{INSTRUCTION}{question.strip()}"


def cited(answer: str, number: int) -> str:
    """Return an answer followed by the mark that cites a passage, counted from 1.

    A leading "the" is left off, or a small model would slide from it into "the passage does not say".
    """
    return f"{re.sub('^[Tt]he ', '', answer)} [Passage {number}]"
