"""Whether tables keep each cell beside its neighbours, and each figure under its year.

    python -m benchmarks.reading_tables DATA_FOLDER

The folder holds `tables/pdfs/` with `tables/truth.json`, the cells of the ICDAR 2013 table competition; and
`filings/pdfs/` with `filings/figures.jsonl`, rows of financial statements with their `figures` by year.
"""

import json
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from itertools import groupby, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.harness import print_table
from benchmarks.reading import read
from tidemill.core.files import read_jsonl
from tidemill.data.documents.readers.pdf.ocr import Ocr

Table = list[list[str]]
Cell = tuple[int, int, int, int, str]
"""Its top, left, bottom and right in the grid, and its text."""


def tables_in(path: Path) -> list[Table]:
    """Read the PDF, and return the cells of each of its Markdown tables."""
    lines = read(path, Ocr([], None))["text"].splitlines()
    return [
        [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in run if not line.startswith("|--")]
        for is_table, run in groupby(lines, key=lambda line: line.startswith("|"))
        if is_table
    ]


def neighbours(tables: list[list[Cell]]) -> Counter[tuple[str, ...]]:
    """Count the competition's adjacency relations: each cell with the next that has text, rightwards and below."""
    found = Counter[tuple[str, ...]]()
    for cells in tables:
        texts = [re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell[4])).casefold() for cell in cells]
        lanes = defaultdict(list)
        for at, (top, left, bottom, right, _) in enumerate(cells):
            for row in range(top, bottom + 1) if texts[at] else ():
                lanes["across", row].append((left, at))
            for column in range(left, right + 1) if texts[at] else ():
                lanes["down", column].append((top, at))
        pairs = {(way, a, b) for (way, _), lane in lanes.items() for (_, a), (_, b) in pairwise(sorted(lane))}
        found.update((way, texts[a], texts[b]) for way, a, b in pairs)
    return found


def adjacency(folder: Path) -> dict[str, float]:
    """Return precision and recall as means over the files. Of two accepted readings, the nearer counts."""
    scores = []
    for name, readings in json.loads((folder / "truth.json").read_bytes()).items():
        tables = tables_in(folder / "pdfs" / name)
        ours = neighbours(
            [[(y, x, y, x, text) for y, row in enumerate(t) for x, text in enumerate(row)] for t in tables]
        )
        shared = [((ours & true).total(), true.total()) for true in map(neighbours, readings)]
        scores.append(max(((same / max(ours.total(), 1), same / total) for same, total in shared), key=sum))
    precision, recall = map(fmean, zip(*scores, strict=True))
    return {"files": len(scores), "precision": precision, "recall": recall, "F1": 2 / (1 / precision + 1 / recall)}


def verdict(expected: dict[str, Any], tables: list[Table]) -> str:
    """Return whether the best of the rows with that label has its figures under their years."""
    found = set()
    for header, *rows in tables:
        years = [set(re.findall(r"\b20\d\d\b", heading)) for heading in header]
        for row in (row for row in rows if expected["row"] in row[0]):
            over = {figure: years[at] for at in range(1, len(row)) for figure in re.findall(r"\d[\d,.]*", row[at])}
            pairs = [(year, over.get(figure)) for year, figure in expected["figures"].items()]
            if all(heads == {year} for year, heads in pairs):
                return "right"
            found.add(any(heads and year not in heads for year, heads in pairs))
    return "under another year" if True in found else "under no year"


def figures(folder: Path) -> dict[str, int]:
    """Count the statement rows by their verdict."""
    rows = list(read_jsonl(folder / "figures.jsonl"))
    tables = {name: tables_in(folder / "pdfs" / name) for name in {row["source"] for row in rows}}
    counts = Counter(verdict(row, tables[row["source"]]) for row in rows)
    return {"rows": len(rows)} | {name: counts[name] for name in ("right", "under no year", "under another year")}


if __name__ == "__main__":
    print_table([adjacency(Path(sys.argv[1], "tables"))])
    print_table([figures(Path(sys.argv[1], "filings"))])
