"""Pinning a model to the exact weights that a build will read, and fetching those."""

import fnmatch
import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tidemill.core.build import Lookup
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.execution.gpus import GB
from tidemill.core.files import digest_of, files_below, nearest_existing, read_text, visible_files_below
from tidemill.core.models.miniature import Miniature, miniature_folder, miniature_in
from tidemill.core.models.xet import falling_back_to_http
from tidemill.core.settings import Record, incidental
from tidemill.core.store.artifact import RECORD, Input

TRAINED_ON_YOUR_DATA = (
    "It was trained on its owners' own texts, and may give away something of them. Share it only with people who may "
    "read those."
)
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken", "*.py")
_OTHER_FORMATS = ("onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*", "consolidated*")
_LICENCES = ("[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*", "NOTICE*", "COPYING*", "USE_POLICY*", "USAGE_POLICY*")
_SPARE_BYTES = GB
"""What a download must leave free, since the ledger of releases may be on the same disk."""


class PinnedModel(Record):
    """A pretrained model at one exact revision, on the Hugging Face Hub or in a local folder."""

    name: str
    """The Hub id, or the last part of the folder's path, so that it can be published."""
    revision: str
    """The Hub commit, or a digest of the folder's content."""
    folder: Path | None = incidental(None)
    stored: Input | None = incidental(None)
    """The artifact that holds the model, if an earlier step built it. `folder` is where that lay when pinned."""
    miniature: Miniature | None = incidental(None)
    """In a rehearsal, the small random model that is loaded in place of its weights."""

    @property
    def front_matter(self) -> str:
        """The `base_model:` line for a model card, which is empty for a local folder, since the Hub cannot link it."""
        return "" if self.folder else f"base_model: {self.name}\n"

    @property
    def caution(self) -> str:
        """A paragraph for the card of whatever is made from a model that tidemill has trained, or else nothing."""
        return f"\n{TRAINED_ON_YOUR_DATA}\n" if self.stored else ""

    def fetch(self, *, weights: bool = True, also: Sequence[str] = ()) -> Path:
        """Return a local folder with the model's config, tokenizer and weights, downloading them if need be.

        `weights=False` leaves the weights out, and `also` has globs of further files to download.
        """
        if weights and self.miniature:
            return miniature_folder(self.miniature, self.fetch(weights=False))
        if self.folder:
            if self.stored and not self.folder.is_dir():
                raise TidemillError(f"{self.stored.key} has left the store. Run `tidemill build`.")
            if not self.folder.is_dir():
                raise TidemillError(f"The model folder {self.folder} is gone. Put it back, or build again.")
            return self.folder
        shortage = self.disk_shortage() if weights else ""
        if shortage:
            raise TidemillError(shortage)
        folder = self._download([*_SMALL_FILES, *(["*.safetensors"] if weights else [])], _OTHER_FORMATS)
        if weights and not any(folder.glob("*.safetensors")):
            self._download(["pytorch_model*.bin"])
        if also:
            self._download(also)
        return folder

    def copy_licences(self, out: Path) -> None:
        """Copy the model's licence and notice files into a folder of weights that were derived from it."""
        folder = self.folder or self._download(_LICENCES)
        for path in {path for pattern in _LICENCES for path in folder.glob(pattern) if path.is_file()}:
            shutil.copyfile(path, out / path.name)

    def weight_bytes(self) -> int:
        """Return the size of the model's weights in bytes, or 0 if the Hub cannot tell."""
        return sum(self._weight_files().values())

    def missing_bytes(self) -> int:
        """Return the size of the weights that this machine has yet to download, or 0 if the Hub cannot tell."""
        sizes = {} if self.folder else self._weight_files()
        return sum(size for name, size in sizes.items() if not self.is_downloaded(name))

    def is_downloaded(self, file: str) -> bool:
        """Return whether this file of a Hub model is in the local cache."""
        from huggingface_hub import try_to_load_from_cache

        return isinstance(try_to_load_from_cache(self.name, file, revision=self.revision), str)

    def disk_shortage(self) -> str:
        """Return a message if this machine's disk has no room to download the weights, or else an empty string."""
        from huggingface_hub import constants

        cache, missing = Path(constants.HF_HUB_CACHE), self.missing_bytes()
        free = shutil.disk_usage(nearest_existing(cache.resolve())).free
        if not missing or missing + min(missing, _SPARE_BYTES) <= free:
            return ""
        return (
            f"{self.name} takes {missing / GB:,.1f} GB, and {cache} has {free / GB:,.1f} GB free. Make room, set "
            "HF_HOME to a larger disk, or place the build elsewhere in [execution]."
        )

    def config(self) -> dict[str, Any]:
        """Return the content of the model's config.json, downloading no other file."""
        file = (self.folder or self._download(["config.json"])) / "config.json"
        if not file.is_file():
            raise TidemillError(f"The model {self.folder or self.name} has no config.json. Check the name.")
        try:
            return dict(json.loads(read_text(file, limit=2**24)))
        except (ValueError, TypeError, RecursionError):
            raise TidemillError(f"{file} is no JSON object. Save the model again.") from None

    def _weight_files(self) -> dict[str, int]:
        from huggingface_hub import HfApi

        sizes = {}
        if self.folder:
            sizes = {name: path.stat().st_size for name, path in files_below(self.folder).items()}
        else:
            with suppress(TidemillError), hub_errors(self.name):
                entries = HfApi().list_repo_tree(self.name, revision=self.revision, recursive=True)
                sizes = {each.path: getattr(each, "size", 0) for each in entries}
        return {name: sizes[name] for name in weights_among(sizes)}

    def _download(self, patterns: Sequence[str], but: Sequence[str] = ()) -> Path:
        from huggingface_hub import snapshot_download

        def snapshot(offline: bool) -> Path:
            return Path(
                snapshot_download(
                    self.name,
                    revision=self.revision,
                    allow_patterns=list(patterns),
                    ignore_patterns=list(but),
                    local_files_only=offline,
                )
            )

        try:
            with hub_errors(self.name):
                return falling_back_to_http(lambda: snapshot(offline=False))
        except Outage as outage:
            try:
                return snapshot(offline=True)
            except OSError:
                raise outage from None


