"""Keeping the team's corrections, as rows of a file of questions."""

import json
from pathlib import Path
from typing import Any

from tidemill.core.files import read_text, write_atomically
from tidemill.core.store.locks import locked
from tidemill.data.documents.masking import Mask
from tidemill.data.instructions.questions import plain_words
from tidemill.engine.asking.stack import Stack
from tidemill.server.bodies import CorrectionBody
from tidemill.server.errors import ApiError


def add_correction(stack: Stack, body: CorrectionBody) -> dict[str, Any]:
    """Add a row to `answering.corrections`, in the place of any for the same question, and return the row."""
    project = stack.project
    if not project.settings.answering.corrections:
        raise ApiError(403, "no_corrections", "answering.corrections is empty, so corrections are not kept.")
    row, path = _row(stack, body), Path(project.settings.answering.corrections)
    line = json.dumps(row, ensure_ascii=False)
    with locked(project.home / "locks" / "corrections"):
        lines = read_text(path).rstrip().split("\n") if path.exists() else []
        others = [each for each in lines if each.strip() and not _asks(each, row["question"])]
        try:
            write_atomically(path, "".join(f"{each}\n" for each in (*others, line)))
        except OSError as error:
            raise ApiError(503, "unavailable", f"answering.corrections cannot be written: {error.strerror}.") from None
    return row


def _asks(line: str, question: str) -> bool:
    try:
        return bool(json.loads(line)["question"] == question)
    except (ValueError, LookupError, TypeError):  # the user's own line stays, whatever it holds
        return False


def _row(stack: Stack, body: CorrectionBody) -> dict[str, Any]:
    mask = Mask(stack.project.settings.documents.mask)
    question = {"question": mask(body.question)}
    if not body.answerable:
        return question | {"answerable": False}
    if not (plain_words(body.answer) or body.source):
        raise ApiError(400, "invalid_request", "Give the right answer, or the document that has it.", "answer")
    if (body.source or body.page) and body.source not in stack.presence.names.values():
        raise ApiError(400, "invalid_request", "source: the corpus has no document of that name.", "source")
    given = {"answer": mask(body.answer.strip()), "source": body.source, "page": body.page}
    return question | {name: value for name, value in given.items() if value}
