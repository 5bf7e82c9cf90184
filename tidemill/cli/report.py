"""`tidemill report`."""

from pathlib import Path

from tidemill.errors import UsageError
from tidemill.files import is_replaceable, write_atomically
from tidemill.project.loading import load_project
from tidemill.redaction import redact
from tidemill.report.page import render
from tidemill.terminal import plain

_MARK = '<p class="quiet">tidemill report on <bdi>'


def report(output: Path | None) -> int:
    output = (output or Path("report.html")).expanduser().absolute()
    if not is_replaceable(output, _MARK):
        what = "a folder" if output.is_dir() else "a file that `tidemill report` did not write"
        raise UsageError(f"{output} is {what}. Move it away, or name another HTML file with --output.")
    page, headline = render(load_project())
    write_atomically(output, page)
    lines = [f"{headline.verdict.word}."]
    for title, findings in headline.findings.items():
        lines += [f"{title}:", *(f"  {each}" for each in findings)] if findings else [f"{title}: nothing."]
    print(plain(redact("\n".join([*lines, f"Open {output}"]))))
    return 0
