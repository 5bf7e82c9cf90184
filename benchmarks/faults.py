"""The fault drill: `kill -9` and a full disk, at seeded moments inside build, commit, publish, rollback and gc.

Each moment halts a real `tidemill` command just before one of its operations (see tripwire/), strikes, and inspects
what is left. The command then runs again and must succeed. Each round ends with one of accidents.py. Needs
`make services`, and Linux's `unshare` for a small disk of its own.
"""

import argparse
import contextlib
import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

import psutil

from benchmarks.accidents import ACCIDENTS, Accident, faults_after
from benchmarks.fault_site import KEY, Site
from benchmarks.harness import RESULTS, print_table, remembered
from tests.support.project import ROOT
from tests.support.servers import S3_KEY, S3_SECRET, Bucket, Gitea, Server, minio_server
from tests.support.workers import is_gone

PHASES = ("build", "commit", "publish", "rollback", "gc")
FAULTS = ("run", "worker", "minio", "gitea", "disk")
_COMMANDS = {"rollback": ["rollback", KEY, "--yes"], "gc": ["gc"]}
_INSIDE = "FAULT_DRILL_NAMESPACE"
_DISK = "256m"
_LONGEST_COMMAND_SECONDS, _LONGEST_DYING_SECONDS = 300, 10
_LONGEST_SERVER_DELAY = 0.05


@dataclass(frozen=True)
class Moment:
    phase: str
    fault: str
    share: float
    """How far through the phase's operations."""
    delay: float
    """A server is killed this long after the command goes on, so that some requests are cut in the middle.

    With 0 it is killed while the command is halted, which a phase that is about to end cannot outrun.
    """


@dataclass
class Result:
    status: int = 0
    said: str = ""
    struck: str = ""
    """The operation, if the fault landed inside the phase."""
    operations: dict[str, int] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


def schedule(seed: int, rounds: int) -> list[list[Moment]]:
    """A round has one moment in each phase. Odd rounds have the store on S3. A phase's faults take turns."""
    chance, plan = random.Random(seed), [[] for _ in range(rounds)]
    for number, phase in enumerate(PHASES):
        for on_s3 in (0, 1):
            faults = ["run", "disk", "minio", "gitea"]
            if phase in ("build", "commit"):
                faults = ["worker", "run", "disk", *(["minio"] if on_s3 else [])]
            turns = plan[on_s3::2]
            shares = [(at + chance.random()) / len(turns) for at in range(len(turns))]  # all through the phase
            chance.shuffle(shares)
            for at, (moments, share) in enumerate(zip(turns, shares, strict=True)):
                fault = faults[(at + number + 2 * on_s3 + seed) % len(faults)]
                moments.append(Moment(phase, fault, share, chance.uniform(0, _LONGEST_SERVER_DELAY)))
    return plan


