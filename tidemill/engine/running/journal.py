"""The journal through which a run reports its events to `tidemill build`, as a file of JSON lines."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from tidemill.core.redaction import redact
from tidemill.core.views import Table

JOURNAL_VARIABLE = "TIDEMILL_JOURNAL"
Kind = Literal["progress", "note", "warning", "artifact", "answers", "verdict", "release", "refused", "failed"]
_ANSWERS_SHOWN, _LONGEST_ANSWER = 6, 160


def record(kind: Kind, key: str, text: str, **more: Any) -> None:
    """Append an event about an asset to the journal. It does nothing in a run that `tidemill build` did not start."""
    if path := os.environ.get(JOURNAL_VARIABLE):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"kind": kind, "key": key, "text": redact(text), **more}) + "\n")


def record_answers(key: str, answers: Table) -> None:
    """Append the first rows of a table of questions and answers, with each cell shortened to a line or two."""
    rows = [{name: _shortened(str(cell or "")) for name, cell in row.items()} for row in answers.rows[:_ANSWERS_SHOWN]]
    if rows:
        record("answers", key, "", rows=rows)


def _shortened(text: str) -> str:
    line = " ".join(redact(text).split())
    return line[:_LONGEST_ANSWER] + "…" * (len(line) > _LONGEST_ANSWER)
