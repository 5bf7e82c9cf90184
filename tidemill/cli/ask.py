"""`tidemill ask`."""

import gc
import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import asdict

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tidemill.core.errors import UsageError
from tidemill.core.redaction import redact
from tidemill.core.terminal import console, plain
from tidemill.engine.asking import Reply, reply_to
from tidemill.engine.project import load_project

_LONGEST_QUESTION = 2000


def ask(question: str, compare: bool, retrieval: bool, as_json: bool) -> None:
    question = question.encode(errors="replace").decode().strip()
    if not question:
        raise UsageError('The question is empty. Write it in quotes: tidemill ask "What is …?"')
    if len(question) > _LONGEST_QUESTION:
        raise UsageError(f"The question has {len(question):,} characters. Shorten it to {_LONGEST_QUESTION:,}.")
    project = load_project()
    with _loading():
        reply = reply_to(project, question, compare=compare, retrieval=retrieval)
    for note in reply.notes:
        print(plain(redact(note)), file=sys.stderr)
    if as_json:
        print(json.dumps(_for_programs(reply), indent=2))
    else:
        _show(reply)


@contextmanager
def _loading() -> Iterator[None]:
    """A spinner in place of the model libraries' bars and advice.

    They make millions of lasting objects as they load, which the collector would walk again and again.
    """
    gc.disable()
    try:
        with Console(file=sys.stderr).status("Loading the models and answering"), redirect_stderr(io.StringIO()):
            yield
    finally:
        gc.freeze()
        gc.enable()


def _places(reply: Reply) -> list[tuple[str, int]]:
    return list(dict.fromkeys((each.source, each.page) for each in reply.passages))


def _for_programs(reply: Reply) -> dict[str, object]:
    return asdict(reply) | {
        "sources": [{"source": source, "page": page} for source, page in _places(reply)],
        "passages": [{"source": each.source, "page": each.page, "text": each.text} for each in reply.passages],
        "notes": [redact(note) for note in reply.notes],
    }


def _show(reply: Reply) -> None:
    out = console()
    if reply.base_answer is None:
        out.print(plain(reply.answer))
    else:
        both = Table(box=None, expand=True, pad_edge=False, padding=(0, 2))
        for heading in (reply.stack["generator"], "base model"):
            both.add_column(Text(heading), ratio=1, overflow="fold")
        both.add_row(Text(plain(reply.answer)), Text(plain(reply.base_answer)))
        out.print(both, soft_wrap=False)
    out.print()
    for number, (source, page) in enumerate(_places(reply), start=1):
        name = plain(source).replace("\n", r"\n")
        out.print(Text.assemble((f"[{number}] ", "dim"), (name, "bold"), f", page {page}"))
    out.print(plain(" → ".join(filter(None, reply.stack.values()))), style="dim")
