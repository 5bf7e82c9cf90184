"""The graph is declared above this package, so a command that needs it runs in a process that starts there."""

import json
import os
from typing import Any

from tidemill.tether import tethered


def with_graph(function: str, **arguments: Any) -> int:
    """Call `module:name` with the project, its graph and the arguments, and return its exit status."""
    environment = {"HF_HUB_DISABLE_PROGRESS_BARS": "1", **os.environ}
    with tethered("assets", [function, json.dumps(arguments)], env=environment) as process:
        status = process.wait()
    return status if status >= 0 else 128 - status
