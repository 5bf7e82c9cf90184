"""Reading and writing the objects below one S3 prefix."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from tidemill.core import s3

_DELETED_AT_ONCE = 1000  # S3's limit


class S3Object(NamedTuple):
    """An entry of an S3 listing. Its name is relative to the prefix that was listed."""

    name: str
    bytes: int
    modified: datetime
    etag: str


@dataclass(frozen=True)
class S3Prefix:
    """An `s3://bucket/prefix` used like a folder. Its methods turn boto's errors into tidemill's."""

    url: str
    settings: s3.S3Settings

    def below(self, folder: str) -> "S3Prefix":
        """Return the prefix of a subfolder."""
        return S3Prefix(f"{self.url}/{folder}", self.settings)

    def get(self, name: str) -> bytes | None:
        """Return the object's content, or None if there is no such object."""
        with self._explained():
            return s3.read_object(self._client, *s3.split_url(f"{self.url}/{name}"))

    def put(self, name: str, data: bytes | str) -> None:
        with self._explained():
            self._client.put_object(**self._address(name), Body=data)

    def create(self, name: str, data: bytes | str) -> None:
        """Write the object unless it exists. Read it back to learn who won, since boto may repeat a request."""
        with self._explained():
            try:
                self._client.put_object(**self._address(name), Body=data, IfNoneMatch="*")
            except self._client.exceptions.ClientError as error:
                if s3.status_of(error) not in (409, 412):
                    raise

    def upload(self, name: str, path: Path) -> None:
        with path.open("rb") as file, self._explained():
            self._client.upload_fileobj(file, **self._address(name))

    def download(self, name: str, path: Path) -> bool:
        """Download the object to the path, and return False if there is no such object."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file, self._explained():
            try:
                self._client.download_fileobj(**self._address(name), Fileobj=file)
            except self._client.exceptions.ClientError as error:
                if s3.status_of(error) in (404, 412):  # 412: it was replaced between two of its parts
                    return False
                raise
        return True

    def objects(self, start: str = "") -> Iterator[S3Object]:
        """Yield the objects whose names begin with `start`, sorted by name."""
        bucket, prefix = s3.split_url(f"{self.url}/")
        with self._explained():
            for each in s3.list_objects(self._client, bucket, prefix + start):
                yield S3Object(each["Key"].removeprefix(prefix), each["Size"], each["LastModified"], each["ETag"])

    def folders(self) -> list[str]:
        """Return the names of the immediate subfolders."""
        bucket, prefix = s3.split_url(f"{self.url}/")
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, Delimiter="/")
            found = [each["Prefix"] for page in pages for each in page.get("CommonPrefixes", ())]
        return [each.removeprefix(prefix).rstrip("/") for each in found]

    def delete(self, names: Iterable[str]) -> None:
        keys = [{"Key": self._address(name)["Key"]} for name in names]
        with self._explained():
            for at in range(0, len(keys), _DELETED_AT_ONCE):
                batch = {"Objects": keys[at : at + _DELETED_AT_ONCE], "Quiet": True}
                answer = self._client.delete_objects(Bucket=s3.split_url(self.url)[0], Delete=batch)
                for refusal in answer.get("Errors", ()):  # the request as a whole still answers 200
                    status = 403 if refusal["Code"] == "AccessDenied" else 500
                    response = {"Error": refusal, "ResponseMetadata": {"HTTPStatusCode": status}}
                    raise self._client.exceptions.ClientError(response, "DeleteObjects")

    def clear(self) -> None:
        """Delete every object below the prefix."""
        self.delete(each.name for each in self.objects())

    @property
    def _client(self) -> Any:
        return s3.connect(self.settings)

    def _address(self, name: str) -> dict[str, str]:
        bucket, key = s3.split_url(f"{self.url}/{name}")
        return {"Bucket": bucket, "Key": key}

    def _explained(self) -> AbstractContextManager[None]:
        return s3.explained(self.url)
