"""Stock models in the form that a CPU runs fastest, converted once and kept beside the Hub's downloads."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tidemill.core.files import digest_of, move_into_place
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.settings import identity
from tidemill.core.store.locks import locked

_VERSION = 1
"""Raise it when a conversion would write something else."""


def converted(kind: str, model: PinnedModel, write: Callable[[Path], None], options: Any = None) -> Path:
    """Return the folder of a model's conversion, which `write` fills if this machine does not have it yet.

    `options` is JSON of whatever else shapes it. All projects share the folder, so nothing made from documents goes
    there.
    """
    from huggingface_hub import cached_assets_path

    root = cached_assets_path("tidemill", kind, f"v{_VERSION}")
    folder = root / digest_of([identity(model), bool(model.miniature), options])[:24]
    if not folder.is_dir():
        with locked(folder.with_suffix(".lock")), TemporaryDirectory(dir=root) as scratch:
            if not folder.is_dir():
                draft = Path(scratch, "draft")
                draft.mkdir()
                write(draft)
                move_into_place(draft, folder)
    return folder
