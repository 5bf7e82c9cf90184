"""Halts tidemill just before a chosen operation, so that the fault drill strikes exactly there.

Python imports this file in each process that has its folder on PYTHONPATH. It watches the interpreter's audit
events, so the product has no hook for it. An operation changes a file, takes a lock, sends a request or starts a
program. Each is logged with its phase, and the one that $TRIPWIRE names stops its process with SIGSTOP.
"""

import gc
import os
import signal
import sys
import threading
from types import FrameType
from typing import Any

_EVENTS = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.symlink", "os.link"}
_EVENTS |= {"fcntl.flock", "http.client.send", "subprocess.Popen"}
_PHASES = {
    "Store.commit": "commit",
    "Run._remember": "commit",
    "perform": "build",
    "Run.judge": None,  # a release step judges again, which is no publishing
    "Releaser.offer": "publish",
    "Releaser.roll_back": "rollback",
    "Collector.collect": "gc",
}


def _place(frame: FrameType | None) -> tuple[str | None, str]:
    """The phase, by the innermost function that has one, and the innermost function that says what is going on."""
    inside = ""
    while frame:
        if (module := frame.f_globals.get("__name__", "")).startswith("tidemill."):
            if not inside and module not in ("tidemill.core.files", "tidemill.core.store.versioned"):
                inside = f"{module}.{frame.f_code.co_qualname}"
            if frame.f_code.co_qualname in _PHASES:
                return _PHASES[frame.f_code.co_qualname], inside
        frame = frame.f_back
    return None, inside


def _install(wanted: str, number: str, folder: str) -> None:
    logs = {
        phase: os.open(f"{folder}/{phase}", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        for phase in filter(None, set(_PHASES.values()))
    }
    halted = os.open(f"{folder}/halted", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    lock = threading.RLock()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or (event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        if "__pycache__" in str(arguments[0]):
            return
        # Transfers run in threads, for which the main one waits.
        phase, inside = _place(sys._current_frames().get(threading.main_thread().ident or 0))
        if phase:
            with lock:
                os.write(logs[phase], b".")
                if phase == wanted and os.lseek(logs[phase], 0, os.SEEK_CUR) == int(number):
                    os.write(halted, f"{os.getpid()} {event} in {inside}\n".encode())
                    os.kill(os.getpid(), signal.SIGSTOP)

    sys.addaudithook(watch)


if setting := os.environ.get("TRIPWIRE"):
    gc.set_threshold(200_000)  # most of the drill is imports, whose objects the collector would walk again and again
    _install(*setting.split(":", 2))
