"""Progress with the time left, sent often enough for a terminal and seldom enough for a log."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from tidemill.settings import Record
from tidemill.views import duration

_SECONDS_BETWEEN = 0.5


class Progress(Record):
    label: str
    done: int
    total: int
    seconds_left: float | None

    def __str__(self) -> str:
        left = f", {duration(self.seconds_left)} left" if self.seconds_left else ""
        return f"{self.label}: {self.done:,} of {self.total:,}{left}"


@dataclass
class Meter:
    send: Callable[[Progress], None]
    _label: str = ""
    _first: tuple[float, int] = (0.0, 0)
    _sent: float = 0.0

    def __call__(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if label != self._label or done < self._first[1]:
            # The rate counts from the first report, so work resumed from a checkpoint is not taken for fast.
            self._label, self._first = label, (now, done)
        elif now - self._sent < _SECONDS_BETWEEN and done < total:
            return
        self._sent = now
        started, skipped = self._first
        left = (now - started) / (done - skipped) * max(total - done, 0) if done > skipped else None
        self.send(Progress(label=label, done=done, total=total, seconds_left=left))
