"""How a setting is declared. Each package declares its own; `tidemill.project` puts them together."""

from tidemill.settings.section import Record, Section, identity, incidental, section, setting
from tidemill.settings.types import LocalPath, Location, ModelName, ServerUrl, absolute

__all__ = [
    "LocalPath",
    "Location",
    "ModelName",
    "Record",
    "Section",
    "ServerUrl",
    "absolute",
    "identity",
    "incidental",
    "section",
    "setting",
]
