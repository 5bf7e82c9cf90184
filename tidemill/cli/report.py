"""`tidemill report`."""

from pathlib import Path

from tidemill.cli.graph import with_graph
from tidemill.cli.terminal import plain
from tidemill.errors import UsageError
from tidemill.files import write_atomically
from tidemill.project.loading import Project
from tidemill.project.step import Step


def report(output: Path | None) -> int:
    output = (output or Path("report.html")).expanduser().absolute()
    if output.is_dir():
        raise UsageError(f"--output: {output} is a folder. Name an HTML file.")
    return with_graph(f"{__name__}:write", output=str(output))


def write(project: Project, graph: dict[str, Step], output: str) -> int:
    from tidemill.report.page import render

    page, verdict = render(project, graph)
    write_atomically(Path(output), page)
    print(plain(f"{verdict.word}.\nOpen {output}"))
    return 0
