"""Telling indices (exponents, subscripts and footnote marks) by their size and height."""

import re
from typing import NamedTuple

from tidemill.data.documents.readers.notation import marked

_SMALLER = 0.9
_SMALLEST = 0.4  # below this the larger one is an initial or a bracket
_LONGEST = 24
_NUMBER = re.compile(r"[-−–+]?\d+(?:\.\d+)?")
_SLASHED = re.compile(r"\^(\d+)[/⁄∕]_(\d+)|\^\{(\d+)[/⁄∕]\}_?(\d+)|\^(\d+)⁄(\d+)|\^(\d+)_\{[/⁄∕](\d+)\}")


class Run(NamedTuple):
    """Text in one size on one baseline."""

    text: str
    base: float
    size: float


def shift_of(run: Run, beside: Run) -> str:
    """Return `^` if the run is raised against its neighbour, `_` if it is lowered, and "" if it is no index."""
    ratio, rise = run.size / beside.size, (beside.base - run.base) / beside.size
    if not _SMALLEST < ratio < 1.02 or abs(rise) < 0.08 or len(run.text) > _LONGEST or run.text.strip().count(" ") > 4:
        return ""
    if ratio > _SMALLER:
        attached_number = _NUMBER.fullmatch(run.text.strip()) and beside.text[-1:].strip()
        return "^" if attached_number and 0.28 < rise < 0.6 else ""
    if 0.18 < rise < 0.8:
        return "^"
    return "_" if -0.6 < rise < 0 else ""


def with_indices(runs: list[Run]) -> str:
    """Return the runs of one line as text, with `^` or `_` before each index."""
    merged = runs[:1]
    for run in runs[1:]:
        last = merged[-1]
        same = abs(run.base - last.base) < 0.05 * last.size and abs(run.size - last.size) < 0.05 * last.size
        if same or run.text.isspace():
            merged[-1] = last._replace(text=last.text + run.text)
        elif last.text.isspace():
            merged[-1] = run._replace(text=last.text + run.text)
        else:
            merged.append(run)
    text, host = "", None
    for run, following in zip(merged, [*merged[1:], None], strict=True):
        shift = shift_of(run, host) if host else ""
        if not host and following and run.size < _SMALLER * following.size:
            shift = shift_of(run, following)
        if shift:
            after = following.text if following and not (host and shift_of(following, host)) else ""
            text += marked(text, shift, run.text, after)
            continue
        smaller = host and run.size < _SMALLER * host.size
        if smaller and text[-1:].isdigit() and re.match(r"\d+[/⁄]\d", run.text):
            text += " "  # a small fraction on the baseline, after its whole number
        text, host = text + run.text, run
    return with_slashed_fractions(text)


def with_slashed_fractions(text: str) -> str:
    """Write a raised number, a slash and a lowered one as a fraction, apart from its whole number."""

    def fraction(found: re.Match[str]) -> str:
        whole = text[: found.start()][-1:].isdigit()
        return " " * whole + "/".join(filter(None, found.groups()))

    return _SLASHED.sub(fraction, text) if "^" in text else text
