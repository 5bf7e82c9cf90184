"""The command of a Ray job or a pod. It runs the worker as a child process, and relays its reports to Dagster.

Being a process of its own, it still reports while a library holds the child's GIL, and after the child is killed.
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
from tenacity import Retrying, retry_if_exception_type, wait_fixed

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.execution.gpus import find_gpus, visibility_variables
from tidemill.core.execution.memory import oom_kills
from tidemill.core.processes.tether import tethered
from tidemill.core.redaction import redact
from tidemill.core.worker.channel import Channel, WorkerConfig, WorkerReport, code_version
from tidemill.core.worker.node import workspace
from tidemill.core.worker.request import BuildRequest

_POLL_SECONDS = 1.0
_UNWANTED = "Dagster no longer waits for this worker."


def main() -> int:
    """Run the build that the environment names, and return the exit status."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        config = WorkerConfig.parse(
            json.dumps(decode_param(os.environ[DAGSTER_PIPES_CONTEXT_ENV_VAR])), "The worker's config"
        )
        _serve(config, Channel.of(config, config.s3))
    except (TidemillError, OSError) as error:  # only the cluster's own log can carry these
        print(redact(str(error)), file=sys.stderr)
        return 1
    return 0


def _serve(config: WorkerConfig, channel: Channel) -> None:
    data = channel.context() if channel.lease() else None
    if not data:
        raise TidemillError(f"{_UNWANTED} If it does, {config.store_url} is another bucket here than there.")
    host, mismatch = socket.gethostname(), _code_mismatch(config)
    refusal = mismatch if mismatch and not config.allow_other_code else _wrong_gpus(config)
    if refusal:
        channel.send(WorkerReport(host=host, refusal=refusal))
        return
    channel.send(WorkerReport(host=host, warning=mismatch))
    context = json.loads(data)
    context["extras"]["config"] = config.model_dump(mode="json")
    with workspace(config, BuildRequest.model_validate(context["extras"]["request"])) as folder:
        report = _supervise(config, channel, folder, json.dumps(context))
    _Reporter(config, channel).send(report)


def _supervise(config: WorkerConfig, channel: Channel, folder: Path, context: str) -> WorkerReport:
    """Run the build in a child process, send its reports as they come, and return the last one unsent."""
    (folder / "context").write_text(context)
    (folder / "messages").touch()
    environment = os.environ | {
        DAGSTER_PIPES_CONTEXT_ENV_VAR: encode_param({"path": str(folder / "context")}),
        DAGSTER_PIPES_MESSAGES_ENV_VAR: encode_param({"path": str(folder / "messages")}),
        **({} if config.gpus else visibility_variables([])),
    }
    reporter, kills, host = _Reporter(config, channel), oom_kills(), socket.gethostname()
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
                status = worker.wait(_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                status = None
            text = _whole_lines(output) if status is None else output.read().decode(errors="replace")
            report = WorkerReport(
                host=host, messages=_whole_lines(messages).splitlines(), output=redact(text), status=status
            )
            if status is not None:
                return report.model_copy(update={"oom_kill": oom_kills() > kills})
            reporter.send(report)


@dataclass
class _Reporter:
    """Sends reports to Dagster, and stops the worker when Dagster no longer renews its lease."""

    config: WorkerConfig
    channel: Channel
    lease: bytes | None = None
    heard: float = field(default_factory=time.monotonic)
    sent: float = field(default_factory=time.monotonic)

    def send(self, report: WorkerReport) -> None:
        """Send the report if it has news or a heartbeat is due. S3 is retried until Dagster counts as silent."""
        retrying = Retrying(
            retry=retry_if_exception_type(Outage),
            wait=wait_fixed(_POLL_SECONDS),
            stop=lambda _: self._silent(),
            reraise=True,
        )
        retrying(self._send_once, report)

    def _send_once(self, report: WorkerReport) -> None:
        self._require_lease()
        has_news = report.messages or report.output or report.status is not None
        if has_news or time.monotonic() - self.sent > self.config.heartbeat_seconds:
            self.channel.send(report)
            self.sent = time.monotonic()

    def _require_lease(self) -> None:
        lease = self.channel.lease()
        if not lease:
            raise TidemillError(_UNWANTED)
        if lease != self.lease:
            self.lease, self.heard = lease, time.monotonic()
        if self._silent():
            raise TidemillError(f"Dagster has been silent for {self.config.silence_seconds:g} s, so the worker stops.")

    def _silent(self) -> bool:
        return time.monotonic() - self.heard > self.config.silence_seconds


def _whole_lines(file: IO[bytes]) -> str:
    """Read the file's new complete lines. A secret that was cut in two could not be redacted."""
    data = file.read()
    end = data.rfind(b"\n") + 1
    file.seek(end - len(data), os.SEEK_CUR)
    return data[:end].decode(errors="replace")


def _code_mismatch(config: WorkerConfig) -> str:
    """Return a message if this node's tidemill differs from Dagster's, or else an empty string."""
    if config.code == code_version():
        return ""
    return (
        f"has tidemill {code_version()}, and Dagster has {config.code}. Install the same code on both, or set "
        "execution.allow_other_code."
    )


def _wrong_gpus(config: WorkerConfig) -> str:
    """Return a message if a GPU here has the wrong vendor or too little memory, or else an empty string.

    A cluster only counts GPUs, so this is checked on the node. If there is none at all, the build itself says so.
    """
    for gpu in find_gpus() if config.gpus else ():
        if config.vendor not in ("any", gpu.vendor) or gpu.free_gb < config.gpu_memory_gb:
            return (
                f"was given {gpu.name} with {gpu.free_gb:.1f} GB free, which is not the vendor or gpu_memory_gb that "
                "is asked for. Choose the nodes with node_selector."
            )
    return ""


if __name__ == "__main__":
    sys.exit(main())
