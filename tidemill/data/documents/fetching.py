"""Getting at a listed file's bytes, wherever the source is."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tidemill.core import s3
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.listing import Entry, bucket_and_prefix, local_path
from tidemill.data.documents.walking import local_version


@dataclass(frozen=True)
class Fetcher:
    """Gives a local path for a listed file: its own, or that of a temporary download from S3."""

    source: str
    s3_settings: s3.S3Settings
    scratch: Path

    @contextmanager
    def __call__(self, entry: Entry) -> Iterator[Path]:
        """Provide a local file with the bytes of the listed version, or raise `Rejected`."""
        with self._download(entry) if self.source.startswith("s3://") else self._local(entry) as path:
            yield path

    def _new_file(self) -> Path:
        """Return a free path. A Ray task may be on another machine than the build and its scratch folder."""
        return (self.scratch if self.scratch.is_dir() else Path(tempfile.gettempdir())) / uuid.uuid4().hex

    @contextmanager
    def _local(self, entry: Entry) -> Iterator[Path]:
        path = local_path(self.source, entry)
        if not entry.version:
            raise Rejected("unreadable", "a broken link, or not an ordinary file")
        try:
            path.open("rb").close()
        except FileNotFoundError:
            raise Rejected("vanished", "deleted after it was listed", transient=True) from None
        except OSError as error:
            raise Rejected("unreadable", str(error.strerror), transient=True) from None
        alias = self._new_file()
        try:
            if entry.raw_name:  # PyMuPDF takes only names in UTF-8
                alias.symlink_to(path)
            yield alias if entry.raw_name else path
        finally:
            # Whatever came of reading a file that was still being written does not count.
            if not path.exists() or local_version(path.stat()) != entry.version:
                raise Rejected("changed", "changed after it was listed", transient=True)

    @contextmanager
    def _download(self, entry: Entry) -> Iterator[Path]:
        bucket, prefix = bucket_and_prefix(self.source)
        key = prefix + entry.source
        path = self._new_file()  # a key is never used as a path: it may hold `..`
        client = s3.connect(self.s3_settings)
        try:
            with s3.explained(f"s3://{bucket}/{key}"):
                try:
                    body = client.get_object(Bucket=bucket, Key=key, IfMatch=entry.version)["Body"]
                except client.exceptions.NoSuchKey:
                    raise Rejected("vanished", "deleted after it was listed", transient=True) from None
                except client.exceptions.InvalidObjectState:
                    raise Rejected("unreadable", "archived; restore it first", transient=True) from None
                except client.exceptions.ClientError as error:
                    if s3.status_of(error) == 412:
                        raise Rejected("changed", "changed after it was listed", transient=True) from None
                    raise
                with path.open("wb") as file:
                    shutil.copyfileobj(body, file, 2**20)
            yield path
        finally:
            path.unlink(missing_ok=True)
