"""Listing the files at a text source's address, each with an id that changes when its bytes do."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from tidemill.core import s3
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.models.pinned import hub_errors
from tidemill.core.settings import Record, incidental
from tidemill.data.documents import walking
from tidemill.data.documents.globs import matches_from_top
from tidemill.data.sources.selection import format_of, split_glob
from tidemill.data.sources.settings import hub_address


class SourceFile(Record):
    """One file of a text source, as it was when it was listed."""

    name: str
    """The path below the listing's root."""
    size: int
    content: str
    """An id of the file's bytes: a digest, an ETag or a Git blob id."""
    times: str = incidental("")
    """A local file's modification and change times, by which a change after the listing is noticed."""


class Listing(Record):
    """The files found at a source's address, and the folder or URL that their names are relative to."""

    root: str
    files: list[SourceFile]
    named: bool = False
    """True if the address names one file, which is then read even if it is called README or the like."""
    commit: str = ""


def local_file(root: Path, name: str) -> SourceFile:
    """Return the entry of one local file, or raise `OSError` if it is missing or is no ordinary file."""
    file = walking.local_file(name, (root / name).stat())
    if not file.version:
        raise OSError(0, "not an ordinary file", str(root / name))
    return SourceFile(name=name, size=file.size, content=file.version, times=file.version)


def list_local(setting: str, address: str) -> Listing:
    """Return the files at a local path, which may be a file, a folder or a glob."""
    path = Path(address)
    try:
        if path.exists() and not path.is_dir():
            return Listing(root=str(path.parent), files=[local_file(path.parent, path.name)], named=True)
        # What exists is no pattern, even with brackets in its name.
        root = next(folder for folder in (path, *path.parents) if folder.is_dir())
        glob = "/".join(path.relative_to(root).parts)
        if glob and not split_glob(glob)[1]:
            raise TidemillError(f"{setting}: there is no {path}. Check the path.")
        tree = walking.walk(root, enter=lambda folder: _may_hold(Path(folder), glob))
        shown = [file.path for file in tree.files if not PurePosixPath(file.path).name.startswith(".")]
        for link in (path for path in tree.dangling if path in shown and _may_hold(Path(path), glob)):
            raise Outage(
                f"{setting}: the link {root / link} leads nowhere. Mount what it points to, or delete the link."
            )
        files = [local_file(root, name) for name in shown if matches_from_top(name, glob)]
    except OSError as error:
        raise TidemillError(f"{setting}: {error.filename} cannot be read: {error.strerror}.") from error
    return Listing(root=str(root), files=files)


def list_bucket(url: str, client: Any) -> Listing:
    """Return the files at an s3:// URL, which may be an object, a prefix or a glob."""
    bucket, key = s3.split_url(url)
    prefix = split_glob(key)[0]
    with s3.explained(url):
        listed = walking.list_prefix(client, bucket, prefix)
    files = [SourceFile(name=prefix + file.path, size=file.size, content=file.version) for file in listed]
    return _narrowed(Listing(root=f"s3://{bucket}", files=files), key)


def list_hub(setting: str, url: str, revision: str) -> Listing:
    """Return the files at an hf://datasets/ URL, with the commit that the revision stands for."""
    from huggingface_hub import HfApi, RepoFile
    from huggingface_hub.errors import RemoteEntryNotFoundError

    address, api, files = hub_address(url), HfApi(), []
    folder, glob = split_glob(address.path)
    one_file = not glob and format_of(folder) is not None
    if one_file:
        folder = folder.rpartition("/")[0]
    with hub_errors(f"{setting}: {url}"):
        commit = api.dataset_info(address.repository, revision=revision or address.revision or None, timeout=10).sha
        with suppress(RemoteEntryNotFoundError):
            entries = api.list_repo_tree(
                address.repository, folder or None, recursive=not one_file, revision=commit, repo_type="dataset"
            )
            files = [
                SourceFile(name=each.path, size=each.size, content=each.lfs.sha256 if each.lfs else each.blob_id)
                for each in entries
                if isinstance(each, RepoFile)
            ]
    return _narrowed(Listing(root=f"hf://datasets/{address.repository}", files=files, commit=str(commit)), address.path)


def _narrowed(listing: Listing, path: str) -> Listing:
    """Return the listing cut down to the file, the folder or the glob at `path`."""
    files = [file for file in listing.files if file.name == path]
    named = bool(files)
    if named:
        folder = path.rpartition("/")[0]
    else:
        literal = any(file.name.startswith(f"{path.rstrip('/')}/") for file in listing.files)
        folder, glob = (path.rstrip("/"), "") if literal else split_glob(path)
        start = f"{folder}/" if folder else ""
        files = [file for file in listing.files if file.name.startswith(start)]
        files = [file for file in files if matches_from_top(file.name.removeprefix(start), glob)]
    if not folder:
        return Listing(root=listing.root, files=files, named=named, commit=listing.commit)
    files = [file.model_copy(update={"name": file.name.removeprefix(f"{folder}/")}) for file in files]
    return Listing(root=f"{listing.root}/{folder}", files=files, named=named, commit=listing.commit)


def _may_hold(folder: Path, glob: str) -> bool:
    """Return whether the glob can match anything below the folder, so that a walk can skip unrelated trees."""
    fixed = list(takewhile(lambda part: part != "**", glob.split("/")))
    return matches_from_top(folder.as_posix(), "/".join(fixed[: len(folder.parts)]))
