"""`tidemill serve`."""

from tidemill.engine.project import load_project
from tidemill.server.running import run_server


def serve(host: str, port: int) -> None:
    """Serve the API and the page until interrupted."""
    run_server(load_project(), host, port)
