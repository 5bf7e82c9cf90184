"""Child processes that die with their parent, even when the parent is killed outright.

The child's standard input is a pipe that only the parent holds. The kernel closes it when the parent
dies, and the child then kills its own process group. Descendants that left the group, as those of a
multi-GPU launcher do, are known by a variable in their environment.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import psutil

_GRACE_SECONDS = 20
_MARKS = "TIDEMILL_TETHERS"


class Child(Protocol):
    """The part of `subprocess.Popen` that a forked process has too."""

    pid: int

    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> int: ...

    def send_signal(self, number: int, /) -> None: ...


@contextlib.contextmanager
def tethered(
    module: str, arguments: Sequence[str] = (), env: Mapping[str, str] = os.environ, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a Python module as a child process that dies with this one, and kill all its descendants on exit.

    The module must call `die_with_parent`.
    """
    # -P keeps the working folder off sys.path, where a user's file could shadow a library.
    command = [sys.executable, "-P", "-m", module, *arguments]
    mark, marked = new_mark(env)
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, env=marked, **options) as process,
        stopped_on_exit(process, mark),
    ):
        yield process


def new_mark(env: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Return a mark by which a child's descendants can be found, and the environment that passes it on to them."""
    mark = uuid.uuid4().hex
    return mark, {**env, _MARKS: f"{env.get(_MARKS, '')} {mark}".strip()}


@contextlib.contextmanager
def stopped_on_exit(process: Child, mark: str) -> Iterator[None]:
    """Interrupt the child when the block ends, and then kill what is left of it and its descendants."""
    try:
        yield
    finally:
        try:
            process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            _kill_marked(mark)


def die_with_parent() -> None:
    """Arrange for this process and its descendants to be killed when the parent that started it dies."""
    tether = os.dup(0)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)  # a library that asks a question must not wait for ever
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell job inherits it ignored
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # and a Ray job inherits it blocked
    own = os.environ.get(_MARKS, "").split()[-1:]

    def watch() -> None:
        os.read(tether, 1)
        try:
            for mark in own:
                _kill_marked(mark)
        finally:
            os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, name="tether", daemon=True).start()


def _kill_marked(mark: str) -> None:
    """Kill every other process that has this mark in its environment."""
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and mark in process.environ().get(_MARKS, "").split():
                process.kill()
