"""Checking that the documents, models and texts which builds read can be found and opened."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from huggingface_hub import HfApi, get_hf_file_metadata, hf_hub_url

from tidemill.core import s3
from tidemill.core.build import Build, Lookup
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import files_below
from tidemill.core.iteration import nested_values
from tidemill.core.models.pinned import PinnedModel, hub_errors, weights_among
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.data.documents.listing import Entry, bucket_and_prefix, local_path
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.instructions.settings import InstructionSettings
from tidemill.data.instructions.teaching.server import served_model
from tidemill.data.sources import PinnedSource
from tidemill.data.sources.reading import located
from tidemill.data.sources.streams import address_of, open_file
from tidemill.doctor.checks import Diagnosis
from tidemill.engine.project import Project
from tidemill.engine.running.requests import resolved_for


def quick_lookup(project: Project, warn: Callable[[str], None] = lambda _: None) -> Lookup:
    """Return a lookup that finds what a build would read, but hashes no file and writes nothing."""
    store = replace(project.store, read_only=True)
    return Lookup(store, partial(s3.connect, project.settings.s3), warn, hash_files=False)


def check(project: Project, group: str, build: Build[Any]) -> Iterator[Diagnosis]:
    """Resolve what the build reads, as a run would, and check that each source, model and text can be opened."""
    warnings: list[str] = []
    lookup = quick_lookup(project, warnings.append)
    resolved = resolved_for(project, build, lookup)
    yield from (Diagnosis("warning", "input", text) for text in warnings)
    if build is CORPUS:
        yield from _documents(project.settings.documents, resolved["pdfs"], lookup)
    here = project.settings.execution.placement(group).on == "local"
    for name, value in resolved.items():
        for each in nested_values(value):
            try:
                if isinstance(each, PinnedModel):
                    yield _model(each, with_weights=name != "references", here=here)
                elif isinstance(each, PinnedSource) and not each.is_corpus:
                    yield _text(each, lookup)
            except TidemillError as error:
                yield Diagnosis("failed", "model" if isinstance(each, PinnedModel) else "text", str(error))


def check_teacher(settings: InstructionSettings) -> Iterator[Diagnosis]:
    """Check that the teacher's server answers and has the model, which a build would only find out late."""
    model = served_model(settings.teacher, settings.teacher_model)
    yield Diagnosis("ok", "teacher", f"{settings.teacher} serves {model}")


def _documents(settings: ReadingSettings, documents: list[Entry], lookup: Lookup) -> Iterator[Diagnosis]:
    first = next((entry for entry in documents if entry.size and entry.version), None)
    if not first:
        raise TidemillError(f"documents.source: every file in {settings.source} is empty or a broken link. Add others.")
    if settings.source.startswith("s3://"):
        bucket, prefix = bucket_and_prefix(settings.source)
        with s3.explained(f"s3://{bucket}/{prefix}{first.source}"):
            lookup.s3().head_object(Bucket=bucket, Key=prefix + first.source)
    else:
        with located(str(local_path(settings.source, first))):
            local_path(settings.source, first).open("rb").close()
    size = sum(entry.size for entry in documents)
    yield Diagnosis("ok", "source", f"{settings.source}: {counted(len(documents), 'document')}, {_size(size)}")
    if large := [entry.source for entry in documents if entry.size > settings.max_megabytes * 1e6]:
        text = (
            f"{counted(len(large), 'document')}, such as {large[0]}, will be rejected. Raise documents.max_megabytes."
        )
        yield Diagnosis("warning", "source", text)


def _text(source: PinnedSource, lookup: Lookup) -> Diagnosis:
    first = source.files[0]
    with located(address_of(source, first)), open_file(source, first, lookup, block=1024) as stream:
        stream.read(1)
    size = sum(file.size for file in source.files)
    return Diagnosis("ok", "text", f"{source.name}: {counted(len(source.files), 'file')}, {_size(size)}")


def _model(model: PinnedModel, with_weights: bool, here: bool) -> Diagnosis:
    name = str(model.folder or model.name)
    try:
        sizes = _sizes(model)
        wanted = weights_among(sizes) if with_weights else [each for each in sizes if each == "tokenizer.json"]
        if not wanted:
            lacking = "safetensors or PyTorch weights" if with_weights else "tokenizer.json"
            raise TidemillError(f"{name} has no {lacking}. Name a model as transformers saves it.")
        if not model.folder:
            # Anyone may list a gated model's files, and a mirror may list no sizes.
            for each in (each for each in wanted if each == wanted[0] or not sizes[each]):
                with hub_errors(name):
                    sizes[each] = get_hf_file_metadata(hf_hub_url(name, each, revision=model.revision)).size or 0
    except Outage as outage:
        if not any(model.is_downloaded(each) for each in ("config.json", "tokenizer.json")):
            raise
        return Diagnosis("warning", "model", f"{outage} Builds will use what was downloaded of it before.")
    missing = [] if model.folder or not here else [each for each in wanted if not model.is_downloaded(each)]
    download = sum(sizes[each] for each in missing)
    text = f"{name}: {_size(sum(sizes[each] for each in wanted))}{', not yet downloaded' if missing else ''}"
    return Diagnosis("ok", "model", text, download)


def _sizes(model: PinnedModel) -> dict[str, int]:
    if model.folder:
        return {name: path.stat().st_size for name, path in files_below(model.folder).items()}
    with hub_errors(model.name):
        info = HfApi().model_info(model.name, revision=model.revision, timeout=10, files_metadata=True)
    return {each.rfilename: each.size or 0 for each in info.siblings or ()}


def _size(size: int) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:,.1f} MB"
