"""Joining lines that were broken only because the margin was reached."""

import re
from collections.abc import Sequence

from tidemill.data.documents.readers.notation import UNSPACED

_ENDS_IN_HYPHEN = re.compile(r"[^\W_][-‐–—]$")
_SUSPENDED = re.compile(r"(?:and|or|to|und|oder|et|ou)\b")  # as in "pre- and post-war"


def joined(lines: Sequence[str]) -> str:
    """Return the lines as one, with a space between them unless a hyphen or their script needs none."""
    parts = [lines[0].rstrip()]
    for line in map(str.strip, lines[1:]):
        end = parts[-1][-2:]
        hyphenated = _ENDS_IN_HYPHEN.match(end) and not _SUSPENDED.match(line)
        unspaced = UNSPACED.match(end[-1:]) and UNSPACED.match(line)
        parts.append(line if hyphenated or unspaced else f" {line}")
    return "".join(parts)
