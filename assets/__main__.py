"""The process behind the commands that need the graph but not Dagster: `python -m assets MODULE:FUNCTION JSON`."""

import json
import pkgutil
import sys

from assets import graph_of
from tidemill.cli import status_of
from tidemill.project.loading import load_project
from tidemill.tether import die_with_parent


def _call(function: str, arguments: str) -> int:
    project = load_project()
    return int(pkgutil.resolve_name(function)(project, graph_of(project.settings), **json.loads(arguments)))


die_with_parent()
sys.exit(status_of(lambda: _call(*sys.argv[1:])))
