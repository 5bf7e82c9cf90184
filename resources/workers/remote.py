"""Dagster's end of the channel to a cluster's worker: a Pipes context injector and message reader in one.

Pipes' own S3 classes write at the bucket's root, outside the store's prefix, and have no heartbeat.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

import dagster as dg

from resources.workers.attempt import Attempt
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.redaction import redact
from tidemill.core.store.remote import new_attempt_id
from tidemill.core.worker.channel import Channel, WorkerConfig, WorkerReport, code_version

_POLL_SECONDS = 0.5
_SECONDS_BETWEEN_PROBES = 2.0
_SECONDS_BEFORE_TELLING_OF_A_WAIT = 10


@dataclass(frozen=True)
class JobState:
    """The state of a Ray job or a pod. It has `failed` by its own fault, or was `lost` by the cluster's."""

    phase: Literal["waiting", "running", "failed", "lost", "out_of_memory"]
    detail: str = ""


class RemoteWorker(dg.PipesContextInjector, dg.PipesMessageReader):
    """Dagster's handle on one worker in a cluster: it sends the request, renews the lease and reads the reports."""

    def __init__(self, attempt: Attempt, *, spread: bool = False) -> None:
        request, execution, placement = attempt.request, attempt.execution, attempt.placement
        self.attempt = attempt
        self.config = WorkerConfig(
            store_url=request.store_url,
            s3=request.s3,
            build=f"{request.key}-{request.fingerprint}",
            attempt=new_attempt_id(),
            code=code_version(),
            allow_other_code=execution.allow_other_code,
            silence_seconds=execution.silence_seconds,
            cache_gb=attempt.project.settings.store.node_cache_gb,
            gpus=placement.gpus_for(request.typed_settings()),
            vendor=placement.vendor,
            gpu_memory_gb=placement.gpu_memory_gb,
            spread=spread,
        )
        self.channel = Channel.of(self.config, attempt.project.settings.s3)
        self.heard = time.monotonic()
        self.done = False

    @contextmanager
    def inject_context(self, context_data: Any) -> Iterator[dict[str, Any]]:
        """Put the Pipes context on S3 and keep the lease renewed. Yield the small config that points there.

        The request for 10,000 documents has megabytes, which would not fit in the worker's environment.
        """
        self.channel.put_context(json.dumps(context_data))
        self.channel.renew()
        done = threading.Event()
        renewer = threading.Thread(target=self._renew, args=[done], name="lease", daemon=True)
        renewer.start()
        try:
            yield self.config.model_dump(mode="json")
        finally:
            done.set()
            renewer.join()
            with suppress(TidemillError):  # the lease then runs out by itself
                self.channel.close()

    @contextmanager
    def read_messages(self, handler: dg.PipesMessageHandler) -> Iterator[dict[str, Any]]:
        """Keep Pipes' message handler, to which `watch` passes what the worker reports."""
        self.handler = handler
        yield {}

    def no_messages_debug_text(self) -> str:
        """Return the hint that Pipes shows when no message has arrived."""
        return f"The worker's request and reports go through {self.channel.bucket.url}."

    def watch(self, name: str, probe: Callable[[], JobState]) -> str:
        """Relay the worker's reports until it ends, and return the fingerprint that it committed.

        `name` is the job or pod as messages call it, and `probe` asks the cluster for its state.
        """
        attempt, execution = self.attempt, self.attempt.execution
        submitted, probed = time.monotonic(), float("-inf")
        state = said = JobState("waiting")
        while True:
            if time.monotonic() - probed > _SECONDS_BETWEEN_PROBES:
                probed = time.monotonic()
                with suppress(Outage):  # the worker carries on while its cluster's API is down
                    state = probe()
            # After the probe, so that a worker's final report is read before the end of its job counts as a loss.
            last = self._relay(name)
            if last and last.status is not None:
                return attempt.result_after_exit(last.status, oom_kill=last.oom_kill)
            if state.phase == "failed" and attempt.started is None:
                raise TidemillError(f"{attempt.request.key}: {name} could not start a worker: {state.detail}")
            if state.phase not in ("waiting", "running"):
                how = f"was lost with {name}: {state.detail.rstrip('.')}"
                return attempt.result_after_loss(how, out_of_memory=state.phase == "out_of_memory")
            if attempt.started is not None:
                attempt.enforce_time_limit()
                if time.monotonic() - self.heard > execution.silence_seconds:
                    return attempt.result_after_loss(f"of {name} has been silent for {execution.silence_seconds:g} s")
            elif 0 < execution.queue_minutes * 60 < time.monotonic() - submitted:
                raise TidemillError(
                    f"{attempt.request.key}: {name} did not start within execution.queue_minutes "
                    f"({execution.queue_minutes:g}). {state.detail} Check that a node has what "
                    f"execution.{attempt.request.group} asks for."
                )
            elif state.detail and state != said and time.monotonic() - submitted > _SECONDS_BEFORE_TELLING_OF_A_WAIT:
                said = state
                attempt.say(f"Waiting for {name}. {state.detail}")
            time.sleep(_POLL_SECONDS)

    def _relay(self, name: str) -> WorkerReport | None:
        """Pass the worker's new reports on to the run, and return the last of them."""
        attempt, last = self.attempt, None
        with suppress(Outage):  # an unreachable bucket counts as a silent worker
            while report := self.channel.receive():
                last, self.heard = report, time.monotonic()
                self.done = report.status is not None or bool(report.refusal)
                if report.refusal:
                    raise TidemillError(f"{attempt.request.key}: the worker on {report.host} {report.refusal}")
                if attempt.started is None:
                    attempt.begin(f"on {report.host}, as {name}")
                if report.warning:
                    attempt.say(f"The worker on {report.host} {report.warning}", warning=True)
                with attempt.log_file.open("a", encoding="utf-8") as file:
                    file.write(redact(report.output))
                for message in report.messages:
                    self.handler.handle_message(json.loads(message))
                attempt.forward(self.handler.get_custom_messages())
        return last

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(self.config.heartbeat_seconds):
            with suppress(TidemillError):
                self.channel.renew()
