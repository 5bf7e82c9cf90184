"""Errors that a user can mend. Each message names the thing, the cause and the remedy."""

import difflib
from collections.abc import Iterable


class TidemillError(Exception):
    """Shown as its message alone, with no traceback."""

    exit_status = 1


class UsageError(TidemillError):
    """Bad settings or a bad command line; nothing was started."""

    exit_status = 2


class Refused(TidemillError):
    """A gate or a guard said no. Trying again gives the same answer."""


class Outage(TidemillError):
    """A service or a worker failed in a way that may pass. Automation tries again."""


def first_line(error: Exception) -> str:
    """Of a library's error, which may run to pages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def nearest(word: str, valid: Iterable[str]) -> str:
    """The remedy for a name that is not among the valid ones."""
    names = sorted(valid)
    if close := difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(names)}." if names else "There is none to choose from."
