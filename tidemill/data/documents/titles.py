"""Finding a title that tells a document from the others."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from more_itertools import map_reduce

_LONGEST = 300
_LONGEST_DETAIL = 80
_FRONT = 4000  # characters at the start of the text, in which a title's parts are looked for
_MOST_WORDS = 20
_WORD = re.compile(r"[^\W\d_]{3}|[^\W\d_a-zA-Z]{2}|\b[A-Z]{2}")
_FILE_NAME = re.compile(r"(?i)^microsoft \w+ - |\.\w{3,4}$|^untitled|^\S*$|^(?:powerpoint|slide \d)")
_MARKUP = re.compile(r"^(?:#+ |[-|>] |\\)|\[[x ]\] ?| \|$")
_LETTERHEAD = re.compile(
    r"(?i)(?:(?:the |u\.? ?s\.? )?(?:united states(?: of america)?|securities and exchange commission"
    r"|washington,? d\.? ?c\.?(?: \d{5})?|(?:table of )?contents|abstract|introduction|confidential|draft"
    r"|for immediate release|exhibit [\d.]+)\W*)+"
)
_KIND = re.compile(
    r"(?i)form \d[\dA-Z]{0,2}-[\dA-Z]{1,3}(?:/A)?\b|form [SF]-\d+|schedule 1[34][A-G]\b"
    r"|(?:(?:annual|quarterly|interim|current|half-year) report|(?:tax )?invoice|(?:meeting )?minutes|agenda"
    r"|memo(?:randum)?|(?:news|press) release|data ?sheet|newsletter)$"
)
_COMPANY = re.compile(
    r"[A-Z\d][^:;()]{0,50}\b(?i:inc|incorporated|corp|corporation|company|co|plc|ltd|limited|llc|l\.?p|gmbh|ag|s\.?a|n\.?v)\.?"
)
_REGISTRANT = re.compile(r"(?i)\(exact name of")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DATE = re.compile(rf"(?i)\b(?:{_MONTH} \d{{1,2}}, ?\d{{4}}|\d{{1,2}} {_MONTH} \d{{4}}|\d{{4}}-\d\d-\d\d)\b")
_PERIOD = re.compile(
    rf"(?i)\b(?:(?:fiscal |quarterly )?(?:year|period|quarter) ended|date of report\W.{{0,45}}?)\s+{_DATE.pattern[4:]}"
)


def title_of(stated: str, headings: list[str], text: str) -> str:
    """Return the stated title if the first pages contain it, since many files state another's, else the top heading.

    `headings` are the first page's, the largest first, and `text` is that of the first two pages. A letterhead is
    passed over, and a title that only names a kind of document gets the company and the date.
    """
    stated, lines = stated[:_LONGEST], _front(text)
    letters = _letters(stated)
    confirmed = [stated] if len(letters) >= 6 and letters in _letters(text[: 3 * _FRONT]) else []
    candidates = [_without_letterhead(each) for each in confirmed + headings if _WORD.search(each)]
    if any(map(_REGISTRANT.search, lines)):  # a filing's cover, on which any line may be the largest
        kinds = [found[0] for line in lines if (found := _KIND.match(_without_letterhead(line)))]
        candidates = kinds[:1] + candidates
    if not _FILE_NAME.search(stated):
        candidates.append(_without_letterhead(stated))
    title = next(filter(None, [*candidates, _opening_line(text)]), "")
    if not _KIND.fullmatch(title):
        return title
    front = " ".join(lines)
    dated = _PERIOD.search(front) or _DATE.search(front)
    date = _DATE.search(dated[0]) if dated else None
    return ", ".join(filter(None, (_company(lines), title, date[0] if date else "")))


def told_apart(titles: Mapping[str, str], sources: Mapping[str, str], text_of: Callable[[str], str]) -> dict[str, str]:
    """Return what to add to the title of each document whose title another has too. The mappings are by id.

    That is the first short line at its front that is its own, or else the name of its file.
    """
    groups = map_reduce(titles, keyfunc=lambda id: titles[id].casefold())
    details = {}
    for ids in (ids for title, ids in groups.items() if title and len(ids) > 1):
        fronts = {id: [line for line in _front(text_of(id))[:20] if _is_detail(line)] for id in ids}
        counts = Counter(line for lines in fronts.values() for line in set(lines))
        names = Counter(PurePosixPath(sources[id]).stem for id in ids)
        for id, lines in fronts.items():
            path = PurePosixPath(sources[id])
            name = path.stem if names[path.stem] == 1 else str(path.with_suffix(""))
            details[id] = next((line for line in lines if counts[line] == 1), name)
    return details


def _front(text: str) -> list[str]:
    """Return the lines at the start of the text, without their Markdown."""
    lines = (_MARKUP.sub("", line).replace(" | ", " ") for line in text[:_FRONT].splitlines())
    return [" ".join(line.split()) for line in lines if any(map(str.isalnum, line))]


def _opening_line(text: str) -> str:
    """Return the text's first line if it reads like a title: a few words, and no sentence, list item or table row."""
    line = text.partition("\n")[0]
    titular = line[:1].isupper() and 1 < line.count(" ") < _MOST_WORDS and line[-1] not in ".:,;!?"
    return _without_letterhead(line) if titular else ""


def _is_detail(line: str) -> bool:
    """Return whether the line is short enough to be a name, a number or a date, and is no sentence."""
    return 3 < len(line) <= _LONGEST_DETAIL and not (line[-1] in ".:,;!?" and line.count(" ") > 4)


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).casefold()


def _without_letterhead(title: str) -> str:
    """Return the title less a letterhead that is all of it, or that comes before a kind of document."""
    found = _LETTERHEAD.match(title)
    rest = title[found.end() :] if found else title
    return rest if not rest or _KIND.match(rest) else title


def _company(lines: list[str]) -> str:
    """Return the name over a filing's "(Exact name of registrant…)", or else the first line that names a company."""
    for at, line in enumerate(lines):
        if found := _REGISTRANT.search(line):
            name = line[: found.start()].strip() or lines[at - 1]
            if at and len(name) <= _LONGEST_DETAIL:
                return re.sub(r"(?i)^commission file (?:number|no\.?):? [\d-]+ ", "", name)
    return next((line for line in lines[:40] if _COMPANY.fullmatch(line)), "")
