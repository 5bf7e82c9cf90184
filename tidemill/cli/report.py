"""`tidemill report`: writing the page for whoever decides whether to ship."""

from pathlib import Path

from tidemill.core.files import require_replaceable, write_atomically
from tidemill.core.redaction import redact
from tidemill.core.terminal import plain
from tidemill.engine.project import load_project
from tidemill.report.page import render

_MARK = '<p class="quiet">tidemill report on <bdi>'


def report(output: Path | None) -> int:
    """Write the report to an HTML file and print its headline. It never replaces a file that is not a report."""
    output = (output or Path("report.html")).expanduser().absolute()
    require_replaceable(output, _MARK, "report")
    page, headline = render(load_project())
    write_atomically(output, page)
    lines = [f"{headline.verdict.label}."]
    for title, findings in headline.findings.items():
        lines += [f"{title}:", *(f"  {each}" for each in findings)] if findings else [f"{title}: nothing."]
    print(plain(redact("\n".join([*lines, f"Open {output}"]))))
    return 0
