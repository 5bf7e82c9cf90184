"""Exponents, subscripts and footnote marks, in TeX's notation: `10^5`, `H_2O`, `x^{n+1}`.

Unicode's small digits would not do, since tokenizers and search engines normalise 10⁵ to 105.
"""

import re
from typing import NamedTuple

_SMALLER = 0.9
_SMALLEST = 0.4  # below this the larger one is an initial or a bracket
_LONGEST = 24
_NUMBER = re.compile(r"[-−–+]?\d+(?:\.\d+)?")
_PLAIN = re.compile(r"[-−–+]?\d+(?:[.,–-]\d+)*|[^\W\d_]+|\([^()]*\)|\[[^][]*\]")
_BRACKETED = re.compile(r"(?:[(\[]\w{1,3}(?:[, –-]+\w{1,3})*[)\]],? ?)+")
_ORDINAL = re.compile(r"\d(?:st|nd|rd|th|er|re|ère|ème|ST|ND|RD|TH)|[IVX]e|[nN]o|M(?:me|lle|c)|LA|.?(?:TM|SM)")
_SLASHED = re.compile(r"\^(\d+)[/⁄∕]_(\d+)|\^\{(\d+)[/⁄∕]\}_?(\d+)|\^(\d+)⁄(\d+)|\^(\d+)_\{[/⁄∕](\d+)\}")


class Run(NamedTuple):
    """Text in one size on one baseline."""

    text: str
    base: float
    size: float


def shift_of(run: Run, beside: Run) -> str:
    """`^` if the run is raised against its neighbour, `_` if it is lowered, and nothing if it is no index."""
    ratio, rise = run.size / beside.size, (beside.base - run.base) / beside.size
    if not _SMALLEST < ratio < 1.02 or abs(rise) < 0.08 or len(run.text) > _LONGEST or run.text.strip().count(" ") > 4:
        return ""
    if ratio > _SMALLER:
        return "^" if 0.28 < rise < 0.6 and _NUMBER.fullmatch(run.text.strip()) and beside.text[-1:].strip() else ""
    return "^" if 0.18 < rise < 0.8 else "_" if -0.6 < rise < 0 else ""


def marked(before: str, shift: str, index: str, after: str) -> str:
    """The index in its notation, given the text on both sides. What cannot be misread, like 2nd or †, stays bare."""
    core = index.strip()
    if not any(map(str.isalnum, core)) and not (core in "+-−" and before[-1:].isalnum()):
        return index
    if _ORDINAL.fullmatch(before[-1:] + core) or (_BRACKETED.fullmatch(core) and not before[-1:].isdigit()):
        return index
    lead, trail = index[: index.index(core)], index[len(index.rstrip()) :]
    if shift == "^" and core[-1] in ",.;" and _PLAIN.fullmatch(core[:-1]):
        core, trail = core[:-1], core[-1] + trail
    core, following = core.replace(", ", ","), (trail + after)[:2]
    if not before.strip() and (following[:1].isdigit() or (following.isalpha() and following[1:].islower())):
        trail, following = " ", " "  # a footnote's own number
    runs_on = following[:1].isdigit() or (following[:1].isalpha() and not core[-1].isdigit())
    decimal = core[-1].isdigit() and following[:1] in ".," and following[1:].isdigit()
    braced = runs_on or decimal or not _PLAIN.fullmatch(core)
    return f"{lead}{shift}{{{core}}}{trail}" if braced else f"{lead}{shift}{core}{trail}"


def with_indices(runs: list[Run]) -> str:
    """The runs of one line as its text."""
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
    """A raised number, a slash and a lowered one are a fraction, and stand apart from their whole number."""

    def fraction(found: re.Match[str]) -> str:
        whole = text[: found.start()][-1:].isdigit()
        return " " * whole + "/".join(filter(None, found.groups()))

    return _SLASHED.sub(fraction, text) if "^" in text else text
