"""A folder as a destination: `vN/` for each release, a link `current`, and the current record beside them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import (
    differing_files,
    merge_into_place,
    point_link,
    remove_folder,
    sha256_of,
    write_atomically,
)
from tidemill.core.release.bundle import RECORD, ReleaseBundle, require_own_record, versions_among
from tidemill.core.release.settings import Target


@dataclass(frozen=True)
class FolderDestination:
    """Publishes releases into a local or mounted folder."""

    target: Target
    keeps_history = False

    @property
    def name(self) -> str:
        return self.target.name

    def publish(self, bundle: ReleaseBundle) -> str:
        """Copy the files that `vN/` lacks, point `current` at it, and return its path."""
        top = Path(self.name)
        release = top / f"v{bundle.version}"
        with _explained(top):
            _require_own(bundle.project, bundle.key, release)
            link = top / "current"
            if link.exists() and not link.is_symlink():
                raise TidemillError(f"{link} is no link that tidemill made. Move it away.")
            if wrong := differing_files(release, bundle.files):
                foreign = [name for name in wrong if (release / name).exists()]
                if foreign and not bundle.is_recorded_in(_read(release / RECORD)):
                    raise TidemillError(
                        f"The folder {release} exists, and its {foreign[0]} is not this release's. Move it away."
                    )
                _copy(bundle, wrong, release)
            write_atomically(top / RECORD, (release / RECORD).read_bytes())
            point_link(link, release.name)
        return str(release)

    def record(self) -> bytes | None:
        """Return the record of the current release at the top of the folder, or None if there is none."""
        top = Path(self.name)
        with _explained(top):
            return _read(top / RECORD)

    def problem_with(self, bundle: ReleaseBundle) -> str | None:
        """Return a message if the bundle is not the current release there, or a file is missing or differs."""
        top = Path(self.name)
        release, link = top / f"v{bundle.version}", top / "current"
        with _explained(top):
            fault = bundle.problem_with_record(self.record()) or bundle.problem_with_copy(
                lambda name: (release / name).stat().st_size if (release / name).is_file() else None,
                lambda name: sha256_of(release / name),
            )
            linked = link.is_symlink() and link.resolve() == release.resolve()
        return fault or (None if linked else f"`current` is no link to {release.name}")

    def versions(self, key: str) -> set[int]:
        """Return the versions that have a release record in the folder."""
        with _explained(Path(self.name)):
            return versions_among(record.parent.name for record in Path(self.name).glob(f"v*/{RECORD}"))

    def remove(self, project: str, key: str, version: int) -> None:
        """Delete the folder of one version, unless it belongs to somebody else."""
        top = Path(self.name)
        release = top / f"v{version}"
        with _explained(top):
            if not top.is_dir():
                raise Outage(f"The folder {top} is missing. Is its disk mounted?")
            _require_own(project, key, release)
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


def _require_own(project: str, key: str, release: Path) -> None:
    for record in (release.parent / RECORD, release / RECORD):
        require_own_record(project, key, _read(record), f"The folder {record.parent}")


def _read(record: Path) -> bytes | None:
    return record.read_bytes() if record.exists() else None


def _copy(bundle: ReleaseBundle, names: list[str], release: Path) -> None:
    """Copy these files of the bundle into the release's folder. A new folder appears in one atomic step."""
    draft = release.with_name(f".draft-{bundle.project}")
    shutil.rmtree(draft, ignore_errors=True)
    for name in names:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(bundle.folder / name, draft / name)
        if sha256_of(draft / name) != bundle.files[name]:
            raise TidemillError(f"The folder {release.parent} gave back other bytes for {name}. Check the disk.")
    merge_into_place(draft, release)
