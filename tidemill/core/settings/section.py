"""Typed, bounded and described settings, with a value for each preset."""

import json
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import PydanticCustomError

from tidemill.core.errors import nearest

_SAME: Any = object()


def setting(default: Any, description: str, *, production: Any = _SAME, incidental: bool = False, **bounds: Any) -> Any:
    """Declare a setting. `default` is the `laptop` preset's value, or `...` when the user must give one.

    An `incidental` setting does not change what a build writes, so it stays out of fingerprints.
    Bounds are pydantic's; prefer `ge` and `le`, which let an error name the nearest valid value.
    """
    extra: dict[str, Any] = {"incidental": incidental}
    if production is not _SAME:
        extra["production"] = production
    return Field(default, description=description, json_schema_extra=extra, validate_default=True, **bounds)


def section(description: str) -> Any:
    """Declare a nested table of settings, which the user may leave out."""
    return Field(default_factory=dict, description=description, validate_default=True)


def incidental(default: Any = ...) -> Any:
    """Declare a field of a `Record` that stays out of fingerprints, such as where a file lies."""
    return Field(default, json_schema_extra={"incidental": True})


def field_extras(field: FieldInfo) -> dict[str, Any]:
    """Return what `setting` has noted on a field: whether it is incidental, and its production value."""
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


class Record(BaseModel):
    """The base of immutable values that are stored or sent as JSON."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())


class Section(Record):
    """A table of settings. Keys and choices are read in any letter case; an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict):
            return table
        values = {}
        if (info.context or {}).get("preset") == "production":
            notes = {name: field_extras(field) for name, field in cls.model_fields.items()}
            values = {name: note["production"] for name, note in notes.items() if "production" in note}
        for key, value in table.items():
            name = str(key).lower()
            if name not in cls.model_fields:
                problem = f"no such setting. {nearest(name, cls.model_fields)}"
                raise PydanticCustomError("setting", "{problem}", {"key": key, "problem": problem})
            values[name] = _normalised(name, value, cls.model_fields[name].annotation)
        return values

    @classmethod
    def pick(cls, *sections: "Section") -> Self:
        """Return an instance of this class, with each of its settings taken from the first section that has it.

        A nested table is cut down to the settings that its class here declares.
        """
        values = {}
        for name, field in cls.model_fields.items():
            owner = next(each for each in sections if name in type(each).model_fields)
            values[name] = getattr(owner, name)
            if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
                values[name] = field.annotation.pick(values[name])
        return cls.model_construct(None, **values)


def _normalised(name: str, value: Any, annotation: Any) -> Any:
    """Return the value with choices in their declared letter case, and a single value made a list if one is due."""
    if get_origin(annotation) is list:
        items = value if isinstance(value, list | tuple) else [value]
        return [_normalised(name, item, get_args(annotation)[0]) for item in items]
    if get_origin(annotation) is Literal and isinstance(value, str):
        choices = {str(choice).lower(): choice for choice in get_args(annotation)}
        if value.strip().lower() not in choices:
            problem = f"{json.dumps(value)} is not a choice. {nearest(value, choices)}"
            raise PydanticCustomError("setting", "{problem}", {"key": name, "problem": problem})
        return choices[value.strip().lower()]
    if annotation in (int, float) and isinstance(value, bool):
        raise PydanticCustomError("setting", "{problem}", {"key": name, "problem": "must be a number."})
    return value


def identity(value: Any) -> Any:
    """Return the part of a value that counts in a fingerprint: its JSON form without the incidental fields."""
    if isinstance(value, BaseModel):
        fields = type(value).model_fields.items()
        return {
            name: identity(getattr(value, name)) for name, each in fields if not field_extras(each).get("incidental")
        }
    if isinstance(value, dict):
        return {key: identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [identity(item) for item in value]
    return str(value) if isinstance(value, Path) else value
