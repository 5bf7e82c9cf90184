"""Reaching S3 or any server that speaks its protocol. Credentials and a private CA come by the usual AWS chain."""

import base64
import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.settings import Section, ServerUrl, setting

_TRANSIENT = {"SlowDown", "RequestTimeout", "Throttling", "ExpiredToken"}
_connecting = threading.Lock()


class S3Settings(Section):
    """How to reach S3 or a compatible server."""

    endpoint_url: ServerUrl = setting("", "The address of a compatible server; empty for AWS.")
    region: str = setting("", "The bucket's region; empty for the AWS chain's.")
    attempts: int = setting(4, "Tries for each request, with back-off between them.", ge=1, le=20)


def connect(settings: S3Settings) -> Any:
    """Return a boto3 client for S3, which is cached and may be shared between threads."""
    environment = tuple((name, os.environ[name]) for name in sorted(os.environ) if name.startswith("AWS_"))
    with _connecting:  # or each of many threads would spend a tenth of a second on a client of its own
        return _client(settings, environment)


@lru_cache(maxsize=4)
def _client(settings: S3Settings, _environment: object) -> Any:
    import boto3
    from botocore.config import Config

    client = boto3.Session().client(
        "s3",
        endpoint_url=settings.endpoint_url or None,
        region_name=settings.region or None,
        config=Config(
            signature_version="s3v4",
            retries={"mode": "standard", "total_max_attempts": settings.attempts},
            connect_timeout=10,
            max_pool_connections=64,
        ),
    )
    return with_portable_checksums(client)


def with_portable_checksums(client: Any) -> Any:
    """Make a client for a server other than AWS send no CRC checksums, which older ones reject, and return it.

    A delete gets the MD5 that those servers want. A body is still covered by the SHA-256 in its request's signature.
    """
    on_aws = ".amazonaws." in str(urlsplit(client.meta.endpoint_url).hostname)
    if not on_aws and "AWS_REQUEST_CHECKSUM_CALCULATION" not in os.environ:
        client.meta.config.request_checksum_calculation = "when_required"
        client.meta.config.response_checksum_validation = "when_required"
        client.meta.events.register("before-sign.s3.DeleteObjects", _md5_in_place_of_crc)
    return client


def _md5_in_place_of_crc(request: Any, **_: Any) -> None:
    for name in ("x-amz-checksum-crc32", "x-amz-sdk-checksum-algorithm", "Content-MD5"):
        del request.headers[name]
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()


def split_url(url: str) -> tuple[str, str]:
    """Return the bucket and the key of an `s3://` URL. `?`, `#` and `%` are ordinary characters in a key."""
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def list_objects(client: Any, bucket: str, prefix: str) -> Iterator[dict[str, Any]]:
    """Yield the listing entry of every object whose key starts with the prefix."""
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
        yield from page.get("Contents", ())


def read_object(client: Any, bucket: str, key: str) -> bytes | None:
    """Return the content of an object, or `None` if the bucket has no such key."""
    try:
        return bytes(client.get_object(Bucket=bucket, Key=key)["Body"].read())
    except client.exceptions.NoSuchKey:
        return None


def status_of(error: Exception) -> int:
    """Return the HTTP status behind one of botocore's errors, or 0 if it has none."""
    response = getattr(error, "response", None) or {}
    return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


@contextmanager
def explained(url: str) -> Iterator[None]:
    """Turn boto's errors into ones that name the service, the cause and the remedy."""
    from botocore import exceptions as boto
    from s3transfer.exceptions import RetriesExceededError
    from urllib3.exceptions import HTTPError

    try:
        yield
    except boto.ClientError as error:
        status, code = status_of(error), error.response.get("Error", {}).get("Code", "")
        answer = f"S3 answered {status}{'' if code == str(status) else f' {code}'} for {url}."
        if status == 429 or status >= 500 or code in _TRANSIENT:
            raise Outage(f"{answer} Try again later.") from error
        if status in (401, 403):
            raise TidemillError(f"{answer} Check the AWS credentials and their rights.") from error
        raise TidemillError(f"{answer} Check the bucket's name and s3.endpoint_url.") from error
    except (boto.NoCredentialsError, boto.PartialCredentialsError) as error:
        raise TidemillError(
            f"S3: no credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile."
        ) from error
    except boto.ParamValidationError as error:
        raise TidemillError(f"S3: {url} is not a valid address. Write s3://bucket/prefix.") from error
    except (boto.BotoCoreError, HTTPError, RetriesExceededError) as error:
        raise Outage(f"S3 cannot be reached for {url}: {error}") from error
