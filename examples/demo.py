"""Run a `tidemill` command on the examples, or on the folder that `$PDFS` names."""

import hashlib
import os
import sys
from pathlib import Path

from tidemill.cli import main

ROOT = Path(__file__).parent.parent


def settings_for(pdfs: Path) -> Path:
    """A project of its own for each folder, so that none is judged against another's releases."""
    file = ROOT / ".tidemill" / "demos" / hashlib.sha256(os.fsencode(pdfs)).hexdigest()[:8] / "tidemill.toml"
    if not file.exists():
        main(["init", str(file.parent), "--source", str(pdfs)])
    return file


if __name__ == "__main__":
    pdfs = os.environ.get("PDFS")
    file = settings_for(Path(pdfs).expanduser().resolve()) if pdfs else ROOT / "examples" / "tidemill.toml"
    os.environ["TIDEMILL_CONFIG"] = str(file)
    sys.exit(main(sys.argv[1:]))
