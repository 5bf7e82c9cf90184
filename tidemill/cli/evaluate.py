"""`tidemill evaluate`."""

import io
import json
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tidemill.answering import question_files
from tidemill.answering.evaluation.grading import Grader, is_right, judged_by
from tidemill.answering.evaluation.questions import questions_in
from tidemill.answering.evaluation.results import STACKS, comparison_rows, intervals_of, miss_rows
from tidemill.answering.generators.server import ServerGenerator
from tidemill.core.errors import UsageError
from tidemill.core.models.openai_api import ModelServer
from tidemill.core.redaction import redact
from tidemill.core.settings.types import server_url
from tidemill.core.terminal import console, plain
from tidemill.core.views import counted
from tidemill.engine.asking.evaluating import evaluate_stacks
from tidemill.engine.project import Project, load_project

JUDGE_KEY = "TIDEMILL_JUDGE_API_KEY"
_LONGEST_TEXT = 160


def evaluate(file: Path | None, answers: int | None, judge: str, judge_model: str, as_json: bool) -> None:
    """Print how BM25, the stock models and the current releases do on the user's questions, and what they miss."""
    project, errors = load_project(), Console(file=sys.stderr, markup=False, highlight=False, soft_wrap=True)

    def warn(text: str) -> None:
        errors.print(plain(redact(text)))

    questions = questions_in(_files(project, file), warn)
    most = project.settings.answering.measured_answers if answers is None else max(answers, 0)
    with errors.status("Starting") as status, redirect_stderr(io.StringIO()):

        def progress(label: str, done: int, total: int) -> None:
            status.update(Text(f"{label}: {done:,} of {total:,}"))

        stacks = evaluate_stacks(project, questions, _grader(judge, judge_model), most, progress, warn)
    current = "released" if "released" in stacks else "stock"
    cases = [each.case for each in stacks[current]]
    report = {
        "questions": len(questions),
        "without_evidence": sum(each.question.answerable and not (each.right or each.not_read) for each in cases),
        "stacks": {name: intervals_of(results) for name, results in stacks.items()},
        "current": current,
        "misses": miss_rows(stacks[current]),
    }
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _show(report, unasked=max(sum(bool(each.answers) for each in questions) - most, 0))


def _files(project: Project, file: Path | None) -> dict[str, Path]:
    """Return the named file. The project's own questions, which are also the default, come with their corrections."""
    own = question_files(project.settings.answering)
    if file and not any(
        file.resolve() == each.resolve() for name, each in own.items() if name == "answering.questions"
    ):
        return {"tidemill evaluate": file.absolute()}
    if not own:
        raise UsageError("There are no questions. Name a file of them, or set answering.questions.")
    return own


def _grader(judge: str, model: str) -> Grader:
    if not judge:
        return is_right
    try:
        server = ModelServer(server_url(judge), "--judge", "--judge-model", JUDGE_KEY)
    except ValueError as error:
        raise UsageError(f"--judge: {error}") from None
    return judged_by(ServerGenerator(server, model))


def _show(report: Mapping[str, Any], unasked: int) -> None:
    out, misses = console(), report["misses"]
    for miss in misses:
        out.print(Text.assemble((f"{miss['stage']:<14}", "yellow"), _short(miss["question"])))
        for name in (name for name in ("evidence", "found", "expected", "answer") if miss[name]):
            out.print(f"{name:>22}  {_short(miss[name])}", style="dim")
    stages = ", ".join(f"{count:,} {stage}" for stage, count in Counter(each["stage"] for each in misses).most_common())
    asked = f"{counted(report['questions'], 'question')}, with 95% intervals."
    out.print(f"\n{asked} The {STACKS[report['current']]} miss {f'{len(misses):,}: {stages}' if misses else 'none'}.\n")
    out.print(_table(comparison_rows(report["stacks"])), soft_wrap=False)
    if report["without_evidence"]:
        without = counted(report["without_evidence"], "question")
        out.print(f"\nThe evidence for {without} cannot be told. Give `source` and `pages`.")
    if unasked:
        out.print(f"\n{counted(unasked, 'question')} went unanswered to save time. `--answers N` asks for more.")


def _table(rows: Sequence[Mapping[str, Any]]) -> Table:
    table = Table(*(rows[0] if rows else ()), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row.values()))
    return table


def _short(text: str) -> str:
    text = plain(" ".join(text.split()))
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
