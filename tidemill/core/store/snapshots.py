"""A build's checkpoint folder, and the snapshots of it on S3 from which another machine can resume.

A snapshot is the folder as it stood at one moment, which is what a build finds after a kill anyway. Its files go up
first, and its index last. Each attempt writes below a name of its own, so one that lingers cannot spoil its retry.
"""

import logging
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of, files_below
from tidemill.core.processes.parallel import in_threads
from tidemill.core.store.remote import new_attempt_id, safe_join
from tidemill.core.store.s3_prefix import S3Prefix
from tidemill.core.store.store import Store
from tidemill.core.store.versioned import Versioned

log = logging.getLogger(__name__)
_INDEX = "index.json"
_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_AT_REST = 0.1
_RESTORE_TRIES = 3


def checkpoint_folder(store: Store, key: str, fingerprint: str) -> Path:
    """Return the local folder in which a build saves its checkpoints."""
    return store.local.workspace / "checkpoints" / f"{key}-{fingerprint}"


@contextmanager
def checkpointing(store: Store, key: str, fingerprint: str, staging: Path) -> Iterator[Path]:
    """Yield the checkpoint folder as the last attempt left it on any machine, and delete it if the block succeeds."""
    folder = checkpoint_folder(store, key, fingerprint)
    folder.mkdir(parents=True, exist_ok=True)
    bucket = store.bucket.below(f"checkpoints/{key}-{fingerprint}") if store.bucket else None
    with Snapshots(bucket, folder, staging).kept() if bucket else nullcontext():
        yield folder
    shutil.rmtree(folder, ignore_errors=True)
    if bucket:
        bucket.clear()


class SnapshotIndex(Versioned):
    """The list of the files that make up one snapshot."""

    files: dict[str, str]
    """The name of the S3 object that holds each file, by the file's relative path."""


@dataclass
class Snapshots:
    """Copies a checkpoint folder to S3 whenever it has changed, and restores it from there."""

    bucket: S3Prefix
    folder: Path
    staging: Path
    """A temporary folder on the same file system as `folder`."""
    attempt: str = ""
    _saved: dict[str, str] = field(default_factory=dict)
    _uploaded: set[str] = field(default_factory=set)

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Restore the folder from the last snapshot, and take snapshots in the background until the block ends."""
        self.restore()
        done = threading.Event()
        follower = threading.Thread(target=self._follow, args=[done], name="snapshots", daemon=True)
        follower.start()
        try:
            yield
        except Exception:
            done.set()
            follower.join()
            with suppress(TidemillError, OSError):
                self.save()
            raise
        finally:
            done.set()
        follower.join()

    def restore(self) -> None:
        """Start a new attempt, and fill the folder from the newest complete snapshot if it is empty."""
        earlier = self.bucket.folders()
        self.attempt = new_attempt_id()
        if earlier and earlier[-1] >= self.attempt:  # its node's clock was ahead of this one's
            self.attempt = f"{earlier[-1]}+"
        if any(self.folder.iterdir()):
            return
        for attempt in reversed(earlier):
            # An attempt that still lives may replace its snapshot while it is read.
            if any(self._fetch(self.bucket.below(attempt)) for _ in range(_RESTORE_TRIES)):
                return

    def save(self) -> None:
        """Upload a snapshot, unless the folder is the same as at the last one or is being written to."""
        state = _file_versions(self.folder)
        if not state or state == self._saved:
            return
        own = self.bucket.below(self.attempt)
        new = {name: version for name, version in state.items() if version not in self._uploaded}
        shutil.rmtree(self.staging, ignore_errors=True)
        try:
            for name in new:  # a link keeps the bytes of a checkpoint that the build deletes meanwhile
                (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
                _link(self.folder / name, self.staging / name)
            time.sleep(_SECONDS_AT_REST)
            if _file_versions(self.folder) != state:
                return
            list(in_threads(lambda name: own.upload(new[name], self.staging / name), new))
            unchanged = _file_versions(self.staging)
            self._uploaded |= {version for name, version in new.items() if unchanged.get(name) == version}
            if unchanged != new:
                return
        except FileNotFoundError:
            return
        finally:
            shutil.rmtree(self.staging, ignore_errors=True)
        own.put(_INDEX, SnapshotIndex(files=state).model_dump_json())
        self._saved, self._uploaded = state, set(state.values())
        wanted = {f"{self.attempt}/{name}" for name in (_INDEX, *self._uploaded)}
        names = (each.name for each in self.bucket.objects())
        self.bucket.delete(name for name in names if name.partition("/")[0] <= self.attempt and name not in wanted)

    def _follow(self, done: threading.Event) -> None:
        warned = False
        while not done.wait(_SECONDS_BETWEEN_LOOKS):
            try:
                self.save()
                warned = False
            except (TidemillError, OSError) as error:
                if not warned:
                    log.warning("The last checkpoint is only on this machine so far. %s", error)
                warned = True

    def _fetch(self, theirs: S3Prefix) -> bool:
        """Replace the folder with an earlier attempt's snapshot, and return False if that is incomplete."""
        data = theirs.get(_INDEX)
        if not data:
            return False
        files = SnapshotIndex.parse(data, f"{theirs.url}/{_INDEX}").files
        shutil.rmtree(self.staging, ignore_errors=True)
        arrived = list(in_threads(lambda name: theirs.download(files[name], safe_join(self.staging, name)), files))
        if not all(arrived):
            return False
        self.staging.replace(self.folder)
        return True


def _file_versions(folder: Path) -> dict[str, str]:
    """Return a digest of each file's name, size and time, or nothing if files vanish while they are listed."""
    try:
        stats = {name: path.stat() for name, path in files_below(folder).items()}
    except FileNotFoundError:
        return {}
    return {name: digest_of([name, stat.st_size, stat.st_mtime_ns])[:24] for name, stat in stats.items()}


def _link(file: Path, link: Path) -> None:
    try:
        os.link(file, link)
    except OSError:  # a file system without links
        shutil.copy2(file, link)
