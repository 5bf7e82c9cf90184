import socket
import threading
from contextlib import ExitStack, contextmanager

import openai
import pytest
import requests
import uvicorn

from tests.support.servers import wait_until
from tidemill.server import following
from tidemill.server.app import create_app


class Served:
    def __init__(self, url, key):
        self.url, self.key = url, key
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key=key or "none", max_retries=0)

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=60, **options)

    def post(self, route, headers=None, **body):
        return requests.post(f"{self.url}/v1/{route}", json=body, headers=headers, timeout=60)

    def chat(self, *turns, **options):
        messages = [{"role": ("user", "assistant")[at % 2], "content": turn} for at, turn in enumerate(turns)]
        return self.client.chat.completions.create(model="tidemill", messages=messages, **options)

    def wait_for(self, condition):
        return wait_until(lambda: condition(self.get("/health").json()), "the server", seconds=120, pause=0.05)


@contextmanager
def _serving(project, key):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app = create_app(following.Follower(project.load()), key)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            served = Served(f"http://127.0.0.1:{listener.getsockname()[1]}", key)
            served.wait_for(lambda health: health["status"] != "loading")
            yield served
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(monkeypatch):
    """Starts the app on a project, in this process."""
    monkeypatch.setattr(following, "_SECONDS_BETWEEN_LOOKS", 0.1)
    monkeypatch.setattr(following, "_SECONDS_BETWEEN_LISTINGS", 0.3)
    with ExitStack() as stack:
        yield lambda project, key="": stack.enter_context(_serving(project, key))


@pytest.fixture
def served(serve, office):
    return serve(office)
