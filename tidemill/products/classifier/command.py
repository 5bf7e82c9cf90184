"""`tidemill verify-coreml`: run a folder's packages again, and judge them by the gates."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from tidemill.core.product import ProjectSettings
from tidemill.core.terminal import console, print_rows
from tidemill.products.classifier import PACKAGES, gates
from tidemill.products.classifier.settings import ClassifierSettings


def verify_coreml(settings: ProjectSettings, folder: Path, examples: Path | None) -> int:
    """Print each gate's verdict on the packages in the folder, and return 1 if one fails."""
    from tidemill.products.classifier.verify import verify

    limits = settings.table(ClassifierSettings)
    metrics = verify(folder, examples, _track, limits.trust_remote_code)
    modes = settings.gates.get(PACKAGES.key, {})
    verdicts = [gate.verdict(metrics, limits, modes.get(gate.name)) for gate in gates.ALL]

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
