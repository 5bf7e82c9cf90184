"""`tidemill gc`: freeing disk space, and erasing deleted documents."""

import sys
from collections import defaultdict
from collections.abc import Iterator

from tidemill.cli.trace import print_copies
from tidemill.core.redaction import redact
from tidemill.core.terminal import console, plain, print_rows
from tidemill.core.views import counted
from tidemill.engine.project import load_project
from tidemill.engine.sources.deletions import Source
from tidemill.engine.upkeep.collector import Collector, versions_to_erase
from tidemill.engine.upkeep.garbage import Garbage, format_bytes
from tidemill.engine.upkeep.trace import trace


def gc(dry_run: bool, erase: list[str], keep_days: str | None, keep_releases: str | None) -> int:
    """Remove and list what is no longer needed. Return 1 if something failed, or an erased document has a copy left."""
    given = {"keep_days": keep_days, "keep_releases": keep_releases}
    project = load_project({"gc": {name: value for name, value in given.items() if value is not None}})
    source, out = Source.of(project), console()
    collector = Collector(source, _warn, dry_run, versions_to_erase(source, erase))
    removed: list[Garbage] = []
    try:
        for each in collector.collect():
            removed.append(each)
    finally:
        print_rows(out, _rows(removed))
    total = format_bytes(sum(each.bytes for each in removed))
    out.print(f"{'Would free' if dry_run else 'Freed'} {total}." if removed else "There is nothing to free.")
    for failure in collector.failures:
        _warn(str(failure))
    remaining = trace(Source.of(project), collector.erased).copies if erase and not dry_run else []
    if remaining:
        print_copies(out, "What remains", remaining)
    return int(bool(collector.failures) or any(each.kind not in ("history", "dagster") for each in remaining))


def _rows(removed: list[Garbage]) -> Iterator[tuple[str, str, str]]:
    """Yield a row for each thing removed, but only one for all run folders and one for all logs."""
    many = defaultdict(list)
    for each in removed:
        if each.kind in ("run", "log"):
            many[each.kind].append(each.bytes)
        else:
            yield each.kind, format_bytes(each.bytes) if each.bytes else "", each.name
    for kind, sizes in many.items():
        yield kind, format_bytes(sum(sizes)), counted(len(sizes), {"run": "run folder", "log": "build log"}[kind])


def _warn(text: str) -> None:
    print(plain(redact(text)), file=sys.stderr)
