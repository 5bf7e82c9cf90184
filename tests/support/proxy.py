"""Stands between the product and a real server, to answer with an error or act in mid-transfer."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy(ThreadingHTTPServer):
    def __init__(self, port, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.upstream, self.url = port, f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.fault = lambda method, path: None
        """May return a status, "garble", or a function to call when half of the request's body has gone."""
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        pass  # a killed server, as meant

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path))
        fault = self.server.fault(self.command, self.path)
        status, headers, data = (fault, [], b"") if isinstance(fault, int) else self._forward(body, fault)
        self.send_response(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection", "date", "server"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(bytes([data[0] ^ 1]) + data[1:] if fault == "garble" and data else data)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def _forward(self, body, fault):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream, timeout=120)
        upstream.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
        for name, value in self.headers.items():
            upstream.putheader(name, value)
        upstream.endheaders(body[: len(body) // 2])
        if callable(fault):
            fault()
        upstream.send(body[len(body) // 2 :])
        response = upstream.getresponse()
        return response.status, response.getheaders(), response.read()
