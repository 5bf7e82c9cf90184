"""A user's project, driven as a user would drive it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import dagster as dg

from dagster_project.definitions import definitions_of
from tidemill.cli.init import toml_value
from tidemill.core.processes.parallel import parallel_map
from tidemill.core.worker.perform import perform
from tidemill.engine.project import load_project

ROOT = Path(__file__).parents[2]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "tidemill.toml"
        self.settings = {}
        self.built = []
        """The keys that the last `materialize` built and did not reuse."""
        self.plain_pdfs = False
        """Set it where no PDF can hang or crash its reader: `materialize` then starts no processes to read them."""
        folder.mkdir(parents=True, exist_ok=True)
        self.configure(mlflow={"enabled": False})

    def configure(self, **settings):
        """Add to the settings file, table by table."""
        for name, value in json.loads(json.dumps(settings, default=str)).items():
            if name == "gates":
                value = {key: self.settings.get(name, {}).get(key, {}) | modes for key, modes in value.items()}
            self.settings[name] = self.settings.get(name, {}) | value if isinstance(value, dict) else value
        self.file.write_text("".join(f"{name} = {toml_value(value)}\n" for name, value in self.settings.items()))
        return self

    def load(self):
        return load_project(file=self.file)

    def definitions(self):
        return definitions_of(self.load())

    def materialize(self, selection="*", *, workers=False, instance=None, tags=None, **overrides):
        """Run through Dagster. Builds run in this process, sparing each its imports, unless `workers` is set."""
        definitions = self.definitions()
        resources = dict(definitions.resources)
        self.built = []
        resources["executor"] = _Executor(self.built, resources["executor"] if workers else None, self.plain_pdfs)
        return dg.materialize(
            list(definitions.assets),
            selection=dg.AssetSelection.from_coercible(selection.split(",")),
            resources=resources,
            run_config={
                "resources": {"settings": {"config": overrides}},
                "loggers": {"console": {"config": {"log_level": "WARNING"}}},
            },
            instance=instance,
            tags=tags,
            raise_on_error=False,
        )

    def build(self, selection="*", **options):
        """Materialize the selection, fail the test with the cause if that fails, and return Dagster's result."""
        result = self.materialize(selection, **options)
        assert result.success, failure(result)
        return result

    def artifact(self, key):
        store = self.load().store
        return store.find_latest(key)

    def ledger(self, key):
        return self.load().release_dir(key).read()

    def releases(self, key):
        return [each.version for each in self.ledger(key).releases if each.state == "released"]

    def start(self, program, *arguments, env=None, **options):
        """Start `tidemill` or `dagster` in the project's folder."""
        return subprocess.Popen(
            [sys.executable, "-m", program, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def run(self, program, *arguments, env=None):
        process = self.start(program, *arguments, env=env)
        stdout, stderr = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def cli(self, *arguments, env=None):
        return self.run("tidemill", *arguments, env=env)


class _Executor:
    def __init__(self, built, real, plain_pdfs):
        self.built, self.real = built, real
        self.map = map_here if plain_pdfs else parallel_map

    def run(self, context, request, lock):
        self.built.append(request.key)
        return (
            self.real.run(context, request, lock) if self.real else perform(request, map=self.map).manifest.fingerprint
        )


def map_here(function, items, **limits):
    return map(function, items)


def failure(result):
    """The messages of a run's failures, as one text."""
    events = [event for event in result.all_events if event.is_step_failure or event.is_resource_init_failure]
    return "\n".join(str(event.event_specific_data.error) for event in events)


def checks(result):
    """Each gate's status, by its name."""
    return {check.check_name: check.metadata["status"].value for check in result.get_asset_check_evaluations()}


def metadata(result, key):
    return {name: each.value for name, each in result.asset_materializations_for_node(key)[0].metadata.items()}
