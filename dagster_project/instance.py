"""Opening the Dagster instance. Run as a program, it also updates the release pages of the keys that it is given."""

import os
import sys
from pathlib import Path

import dagster as dg

from resources.release_page import update_page
from tidemill.core.processes.tether import die_with_parent
from tidemill.core.release.ledger import ReleaseDirectory
from tidemill.core.store.locks import locked


def open_instance() -> dg.DagsterInstance:
    """Open the Dagster instance under a lock, since two processes that create its databases at once corrupt them."""
    folder = os.environ["DAGSTER_HOME"]
    with locked(Path(folder if os.access(folder, os.W_OK) else os.environ["TIDEMILL_HOME"], ".opening.lock")):
        return dg.DagsterInstance.get()


if __name__ == "__main__":
    die_with_parent()
    with open_instance() as instance:
        for key in sys.argv[1:]:
            update_page(instance, ReleaseDirectory(Path(os.environ["TIDEMILL_HOME"]), key))
