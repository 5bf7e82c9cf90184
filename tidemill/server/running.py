"""Starting the server on an address that is safe to listen on."""

import logging
import os
import signal
import socket
import sys
from contextlib import suppress

import uvicorn

from tidemill.core.errors import TidemillError, UsageError
from tidemill.engine.project import Project
from tidemill.server.app import create_app
from tidemill.server.client import KEY_VARIABLE, announced
from tidemill.server.following import Follower
from tidemill.server.guard import is_loopback

_SECONDS_TO_FINISH = 10


def run_server(project: Project, host: str, port: int) -> None:
    """Serve until interrupted. Port 0 takes a free one."""
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not key and not is_loopback(host):
        raise UsageError(f"On {host}, anyone who can reach this machine could read the documents. Set ${KEY_VARIABLE}.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) and (error.errno or 0) > 0 else error
        raise TidemillError(f"Cannot listen on {host}, port {port}: {cause}. Give another --host or --port.") from None
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{listener.getsockname()[1]}"
    log = logging.getLogger("tidemill.server")
    log.addHandler(logging.StreamHandler(sys.stderr))
    log.setLevel(logging.INFO)
    log.propagate = False
    app = create_app(Follower(project), key)
    options = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=_SECONDS_TO_FINISH)
    print(f"Serving {project.file.parent.name} at {url}", flush=True)
    # uvicorn raises the signal again once it has shut down, and the default would skip the tidying up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listener, announced(project, url):
        uvicorn.Server(options).run([listener])
