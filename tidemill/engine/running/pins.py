"""How runs and `tidemill gc` keep out of each other's way.

A run looks artifacts up and notes that it uses them under a shared lock. gc reads those notes and deletes under
the same lock, held exclusively. So nothing goes between being found and being noted, and no worker holds gc up.
"""

import fcntl
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from tidemill.core.errors import Outage
from tidemill.core.release.homes import become_writer, other_writer
from tidemill.core.release.ledger import project_id
from tidemill.core.store import ArtifactId, Store
from tidemill.core.store.locks import locked
from tidemill.engine.project import Project

OWNER = "owner"


@contextmanager
def shared_gc_lock(store: Store) -> Iterator[None]:
    """Nothing is collected meanwhile. Any number of processes may be inside, and each more than once."""
    path = _lock_file(store)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def exclusive_gc_lock(store: Store, on_wait: Callable[[], None]) -> AbstractContextManager[int]:
    """Never wait for a ledger's lock inside: a release step holds that while it looks artifacts up."""
    return locked(_lock_file(store), on_wait)


def note_use(store: Store, run_id: str, names: Iterable[ArtifactId]) -> None:
    """The run reads these artifacts, or is about to build them."""
    folder = store.refs.run_folder(run_id) / "uses"
    folder.mkdir(parents=True, exist_ok=True)
    for key, fingerprint in names:
        (folder / f"{key}-{fingerprint}").touch()


def uses(store: Store, run_id: str) -> set[ArtifactId]:
    names = (path.name.partition("-") for path in store.refs.run_folder(run_id).glob("uses/*"))
    return {(key, fingerprint) for key, _, fingerprint in names}


def claim_store(project: Project) -> None:
    """The first home to build into a bucket is the one whose gc deletes there: others do not know what it keeps."""
    if bucket := project.store.bucket:
        with suppress(Outage):  # this machine's copies still serve while S3 is down
            bucket.create(OWNER, project_id(project.home))
        if not other_writer(project.home, bucket.url):
            become_writer(project.home, [bucket.url])


def owns_store(project: Project) -> bool:
    if not (bucket := project.store.bucket):
        return True
    owner = (bucket.get(OWNER) or b"").decode(errors="replace")
    return owner == project_id(project.home) and not other_writer(project.home, bucket.url)


def take_store(project: Project) -> None:
    """Make this the home whose gc deletes in the bucket."""
    if bucket := project.store.bucket:
        bucket.put(OWNER, project_id(project.home))
        become_writer(project.home, [bucket.url])


def _lock_file(store: Store) -> Path:
    return store.root / "locks" / "gc"
