"""Reads one file as tidemill would, under caps on memory and CPU time: `python -m tests.support.capped KIND FILE`."""

import resource
import subprocess
import sys
from collections import deque
from pathlib import Path

MEGABYTES, CPU_SECONDS = 512, 20
ROOT = Path(__file__).parents[2]


def capped(*command, **options):
    """Run a Python module. The kernel holds it, and each process that it starts, to the caps."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)

    arguments = [sys.executable, "-m", *map(str, command)]
    return subprocess.run(arguments, cwd=ROOT, preexec_fn=cap, capture_output=True, text=True, **options)


def _read(kind, path):
    from tidemill.core.errors import TidemillError
    from tidemill.data.retrieval.beir import read_qrels
    from tidemill.data.retrieval.notes import texts_of
    from tidemill.data.sources import read_records
    from tidemill.data.sources.formats import BadRow
    from tidemill.engine.project import load_project

    readers = {
        "records": lambda: deque(read_records(path), 0),
        "labels": lambda: read_qrels(path),
        "note": lambda: texts_of(path),
        "settings": lambda: load_project(file=path),
    }
    try:
        readers[kind]()
    except (TidemillError, BadRow) as error:
        print(error)


if __name__ == "__main__":
    _read(sys.argv[1], Path(sys.argv[2]))
