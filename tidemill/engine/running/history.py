"""What the last run to reach each asset made of it: how its step ended, and what its gates said.

A run may have limits of its own, from the Launchpad, so the settings file cannot tell this afterwards.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

from tidemill.core.errors import Refused, TidemillError
from tidemill.core.gates import Verdict
from tidemill.core.redaction import redact
from tidemill.core.store import Garbled, Manifest, Store
from tidemill.core.store.locks import is_held
from tidemill.core.store.versioned import Versioned

V = TypeVar("V", bound=Versioned)


class Attempt(Versioned):
    run: str
    state: Literal["running", "done", "refused", "failed"]
    cause: str = ""
    """It may name a document."""


class _Verdicts(Versioned):
    digest: str
    """Of the artifact that was judged."""
    verdicts: list[Verdict]


@contextmanager
def attempting(store: Store, run_id: str, key: str) -> Iterator[None]:
    """Record that the run is at the asset, and then how that ended."""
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
    attempt = _read(Attempt, attempts_folder(store) / f"{key}.json")
    if attempt and attempt.state == "running" and not is_held(store.refs.run_folder(attempt.run) / "alive"):
        return Attempt(run=attempt.run, state="failed", cause="Its process was stopped.")
    return attempt


def forget_cause(path: Path) -> None:
    """Keep of a stored attempt only how it ended."""
    if attempt := _read(Attempt, path):
        attempt.model_copy(update={"cause": ""}).write(path)


def attempts_folder(store: Store) -> Path:
    return store.root / "attempts"


def record_verdicts(store: Store, judged: Manifest, verdicts: Sequence[Verdict]) -> None:
    _Verdicts(digest=judged.digest, verdicts=list(verdicts)).write(store.root / "verdicts" / f"{judged.key}.json")


def last_verdicts(store: Store, judged: Manifest) -> list[Verdict] | None:
    """None if no run has finished judging this artifact since another of its key was judged."""
    stored = _read(_Verdicts, store.root / "verdicts" / f"{judged.key}.json")
    return stored.verdicts if stored and stored.digest == judged.digest else None


def _read(kind: type[V], path: Path) -> V | None:
    with suppress(FileNotFoundError, Garbled):
        return kind.read(path)
    return None
