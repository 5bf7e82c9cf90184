"""A chart as a table of the data that it shows."""

from collections.abc import Iterator

from tidemill.data.documents.readers.archive import Element
from tidemill.data.documents.readers.blocks import Block, tidied
from tidemill.data.documents.readers.office.number_formats import displayed
from tidemill.data.documents.readers.office.package import integer

Points = dict[int, str]
"""The labels or the values of a series, by their index."""


def chart_blocks(chart: Element) -> Iterator[Block]:
    """Yield the chart's title, and a table with a row for each category and a column for each series."""
    titles = [_title(chart.find("{*}chart")), *map(_title, chart.iter("{*}valAx"))]
    if caption := ": ".join(filter(None, titles)):
        yield Block("paragraph", caption)
    category_title = "".join(map(_title, chart.iter("{*}catAx", "{*}dateAx")))
    by_categories: dict[tuple[tuple[int, str], ...], list[tuple[str, Points]]] = {}
    for name, categories, values in _series(chart):
        by_categories.setdefault(tuple(categories.items()), []).append((name, values))
    for labels, series in by_categories.items():
        categories = dict(labels)
        indices = sorted({at for _, values in series for at in values} | categories.keys())
        rows = [[categories.get(at, str(at + 1)), *(values.get(at, "") for _, values in series)] for at in indices]
        if rows:
            yield Block("table", rows=[[category_title, *(name for name, _ in series)], *rows])


def _series(chart: Element) -> Iterator[tuple[str, Points, Points]]:
    """Yield the name, the categories and the values of each series."""
    for series in chart.iterfind(".//{*}plotArea/*/{*}ser"):
        name = " ".join(each.text or "" for each in series.iterfind("{*}tx//{*}v"))
        categories = _points(series.find("{*}cat")) or _points(series.find("{*}xVal"))
        yield tidied(name), categories, _points(series.find("{*}val")) or _points(series.find("{*}yVal"))
        if sizes := _points(series.find("{*}bubbleSize")):
            yield f"{tidied(name)} size", categories, sizes
    for series in chart.iterfind(".//{*}plotAreaRegion/{*}series"):  # waterfalls, treemaps and other newer charts
        wanted = {each.get("val") for each in series.iterfind("{*}dataId")}
        for data in (each for each in chart.iterfind("{*}chartData/{*}data") if each.get("id") in wanted):
            name = series.findtext("{*}tx//{*}v") or ""
            yield tidied(name), _points(data.find("{*}strDim")), _points(data.find("{*}numDim"))


def _points(source: Element | None) -> Points:
    """Categories on several levels are joined, the outermost first; it holds until the next one starts."""
    if source is None:
        return {}
    innermost, *outer = [_level(each) for each in source.findall(".//{*}lvl") or [source]]
    for level in outer:
        for at in innermost:
            if (start := max((each for each in level if each <= at), default=None)) is not None:
                innermost[at] = f"{level[start]} {innermost[at]}"
    return innermost


def _level(source: Element) -> Points:
    code = source.findtext(".//{*}formatCode") or source.get("formatCode")
    is_numeric = code or source.find(".//{*}numCache") is not None
    points = {}
    for point in source.iter("{*}pt"):
        value = point.findtext("{*}v") or point.text or ""
        shown = displayed(value, point.get("formatCode") or code or "General") if is_numeric else value
        points[integer(point.get("idx"))] = tidied(shown).replace("\n", " ")
    return points


def _title(owner: Element | None) -> str:
    paragraphs = () if owner is None else owner.iterfind("{*}title/{*}tx/*")
    lines = (each for text in paragraphs for each in text.findall("{*}p") or [text])
    return tidied(" ".join("".join(each.text or "" for each in line.iter("{*}t", "{*}v")) for line in lines))
