"""Stored JSON files, each of which carries the version of its format."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from tidemill.core.errors import TidemillError
from tidemill.core.files import write_atomically


class Garbled(TidemillError):
    """Raised when a stored file is missing or cannot be parsed, but not when a newer tidemill wrote it."""


class Versioned(BaseModel):
    """The base of every stored JSON file. To change a file's shape, raise `format` and migrate in a validator."""

    format: int = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read and parse a stored file. One that cannot be parsed raises `Garbled`."""
        return cls.parse(path.read_bytes(), str(path))

    @classmethod
    def parse(cls, data: bytes | str, where: str) -> Self:
        """Parse stored JSON, and refuse a format that is newer than this version's. `where` is for error messages."""
        try:
            stored = json.loads(data)
            if stored["format"] > cls.model_fields["format"].default:
                raise TidemillError(
                    f"{where} has format {stored['format']}, which a newer tidemill wrote. Upgrade tidemill."
                )
            return cls.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise Garbled(f"{where} is damaged. Restore it from a backup.") from error

    def write(self, path: Path) -> None:
        """Write the file atomically, in today's format, whichever it was read in."""
        self.format = type(self).model_fields["format"].default
        write_atomically(path, self.model_dump_json(indent=1) + "\n")
