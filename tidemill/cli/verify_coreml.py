"""`tidemill verify-coreml`: run a folder's packages again, and judge them by the gates."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from tidemill.classifier import PACKAGES, gates
from tidemill.cli.terminal import console, print_rows
from tidemill.project.loading import SETTINGS_FILE, load_project
from tidemill.project.settings import Settings


def verify_coreml(folder: Path, examples: Path | None) -> int:
    """Thresholds and gate modes are the project's if there is one here, else the defaults."""
    in_project = os.environ.get("TIDEMILL_CONFIG") or Path(SETTINGS_FILE).exists()
    # A folder does not say which preset built it, and only the larger size limit suits both.
    settings = load_project().settings if in_project else Settings.model_validate({}, context={"preset": "production"})
    from tidemill.classifier.verify import verify

    metrics = verify(folder, examples, _track, settings.classifier.trust_remote_code)
    modes = settings.gates.get(PACKAGES.key, {})
    verdicts = [gate.verdict(metrics, settings.classifier, modes.get(gate.name)) for gate in gates.ALL]

    out = console()
    print_rows(out, [(each.status.replace("_", " "), each.gate, each.text) for each in verdicts])
    which = "of your" if examples else "shipped"
    out.print(f"Runtime: {metrics['runtime']}, on {metrics['examples']:,} {which} examples.")
    if metrics["runtime"] != "Core ML":
        out.print("Core ML runs only on a Mac. This check says nothing of the Neural Engine's rounding or speed.")
    return int(any(each.status == "failed" for each in verdicts))


def _track(label: str, items: Iterable[Any], total: int) -> Iterable[Any]:
    errors = Console(stderr=True)
    return track(items, label, total, console=errors, transient=True) if errors.is_terminal else items
