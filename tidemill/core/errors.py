"""Errors that a user can fix. Each message names the thing, the cause and the remedy."""

import difflib
from collections.abc import Iterable


class TidemillError(Exception):
    """An error that the user can fix, which is shown as its message alone, with no traceback."""

    exit_status = 1


class UsageError(TidemillError):
    """Raised for bad settings or a bad command line, before anything is started."""

    exit_status = 2


class Refused(TidemillError):
    """Raised when a gate or a safety check forbids something. Trying again would give the same answer."""


class Outage(TidemillError):
    """Raised when a service or a worker fails in a way that may be temporary. Automation tries again."""


def first_line(error: Exception) -> str:
    """Return the first line of an error's message, cut to 300 characters, or its type's name if it has none."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def nearest(word: str, valid: Iterable[str]) -> str:
    """Return a sentence that suggests the valid name closest to a misspelt one, or else lists all valid names."""
    names = sorted(valid)
    if close := difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
