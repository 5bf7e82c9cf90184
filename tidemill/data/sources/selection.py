"""Which of the files in a folder, a bucket or a repository are a source's data."""

import re
from collections.abc import Collection
from typing import Literal

from tidemill.core.release.bundle import RECORD
from tidemill.data.documents.walking import is_waste

Format = Literal["json", "parquet", "csv", "tsv", "text"]

_FORMATS: dict[str, Format] = {
    "jsonl": "json",
    "ndjson": "json",
    "json": "json",
    "parquet": "parquet",
    "pq": "parquet",
    "csv": "csv",
    "tsv": "tsv",
    "txt": "text",
    "text": "text",
    "md": "text",
}
KNOWN_FORMATS = "JSONL, JSON, Parquet, CSV, TSV or text"
_COMPRESSED = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd)$")
_GLOB = re.compile(r"[*?[]")
# A release may land in the repository that its text came from, and must not become text itself.
_HOUSEKEEPING = re.compile(
    r"(readme|licen[cs]e|changelog|citation|notice)(\.\w+)?|(vocab|merges)\.txt|_success|thumbs\.db|.*\.(jinja|py)"
    r"|(tokenizer|tidemill-release|manifest|(.*_)?config(_.*)?|special_tokens_map|added_tokens|vocab|modules"
    r"|training_metadata|conversion-.*|dataset_infos?|dataset_dict|state)\.json"
)


def format_of(name: str) -> Format | None:
    """Return the data format that a file's extension names, ignoring any compression, or None for other files."""
    _, dot, suffix = _COMPRESSED.sub("", name.lower()).rpartition(".")
    return _FORMATS.get(suffix) if dot else None


def without_housekeeping(names: Collection[str]) -> list[str]:
    """Return the names without hidden files, recycle bins, cards, licences and the files of releases."""
    releases = tuple(name.removesuffix(RECORD) for name in names if name.endswith(f"/{RECORD}"))

    def is_housekeeping(name: str) -> bool:
        parts = name.lower().split("/")
        hidden = parts[-1].startswith(".") or is_waste(name)
        # Data may share a folder with a release, so only what a release could have put there goes.
        released = name.startswith(releases) and (name.endswith(".json") or not format_of(name))
        return hidden or released or bool(_HOUSEKEEPING.fullmatch(parts[-1]))

    return [name for name in names if not is_housekeeping(name)]


def split_glob(path: str) -> tuple[str, str]:
    """Split a path into the folders before its first wildcard, and the rest."""
    parts = path.rstrip("/").split("/")
    first = next((index for index, part in enumerate(parts) if _GLOB.search(part)), len(parts))
    return "/".join(parts[:first]), "/".join(parts[first:])


def in_split(names: Collection[str], split: str) -> list[str]:
    """Return the files whose names hold the split's. `train` takes `train_sft-0.parquet` only if none fits better."""
    word = re.escape(split)
    for pattern in (rf"(^|/){word}([/.]|[-_]?\d)", rf"(?<![a-z]){word}(?![a-z])"):
        if found := [name for name in names if re.search(pattern, name, re.IGNORECASE)]:
            return found
    return []
