"""`tidemill report`."""

from pathlib import Path

from tidemill.cli.graph import with_graph
from tidemill.cli.terminal import plain
from tidemill.errors import UsageError
from tidemill.files import is_replaceable, write_atomically
from tidemill.project.loading import Project
from tidemill.project.step import Step
from tidemill.redaction import redact

_MARK = '<p class="quiet">tidemill report on <bdi>'


def report(output: Path | None) -> int:
    output = (output or Path("report.html")).expanduser().absolute()
    if not is_replaceable(output, _MARK):
        what = "a folder" if output.is_dir() else "a file that `tidemill report` did not write"
        raise UsageError(f"{output} is {what}. Move it away, or name another HTML file with --output.")
    return with_graph(f"{__name__}:write", output=str(output))


def write(project: Project, graph: dict[str, Step], output: str) -> int:
    from tidemill.report.page import render

    page, headline = render(project, graph)
    write_atomically(Path(output), page)
    lines = [f"{headline.verdict.word}."]
    for title, findings in headline.findings.items():
        lines += [f"{title}:", *(f"  {each}" for each in findings)] if findings else [f"{title}: nothing."]
    print(plain(redact("\n".join([*lines, f"Open {output}"]))))
    return 0
