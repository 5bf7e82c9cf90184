"""`tidemill status`: showing what was last built and what is released."""

import json
import sys
from functools import partial
from typing import Any

from tidemill.core.redaction import redact
from tidemill.core.store.repair import retry_after_repair
from tidemill.core.terminal import console, plain, print_rows
from tidemill.core.views import counted, first_few
from tidemill.engine.project import Project, load_project
from tidemill.engine.sources.freshness import unreleased_changes
from tidemill.engine.sources.live_state import LiveState


def status(as_json: bool) -> int:
    """Print each asset's latest artifact and each product's release.

    Return 1 if changes are overdue, or a destination does not hold the current release.
    """
    live = LiveState.of(load_project())
    return retry_after_repair(live.project.store, partial(_status, live, as_json), _report_damage)


def _report_damage(key: str, fingerprint: str, text: str) -> None:
    print(f"{key} {fingerprint}: {text}.", file=sys.stderr)


def _status(live: LiveState, as_json: bool) -> int:
    project = live.project
    assets = _assets(project)
    changes = unreleased_changes(live.source)
    since, late = changes.since, changes.overdue
    products: dict[str, dict[str, Any]] = {
        key: _product(live, key)
        | {"unreleased_since": since[key].isoformat() if key in since else None, "overdue": key in late}
        for key in project.settings.released_keys()
    }
    problem = changes.listing_error or live.outage
    if problem:
        print(plain(redact(str(problem))), file=sys.stderr)
    if as_json:
        print(json.dumps({"assets": assets, "products": products}, indent=2))
    elif not assets and not late:
        print("Nothing has been built yet. Run `tidemill build`.")
    else:
        releases = (row for key, product in products.items() for row in _product_rows(key, product))
        print_rows(console(), [*_asset_rows(assets), *releases])
    faulty = any(each["certain"] for product in products.values() for each in product["destination_faults"])
    return int(bool(late) or faulty)


def _assets(project: Project) -> dict[str, dict[str, Any]]:
    artifacts = filter(None, map(project.store.find_latest, project.store.refs.materialized_keys()))
    return {
        artifact.manifest.key: {
            "fingerprint": artifact.manifest.fingerprint,
            "digest": artifact.manifest.digest,
            "created": artifact.manifest.created.isoformat(timespec="seconds"),
            "summary": artifact.metrics.get("summary", ""),
            "path": str(artifact.path),
        }
        for artifact in sorted(artifacts, key=lambda artifact: artifact.manifest.created)
    }


def _product(live: LiveState, key: str) -> dict[str, Any]:
    release_dir, source = live.project.release_dir(key), live.source
    ledger = release_dir.read()
    current = ledger.release(ledger.current)
    deleted = source.deleted_from(key, current) if current else {}
    return {
        "current": ledger.current,
        "path": str(release_dir.path(current.version)) if current else None,
        "gates": [verdict.model_dump() for verdict in current.verdicts] if current else [],
        "deleted_documents": [{"id": id, "source": name} for id, name in deleted.items()],
        "destination_faults": [vars(each) for each in live.destination_faults(key)],
        "unfinished": ledger.intent,
        "refusal": ledger.refusal,
        "held": ledger.held,
        "waiting": ledger.waiting is not None,
    }


def _asset_rows(assets: dict[str, dict[str, Any]]) -> list[tuple[str, str, str]]:
    return [("built", key, f"{_minute(each['created'])}  {each['summary']}") for key, each in assets.items()]


def _product_rows(key: str, product: dict[str, Any]) -> list[tuple[str, str, str]]:
    name = f"{key}_release"
    if product["current"]:
        rows = [("current", name, f"v{product['current']} in {product['path']}")]
    else:
        rows = [("none", name, "no release yet")]
    deleted = [each["source"] for each in product["deleted_documents"]]
    if deleted:
        what = f"{counted(len(deleted), 'document')} since deleted or replaced: {first_few(deleted)}"
        rows.append(("warning", name, f"v{product['current']} saw {what}; see `tidemill trace`"))
    rows += [("failed" if each["certain"] else "warning", name, each["text"]) for each in product["destination_faults"]]
    if product["unfinished"]:
        rows.append(("warning", name, f"v{product['unfinished']} is not everywhere yet; the next build finishes it"))
    elif product["held"] or product["waiting"]:
        rows.append(("held" if product["held"] else "waiting", name, f"until `tidemill approve {key}`"))
    if product["refusal"]:
        rows.append(("refused", name, product["refusal"]))
    since = product["unreleased_since"]
    if since and (product["current"] or product["overdue"]):
        text = f"changes are unreleased since {_minute(since)}; `tidemill build {name}` releases them or says why not"
        rows.append(("overdue" if product["overdue"] else "behind", name, text))
    return rows


def _minute(moment: str) -> str:
    """Return an ISO timestamp to the minute, as people read it."""
    return f"{moment[:10]} {moment[11:16]} UTC"
