"""Running checks concurrently, so that the slowest sets the time and a silent server cannot hold up the rest."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tidemill.core.errors import TidemillError
from tidemill.core.redaction import redact

SECONDS_TO_ANSWER = 20.0


@dataclass(frozen=True)
class Diagnosis:
    """One line of `tidemill doctor`'s output: what was checked, and whether it is in order."""

    state: Literal["ok", "warning", "failed"]
    topic: str
    text: str
    """What was found, with the cause and the remedy if it is not ok."""
    download: int = 0
    """The bytes that a build would have to download to this machine."""


@dataclass(frozen=True)
class Access:
    """The result of probing a destination that can be written to."""

    text: str
    """What can be done there, as in "can be created"."""
    record: bytes | None = None
    """The release record that a release would find there, if there is one."""


@dataclass(frozen=True)
class Check:
    """A function that examines one thing, with the topic and the subject under which its failure is reported."""

    topic: str
    subject: str
    run: Callable[[], Iterable[Diagnosis]]
    """Yields the diagnoses. A `TidemillError` that it raises becomes a failed one."""
    timeout_factor: float = 1
    """It may take this many times `SECONDS_TO_ANSWER`."""


def run_checks(checks: Sequence[Check]) -> list[Diagnosis]:
    """Run the checks concurrently, each with a timeout, and return their diagnoses in order and without repeats."""
    found: list[list[Diagnosis]] = [[] for _ in checks]
    # Daemons, since a pool would wait at exit for the one that hangs.
    threads = [threading.Thread(target=_run, args=each, daemon=True) for each in zip(checks, found, strict=True)]
    started = time.monotonic()
    for thread in threads:
        thread.start()
    findings = []
    for check, thread, own in zip(checks, threads, found, strict=True):
        seconds = SECONDS_TO_ANSWER * check.timeout_factor
        thread.join(max(started + seconds - time.monotonic(), 0))
        late = f"{check.subject}: no answer within {seconds:g} s. Check that this machine can reach it."
        findings += [*own, Diagnosis("failed", check.topic, late)] if thread.is_alive() else own
    return list({each.text: each for each in findings}.values())


def _run(check: Check, found: list[Diagnosis]) -> None:
    try:
        for finding in check.run():
            found.append(finding)
    except TidemillError as error:
        found.append(Diagnosis("failed", check.topic, str(error)))
    except Exception as error:  # one broken check must not hide what the others found
        said = redact(str(error)).strip().partition("\n")[0]
        found.append(Diagnosis("failed", check.topic, f"{check.subject}: {type(error).__name__}: {said}"))
