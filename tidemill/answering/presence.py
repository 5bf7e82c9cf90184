"""Which documents of a corpus the source still holds, so that a deleted one is never cited."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from tidemill.core.files import sha256_of
from tidemill.core.store import Artifact
from tidemill.data.documents.listing import Entry, list_source, local_path, selected
from tidemill.data.documents.settings import ReadingSettings


def still_there(corpus: Artifact, settings: ReadingSettings, s3: Callable[[], Any]) -> dict[str, str]:
    """By id, a name under which each of them lies now."""
    local = not settings.source.startswith("s3://")
    if local and not Path(settings.source).exists():
        return {}
    now = {each.source: each for each in selected(list_source(settings.source, s3), settings).pdfs}
    then = {each["source"]: Entry(**each) for each in corpus.manifest.resolved["pdfs"]}
    by_size = defaultdict(list)
    for entry in now.values():
        by_size[entry.size].append(entry)

    @cache
    def id_of(entry: Entry) -> str:
        try:
            return sha256_of(local_path(settings.source, entry)) if entry.version else ""
        except OSError:
            return ""

    names = {}
    for id, source in corpus.manifest.documents.items():
        was = then[source]
        if now.get(source) == was:
            names[id] = source
            continue
        # It may only have been touched or renamed, or have a copy. An ETag goes with the bytes.
        alike = sorted(by_size[was.size], key=lambda each: each.source != source)
        if same := next(
            (each for each in alike if (id_of(each) == id if local else each.version == was.version)), None
        ):
            names[id] = same.source
    return names
