"""Runs a build in a worker process on this machine, through Dagster Pipes."""

import os
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from tidemill.errors import Outage, TidemillError
from tidemill.project import journal
from tidemill.redaction import redact
from tidemill.store import Store
from tidemill.tether import tethered
from tidemill.worker.progress import Progress
from tidemill.worker.request import Request

_SECONDS_BETWEEN_LOGGED_PROGRESS = 10


class WorkerExecutor(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Runs each build in a subprocess that cannot outlive the run."""

    def run(self, context: dg.AssetExecutionContext, request: Request, lock: int) -> str:
        """Returns the fingerprint that was committed. The worker holds `lock` for as long as it lives."""
        log_file = Store(request.store).run_folder(context.run.run_id) / f"{request.key}.log"
        log_file.parent.mkdir(parents=True, exist_ok=True)
        relay = _Relay(context, request.key)
        context.log.info(f"Starting a worker for {request.key}. What its libraries print goes to {log_file}")
        journal.record("progress", request.key, "starting")
        try:
            with (
                dg.open_pipes_session(
                    context,
                    context_injector=dg.PipesTempFileContextInjector(),
                    message_reader=dg.PipesTempFileMessageReader(),
                    extras={"request": request.model_dump(mode="json")},
                ) as session,
                log_file.open("wb") as output,
                tethered(
                    "tidemill.worker",
                    ["--tethered"],
                    env={**os.environ, **session.get_bootstrap_env_vars()},
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    pass_fds=[lock],
                ) as worker,
            ):
                while worker.poll() is None:
                    relay.forward(session)
                    time.sleep(0.1)
        finally:
            log_file.write_text(redact(log_file.read_text(errors="replace")))
        relay.forward(session)
        if "artifact" in relay.last:
            return str(relay.last["artifact"])
        raise relay.failure(worker.returncode, log_file)


@dataclass
class _Relay:
    """Passes a worker's messages to the run's log and the terminal as they come."""

    context: dg.AssetExecutionContext
    key: str
    last: dict[str, Any] = field(default_factory=dict)
    seen: int = 0
    logged_at: float = float("-inf")

    def forward(self, session: dg.PipesSession) -> None:
        for message in session.get_custom_messages()[self.seen :]:
            self.seen += 1
            self.last |= message
            if line := message.get("log"):
                self.context.log.log(line["level"], line["text"])
                journal.record("warning" if line["level"] > 20 else "note", self.key, line["text"])
            elif "progress" in message:
                progress = Progress(**message["progress"])
                journal.record("progress", self.key, str(progress), done=progress.done, total=progress.total)
                if time.monotonic() - self.logged_at > _SECONDS_BETWEEN_LOGGED_PROGRESS:
                    self.logged_at = time.monotonic()
                    self.context.log.info(str(progress))

    def failure(self, status: int, log_file: Path) -> TidemillError:
        if reported := self.last.get("failure"):
            if reported["traceback"]:
                self.context.log.error(reported["traceback"])
                with log_file.open("a") as file:
                    file.write(reported["traceback"])
                return TidemillError(f"{reported['text']}\nThe traceback is in {log_file}")
            return (Outage if reported["outage"] else TidemillError)(reported["text"])
        self.context.log.error(log_file.read_text()[-4000:] or "The worker printed nothing.")
        cause = f"ended with status {status}"
        if status == -signal.SIGKILL:
            cause = "was killed, perhaps for lack of memory"
        return Outage(f"{self.key}: the worker {cause}. The next build resumes its work. See {log_file}")
