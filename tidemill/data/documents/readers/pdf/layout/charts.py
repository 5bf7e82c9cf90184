"""Recognising charts, whose labels line up like the cells of a table without being one."""

from itertools import combinations

from tidemill.data.documents.readers.pdf.layout.figures import is_figure
from tidemill.data.documents.readers.pdf.layout.rules import Rules
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Line, Row

_SHORTEST_BAR = 2.5  # ems; a shaded row is lower
_MOST_BARS = 200


def is_chart(rows: list[Row], rules: Rules) -> bool:
    """Return whether the rows are the labels of a plot or of a bar chart."""
    return _has_curves(rows, rules) or bar_label(rows, rules) is not None


def bar_label(rows: list[Row], rules: Rules) -> Line | None:
    """Return a figure that stands on a bar, if the rows label bars that rise from one axis to different heights."""
    em = rows[0][0].size
    tall = [box for box, _ in rules.fills if box[3] - box[1] > _SHORTEST_BAR * em][:_MOST_BARS]
    if len(tall) < 2:
        return None
    figures = [line for row in rows for line in row if is_figure(line.text)]
    labelled = [(bar, label) for bar in tall if (label := _figure_on(bar, figures))]
    for (one, label), (other, _) in combinations(labelled, 2):
        if abs(one[3] - other[3]) < 1.5 < abs(one[1] - other[1]):
            return label
    return None


def _figure_on(bar: Box, figures: list[Line]) -> Line | None:
    """Return the figure that is centred just above the bar."""
    left, top, right, _ = bar
    for line in figures:
        if 0 < top - line.base < 1.3 * line.size and abs(line.x0 + line.x1 - left - right) < line.size:
            return line
    return None


def _has_curves(rows: list[Row], rules: Rules) -> bool:
    """Return whether a large curve is drawn between the rows."""
    top, bottom = rows[0][0].base - rows[0][0].size, rows[-1][0].base
    left, right = min(row[0].x0 for row in rows), max(row[-1].x1 for row in rows)
    em = rows[0][0].size
    least_height = max(2.5 * em, 0.2 * (bottom - top))
    return any(
        min(y1, bottom) - max(y0, top) > least_height and left < x0 and x1 < right + 4 * em
        for x0, y0, x1, y1 in rules.curves
        if x1 - x0 > 4 * em
    )
