"""`tidemill trace`: showing where a document went."""

import sys
from operator import attrgetter

from more_itertools import map_reduce
from rich.console import Console

from tidemill.core.redaction import redact
from tidemill.core.terminal import console, plain, print_rows
from tidemill.core.views import first_few
from tidemill.engine.project import load_project
from tidemill.engine.sources.deletions import Source
from tidemill.engine.upkeep import trace as tracing
from tidemill.engine.upkeep.documents import identify


def trace(file: str, as_json: bool) -> None:
    """Print the artifacts and releases that a document went into, and its remaining copies if it has been deleted."""
    project, out = load_project(), console()
    source = Source.of(project)
    found = tracing.trace(source, identify(source, file))
    if source.listing_error:
        print(plain(redact(f"{source.listing_error} The corpus last built stands for the source.")), file=sys.stderr)
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    documents = found.documents
    print_rows(out, (("present" if each.in_source else "deleted", each.id[:12], each.source) for each in documents))
    fingerprints = map_reduce(found.artifacts, keyfunc=attrgetter("key"), valuefunc=attrgetter("fingerprint"))
    rows = [("artifact", key, first_few(each[::-1])) for key, each in fingerprints.items()]
    for each in found.releases:
        state = "current" if each.current else "pruned" if each.pruned else each.state
        rows.append((state, f"{each.key}_release", f"v{each.version}"))
    out.print("\nWent into" if rows else "\nNo stored artifact and no release saw it.", style="bold")
    print_rows(out, rows)
    if all(each.in_source for each in documents):
        out.print("\nTo erase it, delete it from the source and trace it again.", style="dim")
    elif found.copies:
        print_copies(out, "Copies that remain", found.copies)
    else:
        out.print("\nNo copy remains here.", style="bold")


def print_copies(out: Console, title: str, copies: list[tracing.Copy]) -> None:
    """Print the remaining copies of a deleted document, grouped by what would remove them."""
    by_remedy = map_reduce(copies, keyfunc=attrgetter("remedy"))
    out.print(f"\n{title}", style="bold")
    for remedy, alike in by_remedy.items():
        out.print(plain(f"To remove: {remedy}"))
        held = (f"  (held by {first_few(each.held_by)})" if each.held_by else "" for each in alike)
        print_rows(out, ((f"  {each.kind}", "", each.where + by) for each, by in zip(alike, held, strict=True)))
