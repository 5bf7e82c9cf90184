"""The passwords to try on encrypted files, and a fingerprint of them that gives none away."""

import hashlib
import json
import os
import secrets
from pathlib import Path

from tidemill.core.store.locks import locked

VARIABLE = "TIDEMILL_PDF_PASSWORDS"
_SALT_BYTES = 32


def passwords() -> list[str]:
    """Return each line of the environment variable, both as it stands and without the spaces around it."""
    lines = os.environ.get(VARIABLE, "").removeprefix("\ufeff").replace("\r", "\n").split("\n")
    return sorted({form for line in lines for form in (line, line.strip()) if form.strip()})


def passwords_version(home: Path) -> str:
    """Return a hash that changes with the passwords. Without the store's salt it cannot even confirm a guess."""
    if not (known := passwords()):
        return ""
    return hashlib.scrypt(json.dumps(known).encode(), salt=_salt(home), n=2**16, r=8, p=1, maxmem=2**27, dklen=12).hex()


def _salt(home: Path) -> bytes:
    file = home / "salt"
    with locked(home / "locks" / "salt"):
        if not file.exists() or file.stat().st_size != _SALT_BYTES:
            file.touch(mode=0o600)
            file.write_bytes(secrets.token_bytes(_SALT_BYTES))
        return file.read_bytes()
