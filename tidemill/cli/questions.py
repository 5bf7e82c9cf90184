"""What `ask` and `search` share: checking a question, naming a place, and loading models quietly."""

import gc
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from typing import Any

from rich.console import Console
from rich.text import Text

from tidemill.answering.settings import LONGEST_QUESTION
from tidemill.core.errors import UsageError
from tidemill.core.terminal import plain


def checked(question: str) -> str:
    """Return the question as clean text, or raise if it is empty or too long."""
    question = question.encode(errors="replace").decode().strip()
    if not question:
        raise UsageError('The question is empty. Write it in quotes, as in "What is …?"')
    if len(question) > LONGEST_QUESTION:
        raise UsageError(f"The question has {len(question):,} characters. Shorten it to {LONGEST_QUESTION:,}.")
    return question


@contextmanager
def quietly(label: str) -> Iterator[None]:
    """Show a spinner in place of the model libraries' bars and advice.

    The garbage collector rests meanwhile, as those libraries make millions of lasting objects when they load.
    """
    gc.disable()
    try:
        with Console(file=sys.stderr).status(label), redirect_stderr(io.StringIO()):
            yield
    finally:
        gc.freeze()
        gc.enable()


def place_line(number: int, passage: Mapping[str, Any]) -> Text:
    """Return a line such as "[1] report.pdf, page 3", given a passage or a citation in JSON."""
    name = plain(passage["source"]).replace("\n", r"\n")
    return Text.assemble((f"[{number}] ", "dim"), (name, "bold"), f", {plain(passage['where'])}")
