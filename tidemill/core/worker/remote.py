"""The command of a Ray job or a pod. It runs the worker as a child, and keeps in touch with Dagster for it.

As a process of its own it still speaks while a library holds the child's interpreter, and after the child is killed.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from dagster_pipes import DAGSTER_PIPES_CONTEXT_ENV_VAR, DAGSTER_PIPES_MESSAGES_ENV_VAR, decode_param, encode_param

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.execution.gpus import find_gpus, showing_only
from tidemill.core.execution.memory import oom_kills
from tidemill.core.processes.tether import tethered
from tidemill.core.redaction import redact
from tidemill.core.worker.channel import Channel, Report, Ticket, code_version
from tidemill.core.worker.node import workspace
from tidemill.core.worker.request import BuildRequest

_SECONDS_BETWEEN_LOOKS = 1.0
_UNWANTED = "Dagster no longer waits for this worker."


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        ticket = Ticket.parse(
            json.dumps(decode_param(os.environ[DAGSTER_PIPES_CONTEXT_ENV_VAR])), "The worker's ticket"
        )
        _serve(ticket, Channel.of(ticket, ticket.s3))
    except (TidemillError, OSError) as error:  # only the cluster's own log can carry these
        print(redact(str(error)), file=sys.stderr)
        return 1
    return 0


def _serve(ticket: Ticket, channel: Channel) -> None:
    if not channel.lease() or not (data := channel.context()):
        raise TidemillError(f"{_UNWANTED} If it does, {ticket.store_url} is another bucket here than there.")
    host, skew = socket.gethostname(), _skew(ticket)
    if refusal := ("" if ticket.allow_other_code else skew) or _wrong_gpus(ticket):
        channel.send(Report(host=host, refusal=refusal))
        return
    channel.send(Report(host=host, warning=skew))
    context = json.loads(data)
    context["extras"]["ticket"] = ticket.model_dump(mode="json")
    with workspace(ticket, BuildRequest.model_validate(context["extras"]["request"])) as folder:
        report = _supervise(ticket, channel, folder, json.dumps(context))
    _Link(ticket, channel).insist(report)


def _supervise(ticket: Ticket, channel: Channel, folder: Path, context: str) -> Report:
    """Returns the last report, which is yet to be sent."""
    (folder / "context").write_text(context)
    (folder / "messages").touch()
    environment = os.environ | {
        DAGSTER_PIPES_CONTEXT_ENV_VAR: encode_param({"path": str(folder / "context")}),
        DAGSTER_PIPES_MESSAGES_ENV_VAR: encode_param({"path": str(folder / "messages")}),
        **({} if ticket.gpus else showing_only([])),
    }
    link, kills, host = _Link(ticket, channel), oom_kills(), socket.gethostname()
    with (
        (folder / "output").open("wb") as sink,
        (folder / "output").open("rb") as output,
        (folder / "messages").open("rb") as messages,
        tethered(
            "tidemill.core.worker", ["--tethered"], env=environment, stdout=sink, stderr=subprocess.STDOUT
        ) as worker,
    ):
        while True:
            try:
                status = worker.wait(_SECONDS_BETWEEN_LOOKS)
            except subprocess.TimeoutExpired:
                status = None
            text = _whole_lines(output) if status is None else output.read().decode(errors="replace")
            report = Report(host=host, messages=_whole_lines(messages).splitlines(), output=redact(text), status=status)
            if status is not None:
                return report.model_copy(update={"oom_kill": oom_kills() > kills})
            link.insist(report)


@dataclass
class _Link:
    ticket: Ticket
    channel: Channel
    lease: bytes | None = None
    heard: float = field(default_factory=time.monotonic)
    sent: float = field(default_factory=time.monotonic)

    def insist(self, report: Report) -> None:
        """Send it, if it has news or a sign of life is due. Raises when Dagster has gone or moved on."""
        news = report.messages or report.output or report.status is not None
        while True:
            try:
                self._listen()
                if news or time.monotonic() - self.sent > self.ticket.beat_seconds:
                    self.channel.send(report)
                    self.sent = time.monotonic()
                return
            except Outage:
                if self._silent():
                    raise
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _listen(self) -> None:
        if not (lease := self.channel.lease()):
            raise TidemillError(_UNWANTED)
        if lease != self.lease:
            self.lease, self.heard = lease, time.monotonic()
        if self._silent():
            raise TidemillError(f"Dagster has been silent for {self.ticket.silence_seconds:g} s, so the worker stops.")

    def _silent(self) -> bool:
        return time.monotonic() - self.heard > self.ticket.silence_seconds


def _whole_lines(file: IO[bytes]) -> str:
    """What is new, up to its last line end: a secret cut in two would not be recognised."""
    data = file.read()
    end = data.rfind(b"\n") + 1
    file.seek(end - len(data), os.SEEK_CUR)
    return data[:end].decode(errors="replace")


def _skew(ticket: Ticket) -> str:
    if ticket.code == code_version():
        return ""
    return (
        f"has tidemill {code_version()}, and Dagster has {ticket.code}. Install the same code on both, or set "
        "execution.allow_other_code."
    )


def _wrong_gpus(ticket: Ticket) -> str:
    """A cluster counts GPUs, and knows no more of them than its labels say. If none is found, torch has the word."""
    for gpu in find_gpus() if ticket.gpus else ():
        if ticket.vendor not in ("any", gpu.vendor) or gpu.free_gb < ticket.gpu_memory_gb:
            return (
                f"was given {gpu.name} with {gpu.free_gb:.1f} GB free, which is not the vendor or gpu_memory_gb that "
                "is asked for. Choose the nodes with node_selector."
            )
    return ""


if __name__ == "__main__":
    sys.exit(main())
