"""The user's corrections to the samples, which hold from one build to the next."""

from collections.abc import Callable, Mapping
from pathlib import Path

from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of
from tidemill.data.instructions.samples import CITATION, Sample
from tidemill.data.sources import read_records

Edit = Mapping[str, str]
"""A sample's new `question`, its new `answer`, or both. With neither, the sample is left out."""


def read_edits(path: Path) -> dict[str, Edit]:
    """Return the edits in a file by the id of their sample. A line of plain text is an id alone."""
    edits: dict[str, Edit] = {}
    try:
        for line, row in read_records(path):
            id = str(row.get("id") or (row.get("text") if len(row) == 1 else "") or "").strip().lower()
            if not id:
                raise TidemillError(f"{path}, line {line:,}: no `id`. Each sample has one in samples.html.")
            if unknown := [
                name for name in row if row[name] and name not in ("id", "text", "question", "answer", "note")
            ]:
                raise TidemillError(
                    f"{path}, line {line:,}: {unknown[0][:40]!r} is none of id, question, answer and note."
                )
            texts = {name: str(row[name]).strip() for name in ("question", "answer") if row.get(name) is not None}
            edits[id] = {name: text for name, text in texts.items() if text}
    except TidemillError as error:
        raise TidemillError(f"instructions.edits: {error}") from None
    return edits


def with_id(sample: Sample) -> Sample:
    """Return the sample with an id that stays as long as it asks and answers the same.

    It starts with a letter, so that no spreadsheet takes it for a number.
    """
    return sample if "id" in sample else {"id": f"s{digest_of(sample['messages'][-2:])[:11]}"} | sample


def edited(sample: Sample, edit: Edit, mask: Callable[[str], str]) -> Sample:
    """Return the sample with the user's question and answer. A grounded one keeps its passages and its citation."""
    *earlier, request, reply = sample["messages"]
    changed: Sample = {"by": "user"}
    if "question" in edit:
        changed["question"] = mask(edit["question"])
        passages = request["content"].removesuffix(sample.get("question", request["content"]))
        request = request | {"content": passages + changed["question"]}
    if "answer" in edit:
        citations = (
            "" if CITATION.search(edit["answer"]) else "".join(each[0] for each in CITATION.finditer(reply["content"]))
        )
        reply = reply | {"content": mask(edit["answer"]) + citations}
        changed |= {"answers": [CITATION.sub("", reply["content"])]} if sample.get("answers") else {}
    return sample | changed | {"messages": [*earlier, request, reply]}
