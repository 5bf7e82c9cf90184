"""A build is a plain function: typed settings and input artifacts in; files and metrics out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from tidemill.core.processes.parallel import Map, parallel_map
from tidemill.core.s3 import S3Settings, connect
from tidemill.core.settings import Record, Section
from tidemill.core.store import Artifact, Cache, Store
from tidemill.core.views import Chart, Table

S = TypeVar("S", bound=Section)
T = TypeVar("T")
Inputs = Mapping[str, Artifact]


@dataclass(frozen=True)
class Lookup:
    """What a build's `resolve` may use to learn the versions of the things that it will read."""

    store: Store
    s3: Callable[[], Any]
    warn: Callable[[str], None]
    models: Mapping[str, Artifact] = field(default_factory=dict)
    """The input artifacts that stand in for models, by the setting that would name each."""
    hash_files: bool = True
    """`doctor` turns this off, since it needs no fingerprint and hashing a large model takes minutes."""

    def file_digest(self, path: Path) -> str:
        """Return the SHA-256 of a local file, or a placeholder if hashing is turned off."""
        return self.store.file_digest(path) if self.hash_files else "unknown"


@dataclass(frozen=True)
class Work:
    """All that a running build gets beside its settings. It logs through `logging`."""

    inputs: Inputs
    """By asset key. An evaluation has its subject under `candidate`; a warm start has `parent` and `parent.KEY`."""
    resolved: Mapping[str, Any]
    """What `Build.resolve` returned, as JSON."""
    out: Path
    """An empty folder that becomes the artifact."""
    scratch: Path
    """An empty folder on the same disk, removed afterwards."""
    checkpoints: Path
    """Outlives a killed worker, until the artifact is committed."""
    cache: Callable[[str], Cache]
    progress: Callable[[str, int, int], None]
    """Takes what is being done, how much is finished, and how much there is."""
    s3_settings: S3Settings
    cold_because: str = ""
    """Why a build that could start from the current release was given no `parent`."""
    map: Map = parallel_map
    """On Ray, the corpus's runs on other machines, which have no `scratch`."""

    def s3(self) -> Any:
        return connect(self.s3_settings)

    def track(self, label: str, items: Iterable[T], total: int) -> Iterator[T]:
        """The items, with progress reported as each is finished."""
        self.progress(label, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            self.progress(label, done, total)


@dataclass(frozen=True)
class Outcome:
    metrics: Mapping[str, Any]
    """JSON. A text under `summary` is the line that the terminal shows."""
    views: Mapping[str, Table | Chart] = field(default_factory=dict)
    documents: Mapping[str, str] | None = None
    """Id and source of the documents that went in; by default, those of all inputs."""
    incidental: tuple[str, ...] = ()
    """Globs of files, such as timings, that stay out of the content digest."""
    provisional: bool = False
    """Another attempt may do better, so the next build does not reuse this one."""
    warm: bool = False
    """It started from the `parent` that it was offered."""


@dataclass(frozen=True)
class EstimateInputs:
    """What is known of a build before it runs."""

    resolved: Mapping[str, Any]
    """What its `resolve` returned; and under the key of each release that it reads, what that one's did."""
    inputs: Inputs
    """As last built. One that never was is missing, and one that will be rebuilt is out of date."""
    cache: Callable[[str], Cache]
    gpus: int
    """0 on a CPU."""
    memory_gb: float
    """Of each GPU, or else of the machine; 0 when that is not known."""
    group: str
    """The table of `[execution]` that places it."""
    local: bool
    """It runs on this machine, whose disk must then hold its models."""


class Estimate(Record):
    text: str
    figures: dict[str, float] = {}
    refusal: str = ""
    """Why it cannot run where it is placed, and what would help."""


@dataclass(frozen=True)
class Build(Generic[S]):
    """Declares a build without importing it, so that loading the graph loads no model library."""

    key: str
    version: int
    """Raise it when the same settings and inputs would give another result."""
    description: str
    function: str
    """`module:name` of a function from the settings and a `Work` to an `Outcome`."""
    settings: type[S]
    """The build sees only these, so it cannot depend on a setting that its fingerprint lacks."""
    sections: tuple[str, ...]
    """The tables of the settings file that they are picked from. Gates get the first."""
    resolve: Callable[[S, Lookup], Mapping[str, Any]] | None = None
    """The versions of whatever else it reads, as JSON values or `Record`s. Runs before every reuse."""
    keep: Callable[[S, Inputs, Artifact], bool] | None = None
    """Whether the last artifact, which differs only in its inputs, may stand for a new one."""
    warm_start: Callable[[S, Inputs], str | None] | None = None
    """What keeps it from starting from the current release, if anything does. It completes "v3 …"."""
    estimate: str | None = None
    """`module:name` of a function from the settings and an `EstimateInputs` to an `Estimate`, for `tidemill plan`."""
