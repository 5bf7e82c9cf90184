"""The types of value that several tables of settings share: paths, locations, model names and server addresses."""

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[\w./-]+)?")


def absolute(path: str | Path, info: ValidationInfo) -> Path:
    """Return the path made absolute, taking a relative one to start at the folder of the settings file."""
    base = (info.context or {}).get("base", Path.cwd())
    return Path(os.path.normpath(base / Path(path).expanduser()))


def without_credentials(url: str) -> str:
    """Return the URL, or raise ValueError if it holds a user name or a password."""
    if "@" in urlsplit(url).netloc:
        raise ValueError("a URL must not hold credentials. Give them in the environment.")
    return url


def _location(value: str, info: ValidationInfo) -> str:
    if not value.strip():
        raise ValueError("is empty. Name a folder or a URL.")
    scheme, separator, rest = value.partition("://")
    return without_credentials(f"{scheme.lower()}://{rest}") if separator else str(absolute(value, info))


def server_url(url: str) -> str:
    """Return the address of an HTTP server without a last slash, or raise ValueError if it is no such address."""
    parts = urlsplit(without_credentials(url))
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.query):
        raise ValueError("must be an http:// or https:// address, with no query.")
    return url.rstrip("/")


def _model(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict):
        if "id" not in value or set(value) - {"id", "revision"}:
            raise ValueError("a model's table has `id` and, if you wish, `revision`.")
        value = "@".join(str(value[key]) for key in ("id", "revision") if key in value)
    if not isinstance(value, str):
        return value
    folder = absolute(value, info)
    if value.strip() and (folder.is_dir() or value.startswith(("/", ".", "~"))):
        return str(folder)
    if not _HUB_ID.fullmatch(value):
        raise ValueError(f"is neither a folder ({folder}) nor a Hub id such as org/name or org/name@revision.")
    return value


def _model_or_server(name: str, info: ValidationInfo) -> str:
    name = name.strip()
    return server_url(name) if not name or "://" in name else str(_model(name, info))


MAY_BE_PATH = "may be a path"
PathOrName = Annotated[str, MAY_BE_PATH]
"""A URL, a keyword, or the absolute path of local data, which a cluster's worker would not be able to read."""
LocalPath = Annotated[Path, AfterValidator(absolute)]
"""A file or folder on this machine. A build's worker on a cluster is sent a copy."""
Location = Annotated[PathOrName, AfterValidator(_location)]
"""A URL, or a local path made absolute."""
ModelName = Annotated[str, BeforeValidator(_model)]
"""`org/name`, `org/name@revision`, or the absolute path of a folder."""
OptionalModel = Annotated[str, BeforeValidator(lambda value, info: value and _model(value, info))]
"""A `ModelName`; empty when there is none."""
ServerUrl = Annotated[str, AfterValidator(server_url)]
"""An HTTP address without credentials; empty when there is none."""
ModelOrServer = Annotated[str, AfterValidator(_model_or_server)]
"""A `ModelName` or a `ServerUrl`; empty when there is none."""
