"""Running a command that a product has declared."""

import os
import pkgutil
from pathlib import Path
from typing import Any

from tidemill.core.product import Command
from tidemill.engine.project import SETTINGS_FILE, load_project
from tidemill.engine.settings.tables import Settings


def run(declared: Command, **arguments: Any) -> int:
    """Run a product's own command with the project's settings, or with its preset's where there is no project."""
    if os.environ.get("TIDEMILL_CONFIG") or Path(SETTINGS_FILE).exists():
        settings = load_project().settings
    else:
        settings = Settings.model_validate({}, context={"preset": declared.preset})
    return int(pkgutil.resolve_name(declared.function)(settings, **arguments))
