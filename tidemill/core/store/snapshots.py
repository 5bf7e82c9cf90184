"""A copy on S3 of a build's checkpoint folder, kept without the build's help.

A snapshot is the folder as it stood at one moment, which is what a build finds after a kill anyway. Its files go up
first, and its index last. Each attempt writes below a name of its own, so one that lingers cannot spoil its retry.
"""

import logging
import os
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of, files_below
from tidemill.core.processes.parallel import in_threads
from tidemill.core.store.published import inside, new_attempt
from tidemill.core.store.s3_prefix import S3Prefix
from tidemill.core.store.versioned import Versioned

log = logging.getLogger(__name__)
_INDEX = "index.json"
_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_AT_REST = 0.1
_RESTORE_TRIES = 3


class Index(Versioned):
    files: dict[str, str]
    """The object of each path."""


@dataclass
class Snapshots:
    bucket: S3Prefix
    folder: Path
    staging: Path
    """On the folder's file system."""
    attempt: str = ""
    _saved: dict[str, str] = field(default_factory=dict)
    _uploaded: set[str] = field(default_factory=set)

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Fill the folder from the last snapshot, and follow it until the block ends."""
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
        earlier = self.bucket.folders()
        self.attempt = new_attempt()
        if earlier and earlier[-1] >= self.attempt:  # its node's clock was ahead of this one's
            self.attempt = f"{earlier[-1]}+"
        if any(self.folder.iterdir()):
            return
        for attempt in reversed(earlier):
            # An attempt that still lives may replace its snapshot while it is read.
            if any(self._fetch(self.bucket.below(attempt)) for _ in range(_RESTORE_TRIES)):
                return

    def save(self) -> None:
        """Take a snapshot, unless the folder is unchanged, or changing."""
        state = _state(self.folder)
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
            if _state(self.folder) != state:
                return
            list(in_threads(lambda name: own.upload(new[name], self.staging / name), new))
            unchanged = _state(self.staging)
            self._uploaded |= {version for name, version in new.items() if unchanged.get(name) == version}
            if unchanged != new:
                return
        except FileNotFoundError:
            return
        finally:
            shutil.rmtree(self.staging, ignore_errors=True)
        own.put(_INDEX, Index(files=state).model_dump_json())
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
        if not (data := theirs.get(_INDEX)):
            return False
        files = Index.parse(data, f"{theirs.url}/{_INDEX}").files
        shutil.rmtree(self.staging, ignore_errors=True)
        if not all(list(in_threads(lambda name: theirs.download(files[name], inside(self.staging, name)), files))):
            return False
        self.staging.replace(self.folder)
        return True


def _state(folder: Path) -> dict[str, str]:
    """A version of each file. Empty while files come and go."""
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
