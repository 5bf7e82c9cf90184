"""`tidemill verify`: checking the store and the releases for damage."""

from functools import partial

from tidemill.core.s3 import connect
from tidemill.core.terminal import console, print_rows
from tidemill.core.views import counted
from tidemill.engine.project import load_project
from tidemill.engine.upkeep.verify import Verifier


def verify() -> int:
    """Hash every artifact and release, and repair what can be. Return 1 for any damage, even if it was repaired."""
    project, out = load_project(), console()
    verifier, findings = Verifier(project, partial(connect, project.settings.s3)), []
    for each in verifier:
        findings.append(each)
        print_rows(out, [("failed" if each.lost else "warning", each.name, each.text)])
    checked = f"Checked {counted(verifier.artifacts, 'artifact')} and {counted(verifier.releases, 'release')}"
    out.print(f"{checked}: {counted(len(findings), 'fault')}." if findings else f"{checked}: all are whole.")
    return int(bool(findings))
