"""What every destination is given, and the rules that all of them keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

RECORD = "tidemill-release.json"


@dataclass(frozen=True)
class Parcel:
    """One release as it leaves the machine: no manifest, no local path, none of the user's text."""

    key: str
    version: int
    project: str
    folder: Path
    files: Mapping[str, str]
    """Path and SHA-256, with the card and the record among them."""


class Destination(Protocol):
    @property
    def name(self) -> str:
        """Tells it from every other destination. Holds no secret."""

    def publish(self, parcel: Parcel) -> str:
        """Make it hold the parcel, read that back, and say where people find it. Safe to repeat."""
