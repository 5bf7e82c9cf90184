"""`tidemill build`: starts Dagster as a subprocess, and shows the run's journal in place of its log."""

import json
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from tidemill.cli.instance import dagster_environment
from tidemill.core.processes.tether import tethered
from tidemill.core.store.locks import locked
from tidemill.core.terminal import console, plain, print_rows, print_table
from tidemill.core.views import duration
from tidemill.engine.project import Project, load_project
from tidemill.engine.running.journal import JOURNAL_VARIABLE

Event = dict[str, Any]
_SECONDS_BETWEEN_PLAIN_LINES = 15
_FULL_BYTES = 2**20


def build(keys: list[str], upstream: bool = True) -> int:
    """Build these assets or products, print what became of each, and return the exit status."""
    started = time.monotonic()
    events, status, log = run_dagster(load_project(), keys, upstream)
    return _summarise(events, status, log, time.monotonic() - started)


def run_dagster(project: Project, keys: list[str], upstream: bool) -> tuple[list[Event], int, Path]:
    """Run Dagster in a subprocess and show its progress. Return the journal's events, its exit status and its log."""
    log = project.home / "logs" / f"build-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}.log"
    journal = log.with_suffix(".jsonl")
    log.parent.mkdir(parents=True, exist_ok=True)
    try:
        journal.touch()
        with (
            locked(log),  # which tells gc that it is being written
            log.open("wb") as output,
            tethered(
                "dagster_project.launch",
                ["upstream" if upstream else "alone", *keys],
                env=dagster_environment(project.file, project.home) | {JOURNAL_VARIABLE: str(journal)},
                stdout=output,
                stderr=subprocess.STDOUT,
            ) as dagster,
        ):
            events = _show_progress(_follow(journal, dagster))
    finally:
        journal.unlink(missing_ok=True)
    return events, dagster.returncode, log


def _follow(journal: Path, dagster: "subprocess.Popen[bytes]") -> Iterator[Event]:
    """Yield each event that is appended to the journal, until Dagster has exited."""
    with journal.open(encoding="utf-8") as file:
        rest, running = "", True
        while running:
            time.sleep(0.1)
            running = dagster.poll() is None
            *lines, rest = (rest + file.read()).split("\n")
            for line in lines:
                with suppress(json.JSONDecodeError):  # torn by a full disk
                    yield json.loads(line)


def _show_progress(events: Iterator[Event]) -> list[Event]:
    """Show progress and warnings as they come, as a live bar on a terminal, and return all other events."""
    out, kept, printed = console(), [], float("-inf")
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(24)
    with Progress(*columns, console=out, transient=True, disable=not out.is_terminal) as bar:
        task = bar.add_task("Starting Dagster", total=None)
        for event in events:
            line = plain(f"{event['key']}: {event['text'].removeprefix(event['key'] + ': ')}")
            if event["kind"] == "progress":
                bar.remove_task(task)
                task = bar.add_task(line, completed=event.get("done", 0), total=event.get("total"))
                if not out.is_terminal and time.monotonic() - printed > _SECONDS_BETWEEN_PLAIN_LINES:
                    printed = time.monotonic()
                    out.print(line)
            elif event["kind"] in ("note", "warning"):
                out.print(line, style="yellow" if event["kind"] == "warning" else "dim")
            else:
                kept.append(event)
    return kept


def explain_exit(status: int, log: Path) -> str:
    """Return a message for a Dagster process that failed without a word in the journal, as on a full disk."""
    if shutil.disk_usage(log.parent).free < _FULL_BYTES:
        return f"The disk of {log.parents[1]} is full. Free some space, as with `tidemill gc`, and build again."
    if status == -signal.SIGKILL:
        return f"Dagster was killed, perhaps for lack of memory. The next build resumes its work. Its log is {log}"
    return f"Dagster ended with status {status}. Its log is {log}"


def _summarise(events: list[Event], status: int, log: Path, seconds: float) -> int:
    """Print a row for each artifact, gate and release, and then the errors. Return the command's exit status."""
    rows: dict[tuple[str, str], tuple[str, str, str]] = {}
    errors = [event for event in events if event["kind"] in ("failed", "refused")]
    for event in events:
        key, text = event["key"], event["text"]
        # An artifact and its gates come up again at each step that consumes them; the first time counts.
        if event["kind"] == "artifact":
            timed = text if event["reused"] else f"{text} ({duration(event['seconds'])})"
            rows.setdefault((key, ""), ("reused" if event["reused"] else "built", key, timed))
        elif event["kind"] == "verdict":
            state = "n/a" if event["status"] == "not_applicable" else event["status"]
            rows.setdefault((key, event["gate"]), (f"  {state}", f"  {event['gate']}", text))
        elif event["kind"] == "release":
            rows[key, ""] = (event["outcome"], key, text)
        elif event["kind"] == "answers":
            print_table(console(), event["rows"])
        elif key != "settings":
            rows[key, "error"] = (event["kind"], key, "")
    if rows:
        out = console()
        out.print()
        print_rows(out, rows.values())
        out.print(f"\nFinished in {duration(seconds)}.", style="dim")
    for error in errors:
        print(plain(error["text"]), file=sys.stderr)
    if status and not errors:
        print(explain_exit(status, log), file=sys.stderr)
    blocked = any(event.get("status") == "failed" for event in events)
    return max([int(bool(status) or blocked), *(error["status"] for error in errors)])
