"""A webhook that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

WEBHOOK_SECRET = "planted-webhook-path-91c7"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        if self.server.status == 200:
            self.server.posts.append(text)
        self.send_response(self.server.status)
        self.end_headers()


@pytest.fixture
def webhook(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.posts, server.status = [], 200
        monkeypatch.setenv("TIDEMILL_WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/{WEBHOOK_SECRET}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
