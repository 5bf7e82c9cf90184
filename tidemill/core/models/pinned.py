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
from tidemill.core.files import digest_of, files_below, read_text
from tidemill.core.models.miniature import Miniature, folder_of, miniature_in
from tidemill.core.models.xet import falling_back_to_http
from tidemill.core.release.bundle import RECORD
from tidemill.core.settings import Record, incidental
from tidemill.core.store.artifact import Input

_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken", "*.py")
_OTHER_FORMATS = ("onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*", "consolidated*")
_LICENCES = ("[Ll][Ii][Cc][Ee][Nn][CcSs][Ee]*", "NOTICE*", "COPYING*", "USE_POLICY*", "USAGE_POLICY*")
GB = 2**30
_SPARE_BYTES = GB
"""What a download must leave free, since the ledger of releases may be on the same disk."""


class PinnedModel(Record):
    name: str
    """The Hub id, or the last part of the folder's path. Fit to publish."""
    revision: str
    """The Hub commit, or a digest of the folder's content."""
    folder: Path | None = incidental(None)
    stored: Input | None = incidental(None)
    """The artifact that it is, if an earlier step built it. `folder` is where that lay when it was pinned."""
    miniature: Miniature | None = incidental(None)
    """In a rehearsal, what stands in for its weights."""

    @property
    def front_matter(self) -> str:
        """The line by which a card names it as the base. The Hub knows no local folder."""
        return "" if self.folder else f"base_model: {self.name}\n"

    def fetch(self, *, weights: bool = True, also: Sequence[str] = ()) -> Path:
        """A local folder with the config, the tokenizer and, unless declined, the PyTorch weights."""
        if weights and self.miniature:
            return folder_of(self.miniature, self.fetch(weights=False))
        if self.folder:
            if not self.folder.is_dir():
                raise TidemillError(f"The model folder {self.folder} is gone. Put it back, or build again.")
            return self.folder
        if weights and (refusal := self.lack_of_disk()):
            raise TidemillError(refusal)
        folder = self._download([*_SMALL_FILES, *(["*.safetensors"] if weights else [])], _OTHER_FORMATS)
        if weights and not any(folder.glob("*.safetensors")):
            self._download(["pytorch_model*.bin"])
        if also:
            self._download(also)
        return folder

    def copy_licences(self, out: Path) -> None:
        """Put its licence and notices beside weights that were made from its own."""
        folder = self.folder or self._download(_LICENCES)
        for path in {path for pattern in _LICENCES for path in folder.glob(pattern) if path.is_file()}:
            shutil.copyfile(path, out / path.name)

    def weight_bytes(self) -> int:
        """The size of its weights; 0 when the Hub cannot tell."""
        return sum(self._weight_files().values())

    def missing_bytes(self) -> int:
        """The size of the weights that this machine has yet to download; 0 when the Hub cannot tell."""
        from huggingface_hub import try_to_load_from_cache

        sizes = {} if self.folder else self._weight_files()
        cached = {name: try_to_load_from_cache(self.name, name, revision=self.revision) for name in sizes}
        return sum(sizes[name] for name, path in cached.items() if not isinstance(path, str))

    def lack_of_disk(self) -> str:
        """Why this machine cannot take the weights, with the remedy; empty if it can."""
        from huggingface_hub import constants

        cache, missing = Path(constants.HF_HUB_CACHE), self.missing_bytes()
        free = shutil.disk_usage(next(each for each in (cache, *cache.parents) if each.exists())).free
        if not missing or missing + min(missing, _SPARE_BYTES) <= free:
            return ""
        return (
            f"{self.name} takes {missing / GB:,.1f} GB, and {cache} has {free / GB:,.1f} GB free. Make room, set "
            "HF_HOME to a larger disk, or place the build elsewhere in [execution]."
        )

    def config(self) -> dict[str, Any]:
        """Its config.json, and nothing else of it."""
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
    """Those of a model's files that `fetch` takes for its weights."""
    names = [name for name in files if not any(fnmatch.fnmatchcase(name, glob) for glob in _OTHER_FORMATS)]
    return fnmatch.filter(names, "*.safetensors") or fnmatch.filter(names, "pytorch_model*.bin")


def pin_model(setting: str, model: str, lookup: Lookup) -> PinnedModel:
    """Resolve a `ModelName` to the first commit seen with today's files, so that an edited card retrains nothing.

    An input artifact that stands in for the setting counts by its content. When the Hub is down, the revision last
    resolved stands, with a warning.
    """
    if artifact := lookup.models.get(setting):
        manifest = artifact.manifest
        return PinnedModel(
            name=manifest.key, revision=manifest.digest, folder=artifact.path, stored=artifact.as_input()
        )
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
    """A digest of a repository's files, less its prose and any releases that were published into it."""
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
    files = {
        name: path
        for name, path in files_below(folder).items()
        if not any(part.startswith(".") for part in name.split("/")) and not name.endswith((".md", ".pyc"))
    }
    if not files:
        raise TidemillError(f"{setting}: {folder} is missing or holds no model. Check the path.")
    digests = {name: lookup.file_digest(path) for name, path in files.items()}
    return PinnedModel(name=folder.name, revision=digest_of(digests), folder=folder)
