"""How Dagster and a cluster's worker talk, with no connection between them: through objects in the store's bucket.

Dagster writes the Pipes context, and keeps renewing a lease that names the one attempt it wants. The worker
writes numbered reports, which Dagster reads in order.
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

_BEATS_IN_A_SILENCE = 5
_MOST_SECONDS_BETWEEN_BEATS = 10.0


@cache
def code_version() -> str:
    """The package's version says nothing of an image that was built before the last commit."""
    package = Path(tidemill.__file__).parent
    digests = {path.relative_to(package).as_posix(): sha256_of(path) for path in package.rglob("*.py")}
    return f"{metadata.version('tidemill')}+{digest_of(digests)[:8]}"


class Ticket(Versioned):
    """All that is in the job's or the pod's own definition. It is small, and holds no secret."""

    store_url: str
    s3: S3Settings
    build: str
    attempt: str
    code: str
    allow_other_code: bool
    silence_seconds: float
    cache_gb: float
    gpus: int
    vendor: Literal["any", "nvidia", "amd"]
    gpu_memory_gb: float
    spread: bool
    """`Work.map` runs over the whole Ray cluster."""

    @property
    def beat_seconds(self) -> float:
        return min(self.silence_seconds / _BEATS_IN_A_SILENCE, _MOST_SECONDS_BETWEEN_BEATS)


class Report(Versioned):
    host: str
    messages: list[str] = []
    """Of Pipes, in JSON."""
    output: str = ""
    warning: str = ""
    refusal: str = ""
    """Why it will not start."""
    status: int | None = None
    """Of the build's process, once it has ended."""
    oom_kill: bool = False


@dataclass
class Channel:
    bucket: S3Prefix
    attempt: str
    reports: int = 0

    @classmethod
    def of(cls, ticket: Ticket, s3: S3Settings) -> "Channel":
        return cls(S3Prefix(f"{ticket.store_url}/workers/{ticket.build}", s3), ticket.attempt)

    def put_context(self, context: str) -> None:
        self.bucket.put(f"{self.attempt}/context.json", context)

    def context(self) -> bytes | None:
        return self.bucket.get(f"{self.attempt}/context.json")

    def renew(self) -> None:
        self.bucket.put("lease", f"{self.attempt} {time.time_ns()}")

    def lease(self) -> bytes | None:
        """It changes with each renewal, so that no clocks are compared. None once it is not this attempt's."""
        lease = self.bucket.get("lease")
        return lease if lease and lease.startswith(f"{self.attempt} ".encode()) else None

    def send(self, report: Report) -> None:
        self.bucket.put(f"{self.attempt}/{self.reports}.json", report.model_dump_json())
        self.reports += 1

    def receive(self) -> Report | None:
        if (data := self.bucket.get(f"{self.attempt}/{self.reports}.json")) is None:
            return None
        self.reports += 1
        return Report.parse(data, "The worker's report")

    def close(self) -> None:
        self.bucket.delete(["lease"])
        self.bucket.clear()
