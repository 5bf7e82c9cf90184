"""Prints docs/settings.md from the settings' own declarations: `make docs`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from tidemill.cli.init import toml_value
from tidemill.core.settings import Section
from tidemill.engine.settings.tables import Settings

_INTRODUCTION = """\
# Settings

<!-- Written by `make docs` from the declarations in the code. -->

The file is `$TIDEMILL_CONFIG`, or else `./tidemill.toml`, and is laid over a preset. Relative paths start at that
file. A variable such as `TIDEMILL_ADAPTER__LEARNING_RATE` overrides it; lists and tables are written in JSON or TOML.
Dagster's run config overrides both for one run, except `products` and which sources are `"corpus"`:

```yaml
resources:
  settings:
    config:
      adapter:
        learning_rate: 0.0005
```

A model is a Hub id, `id@revision`, or a folder. State lives in `$TIDEMILL_HOME`, by default `.tidemill/` beside the
file. The `production` column is empty where that preset has the `laptop` value.
"""
_ROOT = Path("/project")


def reference() -> str:
    presets = (
        Settings.model_validate({}, context={"preset": name, "base": _ROOT}) for name in ("laptop", "production")
    )
    return "\n".join([_INTRODUCTION, *_tables("", *presets)])


def _tables(prefix: str, laptop: Section, production: Section) -> Iterator[str]:
    fields = type(laptop).model_fields
    below = [name for name in fields if isinstance(getattr(laptop, name), Section)]
    values = laptop.model_dump(mode="json"), production.model_dump(mode="json")
    yield "| Setting | `laptop` | `production` | Meaning |\n|---|---|---|---|"
    for name in (name for name in fields if name not in below):
        small, large = (_cell(each[name]) for each in values)
        meaning = f"{fields[name].description}{_limits(fields[name])}".replace("|", "\\|")
        yield f"| `{name}` | {small} | {'' if large == small else large} | {meaning} |"
    first_with: dict[str, str] = {}
    for name in below:
        tables = "\n".join(_tables(f"{prefix}{name}.", getattr(laptop, name), getattr(production, name)))
        first = first_with.setdefault(tables, name)
        yield f"\n## `[{prefix}{name}]`\n\n{fields[name].description}\n"
        yield tables if first == name else f"It has the settings of `[{prefix}{first}]`."


def _cell(value: Any) -> str:
    text = toml_value(value).replace(f"{_ROOT}/", "").replace("|", "\\|")
    return "none" if not text else f"`{text}`" if len(text) <= 90 else "see `tidemill init`"


def _limits(field: FieldInfo) -> str:
    kind = get_args(field.annotation)[0] if get_origin(field.annotation) is list else field.annotation
    if get_origin(kind) is Literal:
        return f" Choices: {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    low, high = (
        next((getattr(each, name) for each in field.metadata if hasattr(each, name)), None) for name in ("ge", "le")
    )
    return "" if low is None else f" From {low:,}{'' if high is None else f' to {high:,}'}."


if __name__ == "__main__":
    print(reference())
