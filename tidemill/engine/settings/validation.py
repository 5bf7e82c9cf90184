"""Putting what pydantic finds wrong with the settings into a line that names the setting and the remedy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tidemill.engine.settings.tables import Settings

_BOUNDS = {"greater_than_equal": "ge", "less_than_equal": "le"}
Validate = Callable[[Any], Settings]


def explain(error: ErrorDetails, table: Mapping[str, Any], validate: Validate) -> str:
    """Return the message for one error that `validate` found in the table: the setting, the fault and a remedy."""
    context = error.get("ctx", {})
    parts = [*error["loc"], *([context["key"]] if error["type"] == "setting" else [])]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).lstrip(".")
    if error["type"] in _BOUNDS:
        bound = context[_BOUNDS[error["type"]]]
        objection = _objection(_with_value(table, error["loc"], bound), error["loc"], validate)
        remedy = f"At {bound:.12g}, {objection}" if objection else f"The nearest valid value is {bound:.12g}."
        return f"{key}: {error['input']} is out of range. {remedy}"
    if error["type"] == "setting":
        name = str(context["key"]).lower()
        homes = [] if "no such" not in error["msg"] else _sections_with(name)
        return f"{key}: no such setting. Did you mean {homes[0]}.{name}?" if homes else f"{key}: {error['msg']}"
    if error["type"] == "value_error":  # never with its input, which may hold credentials
        return f"{key or 'settings'}: {context['error']}"
    if error["type"] == "missing":
        return f"{key}: is missing, and has no default."
    problem = "should be a table" if error["type"] == "model_type" else error["msg"].removeprefix("Input ")
    return f"{key}: {problem}, not {str(error['input'])[:80]!r}."


def _sections_with(name: str) -> list[str]:
    """Return the tables that have a setting of this name, for one that was put under the wrong heading."""
    fields = Settings.model_fields.items()
    return [section for section, field in fields if name in getattr(field.annotation, "model_fields", ())]


def _objection(table: Any, place: Sequence[str | int], validate: Validate) -> str:
    """Return the complaint of any validator of this place or a table around it, or else an empty string."""
    try:
        validate(table)
    except ValidationError as error:
        for each in error.errors():
            if each["type"] == "value_error" and each["loc"] == tuple(place[: len(each["loc"])]):
                return str(each["ctx"]["error"])
    return ""


def _with_value(table: Any, place: Sequence[str | int], value: Any) -> Any:
    """Return a copy of a nested table in which the value at this place is replaced."""
    if not place:
        return value
    if isinstance(table, list):
        return [_with_value(item, place[1:], value) if at == place[0] else item for at, item in enumerate(table)]
    if not isinstance(table, Mapping):
        return table
    here = str(place[0]).lower()
    return {key: _with_value(item, place[1:], value) if key.lower() == here else item for key, item in table.items()}
