"""The migration of stored settings: names that a released version had, and what they are called today."""

from collections.abc import Mapping
from typing import Any

_RENAMED = {
    ("embedder", "max_ndcg_loss"): "max_ndcg_drop",
    ("gates", "nvfp4_checkpoint", "keeps_ranking_quality"): "keeps_ndcg",
}


def with_current_names(table: Mapping[str, Any], above: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return the table with each renamed setting under its new name. If it has both, the old stays, as an error."""
    renamed = {}
    for key, value in table.items():
        path = (*above, key.lower())
        name = key if _RENAMED.get(path, key) in table else _RENAMED[path]
        renamed[name] = with_current_names(value, path) if isinstance(value, Mapping) else value
    return renamed
