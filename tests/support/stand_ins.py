"""The plumbing of the HTTP servers that stand in for others in tests."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LocalServer(ThreadingHTTPServer):
    """Serves on a free loopback port, in a thread, from its creation until `stop` or the end of its `with` block."""

    request_queue_size = 128

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.stop()


class Handler(BaseHTTPRequestHandler):
    """Answers a request without logging it."""

    def log_message(self, *_):
        pass

    def read_body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def send_head(self, status, headers):
        """Send the status line and the headers, which are pairs of a name and a value."""
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, str(value))
        self.end_headers()
