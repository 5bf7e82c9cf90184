"""How Dagster and a cluster's worker exchange messages without a connection: through objects in the store's bucket.

Dagster writes the Pipes context, and keeps renewing a lease that names the one attempt it wants. The worker writes
numbered reports, which Dagster reads in order.
"""

import time
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Literal

import tidemill
from tidemill.core.files import digest_of, sha256_of
from tidemill.core.s3 import S3Settings
from tidemill.core.store import S3Prefix
from tidemill.core.store.versioned import Versioned

_HEARTBEATS_PER_TIMEOUT = 5
_MOST_SECONDS_BETWEEN_HEARTBEATS = 10.0


@cache
def code_version() -> str:
    """Return tidemill's version with a digest of its source, which tells apart two images of the same version."""
    package = Path(tidemill.__file__).parent
    digests = {path.relative_to(package).as_posix(): sha256_of(path) for path in package.rglob("*.py")}
    return f"{metadata.version('tidemill')}+{digest_of(digests)[:8]}"


class WorkerConfig(Versioned):
    """What a cluster's worker is told in its job's or pod's own definition. It is small, and holds no secret."""

    store_url: str
    s3: S3Settings
    build: str
    """The key and fingerprint of the artifact to build, joined by a hyphen."""
    attempt: str
    code: str
    """The `code_version()` of the tidemill that Dagster runs."""
    allow_other_code: bool
    silence_seconds: float
    cache_gb: float
    gpus: int
    vendor: Literal["any", "nvidia", "amd"]
    gpu_memory_gb: float
    spread: bool
    """Whether `Work.map` spreads its tasks over the whole Ray cluster."""

    @property
    def heartbeat_seconds(self) -> float:
        """How often each end shows the other that it is alive."""
        return min(self.silence_seconds / _HEARTBEATS_PER_TIMEOUT, _MOST_SECONDS_BETWEEN_HEARTBEATS)


class WorkerReport(Versioned):
    """One message from a cluster's worker to Dagster. One without news serves as a heartbeat."""

    host: str
    messages: list[str] = []
    """The Pipes messages that the build has written since the last report, each in JSON."""
    output: str = ""
    """What the build has printed since the last report."""
    warning: str = ""
    refusal: str = ""
    """Why the worker will not start the build, if it will not."""
    status: int | None = None
    """The exit status of the build's process, once it has ended."""
    oom_kill: bool = False
    """Whether the node's kernel killed a process for lack of memory during the build."""


@dataclass
class Channel:
    """The S3 objects through which Dagster and one attempt of a cluster's worker exchange messages."""

    bucket: S3Prefix
    attempt: str
    reports: int = 0
    """How many reports this end has sent or received."""

    @classmethod
    def of(cls, config: WorkerConfig, s3: S3Settings) -> "Channel":
        """Return the channel of the attempt that the config names, reached with these S3 settings."""
        return cls(S3Prefix(f"{config.store_url}/workers/{config.build}", s3), config.attempt)

    def put_context(self, context: str) -> None:
        """Write the Pipes context, which holds the build request, for the worker to read."""
        self.bucket.put(f"{self.attempt}/context.json", context)

    def context(self) -> bytes | None:
        """Return the Pipes context that Dagster wrote for this attempt, or None if it is gone."""
        return self.bucket.get(f"{self.attempt}/context.json")

    def renew(self) -> None:
        """Write the lease anew, which tells the worker that Dagster still wants this attempt."""
        self.bucket.put("lease", f"{self.attempt} {time.time_ns()}")

    def lease(self) -> bytes | None:
        """Return the lease, or None if it is gone or names another attempt.

        Its content changes with each renewal, so the worker can tell that Dagster is alive without comparing clocks.
        """
        lease = self.bucket.get("lease")
        return lease if lease and lease.startswith(f"{self.attempt} ".encode()) else None

    def send(self, report: WorkerReport) -> None:
        """Write the worker's next report for Dagster to read."""
        self.bucket.put(f"{self.attempt}/{self.reports}.json", report.model_dump_json())
        self.reports += 1

    def receive(self) -> WorkerReport | None:
        """Return the worker's next report, or None if it has not written one yet."""
        data = self.bucket.get(f"{self.attempt}/{self.reports}.json")
        if data is None:
            return None
        self.reports += 1
        return WorkerReport.parse(data, "The worker's report")

    def close(self) -> None:
        """Delete the lease, which makes the worker stop, and then all messages."""
        self.bucket.delete(["lease"])
        self.bucket.clear()
