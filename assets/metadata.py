"""What the Dagster UI shows of artifacts, gates and releases."""

import base64
from typing import Any

import dagster as dg

from tidemill.core.gates import Verdict
from tidemill.core.release.ledger import ReleaseDirectory
from tidemill.core.release.releaser import Decision, Judgement
from tidemill.core.store import Artifact
from tidemill.core.views import Table, chart_file, figures, markdown_table
from tidemill.engine.running.run import BuildResult
from tidemill.engine.running.tracking import Tracker


def artifact_metadata(result: BuildResult, judgement: Judgement, tracker: Tracker) -> dict[str, Any]:
    """Return what Dagster shows on an asset's page: its summary, figures, tables, charts and path."""
    shown: dict[str, Any] = {"summary": result.artifact.metrics.get("summary", ""), "reused": result.reused}
    # A new artifact is logged when the run ends; its link then follows as an observation.
    if link := tracker.link(result.artifact.manifest.key, result.artifact.manifest.fingerprint):
        shown["mlflow"] = dg.MetadataValue.url(link)
    for artifact in (result.artifact, *judgement.evaluations):
        shown |= _views(artifact)
    return (
        shown
        | figures(judgement.metrics)
        | {
            "path": dg.MetadataValue.path(result.artifact.path),
            "fingerprint": result.artifact.manifest.fingerprint,
            "build_seconds": result.artifact.manifest.seconds,
        }
    )


def check_result(verdict: Verdict) -> dg.AssetCheckResult:
    """Return a gate's verdict as the result of a Dagster asset check."""
    return dg.AssetCheckResult(
        check_name=verdict.gate,
        passed=verdict.status in ("passed", "not_applicable"),
        severity=dg.AssetCheckSeverity.ERROR if verdict.status == "failed" else dg.AssetCheckSeverity.WARN,
        description=verdict.text,
        metadata=verdict.model_dump(exclude={"gate", "text"}, exclude_none=True),
    )


def describe_decision(decision: Decision, release_dir: ReleaseDirectory) -> str:
    """Return a line that says what a release step decided, and where the current version lies."""
    if decision.outcome == "waiting" or decision.current is None:
        return f"it passed, and waits for `tidemill approve {release_dir.key}`"
    version = decision.current.version
    if decision.outcome == "superseded":
        return f"v{version} was built from a later reading of the sources, and stays current"
    return f"v{version} in " + ", ".join([str(release_dir.path(version)), *decision.current.destinations.values()])


def _views(artifact: Artifact) -> dict[str, dg.MarkdownMetadataValue]:
    """Return the artifact's tables and charts as Markdown, by name."""
    shown = {}
    for name, view in artifact.manifest.views.items():
        if not isinstance(view, Table):
            picture = base64.b64encode((artifact.path / chart_file(name)).read_bytes()).decode()
            shown[name] = dg.MetadataValue.md(f"![{name}](data:image/png;base64,{picture})")
        elif view.rows:
            header = list(dict.fromkeys(column for row in view.rows for column in row))
            rows = [["" if row.get(column) is None else row[column] for column in header] for row in view.rows]
            shown[name] = dg.MetadataValue.md(markdown_table(header, rows))
    return shown
