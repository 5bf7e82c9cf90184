"""`tidemill ask`."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from rich.table import Table
from rich.text import Text

from tidemill.cli.questions import checked, place_line, quietly
from tidemill.core.terminal import console, plain
from tidemill.engine.project import Project, load_project
from tidemill.server.client import RunningServer


def ask(question: str, sources: list[str], compare: bool, retrieval: bool, as_json: bool) -> None:
    """Print the answer to a question, and the places that support it."""
    question, project = checked(question), load_project()
    server = RunningServer.of(project) if retrieval and not compare else None
    with quietly("Answering"):
        reply = server.ask(question, sources) if server else None
        reply = reply or _reply_here(project, question, sources, compare, retrieval)
    for note in reply["notes"]:
        print(plain(note), file=sys.stderr)
    if as_json:
        print(json.dumps(reply, indent=2))
    else:
        _show(reply)


def _reply_here(project: Project, question: str, sources: list[str], compare: bool, retrieval: bool) -> dict[str, Any]:
    from tidemill.answering.answers.prompt import Conversation
    from tidemill.answering.generators import Sampling
    from tidemill.engine.asking.parts import generator_of
    from tidemill.engine.asking.stack import Stack, draft_without_search

    conversation = Conversation(question, project.settings.instructions.system_prompt)
    sampling = Sampling(project.settings.answering.max_new_tokens)
    if retrieval:
        draft = Stack.current(project, in_process=compare).draft(conversation, sampling, sources)
    else:
        draft = draft_without_search(conversation, sampling, generator_of(project, in_process=compare).value)
    reply = draft.finish()
    if compare and draft.generator:
        reply.base_answer = draft.base_answer()
        if reply.base_answer is None:
            reply.notes.append("No released adapter answers here, so there is nothing to compare.")
    return reply.as_json()


def _show(reply: Mapping[str, Any]) -> None:
    out = console()
    if reply["base_answer"] is None:
        out.print(plain(reply["answer"]))
    else:
        both = Table(box=None, expand=True, pad_edge=False, padding=(0, 2))
        for heading in (reply["stack"]["generator"], "base model"):
            both.add_column(Text(heading), ratio=1, overflow="fold")
        both.add_row(Text(plain(reply["answer"])), Text(plain(reply["base_answer"])))
        out.print(both, soft_wrap=False)
    out.print()
    if reply["unsupported_numbers"]:
        out.print(plain(f"Not in the cited passages: {', '.join(reply['unsupported_numbers'])}."), style="yellow")
    for number, citation in enumerate(reply["citations"], start=1):
        out.print(place_line(number, citation))
        out.print(f"    {plain(' '.join(citation['quote'].split()))}", style="dim")
    if reply["passages"] and not reply["citations"]:
        out.print("No passage supports this answer. The model read:", style="yellow")
        for number, passage in enumerate(reply["passages"], start=1):
            out.print(place_line(number, passage))
    out.print(plain(" → ".join(filter(None, reply["stack"].values()))), style="dim")
