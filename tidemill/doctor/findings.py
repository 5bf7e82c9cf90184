"""Running checks side by side, so that the slowest sets the time and a silent server cannot stop the rest."""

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
    state: Literal["ok", "warning", "failed"]
    topic: str
    text: str
    """Unless it is ok, the cause and the remedy."""
    download: int = 0
    """Bytes that a build would fetch to this machine."""


@dataclass(frozen=True)
class Check:
    topic: str
    subject: str
    run: Callable[[], Iterable[Diagnosis]]
    """A `TidemillError` is its failure."""
    patience: float = 1
    """It may take this many times `SECONDS_TO_ANSWER`."""


def findings_of(checks: Sequence[Check]) -> list[Diagnosis]:
    """In the order of the checks, each once."""
    found: list[list[Diagnosis]] = [[] for _ in checks]
    # Daemons, since a pool would wait at exit for the one that hangs.
    threads = [threading.Thread(target=_run, args=each, daemon=True) for each in zip(checks, found, strict=True)]
    started = time.monotonic()
    for thread in threads:
        thread.start()
    findings = []
    for check, thread, own in zip(checks, threads, found, strict=True):
        seconds = SECONDS_TO_ANSWER * check.patience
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
