"""`tidemill path`. Scripts call it often, so the usual case needs only the standard library."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

_NEWEST_FORMAT = 2


def path(key: str) -> None:
    """Print the folder of an asset's latest artifact, or of a product's current release."""
    folder = _find_quickly(key.lower())
    if not folder:
        from tidemill.cli.lookup import folder_of

        folder = folder_of(key.lower())
    sys.stdout.buffer.write(os.fsencode(folder) + b"\n")


def _find_quickly(key: str) -> Path | None:
    """Return the folder without loading the settings, which takes half a second; or None if anything is unusual."""
    file = Path(os.environ.get("TIDEMILL_CONFIG") or "tidemill.toml").expanduser().absolute()
    home = Path(os.environ.get("TIDEMILL_HOME") or file.parent / ".tidemill").expanduser().absolute()
    with suppress(OSError, ValueError, LookupError, TypeError):
        if key.endswith("_release"):
            release_dir = home / "releases" / key.removesuffix("_release")
            stored = json.loads((release_dir / "ledger.json").read_bytes())
            folder = release_dir / f"v{stored['current']}"
        else:
            stored = json.loads((home / "latest" / f"{key}.json").read_bytes())
            folder = home / "artifacts" / key / stored["fingerprint"]
        is_usual = key.isidentifier() and file.exists() and stored["format"] <= _NEWEST_FORMAT
        if is_usual and (folder / "manifest.json").exists():
            return folder
    return None
