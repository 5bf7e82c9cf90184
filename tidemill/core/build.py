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
PREVIOUS = "previous"
"""The name among its inputs under which a build that `updates` gets its own last artifact."""


@dataclass(frozen=True)
class Lookup:
    """The services that a build's `resolve` function may use to find the versions of the models and data it reads."""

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
    """The context that a build function gets beside its settings: its inputs, its folders, caches and progress."""

    inputs: Inputs
    """The input artifacts by asset key. An evaluation has `candidate`; a warm start has `parent` and `parent.KEY`."""
    resolved: Mapping[str, Any]
    """What `Build.resolve` returned, as JSON."""
    out: Path
    """An empty folder that becomes the artifact."""
    scratch: Path
    """An empty folder on the same disk, removed afterwards."""
    checkpoints: Path
    """A folder that outlives a killed worker, and is deleted once the artifact is committed."""
    cache: Callable[[str], Cache]
    """Returns the cache of a given name."""
    progress: Callable[[str, int, int], None]
    """Reports progress. It takes a label, the number of items that are finished, and the total."""
    s3_settings: S3Settings
    cold_because: str = ""
    """Why a build that could continue from the current release was given no `parent`, and starts from scratch."""
    map: Map = parallel_map
    """A parallel map. On Ray the corpus's tasks run on other machines, so they must not use `scratch`."""

    def s3(self) -> Any:
        """Return a boto3 client for the project's S3 server."""
        return connect(self.s3_settings)

    def track(self, label: str, items: Iterable[T], total: int) -> Iterator[T]:
        """Yield the items, and report progress as each is finished."""
        self.progress(label, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            self.progress(label, done, total)


@dataclass(frozen=True)
class Outcome:
    """What a build function returns: its metrics, its tables and charts, and how its artifact is to be stored."""

    metrics: Mapping[str, Any]
    """The figures that it measured, as JSON. A text under `summary` is the line that the terminal shows."""
    views: Mapping[str, Table | Chart] = field(default_factory=dict)
    documents: Mapping[str, str] | None = None
    """The source path of each document that went in, by id. By default it is those of all inputs."""
    incidental: tuple[str, ...] = ()
    """Globs of files, such as timings, that stay out of the content digest."""
    provisional: bool = False
    """If true, another attempt may do better, so the next build does not reuse this artifact."""
    warm: bool = False
    """Whether the build continued from the `parent` artifact that it was offered."""


@dataclass(frozen=True)
class EstimateInputs:
    """What is known about a build before it runs, from which its needs in memory, disk and time are estimated."""

    resolved: Mapping[str, Any]
    """What its `resolve` returned, and the same for each release that it reads, under that release's key."""
    inputs: Inputs
    """Its inputs as they were last built. One that never was is missing, and one may be out of date."""
    cache: Callable[[str], Cache]
    gpus: int
    """The number of GPUs that it gets, which is 0 on a CPU."""
    memory_gb: float
    """The memory of each GPU, or else of the machine. It is 0 when that is not known."""
    group: str
    """The table of `[execution]` that places it."""
    local: bool
    """Whether it runs on this machine, whose disk must then hold its models."""


class Estimate(Record):
    """What a build is expected to need where it is placed, as a line of text and as figures."""

    text: str
    figures: dict[str, float] = {}
    refusal: str = ""
    """Why it cannot run where it is placed, and what would help."""


@dataclass(frozen=True)
class Build(Generic[S]):
    """The declaration of a build. It names its function as text, so that loading the graph imports no model library."""

    key: str
    version: int
    """Raise it when the same settings and inputs would give another result."""
    description: str
    function: str
    """`module:name` of a function from the settings and a `Work` to an `Outcome`."""
    settings: type[S]
    """The class of its settings. It sees no others, so it cannot depend on one that its fingerprint lacks."""
    sections: tuple[str, ...]
    """The tables of the settings file that its settings are picked from. Its gates get the first."""
    resolve: Callable[[S, Lookup], Mapping[str, Any]] | None = None
    """Returns the versions of the models and data that it reads beside its inputs. It is called before any reuse."""
    keep: Callable[[S, Inputs, Artifact], bool] | None = None
    """Returns whether the last artifact, which differs only in its inputs, may be reused instead of rebuilt."""
    warm_start: Callable[[S, Inputs], str | None] | None = None
    """Returns why it cannot continue from the current release, as words that follow "v3", or None if it can."""
    updates: bool = False
    """Whether it is given its last artifact of the same settings, whose unchanged files it may take by hard links."""
    estimate: str | None = None
    """`module:name` of a function from the settings and an `EstimateInputs` to an `Estimate`, for `tidemill plan`."""
