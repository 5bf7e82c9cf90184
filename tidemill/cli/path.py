"""`tidemill path`. Scripts call it often, so the usual case needs only the standard library."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

_FORMAT = 2


def path(key: str) -> None:
    if not (folder := _at_hand(key.lower())):
        from tidemill.cli.lookup import folder_of

        folder = folder_of(key.lower())
    sys.stdout.buffer.write(os.fsencode(folder) + b"\n")


def _at_hand(key: str) -> Path | None:
    """Declaring and checking every setting takes half a second, and none of them says where the home is."""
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
        if key.isidentifier() and file.exists() and stored["format"] <= _FORMAT and (folder / "manifest.json").exists():
            return folder
    return None
