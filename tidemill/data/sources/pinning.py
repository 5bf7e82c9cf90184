"""Pinning a source to the exact files that a build will read, without downloading them."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar

from tidemill.core.build import Lookup
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import digest_of
from tidemill.core.settings import Record, incidental
from tidemill.data.sources.listing import Listing, SourceFile, list_bucket, list_hub, list_local
from tidemill.data.sources.selection import KNOWN_FORMATS, format_of, in_split, without_housekeeping
from tidemill.data.sources.settings import TextSource

T = TypeVar("T")

_MOST_BYTES_HASHED = 2**30  # a larger local source counts by its files' sizes and times


class PinnedSource(Record):
    """A text source resolved to the exact files that a build will read.

    Only its data files count in a fingerprint, so a commit that adds anything else rebuilds nothing.
    """

    is_corpus: bool = False
    field: str = "text"
    files: list[SourceFile] = []
    name: str = incidental()
    root: str = incidental("")
    commit: str = incidental("")


def pin_source(setting: str, source: TextSource, lookup: Lookup) -> PinnedSource:
    """Return the exact files that a source names today, for a build's `resolve`.

    When the Hub is down, the last listing is used, with a warning.
    """
    if source.is_corpus:
        return PinnedSource(is_corpus=True, name=source.name)
    if source.path.startswith("hf://"):
        listing = _remembered_hub_listing(setting, source, lookup)
    elif source.path.startswith("s3://"):
        listing = list_bucket(source.path, lookup.s3())
    else:
        listing = list_local(setting, source.path)
    files = _data_files(setting, source, listing, lookup)
    if "://" not in listing.root and sum(file.size for file in files) <= _MOST_BYTES_HASHED:
        files = [_hashed(setting, Path(listing.root, file.name), file, lookup) for file in files]
    return PinnedSource(field=source.field, files=files, name=source.name, root=listing.root, commit=listing.commit)


def _data_files(setting: str, source: TextSource, listing: Listing, lookup: Lookup) -> list[SourceFile]:
    """Return the listed files that hold the source's data, and warn of those in formats that are not read."""
    files = {file.name: file for file in listing.files}
    found = sorted(files if listing.named else without_housekeeping(files))
    names = [name for name in found if format_of(name)]
    others = Counter(PurePosixPath(name).suffix.lower() or "without extension" for name in found if not format_of(name))
    kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(others.items())[:5])
    if not names:
        what = f"only other files ({kinds})" if others else "nothing"
        raise TidemillError(f"{setting}: {source.path} matches {what}. A source needs {KNOWN_FORMATS} files.")
    if others:
        lookup.warn(f"{setting}: {source.name} also holds files that are not read ({kinds}).")
    if source.split and not listing.named:
        chosen = in_split(names, source.split)
        if not chosen:
            raise TidemillError(
                f"{setting}: no file of {source.path} is named for the split {source.split!r}. "
                f"It has {', '.join(names[:4])}{' and more' if len(names) > 4 else ''}."
            )
        names = chosen
    return [files[name] for name in names]


def ask_or_recall(lookup: Lookup, entry: tuple[str, str], ask: Callable[[], T], warning: Callable[[T], str]) -> T:
    """Return a service's answer, which must be JSON. During an outage, warn and return the answer that it gave last."""
    memory = lookup.store.cache("revisions")
    try:
        answer = ask()
    except Outage as outage:
        remembered = memory.get(*entry)
        if not remembered:
            raise
        answer = remembered
        lookup.warn(f"{outage} {warning(answer)}")
    memory.put(*entry, answer)
    return answer


def _remembered_hub_listing(setting: str, source: TextSource, lookup: Lookup) -> Listing:
    listing = ask_or_recall(
        lookup,
        (digest_of([source.path, source.revision]), "listing 1"),
        lambda: list_hub(setting, source.path, source.revision).model_dump(),
        lambda last: f"Using {last['commit'][:10]}, the revision last resolved.",
    )
    return Listing(**listing)


def _hashed(setting: str, path: Path, file: SourceFile, lookup: Lookup) -> SourceFile:
    try:
        return file.model_copy(update={"content": lookup.file_digest(path)})
    except OSError as error:
        raise TidemillError(f"{setting}: {path} cannot be read: {error.strerror}.") from error
