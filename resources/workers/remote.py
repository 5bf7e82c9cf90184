"""Dagster's end of the channel to a cluster's worker, as the two halves of a Pipes session.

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
from tidemill.core.worker.channel import Channel, Report, Ticket, code_version

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_BETWEEN_PROBES = 2.0
_SECONDS_OF_PATIENCE = 10


@dataclass(frozen=True)
class Standing:
    """What the cluster says of a job or a pod. It `failed` by its own fault, and was `lost` by the cluster's."""

    state: Literal["waiting", "running", "failed", "lost", "out_of_memory"]
    detail: str = ""


class RemoteWorker(dg.PipesContextInjector, dg.PipesMessageReader):
    def __init__(self, attempt: Attempt, *, spread: bool = False) -> None:
        request, execution, placement = attempt.request, attempt.execution, attempt.placement
        self.attempt = attempt
        self.ticket = Ticket(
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
        self.channel = Channel.of(self.ticket, attempt.project.settings.s3)
        self.heard = time.monotonic()
        self.done = False

    @contextmanager
    def inject_context(self, context_data: Any) -> Iterator[dict[str, Any]]:
        """The request for 10,000 PDFs has megabytes, so the worker's environment has only a ticket for it."""
        self.channel.put_context(json.dumps(context_data))
        self.channel.renew()
        done = threading.Event()
        renewer = threading.Thread(target=self._renew, args=[done], name="lease", daemon=True)
        renewer.start()
        try:
            yield self.ticket.model_dump(mode="json")
        finally:
            done.set()
            renewer.join()
            with suppress(TidemillError):  # the lease then runs out by itself
                self.channel.close()

    @contextmanager
    def read_messages(self, handler: dg.PipesMessageHandler) -> Iterator[dict[str, Any]]:
        self.handler = handler
        yield {}

    def no_messages_debug_text(self) -> str:
        return f"The worker's request and reports go through {self.channel.bucket.url}."

    def watch(self, name: str, probe: Callable[[], Standing]) -> str:
        """Relay the reports of the job or pod of this name until it ends. Returns the fingerprint that it committed."""
        attempt, execution = self.attempt, self.attempt.execution
        submitted, probed = time.monotonic(), float("-inf")
        standing = said = Standing("waiting")
        while True:
            if time.monotonic() - probed > _SECONDS_BETWEEN_PROBES:
                probed = time.monotonic()
                with suppress(Outage):  # a worker does not need its cluster's API
                    standing = probe()
            # After the probe, so that a worker's last words are read before its end is believed.
            if (last := self._relay(name)) and last.status is not None:
                return attempt.ended(last.status, oom_kill=last.oom_kill)
            if standing.state == "failed" and attempt.started is None:
                raise TidemillError(f"{attempt.request.key}: {name} could not start a worker: {standing.detail}")
            if standing.state not in ("waiting", "running"):
                how = f"was lost with {name}: {standing.detail.rstrip('.')}"
                return attempt.lost(how, out_of_memory=standing.state == "out_of_memory")
            if attempt.started is not None:
                attempt.require_time()
                if time.monotonic() - self.heard > execution.silence_seconds:
                    return attempt.lost(f"of {name} has been silent for {execution.silence_seconds:g} s")
            elif 0 < execution.queue_minutes * 60 < time.monotonic() - submitted:
                raise TidemillError(
                    f"{attempt.request.key}: {name} did not start within execution.queue_minutes "
                    f"({execution.queue_minutes:g}). {standing.detail} Check that a node has what "
                    f"execution.{attempt.request.group} asks for."
                )
            elif standing.detail and standing != said and time.monotonic() - submitted > _SECONDS_OF_PATIENCE:
                said = standing
                attempt.say(f"Waiting for {name}. {standing.detail}")
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _relay(self, name: str) -> Report | None:
        attempt, last = self.attempt, None
        with suppress(Outage):  # it counts as silence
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
        while not done.wait(self.ticket.beat_seconds):
            with suppress(TidemillError):
                self.channel.renew()
