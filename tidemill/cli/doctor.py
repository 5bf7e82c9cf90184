"""`tidemill doctor`: checking that a project can be built."""

from collections import Counter

from tidemill.cli import rehearse as rehearsal
from tidemill.core.redaction import redact
from tidemill.core.terminal import console, print_rows
from tidemill.core.views import counted
from tidemill.doctor import examine
from tidemill.doctor.checks import Diagnosis
from tidemill.engine.project import load_project

_NEEDED_TO_REHEARSE = ("cluster", "devices", "model", "placement", "store")


def doctor(rehearse: bool) -> int:
    """Print the result of every check, then rehearse if asked to. Return 1 if anything failed."""
    project, out = load_project(), console()
    findings = examine(project)
    _print(findings)
    if rehearse and any(each.state == "failed" and each.topic in _NEEDED_TO_REHEARSE for each in findings):
        out.print("\nNothing was rehearsed. Mend what failed first.")
    elif rehearse:
        out.print("\nRehearsing with two layers of random weights. Nothing is published.")
        rehearsed = rehearsal.rehearse(project)
        _print(rehearsed)
        findings += rehearsed
    states = Counter(each.state for each in findings)
    out.print(f"\n{counted(states['failed'], 'failure')}, {counted(states['warning'], 'warning')}.")
    return 1 if states["failed"] else 0


def _print(findings: list[Diagnosis]) -> None:
    print_rows(console(), ((each.state, each.topic, redact(each.text)) for each in findings))
