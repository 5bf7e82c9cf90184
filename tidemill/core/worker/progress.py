"""Progress reports with the time left, sent often enough for a terminal and seldom enough for a log."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from tidemill.core.settings import Record
from tidemill.core.views import duration

_SECONDS_BETWEEN = 0.5


class Progress(Record):
    """How far one stage of a build has come, and an estimate of the time that it still needs."""

    label: str
    done: int
    total: int
    seconds_left: float | None

    def __str__(self) -> str:
        left = f", {duration(self.seconds_left)} left" if self.seconds_left else ""
        return f"{self.label}: {self.done:,} of {self.total:,}{left}"


@dataclass
class ProgressReporter:
    """Takes a build's progress calls, estimates the time left, and passes at most two a second to `send`."""

    send: Callable[[Progress], None]
    _label: str = ""
    _began_with: int = 0
    _first: tuple[float, int] | None = None
    """The time and count of the first advance. The rate counts from there, which leaves out loading a model."""
    _sent: float = 0.0

    def __call__(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if label != self._label or done < (self._first[1] if self._first else self._began_with):
            self._label, self._began_with, self._first = label, done, None
        elif now - self._sent < _SECONDS_BETWEEN and done < total:
            return
        elif not self._first and done > self._began_with:
            self._first = now, done
        self._sent = now
        started, skipped = self._first or (now, done)
        left = (now - started) / (done - skipped) * max(total - done, 0) if done > skipped else None
        self.send(Progress(label=label, done=done, total=total, seconds_left=left))
