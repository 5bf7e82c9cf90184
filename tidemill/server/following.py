"""Keeping the stack that answers in step with the project's index, its releases and its source."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from tidemill.answering import INDEX
from tidemill.answering.steps import STACK
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.redaction import redact
from tidemill.data.documents import CORPUS
from tidemill.engine.asking.parts import Part
from tidemill.engine.asking.presence import Presence
from tidemill.engine.asking.stack import Stack
from tidemill.engine.project import Project
from tidemill.engine.running.pins import serving

log = logging.getLogger(__name__)
ROLES = ("retriever", "reranker", "generator")
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_LISTINGS, _SECONDS_BEFORE_A_RETRY = 1, 10, 20


class Follower:
    """Loads a new index or release beside the old one, and then swaps them. A request keeps the stack that it got."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.failed: dict[str, str] = {}
        """The name of each part that could not be loaded, by role. The one before it goes on answering."""
        self._stack: Stack | None = None
        self._why_not = "The models are loading."
        self._loaded_for: object = None
        self._retry_at = 0.0
        self._holds = ExitStack()
        self._loading, self._listing = threading.Lock(), threading.Lock()

    @property
    def stack(self) -> Stack:
        """The stack that answers now. It raises while there is none."""
        if not self._stack:
            raise Outage(self._why_not)
        return self._stack

    @contextmanager
    def following(self) -> Iterator[None]:
        """Follow the project in the background while the block runs. A slow load does not delay a deletion."""
        stopping = threading.Event()
        for look, pause in ((self.load_changes, _SECONDS_BETWEEN_LOOKS), (self.list_source, _SECONDS_BETWEEN_LISTINGS)):
            threading.Thread(target=_repeat, args=(look, pause, stopping), daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
            self._holds.close()

    def load_changes(self) -> None:
        """Load whatever has been built, released or rolled back since the last look."""
        with self._loading:
            try:
                state = self._state()
                if state == self._loaded_for and not self._is_time_to_retry():
                    return
                self._loaded_for, self._retry_at = state, time.monotonic() + _SECONDS_BEFORE_A_RETRY
                self._swap_to(Stack.current(self.project))
            except Exception as error:  # whatever it was, it must show in /health and be tried again
                self._why_not = _described(error)
                if "project" not in self.failed:
                    log.warning("%s", self._why_not)
                self.failed = self.failed | {"project": "its state cannot be read, or nothing is built yet"}
                return
        gc.collect()  # frees the models that were replaced

    def list_source(self) -> None:
        """Stop citing the documents that have left the source."""
        with self._listing:
            if stack := self._stack:
                self._stack = replace(stack, presence=Presence.of(self.project, stack.corpus, stack.presence))

    def _is_time_to_retry(self) -> bool:
        """Return True now and then while a part has failed to load, or the generator's server has gone away."""
        if time.monotonic() < self._retry_at:
            return False
        self._retry_at = time.monotonic() + _SECONDS_BEFORE_A_RETRY
        return bool(self.failed) or not (self._stack and _works(self._stack.generator))

    def _state(self) -> object:
        """Return what changes whenever the stack does, without reading any manifest."""
        built = [self.project.store.refs.latest(key) for key in (CORPUS.key, INDEX.key)]
        return [each and each.fingerprint for each in built], [
            self.project.release_dir(key).read().current for key in STACK
        ]

    def _swap_to(self, new: Stack) -> None:
        old, failed = self._stack, {}
        with serving(self.project.store, _artifacts(new)):
            parts = {}
            for role in ROLES:
                part, before = getattr(new, role), getattr(old, role, None)
                if before and before.id == part.id and _works(before):
                    parts[role] = before.with_notes(part.notes)
                elif self._loads(part):
                    parts[role] = part
                else:
                    parts[role], failed[role] = before or part.unloadable(self._why_not), part.name
            self.failed = failed
            if not old and "retriever" in failed:
                return
            new, holds = replace(new, **parts), ExitStack()
            holds.enter_context(serving(self.project.store, _artifacts(new)))
        with self._listing:
            before_presence = self._stack.presence if self._stack and self._stack.corpus == new.corpus else None
            self._stack = replace(new, presence=Presence.of(self.project, new.corpus, before_presence))
        self._holds, before_holds = holds, self._holds
        before_holds.close()
        names = " → ".join(filter(None, (getattr(new, role).name for role in ROLES)))
        log.info("Answering from %s documents with %s.", f"{len(new.retriever.value.index.documents):,}", names)

    def _loads(self, part: Part[Any]) -> bool:
        try:
            _ = part.value
        except Exception as error:  # whatever a model's files do to a library, the old stack must go on
            self._why_not = f"{part.name} could not be loaded: {_described(error)}"
            log.warning("%s", self._why_not)
            return False
        return True


def _described(error: Exception) -> str:
    return redact(str(error) if isinstance(error, TidemillError) else f"{type(error).__name__}: {error}")


def _works(part: Part[Any]) -> bool:
    """Return whether a part was loaded, and the process behind it, if it has one, still runs."""
    return part.is_loaded and getattr(part.value, "is_running", lambda: True)()


def _artifacts(stack: Stack) -> list[tuple[str, str]]:
    return [id for role in ROLES for id in getattr(stack, role).artifacts]


def _repeat(look: Callable[[], None], pause: float, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            look()
        except Exception:
            log.exception("The server could not follow the project, and will try again.")
        stopping.wait(pause)
