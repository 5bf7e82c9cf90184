"""What every kind of worker shares: passing its messages to the run, its time limit, and interpreting its end."""

import re
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.execution.memory import Memory, out_of_memory_advice
from tidemill.core.execution.settings import ExecutionSettings, Placement
from tidemill.core.redaction import redact
from tidemill.core.views import duration
from tidemill.core.worker.progress import Progress
from tidemill.core.worker.request import BuildRequest
from tidemill.engine.project import Project
from tidemill.engine.running import journal

_SECONDS_BETWEEN_LOGGED_PROGRESS = 10
_A_KILLED_CHILD = re.compile(r"(?i)sigkill|killed|-9\b")


class WorkerLost(Outage):
    """Raised when a worker ends without reporting a result or an error, so that another may take over."""


@dataclass
class Attempt:
    """One try at running a build in a worker. It tracks the worker's messages and the time that it has used."""

    context: dg.AssetExecutionContext
    project: Project
    request: BuildRequest
    log_file: Path
    """The file that gets what the build's libraries print."""
    seconds_before: float = 0.0
    """The part of the time limit that earlier attempts have used."""
    started: float | None = None
    _last: dict[str, Any] = field(default_factory=dict)
    _seen: int = 0
    _logged_at: float = 0.0
    _logged_labels: set[str] = field(default_factory=set)

    @property
    def execution(self) -> ExecutionSettings:
        """The project's `[execution]` settings."""
        return self.project.settings.execution

    @property
    def placement(self) -> Placement:
        """Where the build runs, and the resources that it gets there."""
        return self.execution.placement(self.request.group)

    @property
    def extras(self) -> dict[str, Any]:
        """The data that Pipes hands to the worker."""
        return {"request": self.request.model_dump(mode="json")}

    @property
    def seconds(self) -> float:
        """The time that this and earlier attempts have run, not counting the wait for a GPU or a node."""
        return self.seconds_before + (0 if self.started is None else time.monotonic() - self.started)

    def begin(self, where: str) -> None:
        """Start the clock, and log that the worker has started."""
        self.started = time.monotonic()
        self.context.log.info(
            f"A worker for {self.request.key} started {where}. What its libraries print goes to {self.log_file}"
        )
        journal.record("progress", self.request.key, "starting")

    def say(self, text: str, *, warning: bool = False) -> None:
        """Write a line to the run's log and to the terminal."""
        (self.context.log.warning if warning else self.context.log.info)(redact(text))
        journal.record("warning" if warning else "note", self.request.key, text)

    def forward(self, messages: Sequence[Any]) -> None:
        """Take all of the worker's messages so far, and pass the new ones to the run's log and the terminal."""
        key = self.request.key
        for message in messages[self._seen :]:
            self._seen += 1
            self._last |= message
            if line := message.get("log"):
                self.context.log.log(line["level"], line["text"])
                journal.record("warning" if line["level"] > 20 else "note", key, line["text"])
            elif "progress" in message:
                progress = Progress(**message["progress"])
                journal.record("progress", key, str(progress), done=progress.done, total=progress.total)
                due = time.monotonic() - self._logged_at > _SECONDS_BETWEEN_LOGGED_PROGRESS
                if due or progress.label not in self._logged_labels:
                    self._logged_at = time.monotonic()
                    self._logged_labels.add(progress.label)
                    self.context.log.info(str(progress))

    def enforce_time_limit(self) -> None:
        """Raise an error if the build has run past its placement's `hours` without finishing."""
        limit = self.placement.hours * 3600
        if 0 < limit < self.seconds and "artifact" not in self._last:
            raise TidemillError(
                f"{self.request.key} was stopped at its time limit of {duration(limit)}. Raise "
                f"execution.{self.request.group}.hours, or build again to go on from its last checkpoint."
            )

    def result_after_exit(self, status: int, *, oom_kill: bool) -> str:
        """Return the fingerprint that an exited worker committed, or raise the error that it reported.

        `oom_kill` says whether its kernel killed a process for lack of memory while it ran.
        """
        if reported := self._last.get("failure"):
            if reported["traceback"]:
                self.context.log.error(reported["traceback"])
                with self.log_file.open("a") as file:
                    file.write(reported["traceback"])
            if reported["memory"] or (oom_kill and _A_KILLED_CHILD.search(reported["text"])):
                raise self.out_of_memory(reported["memory"] or "machine")
            if reported["traceback"]:
                raise TidemillError(f"{reported['text']}\nThe traceback is in {self.log_file}")
            raise (Outage if reported["outage"] else TidemillError)(reported["text"])
        if status != -signal.SIGKILL:
            return self.result_after_loss(f"ended with status {status}")
        return self.result_after_loss("was killed", out_of_memory=oom_kill)

    def result_after_loss(self, how: str, *, out_of_memory: bool = False) -> str:
        """Return the fingerprint if a vanished worker had committed one, or else raise `WorkerLost`."""
        if "artifact" in self._last:
            return str(self._last["artifact"])
        if out_of_memory:
            raise self.out_of_memory("machine")
        if printed := self.log_file.read_text(errors="replace")[-4000:]:
            self.context.log.warning(redact(printed))
        raise WorkerLost(f"{self.request.key}: the worker {how}.")

    def out_of_memory(self, memory: Memory) -> TidemillError:
        """Return the error for a build that ran out of memory, which names the settings that would help."""
        request = self.request
        advice = out_of_memory_advice(memory, request.settings, self.full_name, request.group, self.placement)
        return TidemillError(f"{request.key} {advice}")

    def full_name(self, setting: str) -> str:
        """Return a setting's name with its table in front, as in `adapter.batch_size`."""
        first = re.split(r"[.\[]", setting)[0]
        tables = (name for name in self.request.sections if hasattr(getattr(self.project.settings, name), first))
        return f"{next(tables, self.request.group)}.{setting}"
