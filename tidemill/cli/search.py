"""`tidemill search`."""

import json
import sys
from collections.abc import Callable, Mapping
from functools import cache
from textwrap import indent
from typing import Any

from tidemill.answering.settings import MOST_PAGES
from tidemill.cli.questions import checked, place_line, quietly
from tidemill.core.errors import UsageError
from tidemill.core.terminal import console, plain
from tidemill.engine.project import Project, load_project
from tidemill.server.client import RunningServer


def search(question: str, top: int, sources: list[str], as_json: bool) -> None:
    """Print the best passages for a question, or with "-" for each line of standard input."""
    if not 1 <= top <= MOST_PAGES:
        raise UsageError(f"--top is {top}. Give a number from 1 to {MOST_PAGES}.")
    questions = (
        (line.lstrip("\ufeff") for line in sys.stdin if line.strip()) if question == "-" else [checked(question)]
    )
    project, told = load_project(), set()
    server, here = RunningServer.of(project), cache(lambda: _searcher(project))
    for each in map(checked, questions):
        with quietly("Searching"):
            result = (server.search(each, top, sources) if server else None) or here()(each, top, sources)
        for note in (note for note in result["notes"] if note not in told):
            told.add(note)
            print(plain(note), file=sys.stderr)
        if as_json:
            print(json.dumps(result), flush=True)
        else:
            _show(result, with_question=question == "-")


def _searcher(project: Project) -> Callable[[str, int, list[str]], dict[str, Any]]:
    from tidemill.engine.asking.stack import Stack

    return Stack.current(project).search_json


def _show(result: Mapping[str, Any], with_question: bool) -> None:
    out = console()
    if with_question:
        out.print(f"{plain(result['question'])}\n", style="bold")
    if not result["relevant"]:
        nearest = " These are the nearest passages.\n" if result["passages"] else ""
        out.print(f"Nothing in the documents seems to answer this.{nearest}", style="yellow")
    for number, passage in enumerate(result["passages"], start=1):
        out.print(place_line(number, passage).append(f"  {passage['score']:.1f}", "dim"))
        out.print(f"{indent(plain(passage['text']), '    ')}\n")
