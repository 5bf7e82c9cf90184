"""Generating docs/settings.md from the settings' own declarations. `make docs` runs it."""

import math
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from tidemill.cli.init import toml_value
from tidemill.core.settings import Section
from tidemill.engine.settings.tables import Settings

_INTRODUCTION = """\
# Settings

<!-- Written by `make docs` from the declarations in the code. -->

The settings file is `$TIDEMILL_CONFIG`, or else `./tidemill.toml`. Whatever it leaves out comes from the preset. Most
projects change only a few of the [common settings](#common-settings); the [reference](#reference) has them all.

```toml
preset = "production"
products = ["adapter", "embedder", "reranker"]

[documents]
source = "s3://papers/2026/"

[destinations]
qlora_adapter = ["s3://models/adapter"]
```

A model is a Hub id, `id@revision`, or a folder. Relative paths start at the settings file. In the tables, the
`production` column is empty where that preset has the `laptop` value.
"""
_OVERRIDING = """\
## Overriding the file

A variable such as `TIDEMILL_ADAPTER__LEARNING_RATE` overrides the file; lists and tables are written in JSON or TOML.
Dagster's run config overrides both for one run, except `products`, `answering.enabled` and which sources are
`"corpus"`:

```yaml
resources:
  settings:
    config:
      adapter:
        learning_rate: 0.0005
```

State lives in `$TIDEMILL_HOME`, by default `.tidemill/` beside the file.
"""
COMMON_SETTINGS = {
    "What to build, and from what": (
        "preset",
        "products",
        "documents.source",
        "documents.formats",
        "documents.exclude",
        "documents.ocr_languages",
        "documents.mask",
        "s3.endpoint_url",
    ),
    "Models and their training": (
        "answering.model",
        "adapter.base_model",
        "adapter.epochs",
        "adapter.learning_rate",
        "adapter.max_length",
        "adapter.outputs",
        "instructions.teacher",
        "instructions.system_prompt",
        "tokenizer.languages",
        "tokenizer.vocab_size",
        "embedder.model",
        "reranker.model",
        "reranker.target_cpu",
        "classifier.model",
    ),
    "What the models are measured on": ("answering.questions", "benchmark.source", "classifier.examples", "gates"),
    "Where and when it runs, and where releases go": (
        "execution.adapter.on",
        "execution.adapter.gpus",
        "store.url",
        "automation.schedule",
        "automation.approval",
        "destinations.qlora_adapter",
        "gc.keep_releases",
    ),
}
"""The settings that most projects change, by topic."""
_HEADER = "| Setting | `laptop` | `production` | Meaning |\n|---|---|---|---|"
_LONGEST_COMMON_VALUE = 90
_ROOT = Path("/project")


def reference() -> str:
    """Return the text of docs/settings.md: the common settings, and then every table of settings."""
    laptop, production = (
        Settings.model_validate({"preset": name}, context={"preset": name, "base": _ROOT})
        for name in ("laptop", "production")
    )
    lines = [_INTRODUCTION, "## Common settings\n"]
    for topic, names in COMMON_SETTINGS.items():
        rows = (_row(name, laptop, production, longest=_LONGEST_COMMON_VALUE) for name in names)
        lines += [f"### {topic}\n", _HEADER, *rows, ""]
    lines += ["`execution` and `destinations` have the same settings for each of the other products.\n", _OVERRIDING]
    return "\n".join([*lines, "## Reference\n", *_tables("", laptop, production)])


def _tables(prefix: str, laptop: Section, production: Section) -> Iterator[str]:
    """Yield the Markdown table of a section's own settings, and then a heading and a table for each subsection."""
    fields = type(laptop).model_fields
    subsections = [name for name in fields if isinstance(getattr(laptop, name), Section)]
    yield _HEADER
    yield from (_row(name, laptop, production) for name in fields if name not in subsections)
    first_with: dict[str, str] = {}
    for name in subsections:
        tables = "\n".join(_tables(f"{prefix}{name}.", getattr(laptop, name), getattr(production, name)))
        first = first_with.setdefault(tables, name)
        yield f"\n### `[{prefix}{name}]`\n\n{fields[name].description}\n"
        yield tables if first == name else f"It has the settings of `[{prefix}{first}]`."


def _row(dotted_name: str, laptop: Section, production: Section, longest: float = math.inf) -> str:
    """Return the table row of one setting, given its dotted name below these sections."""
    *tables, name = dotted_name.split(".")
    sections = [reduce(getattr, tables, preset) for preset in (laptop, production)]
    field = type(sections[0]).model_fields[name]
    small, large = (_cell(section.model_dump(mode="json")[name], longest) for section in sections)
    meaning = f"{field.description}{_limits(field)}".replace("|", "\\|")
    return f"| `{dotted_name}` | {small} | {'' if large == small else large} | {meaning} |"


def _cell(value: Any, longest: float) -> str:
    text = toml_value(value).replace(f"{_ROOT}/", "").replace("|", "\\|")
    if not text:
        return "none"
    return f"`{text}`" if len(text) <= longest else "see the reference"


def _limits(field: FieldInfo) -> str:
    """Return a sentence with a setting's choices or its range, or nothing if it has neither."""
    kind = get_args(field.annotation)[0] if get_origin(field.annotation) is list else field.annotation
    if get_origin(kind) is Literal:
        return f" Choices: {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    low, high = (
        next((getattr(each, name) for each in field.metadata if hasattr(each, name)), None) for name in ("ge", "le")
    )
    return "" if low is None else f" From {low:,}{'' if high is None else f' to {high:,}'}."


if __name__ == "__main__":
    print(reference())
