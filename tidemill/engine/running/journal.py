"""A run's news for the terminal, one JSON line an event, in a file that `tidemill build` names."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from tidemill.core.redaction import redact

JOURNAL_VARIABLE = "TIDEMILL_JOURNAL"
Kind = Literal["progress", "note", "warning", "artifact", "verdict", "release", "refused", "failed"]


def record(kind: Kind, key: str, text: str, **more: Any) -> None:
    if path := os.environ.get(JOURNAL_VARIABLE):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"kind": kind, "key": key, "text": redact(text), **more}) + "\n")