class Drill:
    def __init__(self, disk: Path, outside: Path, servers: dict[str, Server]) -> None:
        self.disk, self.outside, self.servers = disk, outside, servers
        self.sites: dict[bool, Site] = {}
        self.operations: dict[tuple[Site, str], int] = {}
        """How many each phase had when it last ran undisturbed."""

    def round(self, moments: list[Moment], on_s3: bool) -> list[dict[str, Any]]:
        site = self.sites.get(on_s3) or self._new_site(on_s3)
        results = []
        for moment in moments:
            result, misses = self._attempt(site, moment), 0
            while not result.struck and not result.faults and misses < 3:
                result, misses = self._attempt(site, replace(moment, delay=0), again=True), misses + 1
            results.append(asdict(moment) | {"store": "S3" if on_s3 else "local", "misses": misses} | asdict(result))
            print(
                f"{moment.phase:9}{moment.fault:7}{result.struck or 'missed'}", *result.faults, sep="\n  ", flush=True
            )
        return results

    def accident(self, accident: Accident, on_s3: bool) -> dict[str, Any]:
        site = self.sites.get(on_s3) or self._new_site(on_s3)

        def run(*arguments: str) -> tuple[int, str]:
            result = self._run(site, "build", arguments=list(arguments))
            return result.status, result.said

        faults = faults_after(accident, site, run)
        print(f"{'accident':9}{accident.__name__}", *faults, sep="\n  ", flush=True)
        return {"accident": accident.__name__, "faults": faults}

    def _new_site(self, on_s3: bool) -> Site:
        name, gitea = "s3" if on_s3 else "local", self.servers["gitea"]
        assert isinstance(gitea, Gitea)
        site = Site(self.disk / name, self.outside / name, Bucket(self.servers["minio"].url), gitea, on_s3)
        for phase in ("build", "build", "rollback", "gc"):  # a rehearsal, to count their operations
            self._succeed(site, phase)
        self._run(site, "rollback", arguments=["approve", KEY])
        self.sites[on_s3] = site
        return site

    def _attempt(self, site: Site, moment: Moment, again: bool = False) -> Result:
        """A phase that ends before the chosen operation is a miss, and tells how many it has."""
        if again and moment.phase in _COMMANDS:  # something to roll back, and to collect
            self._succeed(site, "build")
        elif moment.phase not in _COMMANDS:
            site.add_document()
        result = self._run(site, moment.phase, moment)
        if not result.struck and not result.status:
            self.operations[site, moment.phase] = result.operations[moment.phase]
        for server in self.servers.values():
            server.start()
        result.faults += site.faults(settled=False)
        (self.disk / "filler").unlink(missing_ok=True)
        if "Traceback" in result.said:
            result.faults.append(f"traceback: {result.said}")
        # The same command, but a rollback that got through is not to go back further.
        done = moment.phase == "rollback" and site.ledger()["held"] and not site.ledger()["intent"]
        arguments = ["rollback", KEY, str(site.ledger()["current"])] if done else None
        following = self._run(site, moment.phase, arguments=arguments)
        if moment.phase == "gc":  # the rehearsal had less to collect than a round leaves
            counts = result.operations["gc"], following.operations["gc"]
            self.operations[site, "gc"] = max(*counts, int(0.9 * sum(counts)))
        if following.status:
            following.faults.append(f"next run failed: {following.said}")
        result.faults += following.faults + site.faults(settled=True)
        if moment.phase == "rollback":
            self._run(site, "rollback", arguments=["approve", KEY])
        return result

    def _succeed(self, site: Site, phase: str) -> None:
        if phase == "build":
            site.add_document()
        result = self._run(site, phase)
        if result.status:
            raise SystemExit(f"The drill's project fails with no fault: {result.said}")
        self.operations |= {(site, each): count for each, count in result.operations.items() if count}

    def _run(self, site: Site, phase: str, moment: Moment | None = None, arguments: list[str] | None = None) -> Result:
        result = Result()
        number = 1 + int(moment.share * self.operations[site, phase]) if moment else 0
        with contextlib.ExitStack() as stack:
            wire = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.outside)))
            output = stack.enter_context(tempfile.TemporaryFile("w+"))
            environment = {
                "PYTHONPATH": f"{Path(__file__).parent / 'tripwire'}{os.pathsep}{ROOT}",
                "TRIPWIRE": f"{phase}:{number}:{wire}",
                "TIDEMILL_HOME": str(site.home),
            }
            arguments = arguments or _COMMANDS.get(phase, ["build"])
            command = site.project.start("tidemill", *arguments, env=environment, stdout=output, stderr=output)
            stack.callback(command.kill)
            deadline, family, before = time.monotonic() + _LONGEST_COMMAND_SECONDS, [], None
            while command.poll() is None and time.monotonic() < deadline:
                time.sleep(0.05)
                if moment and before is None and (halted := _halted(wire)):
                    family = psutil.Process(command.pid).children(recursive=True)
                    before = self._strike(moment, halted[0], command.pid, wire)
                    result.struck = halted[1]
            if command.poll() is None:
                result.faults.append(f"stuck lock: `tidemill {arguments[0]}` does not end")
                command.kill()
            result.status = command.wait()
            result.faults += [f"stuck lock: process {each.pid} lives on" for each in _survivors(family)]
            result.operations = {each: _count(wire, each) for each in PHASES}
            # A server that died after the phase's last operation was not killed inside it.
            if moment and moment.fault in self.servers and not result.status and before == result.operations[phase]:
                result.struck = ""
            output.seek(0)
            result.said = output.read()[-1500:]
        return result

    def _strike(self, moment: Moment, halted: psutil.Process, command: int, wire: Path) -> int:
        """Returns how many operations the phase had begun by then."""
        if moment.fault in self.servers and moment.delay:
            halted.resume()
            time.sleep(moment.delay)
            self.servers[moment.fault].kill()
            return _count(wire, moment.phase)
        if moment.fault in self.servers:
            self.servers[moment.fault].kill()
        elif moment.fault == "disk":
            _fill(self.disk / "filler")
        else:
            # From the command down: Dagster, then the worker. A commit's last steps have no worker.
            line = [halted, *halted.parents()]
            line = line[: [each.pid for each in line].index(command) + 1][::-1]
            line[min(2 if moment.fault == "worker" else 1, len(line) - 1)].send_signal(signal.SIGKILL)
        with contextlib.suppress(psutil.NoSuchProcess):
            halted.resume()
        return 0


