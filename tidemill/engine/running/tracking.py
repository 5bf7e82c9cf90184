"""Logging artifacts and releases to MLflow from their manifests, so that what it missed can be logged later."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tidemill.core.files import digest_of
from tidemill.core.redaction import redact
from tidemill.core.store import Artifact
from tidemill.core.store.versioned import Versioned
from tidemill.core.views import Chart, figures
from tidemill.data.documents import CORPUS
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS

_LONGEST_PARAMETER = 6000


class _Logged(Versioned):
    """The stored record of what has been sent to one MLflow experiment."""

    experiment: str = ""
    runs: dict[str, str] = {}
    """MLflow's run id, by `key/fingerprint`."""
    tags: dict[str, dict[str, str]] = {}
    """The release tags that each of those runs has been given, by `key/fingerprint`."""


@dataclass(frozen=True)
class Tracker:
    """Logs a project's artifacts and releases to MLflow, and remembers which it has logged."""

    project: Project

    @property
    def uri(self) -> str:
        """MLflow's tracking URI: from the settings, else from the environment, else a SQLite file in the home."""
        named = self.project.settings.mlflow.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        return named or f"sqlite:///{quote(str(self.project.home / 'mlflow.db'))}"

    def is_behind(self) -> bool:
        """Return whether an artifact or a release has yet to be logged. It does not import MLflow, so it is quick."""
        logged = self._read()
        return bool(self._unlogged(logged) or self._changed_tags(logged))

    def link(self, key: str, fingerprint: str) -> str | None:
        """Return the URL of the artifact's run in MLflow's UI, or None if the artifact has not been logged."""
        logged = self._read()
        run = logged.runs.get(f"{key}/{fingerprint}")
        if not run:
            return None
        server = redact(self.uri) if self.uri.startswith("http") else "http://localhost:5000"
        return f"{self.project.settings.mlflow.ui_url or server}/#/experiments/{logged.experiment}/runs/{run}"

    def catch_up(self, client: Any, parent: Any) -> Iterator[Artifact]:
        """Log each new artifact as a child of the MLflow run `parent` and yield it; then update the release tags."""
        logged = self._read()
        logged.experiment = parent.info.experiment_id
        found = (self.project.store.find(*name.split("/")) for name in self._unlogged(logged))
        for artifact in sorted(filter(None, found), key=lambda each: each.manifest.created):
            manifest = artifact.manifest
            run = self._log(client, parent, artifact)
            # An evaluation's figures are also logged to the run of the artifact that it measured.
            candidate = manifest.inputs.get("candidate")
            candidate_run = logged.runs.get(f"{candidate.key}/{candidate.fingerprint}") if candidate else None
            if candidate_run:
                client.log_batch(candidate_run, metrics=_metrics(artifact, curves=False))
            logged.runs[f"{manifest.key}/{manifest.fingerprint}"] = run
            logged.write(self._path)
            yield artifact
        for name, tags in self._changed_tags(logged).items():
            for tag, value in tags.items():
                client.set_tag(logged.runs[name], tag, value)
            logged.tags[name] = tags
            logged.write(self._path)

    def _log(self, client: Any, parent: Any, artifact: Artifact) -> str:
        """Log one artifact's settings and metrics as an MLflow run, and return the run's id."""
        from mlflow.entities import Param

        manifest, experiment = artifact.manifest, parent.info.experiment_id
        ended = int(manifest.created.timestamp() * 1000)
        name = f"{manifest.key}/{manifest.fingerprint}/{ended}"
        # An attempt that was cut short may have created the run already.
        begun = client.search_runs([experiment], f"tags.`tidemill.artifact` = '{name}'")
        tags = {"tidemill.artifact": name, "tidemill.key": manifest.key, "mlflow.parentRunId": parent.info.run_id}
        started = ended - int(manifest.seconds * 1000)
        run = begun[0] if begun else client.create_run(experiment, started, tags, run_name=manifest.key)
        values = dict(manifest.settings)
        if corpus := self._corpus_of(artifact):
            values |= {"data_source": corpus.manifest.settings["source"], "pdf_count": corpus.metrics["pdfs"]}
        texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}
        parameters = [Param(key, redact(text)[:_LONGEST_PARAMETER]) for key, text in texts.items()]
        client.log_batch(run.info.run_id, metrics=_metrics(artifact, curves=True), params=parameters)
        client.set_terminated(run.info.run_id, end_time=ended)
        return str(run.info.run_id)

    def _corpus_of(self, artifact: Artifact) -> Artifact | None:
        if artifact.manifest.key == CORPUS.key:
            return artifact
        for each in artifact.manifest.inputs.values():
            found = self.project.store.find(each.key, each.fingerprint)
            corpus = self._corpus_of(found) if found else None
            if corpus:
                return corpus
        return None

    def _unlogged(self, logged: _Logged) -> list[str]:
        names = (f"{key}/{fingerprint}" for key, fingerprint in self.project.store.contents())
        return [name for name in names if name not in logged.runs]

    def _changed_tags(self, logged: _Logged) -> dict[str, dict[str, str]]:
        """Return the release tags that logged artifacts should have and do not, by `key/fingerprint`."""
        wanted = {}
        for key in RELEASED_KEYS:
            release_dir = self.project.release_dir(key)
            for release in release_dir.read().releases:
                places = [*release.destinations.values(), str(release_dir.path(release.version))]
                tags = {
                    "release": f"v{release.version}",
                    "release_state": release.state,
                    "released_to": " ".join(places),
                }
                urls = [place for place in places if place.startswith("http")]
                if urls:
                    tags["repository_url"] = urls[0]
                wanted[f"{key}/{release.fingerprint}"] = tags
        return {name: tags for name, tags in wanted.items() if name in logged.runs and logged.tags.get(name) != tags}

    @property
    def _path(self) -> Path:
        # The local database's path stays out of the name, so that a home that is moved does not log everything again.
        server = "" if self.uri.startswith(f"sqlite:///{quote(str(self.project.home))}") else redact(self.uri)
        name = digest_of([server, self.project.settings.mlflow.experiment])[:16]
        return self.project.home / "tracking" / f"{name}.json"

    def _read(self) -> _Logged:
        return _Logged.read(self._path) if self._path.exists() else _Logged()


def _metrics(artifact: Artifact, curves: bool) -> list[Any]:
    """Return an artifact's figures as MLflow metrics, and with `curves` also its charts over training steps."""
    from mlflow.entities import Metric

    moment = int(artifact.manifest.created.timestamp() * 1000)
    points = [(name, value, 0) for name, value in figures(artifact.metrics).items() if not isinstance(value, str)]
    for view in artifact.manifest.views.values():
        if curves and isinstance(view, Chart) and view.x == "step":
            points += [(f"{view.y}/{name}", y, int(x)) for name, series in view.series.items() for x, y in series]
    return [Metric(re.sub(r"[^\w./ -]|\.\.", "_", name), float(value), moment, step) for name, value, step in points]
