"""`tidemill doctor`."""

from collections import Counter
from typing import TYPE_CHECKING

from tidemill.cli.graph import with_graph
from tidemill.cli.terminal import console, print_rows
from tidemill.redaction import redact
from tidemill.views import counted

if TYPE_CHECKING:
    from tidemill.doctor.findings import Finding
    from tidemill.project.loading import Project
    from tidemill.project.step import Step

_NEEDED_TO_REHEARSE = ("cluster", "devices", "model", "placement", "store")


def doctor(rehearse: bool) -> int:
    return with_graph(f"{__name__}:show", rehearse=rehearse)


def show(project: "Project", graph: "dict[str, Step]", rehearse: bool) -> int:
    from tidemill.doctor import examine

    findings, out = examine(project, graph), console()
    _print(findings)
    if rehearse and any(each.state == "failed" and each.topic in _NEEDED_TO_REHEARSE for each in findings):
        out.print("\nNothing was rehearsed. Mend what failed first.")
    elif rehearse:
        from tidemill.cli import rehearse as rehearsal

        out.print("\nRehearsing with two layers of random weights. Nothing is published.")
        _print(rehearsed := rehearsal.rehearse(project, graph))
        findings += rehearsed
    states = Counter(each.state for each in findings)
    out.print(f"\n{counted(states['failed'], 'failure')}, {counted(states['warning'], 'warning')}.")
    return 1 if states["failed"] else 0


def _print(findings: "list[Finding]") -> None:
    print_rows(console(), ((each.state, each.topic, redact(each.text)) for each in findings))
