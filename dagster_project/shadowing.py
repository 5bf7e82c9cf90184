"""Importing tidemill's `assets`, `resources` and `sensors` even where the user has modules of those names.

Dagster puts the working folder first on `sys.path`, so a user's own `assets.py` would otherwise win.
"""

import sys
from importlib import import_module
from pathlib import Path


def import_own_packages(*names: str) -> None:
    """Import these packages from tidemill's own folder, and raise if another module has taken one of the names."""
    root = Path(__file__).parent.parent
    sys.path.insert(0, str(root))
    try:
        for name in names:
            module = import_module(name)
            if Path(module.__file__ or "").parent != root / name:
                raise ImportError(f"{module!r} hides tidemill's own package `{name}`. Rename it.")
    finally:
        sys.path.remove(str(root))
