"""A fork server: one process imports the model libraries, and each worker starts as a copy of it.

Importing them takes about ten seconds, and a run has dozens of workers. The standard library's fork server cannot
import more as a run goes on, or give a child its own environment. A process that has touched a GPU cannot be forked,
so this is for workers on the CPU, and on Linux.
"""

import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

from tidemill.core.processes.tether import die_with_parent, new_mark, stopped_on_exit, tethered

_LARGEST_MESSAGE, _MOST_DESCRIPTORS = 2**20, 16


class Forked:
    """A child of the fork server. Its exit status comes through the server's connection."""

    def __init__(self, pid: int, connection: socket.socket) -> None:
        self.pid, self._connection = pid, connection
        self._status: int | None = None

    def poll(self, timeout: float | None = 0) -> int | None:
        if self._status is None and select.select([self._connection], [], [], timeout)[0]:
            self._status = int(self._connection.recv(_LARGEST_MESSAGE) or -signal.SIGKILL)
        return self._status

    def wait(self, timeout: float | None = None) -> int:
        if (status := self.poll(timeout)) is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout or 0)
        return status

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class ServerLost(Exception):
    """The fork server ended before it had started the child."""


class ForkServer:
    """Runs a module that calls `serve_forks`, from its first use until `close`. It has one child at a time."""

    def __init__(self, module: str, arguments: Sequence[str]) -> None:
        self._module, self._arguments = module, arguments
        self._running = ExitStack()
        self._connection: socket.socket | None = None

    @contextmanager
    def forked(
        self, preload: str, env: Mapping[str, str], output: IO[bytes], pass_fds: Sequence[int]
    ) -> Iterator[Forked]:
        """Start a child that has the module `preload` imported. Like a `tethered` one, it cannot outlive the block.

        The server keeps the first child's environment and output, for the libraries that it imports.
        """
        mark, marked = new_mark(env)
        try:
            connection = self._connection or self._start(env, output)
            with _pipe() as tether:
                message = json.dumps({"preload": preload, "env": marked}).encode()
                child = _requested(connection, message, [tether, output.fileno(), *pass_fds])
                with stopped_on_exit(child, mark):
                    yield child
            if child.wait() < 0:  # the server may have been killed too
                self.close()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Stop the server, if it runs."""
        self._connection = None
        self._running.close()

    def _start(self, env: Mapping[str, str], output: IO[bytes]) -> socket.socket:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            arguments = [*self._arguments, str(theirs.fileno())]
            self._running.enter_context(
                tethered(self._module, arguments, env, pass_fds=[theirs.fileno()], stdout=output, stderr=output)
            )
        self._connection = self._running.enter_context(ours)
        return ours


def _requested(connection: socket.socket, message: bytes, descriptors: Sequence[int]) -> Forked:
    with suppress(ConnectionError):
        socket.send_fds(connection, [message], descriptors)
        if pid := connection.recv(_LARGEST_MESSAGE):
            return Forked(int(pid), connection)
    raise ServerLost


@contextmanager
def _pipe() -> Iterator[int]:
    """Yield the reading end of a pipe whose other end stays open until the block ends."""
    ends = os.pipe()
    try:
        yield ends[0]
    finally:
        for end in ends:
            os.close(end)


def serve_forks(descriptor: int) -> None:
    """Fork a child for each request on the socket. This returns only in the children; the server exits at its end."""
    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # it has nothing to save
    with socket.socket(fileno=descriptor) as connection:
        while True:
            message, descriptors, _, _ = socket.recv_fds(connection, _LARGEST_MESSAGE, _MOST_DESCRIPTORS)
            if not message:
                os._exit(0)
            request = json.loads(message)
            _import(request["preload"])
            if not (pid := os.fork()):
                break
            for each in descriptors:
                os.close(each)
            connection.send(str(pid).encode())
            connection.send(str(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])).encode())
    os.setsid()
    os.environ.update(request["env"])
    for standard, given in enumerate((descriptors[0], descriptors[1], descriptors[1])):
        os.dup2(given, standard)
    die_with_parent()


def _import(module: str) -> None:
    gc.disable()  # a quarter of the time would go into looking for garbage among what is there to stay
    with suppress(Exception):  # the child meets the same error, and reports it
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    sys.stdout.flush()
    sys.stderr.flush()
