"""Reading and writing retrieval benchmarks in BEIR's layout: `corpus.jsonl`, `queries.jsonl`, `qrels/SPLIT.tsv`."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError
from tidemill.core.files import write_jsonl
from tidemill.data.sources import read_records
from tidemill.data.sources.formats import BadRow, cells_of, first_lines, lines_of
from tidemill.data.sources.reading import located

Qrels = dict[str, dict[str, int]]

_LARGEST_QRELS = 2**28
_QRELS_COLUMNS = ("query-id", "corpus-id", "score")
_WHOLE_NUMBER = re.compile(r"([-+]?\d{1,9})([.,]0*)?([eE]\+?0+)?")


@dataclass(frozen=True)
class Beir:
    """A retrieval benchmark in memory: passages, queries, and labels of which passages are relevant to which query."""

    corpus: dict[str, str]
    """Each passage's title and text together, by its id."""
    queries: dict[str, str]
    """The text of each query that has labels, by its id."""
    qrels: Qrels
    """The relevance labels, by query id and passage id. A label above 0 means relevant."""


def read_beir(folder: Path, split: str = "test") -> Beir:
    """Read a whole BEIR folder into memory. Both benchmark artifacts keep their labels under `test`."""
    files = layout(folder)
    qrels = read_qrels(files[f"qrels/{split}.tsv"])
    queries = {id: text for id, text in read_entries(files["queries.jsonl"]) if id in qrels}
    return Beir(dict(read_entries(files["corpus.jsonl"])), queries, qrels)


def write_beir(folder: Path, beir: Beir, notes: Mapping[str, Mapping[str, Any]]) -> None:
    """Write a benchmark as a BEIR folder. `notes` become the `metadata` of the passages and queries, by id."""

    def rows(entries: Mapping[str, str], **more: str) -> Iterator[dict[str, Any]]:
        return ({"_id": id, **more, "text": text, "metadata": notes.get(id, {})} for id, text in entries.items())

    write_jsonl(folder / "corpus.jsonl", rows(beir.corpus, title=""))
    write_jsonl(folder / "queries.jsonl", rows(beir.queries))
    (folder / "qrels").mkdir()
    with (folder / "qrels" / "test.tsv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(_QRELS_COLUMNS)
        table.writerows((query, *label) for query, labels in beir.qrels.items() for label in labels.items())


def layout(folder: Path) -> dict[str, Path]:
    """Return the paths of the folder's BEIR files by their usual names, or raise if a needed one is missing."""
    found = {path.relative_to(folder).as_posix().lower(): path for path in (*folder.glob("*"), *folder.glob("*/*"))}
    names = ("corpus.jsonl", "queries.jsonl", "qrels/test.tsv", "qrels/dev.tsv", "qrels/train.tsv")
    files = {name: found[name] for name in names if name in found}
    missing = [name for name in names[:2] if name not in files]
    if missing or len(files) == 2:
        raise TidemillError(
            f"{folder} has no {(missing or names[2:])[0]}. A BEIR folder holds corpus.jsonl, queries.jsonl and "
            "qrels/test.tsv."
        )
    return files


def read_entries(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the id and the text of each passage or query in a BEIR file. A title is put before its text."""
    seen = set()
    for line, row in read_records(path):
        id = row.get("_id", row.get("id"))
        parts = [row.get("title"), row.get("text")]
        if not isinstance(id, str | int) or "text" not in row or any(isinstance(part, dict | list) for part in parts):
            raise TidemillError(f"{path}, line {line}: a row needs `_id` and `text`, and may have `title`.")
        id = str(id).strip()
        if id in seen:
            raise TidemillError(f"{path}, line {line}: the id {id} is used twice. Give each row its own.")
        seen.add(id)
        yield id, " ".join(str(part) for part in parts if part is not None).strip()


def read_qrels(path: Path) -> Qrels:
    """Read relevance labels from a file with BEIR's three columns, with or without a header, or TREC's four."""
    qrels: Qrels = {}
    with located(str(path)) as place, path.open("rb") as stream:
        if path.stat().st_size > _LARGEST_QRELS:
            raise TidemillError(f"{path} is larger than the limit of {_LARGEST_QRELS:,} bytes. Keep fewer queries.")
        for place.line, (query, passage, score) in _labels(lines_of(stream)):
            whole = _WHOLE_NUMBER.fullmatch(score)
            if not (query and passage and whole):
                found = ", ".join(repr(cell[:40]) for cell in (query, passage, score))
                raise BadRow(place.line, f"expected a query id, a passage id and a whole number, not {found}.")
            if qrels.setdefault(query, {}).setdefault(passage, int(whole[1])) != int(whole[1]):
                raise BadRow(place.line, f"query {query} and passage {passage} have two labels. Remove one.")
    return qrels


def _labels(lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the query, passage and score cells of each row below any title and header."""
    lines = ("\n" if line.startswith("#") else line.strip(" \n") + "\n" for line in lines)
    head, _ = first_lines(lines)
    separator = next((each for each in "\t,;" if any(line.count(each) >= 2 for line in head)), " ")
    order, headed, begun = [0, 1, 2], False, False
    for number, written in cells_of(chain(head, lines), separator):
        cells = [cell.strip() for cell in written]
        if not any(cells):
            continue
        if not begun:
            names = [cell.lower().replace(" ", "-").replace("_", "-") for cell in cells]
            if set(_QRELS_COLUMNS) <= set(names):
                order, headed, begun = [names.index(name) for name in _QRELS_COLUMNS], True, True
                continue
            if not headed and not any(cells[1:]):  # a title
                continue
            if len(cells) == 4 and all(cells):
                order = [0, 2, 3]
            if not headed and not any(map(str.isdigit, "".join(cells))):  # a header with other names for the columns
                headed = True
                continue
            begun = True
        yield number, [cells[column] if column < len(cells) else "" for column in order]
