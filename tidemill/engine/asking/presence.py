"""Which documents may be cited: those that are both in the latest corpus and still in the source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

from tidemill.core.errors import TidemillError, UsageError, nearest
from tidemill.core.s3 import connect
from tidemill.core.store import Manifest
from tidemill.core.views import counted
from tidemill.data.documents.globs import matches
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import Source


@dataclass(frozen=True)
class Presence:
    """The documents of a corpus that the source held when it was last listed."""

    names: Mapping[str, str]
    """The present name of each, by id."""
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, project: Project, corpus: Manifest, before: "Presence | None" = None) -> Self:
        """List the source. While that fails, what was gone `before` stays gone."""
        source = Source(project, partial(connect, project.settings.s3.model_copy(update={"attempts": 1})))
        try:
            names = source.names_now(corpus)
        except TidemillError as error:
            note = f"{str(error).rstrip('.')}. A document deleted since the last build may be cited."
            return cls(before.names if before else corpus.documents, [note])
        gone = len(corpus.documents) - len(names)
        note = f"Left out: {counted(gone, 'document')} deleted or changed since the last build."
        return cls(names, [note] if gone else [])

    def matching(self, globs: Sequence[str]) -> Mapping[str, str]:
        """Return the documents whose names match any of the globs, or all if there are none."""
        if not self.names:
            raise TidemillError(
                "documents.source no longer holds any document of the corpus. "
                "Add documents and run `tidemill build`, or ask with --no-retrieval."
            )
        exact = set(globs) & set(self.names.values())  # a name may look like a glob
        patterns = [glob for glob in globs if glob not in exact]
        chosen = {
            id: name
            for id, name in self.names.items()
            if name in exact or any(matches(name, each) for each in patterns)
        }
        if globs and not chosen:
            raise UsageError(f"No document matches {globs[0]}. {nearest(globs[0], self.names.values())}")
        return chosen if globs else self.names
