"""The journal through which a run reports its events to `tidemill build`, as a file of JSON lines."""

import json
import os
from pathlib import Path
from typing import Any, Literal

from tidemill.core.redaction import redact

JOURNAL_VARIABLE = "TIDEMILL_JOURNAL"
Kind = Literal["progress", "note", "warning", "artifact", "verdict", "release", "refused", "failed"]


def record(kind: Kind, key: str, text: str, **more: Any) -> None:
    """Append an event about an asset to the journal. It does nothing in a run that `tidemill build` did not start."""
    if path := os.environ.get(JOURNAL_VARIABLE):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(json.dumps({"kind": kind, "key": key, "text": redact(text), **more}) + "\n")
