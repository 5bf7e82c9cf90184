"""`tidemill init`."""

import json
import os
import re
import shlex
from pathlib import Path
from textwrap import wrap
from typing import Any

from tidemill.cli.instance import dagster_environment, dagster_home, update_instance
from tidemill.core.errors import UsageError
from tidemill.core.settings import Section
from tidemill.data.documents.readers import FORMATS
from tidemill.engine.project import SETTINGS_FILE
from tidemill.engine.settings.tables import Settings

_WORKSPACE = """\
load_from:
  - python_module:
      module_name: dagster_project
      location_name: tidemill
"""
_HEADER = """\
# A line that is commented out shows the preset's value. Relative paths start at this file.
# TIDEMILL_SECTION__KEY variables override it. Secrets come only from the environment.
"""


def init(folder: Path, source: str, preset: str) -> None:
    """Start a project in a folder: a settings file that lists every setting, and the files that Dagster needs."""
    file = folder / SETTINGS_FILE
    if file.exists():
        raise UsageError(f"{file} exists already. Edit it, or name another folder.")
    if "://" not in source and source != "pdfs" and folder.absolute() != Path.cwd():
        source = str(Path(source).expanduser().absolute())
    defaults = Settings.model_validate({}, context={"preset": preset, "base": folder.absolute()})
    chosen: dict[str, Any] = {"preset": preset, "products": defaults.products, "documents.source": source}
    chosen["documents.formats"] = list(FORMATS)
    chosen |= {"embedder.tune": True, "reranker.tune": True}
    folder.mkdir(parents=True, exist_ok=True)
    file.write_text(_HEADER + "\n".join(_lines(defaults, "", chosen)) + "\n", encoding="utf-8")
    if source == "pdfs":
        (folder / source).mkdir(exist_ok=True)
    home = Path(os.environ.get("TIDEMILL_HOME") or folder / ".tidemill").absolute()
    others = {
        "workspace.yaml": _WORKSPACE,
        ".env": f"DAGSTER_HOME={shlex.quote(str(dagster_home(home)))}\n",  # `dagster dev` reads it
        ".gitignore": ".tidemill/\n.env\n",
    }
    for name, text in others.items():
        if (folder / name).exists():
            print(f"Left {folder / name} as it is.")
        else:
            (folder / name).write_text(text, encoding="utf-8")
    update_instance(dagster_environment(file.absolute(), home))  # before two of Dagster's own commands race to
    where = source if "://" in source else folder / source
    print(f"Wrote {file}. With documents in {where}, run `tidemill build` or `tidemill ui` beside it.")


def _lines(section: Section, prefix: str, chosen: dict[str, Any]) -> list[str]:
    """Return the lines of a table's settings, each under its description, and then the tables below it."""
    lines, tables = [], []
    values = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        key, comment = prefix + name, _comment(field.description or "")
        if isinstance(below := getattr(section, name), Section):
            tables += ["", "", *comment, f"[{key}]", *_lines(below, f"{key}.", chosen)]
        elif key in chosen:
            lines += ["", *comment, f"{name} = {toml_value(chosen[key])}"]
        else:
            lines += ["", *comment, f"# {name} = {toml_value(values[name])}".rstrip()]
    return lines + tables


def _comment(text: str) -> list[str]:
    """Wrap a description as a comment, so that no line begins with `name =` as a setting that is commented out does."""
    return [f"# {line}".replace("\0", " ") for line in wrap(re.sub(r" (?=\w+ = )", "\0", text), 100)]


def toml_value(value: Any) -> str:
    """Return a JSON value as it is written in TOML. None, which TOML lacks, gives nothing."""
    if isinstance(value, dict):
        pairs = (f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items() if item is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    return "" if value is None else json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
