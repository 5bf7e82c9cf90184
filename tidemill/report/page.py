"""Rendering the report as one HTML file that loads nothing else."""

import re
from datetime import UTC, datetime
from importlib import resources
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from tidemill.answering import MEASURE
from tidemill.core.redaction import redact
from tidemill.core.views import shown
from tidemill.data.documents import CORPUS
from tidemill.engine.graph import Graph
from tidemill.engine.project import Project
from tidemill.engine.sources.live_state import LiveState
from tidemill.report import plots
from tidemill.report.figures import Change
from tidemill.report.headline import Headline, headline
from tidemill.report.sections import answering_section, documents_section, product_section

# Control codes, lone surrogates, and the bidirectional marks that can make a file name read as another.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(project: Project) -> tuple[str, Headline]:
    """Return the report's HTML, and its headline for the terminal."""
    live, graph = LiveState.of(project), Graph.of(project.settings)
    sections = [product_section(live, product, graph.steps[product.key]) for product in graph.products.values()]
    if MEASURE.key in graph.steps:
        sections.append(answering_section(live, graph.steps[MEASURE.key]))
    if CORPUS.key in graph.steps:
        sections += filter(None, [documents_section(live, graph.steps[CORPUS.key])])
    first_lines = headline(sections)

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_as_text, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shown": shown, "commands": _with_commands}
    environment.tests["figure"] = lambda value: isinstance(value, int | float | Change) and not isinstance(value, bool)
    files = resources.files(__package__)
    page = environment.from_string((files / "page.html").read_text(encoding="utf-8")).render(
        name=project.file.parent.name,
        now=datetime.now(UTC),
        verdict=first_lines.verdict,
        findings=first_lines.findings,
        sections=sections,
        frame=plots,
        style=Markup((files / "page.css").read_text(encoding="utf-8")),
    )
    return page.lstrip(), first_lines


def _as_text(value: Any) -> Any:
    """Return a value with its secrets redacted and its invisible characters spelt out, if it is plain text."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], redact(value))


def _with_commands(text: str) -> Markup:
    """Return the text as HTML, with each `tidemill` command in it set as code."""
    return Markup(re.sub(r"`(tidemill [\w .-]+)`", r"<code>\1</code>", str(escape(_as_text(text)))))
