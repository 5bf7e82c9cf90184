"""Removing leaders, the rows of dots that lead the eye to a figure, and rules that are typed as dashes."""

import re
from dataclasses import replace
from itertools import pairwise

from tidemill.data.documents.readers.pdf.layout.rows import character_width, rows_of
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Page, Removal

_LEADERS = re.compile(r" ?(?:[.·․‧・…_] ?){5,}| ?(?:… ?){3,}")
_SHORT_LEADERS = re.compile(r"(?<=[^\s.\d])(?: ?\.){2,4}$")
_TYPED_RULE = re.compile(r"[-=─━═][-=─━═ +]{10,}[-=─━═]")


def remove_leaders(page: Page) -> None:
    """Remove the page's leaders, and turn its typed rules into drawn ones."""
    _remove_single_dots(page)
    typed = [line for line in page.lines if _TYPED_RULE.fullmatch(line.text)]
    for line in typed:
        y = line.base - 0.35 * line.size
        page.drawings.append(line.frame.to_paper((line.x0, y, line.x1, y)))
    page.remove(typed, "leaders")
    for line in page.lines:
        if len(line.text) >= 3 and (leaders := _LEADERS.findall(line.text)):
            page.removed.append(Removal("leaders", "".join(leaders).strip(), line.paper_box))
            _cut_out(line, dotted="_" not in leaders[-1])
    page.lines = [line for line in page.lines if line.text]
    if sum(line.ends_paragraph for line in page.lines) >= 3:  # a long label leaves room for only a few dots
        for line in page.lines:
            line.text = _SHORT_LEADERS.sub("", line.text)


def _remove_single_dots(page: Page) -> None:
    """Remove leaders whose dots stand so far apart that each is a line of its own."""
    dots = [line for line in page.lines if len(line.text) < 5 and not line.text.strip(". ")]
    runs: list[list[Line]] = []
    for row in rows_of(dots):
        runs.append(row[:1])
        for before, dot in pairwise(row):
            if dot.x0 - before.x1 > 1.6 * dot.size:
                runs.append([])
            runs[-1].append(dot)
    # A dot alone may be a table's "no data", unless the page is full of leaders.
    if any(len(run) >= 3 for run in runs):
        page.remove(dots, "leaders")
        for line in page.lines:
            line.text = line.text.removesuffix(" .")


def _cut_out(line: Line, dotted: bool) -> None:
    """Take the leaders out of the line, and keep where the label and the figures on either side of them stand."""
    *before, after = (part.strip() for part in _LEADERS.split(line.text))
    label, typed = " ".join(filter(None, before)), _LEADERS.split(line.verbatim)[-1].strip()
    width = character_width(line) if line.mono else 0.5 * line.size
    start = max(line.x1 - width * len(typed or after), line.x0)
    line.text, line.ends_paragraph, line.halves, line.verbatim = f"{label} {after}".strip(), dotted, None, ""
    if dotted and label and after:
        end = min(line.x0 + width * len(label), start)
        line.halves = replace(line, text=label, x1=end), replace(line, text=after, x0=start, verbatim=typed)
    elif dotted and after:
        line.x0, line.verbatim = start, typed
