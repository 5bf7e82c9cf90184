"""How a setting is declared. Each package declares its own; `tidemill.engine` puts them together."""

from tidemill.core.settings.section import Record, Section, identity, incidental, section, setting
from tidemill.core.settings.types import (
    LocalPath,
    Location,
    ModelName,
    ModelOrServer,
    OptionalModel,
    PathOrName,
    ServerUrl,
    absolute,
)

__all__ = [
    "LocalPath",
    "Location",
    "ModelName",
    "ModelOrServer",
    "OptionalModel",
    "PathOrName",
    "Record",
    "Section",
    "ServerUrl",
    "absolute",
    "identity",
    "incidental",
    "section",
    "setting",
]
