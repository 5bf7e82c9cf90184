"""A folder: `vN/` for each release, a link `current`, and the current record beside them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tidemill.errors import Outage, TidemillError
from tidemill.files import move_into_place, point_link, remove_folder, sha256_of, write_atomically
from tidemill.release.parcel import RECORD, Parcel, claim, versions_among
from tidemill.release.settings import Target


@dataclass(frozen=True)
class FolderDestination:
    target: Target
    keeps_history = False

    @property
    def name(self) -> str:
        return self.target.name

    def publish(self, parcel: Parcel) -> str:
        top = Path(self.name)
        release = top / f"v{parcel.version}"
        with _explained(top):
            _claim(parcel.project, parcel.key, release)
            if not release.exists():
                _copy(parcel, release)
            elif name := _differing(parcel, release):
                raise TidemillError(f"The folder {release} exists, and its {name} is not this release's. Move it away.")
            write_atomically(top / RECORD, (release / RECORD).read_bytes())
            point_link(top / "current", release.name)
        return str(release)

    def versions(self, key: str) -> set[int]:
        with _explained(Path(self.name)):
            return versions_among(record.parent.name for record in Path(self.name).glob(f"v*/{RECORD}"))

    def remove(self, project: str, key: str, version: int) -> None:
        top = Path(self.name)
        release = top / f"v{version}"
        with _explained(top):
            if not top.is_dir():
                raise Outage(f"The folder {top} is missing. Is its disk mounted?")
            _claim(project, key, release)
            if (release / RECORD).exists() or not release.exists():  # without a record it is somebody else's
                remove_folder(release)
            shutil.rmtree(top / f".draft-{project}", ignore_errors=True)


@contextmanager
def _explained(top: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = TidemillError if isinstance(error, PermissionError | NotADirectoryError | IsADirectoryError) else Outage
        raise kind(f"The folder {top} cannot be written: {error.strerror}.") from error


def _claim(project: str, key: str, release: Path) -> None:
    for record in (release.parent / RECORD, release / RECORD):
        claim(project, key, record.read_bytes() if record.exists() else None, f"The folder {record.parent}")


def _copy(parcel: Parcel, release: Path) -> None:
    draft = release.with_name(f".draft-{parcel.project}")
    shutil.rmtree(draft, ignore_errors=True)
    for name in parcel.files:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(parcel.folder / name, draft / name)
    if damaged := _differing(parcel, draft):
        raise TidemillError(f"The folder {release.parent} gave back other bytes for {damaged}. Check the disk.")
    move_into_place(draft, release)


def _differing(parcel: Parcel, folder: Path) -> str | None:
    files = parcel.files.items()
    return next((name for name, sha in files if not (folder / name).is_file() or sha256_of(folder / name) != sha), None)
