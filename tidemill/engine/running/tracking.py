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
    experiment: str = ""
    runs: dict[str, str] = {}
    """MLflow's run id, by `key/fingerprint`."""
    tags: dict[str, dict[str, str]] = {}
    """The release tags that it was given."""


@dataclass(frozen=True)
class Tracker:
    project: Project

    @property
    def uri(self) -> str:
        named = self.project.settings.mlflow.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI")
        return named or f"sqlite:///{quote(str(self.project.home / 'mlflow.db'))}"

    def is_behind(self) -> bool:
        """Quick, and without importing MLflow."""
        logged = self._read()
        return bool(self._missing(logged) or self._changed_tags(logged))

    def link(self, key: str, fingerprint: str) -> str | None:
        logged = self._read()
        if not (run := logged.runs.get(f"{key}/{fingerprint}")):
            return None
        server = redact(self.uri) if self.uri.startswith("http") else "http://localhost:5000"
        return f"{self.project.settings.mlflow.ui_url or server}/#/experiments/{logged.experiment}/runs/{run}"

    def catch_up(self, client: Any, parent: Any) -> Iterator[Artifact]:
        """Give each artifact that lacks one a run below the parent, then tag the released ones."""
        logged = self._read()
        logged.experiment = parent.info.experiment_id
        found = (self.project.store.find(*name.split("/")) for name in self._missing(logged))
        for artifact in sorted(filter(None, found), key=lambda each: each.manifest.created):
            manifest = artifact.manifest
            run = self._log(client, parent, artifact)
            subject = manifest.inputs.get("candidate")  # an evaluation's figures are its subject's too
            if subject and (subject_run := logged.runs.get(f"{subject.key}/{subject.fingerprint}")):
                client.log_batch(subject_run, metrics=_metrics(artifact, curves=False))
            logged.runs[f"{manifest.key}/{manifest.fingerprint}"] = run
            logged.write(self._path)
            yield artifact
        for name, tags in self._changed_tags(logged).items():
            for tag, value in tags.items():
                client.set_tag(logged.runs[name], tag, value)
            logged.tags[name] = tags
            logged.write(self._path)

    def _log(self, client: Any, parent: Any, artifact: Artifact) -> str:
        from mlflow.entities import Param

        manifest, experiment = artifact.manifest, parent.info.experiment_id
        ended = int(manifest.created.timestamp() * 1000)
        name = f"{manifest.key}/{manifest.fingerprint}/{ended}"
        begun = client.search_runs([experiment], f"tags.`tidemill.artifact` = '{name}'")  # by an attempt cut short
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
        inputs = (self.project.store.find(each.key, each.fingerprint) for each in artifact.manifest.inputs.values())
        return next(filter(None, map(self._corpus_of, filter(None, inputs))), None)

    def _missing(self, logged: _Logged) -> list[str]:
        return [
            name
            for key, fingerprint in self.project.store.contents()
            if (name := f"{key}/{fingerprint}") not in logged.runs
        ]

    def _changed_tags(self, logged: _Logged) -> dict[str, dict[str, str]]:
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
                if url := next((place for place in places if place.startswith("http")), None):
                    tags["repository_url"] = url
                wanted[f"{key}/{release.fingerprint}"] = tags
        return {name: tags for name, tags in wanted.items() if name in logged.runs and logged.tags.get(name) != tags}

    @property
    def _path(self) -> Path:
        # The local file goes by no path, so that a home that is moved does not log everything again.
        server = "" if self.uri.startswith(f"sqlite:///{quote(str(self.project.home))}") else redact(self.uri)
        return (
            self.project.home / "tracking" / f"{digest_of([server, self.project.settings.mlflow.experiment])[:16]}.json"
        )

    def _read(self) -> _Logged:
        return _Logged.read(self._path) if self._path.exists() else _Logged()


def _metrics(artifact: Artifact, curves: bool) -> list[Any]:
    from mlflow.entities import Metric

    moment = int(artifact.manifest.created.timestamp() * 1000)
    points = [(name, value, 0) for name, value in figures(artifact.metrics).items() if not isinstance(value, str)]
    for view in artifact.manifest.views.values():
        if curves and isinstance(view, Chart) and view.x == "step":
            points += [(f"{view.y}/{name}", y, int(x)) for name, series in view.series.items() for x, y in series]
    return [Metric(re.sub(r"[^\w./ -]|\.\.", "_", name), float(value), moment, step) for name, value, step in points]
