"""The Launchpad's schema, derived from the settings' own declarations."""

from typing import Any

import dagster as dg

from tidemill.core.settings import Section

_SCALARS = (bool, int, float)


def schema_of(section: type[Section]) -> dg.Permissive:
    """Return a Dagster config schema in which every setting of the section is optional and described.

    Unknown keys pass, so that tidemill can answer with the nearest valid one. No default is given, since it would hide
    later edits of the settings file until the definitions are reloaded.
    """
    fields = {}
    for name, field in section.model_fields.items():
        kind: Any = field.annotation
        if isinstance(kind, type) and issubclass(kind, Section):
            kind = schema_of(kind)
        elif kind not in _SCALARS:
            kind = dg.Any
        fields[name] = dg.Field(kind, is_required=False, description=field.description)
    return dg.Permissive(fields)