def _halted(wire: Path) -> tuple[psutil.Process, str] | None:
    if not _count(wire, "halted"):
        return None
    pid, _, operation = (wire / "halted").read_text().strip().partition(" ")
    process = psutil.Process(int(pid))
    return (process, operation) if process.status() == psutil.STATUS_STOPPED else None


def _count(wire: Path, name: str) -> int:
    return (wire / name).stat().st_size if (wire / name).exists() else 0


def _survivors(family: list[psutil.Process]) -> list[psutil.Process]:
    deadline = time.monotonic() + _LONGEST_DYING_SECONDS
    while (family := list(filterfalse(is_gone, family))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in family:
        process.kill()
    return family


def _fill(filler: Path) -> None:
    with filler.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


@contextlib.contextmanager
def drill() -> Iterator[Drill]:
    """Only inside a mount namespace of its own."""
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tidemill-faults-")))
        (top / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_DISK}", "drill", top / "disk"], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", top / "disk"])
        minio = minio_server(top)
        stack.callback(minio.kill)
        gitea = Gitea()
        stack.callback(gitea.remove)
        for name in [name for name in os.environ if name.startswith(("TIDEMILL_", "AWS_", "DAGSTER_HOME"))]:
            del os.environ[name]
        os.environ |= {"AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": S3_SECRET, "GITEA_TOKEN": gitea.token}
        os.environ |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        yield Drill(top / "disk", top, {"minio": minio.start(), "gitea": gitea})


def namespace_command() -> list[str] | None:
    """What runs a program with mounts of its own, if this machine allows that."""
    command = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
    allowed = shutil.which("unshare") and not subprocess.run([*command, "true"], capture_output=True).returncode
    return command if allowed else None


def summary(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    rows = []
    for phase in (*PHASES, "all"):
        chosen = [each for each in results if phase in (each["phase"], "all")]
        landed = [each for each in chosen if each["struck"]]
        faults = Counter(each["fault"] for each in landed)
        rows.append(
            {"phase": phase, "moments": len(chosen), "landed": len(landed), **{name: faults[name] for name in FAULTS}}
            | {"places": len({each["struck"] for each in landed})}
            | {"command failed": sum(bool(each["status"]) for each in landed)}
            | {"findings": sum(len(each["faults"]) for each in chosen)}
        )
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moments", type=int, default=100, help="rounded up to a multiple of five")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=RESULTS / "faults", help="delete it to drill anew")
    arguments = parser.parse_args()
    if not os.environ.get(_INSIDE):
        if not (command := namespace_command()):
            raise SystemExit("The drill needs `unshare --mount` for a disk that it can fill, and may not use it here.")
        again = [*command, sys.executable, "-m", "benchmarks.faults", *sys.argv[1:]]
        os.execvpe(again[0], again, os.environ | {_INSIDE: "1"})
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    rounds, results, started = -(-arguments.moments // len(PHASES)), [], time.monotonic()
    accidents: list[dict[str, Any]] = []
    with drill() as running:
        for number, moments in enumerate(schedule(arguments.seed, rounds)):
            file = arguments.results / f"seed-{arguments.seed}-round-{number + 1}-of-{rounds}.json"
            results += remembered(file, partial(running.round, moments, on_s3=bool(number % 2)))
            accident = ACCIDENTS[(number + arguments.seed) % len(ACCIDENTS)]
            file = file.with_stem(f"{file.stem}-accident")
            accidents.append(remembered(file, partial(running.accident, accident, on_s3=bool(number % 2))))
    print_table(summary(results))
    findings = sum(len(each["faults"]) for each in accidents)
    print(f"{len(accidents)} accidents of {len({each['accident'] for each in accidents})} kinds; {findings} findings")
    minutes = (time.monotonic() - started) / 60, sum(os.times()[:4]) / 60
    print(f"{minutes[0]:.1f} min, {minutes[1]:.1f} min of CPU; {sum(each['misses'] for each in results)} aimed again")
    (arguments.results / "summary.json").write_text(json.dumps(summary(results), indent=1))
    return int(bool(findings) or any(each["faults"] or not each["struck"] for each in results))


if __name__ == "__main__":
    sys.exit(main())
