"""A webhook that keeps what it is sent."""

import json

import pytest

from tests.support.stand_ins import Handler, LocalServer

WEBHOOK_SECRET = "planted-webhook-path-91c7"


class _Handler(Handler):
    def do_POST(self):
        text = json.loads(self.read_body())["text"]
        if self.server.status == 200:
            self.server.posts.append(text)
        self.send_head(self.server.status, [])


@pytest.fixture
def webhook(monkeypatch):
    with LocalServer(_Handler) as server:
        server.posts, server.status = [], 200
        monkeypatch.setenv("TIDEMILL_WEBHOOK_URL", f"{server.url}/{WEBHOOK_SECRET}")
        yield server
