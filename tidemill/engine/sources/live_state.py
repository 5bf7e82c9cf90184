"""The source and the destinations as they are now, for commands that only look and must answer in seconds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from tidemill.core import s3
from tidemill.core.errors import Outage, Refused, TidemillError
from tidemill.core.processes.deadline import call_with_timeout
from tidemill.core.redaction import redact
from tidemill.core.release.audit import audit_destination
from tidemill.core.release.bundle import Destination
from tidemill.core.release.ledger import Ledger, ReleaseDirectory
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import Source

_SECONDS_FOR_A_REQUEST, _SECONDS_FOR_A_DESTINATION = 8, 20


@dataclass(frozen=True)
class DestinationFault:
    """Something that is wrong, or could not be checked, at a destination that should hold the current release."""

    text: str
    certain: bool
    """False if the destination could not be read, so that it may be in order after all."""


@dataclass(frozen=True)
class LiveState:
    """Gives `status` and the report the present state of the source and the destinations, with short timeouts."""

    project: Project
    """If S3 does not answer, its store has only this machine's copies."""
    source: Source
    outage: Outage | None = None
    """The error that says that S3 did not answer, if it did not."""

    @classmethod
    def of(cls, project: Project) -> Self:
        """Ask S3 once, if the project uses it, and return a state that does without S3 unless it answered in time."""
        settings = project.settings
        urls = [url for url in (settings.store.url, settings.documents.source) if url.startswith("s3://")]
        try:
            if urls:
                call_with_timeout(_SECONDS_FOR_A_REQUEST, f"S3, at {urls[0]},", partial(_ping, settings.s3, urls[0]))
        except Outage as outage:
            local = settings.store.model_copy(update={"url": ""})
            project = replace(project, settings=settings.model_copy(update={"store": local}))
            return cls(project, Source(project, partial(_raise, outage)), outage)
        return cls(project, Source.of(project))

    def destination_faults(self, key: str) -> Iterator[DestinationFault]:
        """Yield what is wrong at each destination that should hold the key's current release."""
        releaser = self.project.releaser(key, self.source.s3)
        release_dir = releaser.release_dir
        ledger = release_dir.read()
        if not ledger.current or ledger.intent:
            return
        for destination in releaser.destinations:
            fault = _check(destination, release_dir, ledger)
            # If the ledger has changed, a release step was at work meanwhile, and the fault may be its doing.
            if fault and release_dir.read() == ledger:
                yield fault


def _check(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger) -> DestinationFault | None:
    name = destination.name
    try:
        fault = call_with_timeout(
            _SECONDS_FOR_A_DESTINATION, name, partial(audit_destination, destination, release_dir, ledger)
        )
    except Refused as refusal:
        return DestinationFault(str(refusal), certain=True)
    except TidemillError as error:
        return DestinationFault(redact(f"{name} could not be checked. {error}"), certain=False)
    if not fault and ledger.published.get(name) == ledger.current:
        return None
    fault = fault or f"it lacks v{ledger.current}"
    return DestinationFault(f"{name}: {fault}. `tidemill build {release_dir.key}_release` mends that.", certain=True)


def _ping(settings: s3.S3Settings, url: str) -> None:
    """Return once S3 has answered a request, even with an error. Whatever reads the URL next reports that error."""
    bucket, prefix = s3.split_url(url)
    with suppress(TidemillError), s3.explained(url):
        s3.connect(settings).list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)


def _raise(error: Exception) -> None:
    raise error
