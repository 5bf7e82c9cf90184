"""Keeping a release asset's page in Dagster up to date with the ledger, which commands change outside any run."""

from typing import Any

import dagster as dg

from tidemill.core.release.ledger import Ledger, ReleaseDirectory
from tidemill.core.views import markdown_table

Event = dg.AssetMaterialization | dg.AssetObservation


def page_metadata(release_dir: ReleaseDirectory, ledger: Ledger) -> dict[str, Any]:
    """Return the metadata that the asset's page shows: the current release, and what holds the next one back."""
    shown: dict[str, Any] = {"status": status_of(release_dir.key, ledger)}
    release = ledger.release(ledger.current)
    if not release:
        return shown
    gates = [(each.gate, each.mode, each.status, each.text) for each in release.verdicts]
    shown |= {
        "version": release.version,
        "path": dg.MetadataValue.path(release_dir.path(release.version)),
        "fingerprint": release.fingerprint,
        "gates": dg.MetadataValue.md(markdown_table(("gate", "mode", "result", "measured"), gates)),
    }
    places = release.destinations.items()
    return shown | {name: dg.MetadataValue.url(where) if where.startswith("http") else where for name, where in places}


def status_of(key: str, ledger: Ledger) -> str:
    """Return a few sentences on which release is current, and on any that is unfinished, waiting or refused."""
    sentences = [
        f"v{ledger.current} is current." if ledger.current else "There is no release.",
        ledger.intent and f"v{ledger.intent} is not at every destination yet.",
        ledger.held and f"After a rollback, releases are held until `tidemill approve {key}`.",
        ledger.waiting and f"A candidate has passed, and waits for `tidemill approve {key}`.",
        ledger.refusal and f"The last candidate was refused: {ledger.refusal}",
    ]
    return " ".join(str(each) for each in sentences if each)


def missing_events(instance: dg.DagsterInstance, release_dir: ReleaseDirectory) -> list[Event]:
    """Return the event that would bring the asset's page up to date with the ledger, or none if it is."""
    key, ledger = dg.AssetKey(f"{release_dir.key}_release"), release_dir.read()
    materialized = instance.fetch_materializations(key, limit=1).records
    observed = instance.fetch_observations(key, limit=1).records
    last = max([*materialized, *observed], key=lambda record: record.storage_id, default=None)
    metadata, current = page_metadata(release_dir, ledger), ledger.release(ledger.current)
    if current and _metadata_value(materialized[0] if materialized else None, "version") != current.version:
        tags = {"dagster/data_version": current.digest}
        return [dg.AssetMaterialization(key, metadata["status"], metadata | {"outcome": "made current"}, tags=tags)]
    if _metadata_value(last, "status") == metadata["status"] or not (last or ledger.project):
        return []
    return [dg.AssetObservation(key, metadata["status"], metadata)]


def update_page(instance: dg.DagsterInstance, release_dir: ReleaseDirectory) -> None:
    """Bring the release asset's page up to date with the ledger, from outside a run."""
    for event in missing_events(instance, release_dir):
        instance.report_runless_asset_event(event)


def _metadata_value(record: dg.EventLogRecord | None, name: str) -> Any:
    event = record and (record.asset_materialization or record.asset_observation)
    return event.metadata[name].value if event and name in event.metadata else None
