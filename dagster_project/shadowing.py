"""Dagster puts the working folder first on `sys.path`, where a user may have an `assets.py` of their own."""

import sys
from importlib import import_module
from pathlib import Path


def import_own_packages(*names: str) -> None:
    """Import the packages that lie beside this one, whatever else has their names."""
    root = Path(__file__).parent.parent
    sys.path.insert(0, str(root))
    try:
        for name in names:
            module = import_module(name)
            if Path(module.__file__ or "").parent != root / name:
                raise ImportError(f"{module!r} hides tidemill's own package `{name}`. Rename it.")
    finally:
        sys.path.remove(str(root))
