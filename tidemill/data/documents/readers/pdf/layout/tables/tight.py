"""Parting cells that stand so close together that they were read as one line."""

import re
from dataclasses import replace
from itertools import groupby, pairwise

from tidemill.data.documents.readers.pdf.layout.figures import is_figure, is_value, with_signs_attached, words_of
from tidemill.data.documents.readers.pdf.layout.rows import as_line
from tidemill.data.documents.readers.pdf.layout.shapes import Line, Row
from tidemill.data.documents.readers.pdf.layout.tables.shapes import Columns

_FIGURES_AT_END = re.compile(r"[\d)%] [-–−+$€£(]*\d[\d.,]*[)%]*$")
_THOUSANDS_APART = re.compile(r"[-–−+]?\d{1,3}(?: \d{3})+(?:[.,]\d+)?")


def with_figures_apart(rows: list[Row]) -> list[Row]:
    """Return the rows with figures that only a space divides cut apart, where nearby rows have such columns."""
    cut, result = [_cut(row) for row in rows], list(rows)
    for at, pieces in enumerate(cut):
        if not pieces:
            continue
        near = [other for other in range(max(at - 3, 0), min(at + 4, len(rows))) if other != at]
        nearby = {other: cut[other] or rows[other] for other in near}
        alike = [other for other, row in nearby.items() if len(row) == len(pieces) and _in_line(row, pieces)]
        if len(alike) >= 2 or any(not cut[other] for other in alike):
            result[at] = pieces
            if at and len(rows[at - 1]) == 1 and not cut[at - 1]:  # a header as tight as the figures
                words = words_of(rows[at - 1][0])
                if len(pieces) > 2 and len(pieces) - len(words) in (0, 1) and _in_line(words, pieces):
                    result[at - 1] = words
    return result


def parted(line: Line, columns: Columns) -> list[Line]:
    """Split the line where a column's border runs between two of its figures, or through a gap that was closed."""
    if columns.at(line.x0 + 1) >= columns.at(line.x1 - 1) or len(line.text) > 300:
        return [line]
    if line.halves and line.text == " ".join(half.text for half in line.halves):
        left, right = line.halves
        if any(left.x1 - left.size < border < right.x0 + left.size for border in columns.borders):
            return parted(left, columns) + parted(right, columns)
    if not any(map(str.isdigit, line.text)) or _THOUSANDS_APART.fullmatch(line.text):
        return [line]
    words = with_signs_attached(words_of(line))
    runs = [list(run) for _, run in groupby(words, key=lambda word: columns.at((word.x0 + word.x1) / 2))]
    figures = runs[1:] if columns.at(line.x0 + 1) == 0 else runs  # only the first column has words before them
    if len(runs) > 1 and all(len(run) == 1 and is_value(run[0].text) and run[0].text[-1] != "," for run in figures):
        return [as_line(run) for run in runs]
    return [line]


def _cut(row: Row) -> Row | None:
    """Return the row with the figures at the end of its lines set apart, or None if no line ends in several."""
    pieces: Row = []
    for line in [half for whole in row for half in _at_leaders(whole, row)]:
        if not _FIGURES_AT_END.search(line.text) or _THOUSANDS_APART.fullmatch(line.text):
            pieces.append(line)
            continue
        words = with_signs_attached(words_of(line))
        first = 1 + max((at for at, word in enumerate(words) if not _is_plain_figure(word.text)), default=-1)
        figures = words[first:]
        # A figure and another in brackets are one cell: a mean and its spread, or a count and its share.
        paired = len(figures) == 2 and figures[1].text[0] == "(" and figures[0].text[0] != "("
        if len(figures) < 2 or paired or _THOUSANDS_APART.fullmatch(" ".join(word.text for word in figures)):
            pieces.append(line)
        else:
            pieces += [as_line(words[:first])] if first else []
            pieces += [replace(word, x0=word.x0 + 0.1 * word.size, x1=word.x1 - 0.1 * word.size) for word in figures]
    return pieces if len(pieces) > len(row) else None


def _at_leaders(line: Line, row: Row) -> Row:
    """Split a label from the figures that leaders tie it to. With one figure alone, it is a list's entry."""
    if not (line.ends_paragraph and line.halves and line.text == " ".join(half.text for half in line.halves)):
        return [line]
    return list(line.halves) if line is not row[-1] or " " in line.halves[1].text else [line]


def _is_plain_figure(text: str) -> bool:
    return is_figure(text) and text[-1] not in ",.:" and "/" not in text


def _in_line(above: Row, below: Row) -> bool:
    """Return whether each cell but the first stands over its counterpart in the other row, and over no other."""
    pairs = list(zip(above[::-1], below[:0:-1], strict=False))
    over = all(one.x0 < other.x1 and other.x0 < one.x1 for one, other in pairs)
    slack = 0.6 * below[0].size
    return over and all(max(c.x1, d.x1) < min(a.x0, b.x0) + slack for (a, b), (c, d) in pairwise(pairs))
