"""The fault drill's accidents between two commands: what people and mounts do to a project on a bad day.

After each, `build` and `gc` must mend the damage or refuse to touch a release. After the remedy that the refusal
names, a build must succeed.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.fault_site import KEY, Site

Command = Callable[..., tuple[int, str]]
"""Runs `tidemill` with the arguments, and gives its exit status and output."""
Accident = Callable[[Site, Command], AbstractContextManager[bool]]
"""Strikes, yields whether a build must then be refused, and applies the remedy."""


@contextmanager
def release_deleted(site: Site, run: Command) -> Iterator[bool]:
    version = site.ledger()["current"]
    shutil.rmtree(site.folder / f"v{version}")
    site.bucket.delete(f"out/v{version}/tokenizer.json")
    site.gitea.api("DELETE", f"/repos/{site.repository}/tags/{KEY}-v{version}")
    yield False


@contextmanager
def clock_ahead(site: Site, run: Command) -> Iterator[bool]:
    """The ledger as a build leaves it whose clock was a day ahead."""
    ledger = site.ledger()
    for reading in (each for release in ledger["releases"] for each in release["sources"].values()):
        reading["at"] = (datetime.fromisoformat(reading["at"]) + timedelta(days=1)).isoformat()
    _ledger_file(site).write_text(json.dumps(ledger))
    site.add_document()
    yield False


@contextmanager
def ledger_lost(site: Site, run: Command) -> Iterator[bool]:
    _ledger_file(site).unlink()
    site.add_document()
    yield True
    run("adopt")
    run("approve", KEY)


@contextmanager
def link_dangling(site: Site, run: Command) -> Iterator[bool]:
    (link := site.project.folder / "pdfs/archive").symlink_to(site.project.folder / "unmounted")
    site.add_document()
    yield True
    link.unlink()


@contextmanager
def home_copied(site: Site, run: Command) -> Iterator[bool]:
    """The drill goes on in the copy, and the original is then given up."""
    original, site.home = site.home, site.home.with_name(f"home-{site.edition}")
    shutil.copytree(original, site.home, symlinks=True)
    site.add_document()
    yield True
    shutil.rmtree(original)
    run("adopt")


ACCIDENTS: list[Accident] = [release_deleted, clock_ahead, ledger_lost, link_dangling, home_copied]


def faults_after(accident: Accident, site: Site, run: Command) -> list[str]:
    """Return what went wrong, each line starting with its kind."""
    faults = [f"next run failed: {said}" for status, said in [run("build")] if status]
    before, edition = site.published(), site.edition
    with accident(site, run) as must_refuse:
        (status, said), (_, collected) = run("build"), run("gc") if must_refuse else (0, "")
        faults += [f"traceback: {each}" for each in (said, collected) if "Traceback" in each]
        if must_refuse and (status != 1 or site.published() != before):
            faults.append(f"wrong release: {said}")
    if must_refuse:
        status, said = run("build")
    if status or (site.edition != edition and site.published() == before):
        faults.append(f"next run failed: {said}")
    return faults + site.faults(settled=True)


def _ledger_file(site: Site) -> Path:
    return site.home / "releases" / KEY / "ledger.json"