def weights_among(files: Iterable[str]) -> list[str]:
    """Return those of a model's files that hold its weights: the safetensors, or else the PyTorch files."""
    names = [name for name in files if not any(fnmatch.fnmatchcase(name, glob) for glob in _OTHER_FORMATS)]
    return fnmatch.filter(names, "*.safetensors") or fnmatch.filter(names, "pytorch_model*.bin")


def pin_model(setting: str, model: str, lookup: Lookup) -> PinnedModel:
    """Resolve a model's name or folder to an exact revision.

    A Hub model is pinned to the first commit seen with today's files, so that an edited card retrains nothing. When the
    Hub is down, the revision last resolved stands, with a warning. An input artifact that stands in for the setting is
    identified by its content.
    """
    if artifact := lookup.models.get(setting):
        manifest = artifact.manifest
        origin = manifest.resolved.get("model")
        name = f"{origin['name']}-tuned" if origin else manifest.key
        return PinnedModel(name=name, revision=manifest.digest, folder=artifact.path, stored=artifact.as_input())
    pinned = (
        _pin_folder(setting, Path(model), lookup) if Path(model).is_absolute() else _pin_commit(setting, model, lookup)
    )
    return pinned.model_copy(update={"miniature": miniature_in(lookup.store.root, setting)})


def _pin_commit(setting: str, model: str, lookup: Lookup) -> PinnedModel:
    from huggingface_hub import HfApi

    name, _, revision = model.partition("@")
    memory = lookup.store.cache("revisions")
    try:
        with hub_errors(f"{setting}: {model}"):
            info = HfApi().model_info(name, revision=revision or None, timeout=10, files_metadata=True)
        commit = info.sha
        if content := _content_of({each.rfilename: each.blob_id for each in info.siblings or ()}):
            commit = memory.get(digest_of(model), content) or commit
            memory.put(digest_of(model), content, commit)
    except Outage as outage:
        commit = memory.get(digest_of(model), "commit") or _downloaded_commit(name, revision)
        if not commit:
            raise
        lookup.warn(f"{outage} Using {commit[:10]}, the revision last resolved.")
    memory.put(digest_of(model), "commit", commit)
    return PinnedModel(name=name, revision=str(commit))


@contextmanager
def hub_errors(what: str) -> Iterator[None]:
    """Turn the Hub client's errors into ones that name the cause and the remedy."""
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise TidemillError(f"{what} is gated. Accept its terms on the Hub, and set HF_TOKEN.") from error
    except errors.RevisionNotFoundError as error:
        raise TidemillError(f"{what}: the Hub has no such revision.") from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status == 429 or status >= 500:
            raise Outage(f"{what}: the Hugging Face Hub answered {status}.") from error
        raise TidemillError(
            f"{what}: the Hugging Face Hub answered {status}. Check the name, and that HF_TOKEN has the right."
        ) from error
    except (
        httpx2.TransportError,
        errors.OfflineModeIsEnabled,
        errors.LocalEntryNotFoundError,
        ConnectionError,  # Xet raises Python's own
        TimeoutError,
    ) as error:
        raise Outage(f"{what}: the Hugging Face Hub cannot be reached ({type(error).__name__}).") from error


def _content_of(blobs: dict[str, str | None]) -> str | None:
    """Return a digest of a repository's files, leaving out Markdown and any releases that were published into it."""
    releases = tuple(name.removesuffix(RECORD) for name in blobs if name.endswith(f"/{RECORD}"))
    files = {
        name: blob
        for name, blob in blobs.items()
        if not name.startswith(releases) and not name.endswith((".md", ".gitattributes"))
    }
    return digest_of(files) if files and all(files.values()) else None


def _downloaded_commit(name: str, revision: str) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=revision or None)
    return Path(config).parent.name if isinstance(config, str) else None


def _pin_folder(setting: str, folder: Path, lookup: Lookup) -> PinnedModel:
    files = {name: path for name, path in visible_files_below(folder).items() if not name.endswith((".md", ".pyc"))}
    if not files:
        raise TidemillError(f"{setting}: {folder} is missing or holds no model. Check the path.")
    digests = {name: lookup.file_digest(path) for name, path in files.items()}
    return PinnedModel(name=folder.name, revision=digest_of(digests), folder=folder)
