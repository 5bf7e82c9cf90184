"""`tidemill doctor`."""

from collections import Counter
from typing import TYPE_CHECKING

from tidemill.cli.graph import with_graph
from tidemill.cli.terminal import console, print_rows
from tidemill.redaction import redact
from tidemill.views import counted

if TYPE_CHECKING:
    from tidemill.project.loading import Project
    from tidemill.project.step import Step


def doctor() -> int:
    return with_graph(f"{__name__}:show")


def show(project: "Project", graph: "dict[str, Step]") -> int:
    from tidemill.doctor import examine

    findings, out = examine(project, graph), console()
    print_rows(out, ((each.state, each.topic, redact(each.text)) for each in findings))
    states = Counter(each.state for each in findings)
    out.print(f"\n{counted(states['failed'], 'failure')}, {counted(states['warning'], 'warning')}.")
    return 1 if states["failed"] else 0
