"""Recording, for each asset, how its last step ended and what its gates said.

A run from the Launchpad may have thresholds of its own, so the verdicts cannot be derived from the settings later.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

from tidemill.core.errors import Refused, TidemillError
from tidemill.core.gates import Verdict
from tidemill.core.redaction import redact
from tidemill.core.store import Garbled, Manifest, Store
from tidemill.core.store.versioned import Versioned
from tidemill.engine.running.liveness import is_alive

V = TypeVar("V", bound=Versioned)


class Attempt(Versioned):
    """One run's attempt at one asset, and how it ended."""

    run: str
    state: Literal["running", "done", "refused", "failed"]
    cause: str = ""
    """The message of the refusal or the failure. It may name a document."""


class _Verdicts(Versioned):
    """The stored verdicts on the artifact of a key that was judged last."""

    digest: str
    """The content digest of the artifact that was judged."""
    verdicts: list[Verdict]


@contextmanager
def recording_attempt(store: Store, run_id: str, key: str) -> Iterator[None]:
    """Record that the run is working on the asset while the block runs, and afterwards how the block ended."""
    path = attempts_folder(store) / f"{key}.json"
    Attempt(run=run_id, state="running").write(path)
    try:
        yield
    except BaseException as error:
        cause = redact(str(error)) if isinstance(error, TidemillError) else f"It raised {type(error).__name__}."
        with suppress(OSError):  # on a full disk it stays "running", which reads as failed once the run is gone
            Attempt(run=run_id, state="refused" if isinstance(error, Refused) else "failed", cause=cause).write(path)
        raise
    Attempt(run=run_id, state="done").write(path)


def last_attempt(store: Store, key: str) -> Attempt | None:
    """Return the latest attempt at the asset, if there was one. One whose process was killed counts as failed."""
    attempt = _read(Attempt, attempts_folder(store) / f"{key}.json")
    if attempt and attempt.state == "running" and not is_alive(store, attempt.run):
        return Attempt(run=attempt.run, state="failed", cause="Its process was stopped.")
    return attempt


def forget_cause(path: Path) -> None:
    """Erase the error message from a stored attempt, since it may name a document that is being erased."""
    attempt = _read(Attempt, path)
    if attempt:
        attempt.model_copy(update={"cause": ""}).write(path)


def attempts_folder(store: Store) -> Path:
    """Return the folder that holds the last attempt at each asset, as `KEY.json`."""
    return store.root / "attempts"


def record_verdicts(store: Store, judged: Manifest, verdicts: Sequence[Verdict]) -> None:
    """Store what the gates said of an artifact, in place of the verdicts on the previous artifact of its key."""
    _Verdicts(digest=judged.digest, verdicts=list(verdicts)).write(store.root / "verdicts" / f"{judged.key}.json")


def last_verdicts(store: Store, judged: Manifest) -> list[Verdict] | None:
    """Return what the gates said of this artifact, or None unless it is the last of its key to have been judged."""
    stored = _read(_Verdicts, store.root / "verdicts" / f"{judged.key}.json")
    return stored.verdicts if stored and stored.digest == judged.digest else None


def _read(kind: type[V], path: Path) -> V | None:
    with suppress(FileNotFoundError, Garbled):
        return kind.read(path)
    return None
