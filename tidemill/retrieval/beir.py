"""The BEIR layout: `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidemill.errors import TidemillError
from tidemill.files import read_text, write_jsonl
from tidemill.sources import read_records

Qrels = dict[str, dict[str, int]]

_LARGEST_QRELS = 2**28
_QRELS_COLUMNS = ("query-id", "corpus-id", "score")


@dataclass(frozen=True)
class Beir:
    corpus: dict[str, str]
    """Each passage's title and text together, by its id."""
    queries: dict[str, str]
    """Those that have labels."""
    qrels: Qrels
    """By query id and passage id. Above 0 is relevant."""


def read_beir(folder: Path, split: str = "test") -> Beir:
    """A whole benchmark, in memory. Both benchmark artifacts keep their labels under `test`."""
    files = layout(folder)
    qrels = read_qrels(files[f"qrels/{split}.tsv"])
    queries = {id: text for id, text in read_entries(files["queries.jsonl"]) if id in qrels}
    return Beir(dict(read_entries(files["corpus.jsonl"])), queries, qrels)


def write_beir(folder: Path, beir: Beir, notes: Mapping[str, Mapping[str, Any]]) -> None:
    """`notes` become the `metadata` of the passages and queries with those ids."""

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
    """The folder's BEIR files, by their usual names in lower case."""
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
    """The id and the text of each passage or query."""
    seen = set()
    for line, row in read_records(path):
        id = row.get("_id", row.get("id"))
        parts = [row.get("title"), row.get("text")]
        if not isinstance(id, str | int) or "text" not in row or any(isinstance(part, dict | list) for part in parts):
            raise TidemillError(f"{path}, line {line}: a row needs `_id` and `text`, and may have `title`.")
        if (id := str(id).strip()) in seen:
            raise TidemillError(f"{path}, line {line}: the id {id} is used twice. Give each row its own.")
        seen.add(id)
        yield id, " ".join(str(part) for part in parts if part is not None).strip()


def read_qrels(path: Path) -> Qrels:
    """BEIR's three columns, with their header or without, or TREC's four."""
    numbered = enumerate(read_text(path, _LARGEST_QRELS).split("\n"), start=1)
    lines = [(number, line) for number, line in numbered if line.strip("\t,; ") and not line.startswith("#")]
    separator = next((each for each in "\t,;" if lines and each in lines[0][1]), " ")
    qrels: Qrels = {}
    order = [0, 1, 2]
    for position, (number, line) in enumerate(lines):
        cells = [
            cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        ]
        names = [re.sub(r"[ _]", "-", cell.lower()) for cell in cells]
        if position == 0 and set(_QRELS_COLUMNS) <= set(names):
            order = [names.index(name) for name in _QRELS_COLUMNS]
            continue
        if position == 0 and len(cells) == 4 and all(cells):
            order = [0, 2, 3]
        if position == 0 and not any(character.isdigit() for character in line):  # a header in other words
            continue
        query, passage, score = (cells[column] if column < len(cells) else "" for column in order)
        if not (query and passage and re.fullmatch(r"[-+]?\d{1,9}([.,]0*)?", score)):
            raise TidemillError(f"{path}, line {number}: expected a query id, a passage id and a whole number.")
        label = int(re.split(r"[.,]", score)[0])
        if qrels.setdefault(query, {}).setdefault(passage, label) != label:
            raise TidemillError(f"{path}, line {number}: query {query} and passage {passage} have two labels.")
    return qrels
