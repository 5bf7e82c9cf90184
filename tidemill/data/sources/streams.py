"""Opening a pinned file as a seekable stream of bytes. A remote one is fetched in ranges, each of them retried."""

import bz2
import gzip
import io
import logging
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import tenacity
from fsspec.spec import AbstractBufferedFile

from tidemill.core import s3
from tidemill.core.build import Lookup, Work
from tidemill.core.errors import Outage
from tidemill.core.models.pinned import hub_errors
from tidemill.data.sources.listing import SourceFile, local_file
from tidemill.data.sources.pinning import PinnedSource
from tidemill.data.sources.settings import hub_address

log = logging.getLogger(__name__)

BLOCK = 4 * 2**20
PAUSES = (0.5, 2.0, 8.0)
"""The seconds to wait before each retry of a range."""
_COMPRESSIONS = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY&SY)|(?P<xz>\xfd7zXZ\x00)|(?P<zstd>\x28\xb5\x2f\xfd)")


def address_of(source: PinnedSource, file: SourceFile) -> str:
    """Return the path or URL of one of the source's files."""
    return f"{source.root}/{file.name}"


@contextmanager
def open_file(source: PinnedSource, file: SourceFile, work: Work | Lookup, block: int = 0) -> Iterator[BinaryIO]:
    """Open the very version of the file that was listed, and raise `Outage` if it has changed since.

    `block` is the number of bytes that one request fetches, or 0 for the usual.
    """
    address = address_of(source, file)
    if "://" not in source.root:
        try:
            with Path(address).open("rb") as stream:
                yield stream
        finally:
            # A file that is still being written also explains any error in it.
            now = local_file(Path(source.root), file.name) if Path(address).exists() else None
            if not now or (now.size, now.times) != (file.size, file.times):
                raise Outage(f"{address} changed while it was being read. Build again.")
        return
    if address.startswith("s3://"):
        fetch = partial(_from_bucket, work.s3(), address, file.content)
    else:
        fetch = partial(_from_hub, address, source.commit)
    with io.BufferedReader(_RemoteFile(address, file.size, fetch), block or BLOCK) as stream:
        yield stream


def compression_of(stream: BinaryIO) -> str | None:
    """Return the name of the stream's compression, or None.

    It goes by the first bytes, since browsers unpack a download and keep its name.
    """
    match = _COMPRESSIONS.match(stream.read(10))
    stream.seek(0)
    return match.lastgroup if match else None


def unpacked(stream: BinaryIO) -> Any:
    """Return a stream of the decompressed bytes, or the stream itself if it is not compressed."""
    compression = compression_of(stream)
    if compression == "zstd":
        import pyarrow as pa

        return pa.CompressedInputStream(pa.PythonFile(_LeftOpen(stream), mode="r"), "zstd")
    openers: dict[str, Callable[[BinaryIO], Any]] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    return openers[compression](stream) if compression else stream


class _LeftOpen(io.RawIOBase):
    """Wraps a stream so that it stays open when a reader closes the wrapper."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self.stream.readinto(buffer))


class _RemoteFile(AbstractBufferedFile):
    """A seekable remote file. `fetch` returns the bytes between two offsets, and is tried again after an outage."""

    def __init__(self, address: str, size: int, fetch: Callable[[int, int], bytes]) -> None:
        super().__init__(None, address, size=size, cache_type="none")
        self._fetch = fetch

    def _fetch_range(self, start: int, end: int) -> bytes:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Outage),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, PAUSES)),
            stop=tenacity.stop_after_attempt(len(PAUSES) + 1),
            before_sleep=_warn,
            reraise=True,
        )
        return retrying(self._fetch_whole, start, min(end, self.size))

    def _fetch_whole(self, start: int, end: int) -> bytes:
        data = self._fetch(start, end)
        if len(data) != end - start:
            raise Outage(f"{self.path}: the stream ended at byte {start + len(data):,} of {self.size:,}.")
        return data


def _warn(state: tenacity.RetryCallState) -> None:
    log.warning("%s Trying again in %g s.", state.outcome and state.outcome.exception(), state.upcoming_sleep)


def _from_bucket(client: Any, url: str, etag: str, start: int, end: int) -> bytes:
    bucket, key = s3.split_url(url)
    with s3.explained(url):
        try:
            answer = client.get_object(Bucket=bucket, Key=key, IfMatch=etag, Range=f"bytes={start}-{end - 1}")
        except client.exceptions.ClientError as error:
            if s3.status_of(error) in (404, 412):
                raise Outage(f"{url} changed after it was listed. Build again.") from error
            raise
        return bytes(answer["Body"].read())


def _from_hub(url: str, commit: str, start: int, end: int) -> bytes:
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

    address = hub_address(url)
    location = hf_hub_url(address.repository, address.path, repo_type="dataset", revision=commit)
    headers = build_hf_headers() | {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    with hub_errors(url), get_session().stream("GET", location, headers=headers, timeout=60) as response:
        hf_raise_for_status(response)
        position = start if response.status_code == 206 else 0  # a mirror may ignore the range
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk[max(start - position, 0) : max(end - position, 0)]
            position += len(chunk)
            if position > end:
                break
    return bytes(data)
