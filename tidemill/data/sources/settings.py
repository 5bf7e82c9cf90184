"""How a text source is written in the settings."""

import re
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

from pydantic import ValidationInfo, field_validator, model_validator

from tidemill.core.settings import PathOrName, Section, absolute, setting
from tidemill.core.settings.types import without_credentials

CORPUS = "corpus"
_HUB_URL = re.compile(r"hf://datasets/(\w[\w.-]*/\w[\w.-]*)(?:@(refs/convert/\w+|refs/pr/\d+|[^/]+))?(?:/(.*))?")


class HubAddress(NamedTuple):
    """The parts of an hf://datasets/ URL."""

    repository: str
    revision: str
    path: str


def hub_address(url: str) -> HubAddress:
    """Parse an hf://datasets/ URL, or raise `ValueError` with the form that it should have."""
    match = _HUB_URL.fullmatch(url)
    if not match:
        raise ValueError("a Hub data set is written hf://datasets/owner/name, then a folder or a glob if you wish.")
    return HubAddress(match[1], unquote(match[2] or ""), match[3] or "")


class TextSource(Section):
    """Where to read text from, as the user writes it in the settings: a table, or just the path as a string.

    What counts in a fingerprint is the `PinnedSource` that it resolves to.
    """

    path: PathOrName = setting(
        ..., '"corpus"; a file, folder or glob; an s3:// URL; or an hf://datasets/ URL.', incidental=True
    )
    field: str = setting("text", "Where a row has its text, such as `text` or `messages.0.content`.", min_length=1)
    split: str = setting("", "Only the files named for this split; empty for all.", incidental=True)
    revision: str = setting("", "A Hub branch, tag or commit; empty for the main branch.", incidental=True)

    @property
    def is_corpus(self) -> bool:
        return self.path == CORPUS

    @property
    def name(self) -> str:
        """A short name for messages: the URL, or the end of a local path."""
        path = PurePosixPath(self.path)
        name = self.path if "://" in self.path else f"{path.parent.name}/{path.name}" if "*" in path.name else path.name
        return f"{name} ({self.split})" if self.split else name

    @model_validator(mode="before")
    @classmethod
    def _from_string(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("path")
    @classmethod
    def _located(cls, path: str, info: ValidationInfo) -> str:
        scheme, separator, rest = path.strip().partition("://")
        if not scheme:
            raise ValueError('is empty. Name "corpus", a file, a folder or a URL.')
        if not separator:
            return CORPUS if scheme.lower() == CORPUS else str(absolute(path, info))
        url = without_credentials(f"{scheme.lower()}://{rest}")
        if url.startswith("hf://"):
            hub_address(url)
        elif not url.startswith("s3://"):
            raise ValueError("a URL must start with s3:// or hf://datasets/.")
        return url

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.revision and not self.path.startswith("hf://"):
            raise ValueError("only an hf://datasets/ source has a revision.")
        if self.revision and hub_address(self.path).revision not in ("", self.revision):
            raise ValueError("names one revision in its URL and another in its table. Keep one.")
        if self.is_corpus and (self.split or self.field != "text"):
            raise ValueError('"corpus" has neither splits nor fields.')
        return self
