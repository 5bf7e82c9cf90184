"""Child processes that die with their parent, even when the parent is killed outright.

The child's standard input is a pipe that only the parent holds. The kernel closes it when the parent
dies, and the child then kills its own process group.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

_GRACE_SECONDS = 20


@contextlib.contextmanager
def tethered(module: str, arguments: Sequence[str] = (), **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module that calls `die_with_parent`. On leaving, nothing of its process group remains."""
    # -P keeps the working folder off sys.path, where a user's file could shadow a library.
    command = [sys.executable, "-P", "-m", module, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            try:
                process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)


def die_with_parent() -> None:
    tether = os.dup(0)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)  # a library that asks a question must not wait for ever
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell job inherits it ignored

    def watch() -> None:
        os.read(tether, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, name="tether", daemon=True).start()
