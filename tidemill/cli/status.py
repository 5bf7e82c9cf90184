"""`tidemill status`."""

import json
from typing import Any

from tidemill.cli.terminal import console, print_rows
from tidemill.project.loading import Project, load_project


def status(as_json: bool) -> int:
    project = load_project()
    assets = _assets(project)
    products = {key: _product(project, key, assets.get(key)) for key in project.settings.released_keys()}
    if as_json:
        print(json.dumps({"assets": assets, "products": products}, indent=2))
        return 0
    out = console()
    if not assets:
        out.print("Nothing has been built yet. Run `tidemill build`.")
    print_rows(out, [*_asset_rows(assets), *(row for each in products.items() for row in _product_rows(*each))])
    return 0


def _assets(project: Project) -> dict[str, dict[str, Any]]:
    references = filter(None, map(project.store.latest, project.store.materialized_keys()))
    artifacts = filter(None, (project.store.find(each.key, each.fingerprint) for each in references))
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


def _product(project: Project, key: str, latest: dict[str, Any] | None) -> dict[str, Any]:
    shelf = project.shelf(key)
    ledger = shelf.read()
    current = ledger.release(ledger.current)
    return {
        "current": ledger.current,
        "path": str(shelf.path(current.version)) if current else None,
        "gates": [verdict.model_dump() for verdict in current.verdicts] if current else [],
        "latest_is_released": bool(latest and current and latest["digest"] == current.digest),
        "built": latest is not None,
        "unfinished": ledger.intent,
        "held": ledger.held,
        "waiting": ledger.waiting is not None,
    }


def _asset_rows(assets: dict[str, dict[str, Any]]) -> list[tuple[str, str, str]]:
    return [
        ("built", key, f"{each['created'][:16].replace('T', ' ')} UTC  {each['summary']}")
        for key, each in assets.items()
    ]


def _product_rows(key: str, product: dict[str, Any]) -> list[tuple[str, str, str]]:
    name = f"{key}_release"
    rows = [
        ("current", name, f"v{product['current']} in {product['path']}")
        if product["current"]
        else ("none", name, "no release yet")
    ]
    if product["unfinished"]:
        rows.append(("warning", name, f"v{product['unfinished']} is not everywhere yet; the next build finishes it"))
    elif product["held"] or product["waiting"]:
        rows.append(("held" if product["held"] else "waiting", name, f"until `tidemill approve {key}`"))
    elif product["built"] and not product["latest_is_released"]:
        rows.append(
            (
                "warning",
                name,
                f"the last {key} is not released; `tidemill build {name}` does that or says why not",
            )
        )
    return rows
