"""The source and the destinations as they are now, for commands that only look and must answer in seconds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from tidemill.core import s3
from tidemill.core.errors import Outage, Refused, TidemillError
from tidemill.core.processes.deadline import within
from tidemill.core.redaction import redact
from tidemill.core.release.audit import fault_at
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import Source

_SECONDS_FOR_A_REQUEST, _SECONDS_FOR_A_DESTINATION = 8, 20


@dataclass(frozen=True)
class DestinationFault:
    text: str
    certain: bool
    """If not, the destination could not be read."""


@dataclass(frozen=True)
class LiveState:
    project: Project
    """With only this machine's copies in its store, if S3 does not answer."""
    source: Source
    outage: Outage | None = None

    @classmethod
    def at(cls, project: Project) -> Self:
        settings = project.settings
        url = next((each for each in (settings.store.url, settings.documents.source) if each.startswith("s3://")), "")
        try:
            if url:
                within(_SECONDS_FOR_A_REQUEST, f"S3, at {url},", partial(_ask, settings.s3, url))
        except Outage as outage:
            local = settings.store.model_copy(update={"url": ""})
            project = replace(project, settings=settings.model_copy(update={"store": local}))
            return cls(project, Source(project, partial(_raise, outage)), outage)
        return cls(project, Source(project, partial(s3.connect, settings.s3)))

    def destination_faults(self, key: str) -> Iterator[DestinationFault]:
        """Yield what is wrong at each destination that should hold the key's current release."""
        releaser = self.project.releaser(key, self.source.s3)
        ledger = releaser.release_dir.read()
        for destination in releaser.destinations if ledger.current and not ledger.intent else ():
            name, look = destination.name, partial(fault_at, destination, releaser.release_dir, ledger)
            try:
                fault = within(_SECONDS_FOR_A_DESTINATION, name, look)
                if not fault and ledger.published.get(name) == ledger.current:
                    continue
                fault = fault or f"it lacks v{ledger.current}"
                found = DestinationFault(f"{name}: {fault}. `tidemill build {key}_release` mends that.", certain=True)
            except Refused as refusal:
                found = DestinationFault(str(refusal), certain=True)
            except TidemillError as error:
                found = DestinationFault(redact(f"{name} could not be checked. {error}"), certain=False)
            if releaser.release_dir.read() == ledger:  # or else a release step was at work meanwhile
                yield found


def _ask(settings: s3.S3Settings, url: str) -> None:
    """Any answer will do. If it is an error, what reads the URL next says so."""
    bucket, prefix = s3.split_url(url)
    with suppress(TidemillError), s3.explained(url):
        s3.connect(settings).list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)


def _raise(error: Exception) -> None:
    raise error
