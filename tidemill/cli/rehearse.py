"""`tidemill doctor --rehearse`: builds every product in a project of its own, which is removed afterwards."""

import os
import shutil
from collections.abc import Iterator

from tidemill.cli.build import explain_exit, run_dagster
from tidemill.cli.init import toml_value
from tidemill.core.store.locks import locked
from tidemill.core.views import duration
from tidemill.doctor.checks import Diagnosis
from tidemill.doctor.rehearsal import prepare_rehearsal
from tidemill.engine.project import SETTINGS_FILE, Project, load_project
from tidemill.engine.settings.tables import Settings

_FOLDER = "rehearsal"


def rehearse(project: Project) -> list[Diagnosis]:
    """Build every product on tiny models in a temporary home, and return a finding for each build.

    After a failure that home stays, for its logs, until the next rehearsal.
    """
    home = project.home / _FOLDER
    bucket = project.store.bucket.below(_FOLDER) if project.store.bucket else None
    with locked(project.home / "locks" / _FOLDER):
        shutil.rmtree(home, ignore_errors=True)
        try:
            if bucket:
                bucket.clear()  # a rehearsal that was killed may have left objects
            table = prepare_rehearsal(project, home, bucket)
            text = "".join(f"{name} = {toml_value(value)}\n" for name, value in table.items())
            (home / SETTINGS_FILE).write_text(text, encoding="utf-8")
            _clear_project_variables()
            os.environ["TIDEMILL_HOME"] = str(home)
            findings = list(_findings(load_project(file=home / SETTINGS_FILE)))
        finally:
            if bucket:
                bucket.clear()
        if not any(each.state == "failed" for each in findings):
            shutil.rmtree(home)
    return findings


def _findings(rehearsal: Project) -> Iterator[Diagnosis]:
    events, status, log = run_dagster(rehearsal, [], upstream=True)
    built = {each["key"]: each["seconds"] for each in events if each["kind"] == "artifact" and not each["reused"]}
    for key, seconds in built.items():
        yield Diagnosis("ok", "rehearsal", f"{key} ({duration(seconds)})")
    errors = [event["text"] for event in events if event["kind"] in ("failed", "refused")]
    for text in errors or ([explain_exit(status, log)] if status else []):
        yield Diagnosis("failed", "rehearsal", text)


def _clear_project_variables() -> None:
    """Remove the project's settings from the environment, or the rehearsal would get its destinations and store."""
    for name in list(os.environ):
        section = name.removeprefix("TIDEMILL_").partition("__")[0].lower()
        if name == "DAGSTER_HOME" or (name.startswith("TIDEMILL_") and section in Settings.model_fields):
            del os.environ[name]
