"""Stands between the product and a real server, to answer with an error or act in mid-transfer."""

import http.client

from tests.support.stand_ins import Handler, LocalServer


class Proxy(LocalServer):
    def __init__(self, port, tls=None):
        super().__init__(_Handler, tls)
        self.upstream = port
        self.requests = []
        self.fault = lambda method, path: None
        """May return a status, "garble", or a function to call when half of the request's body has gone."""

    def handle_error(self, *_):
        pass  # a killed server, as meant


class _Handler(Handler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.read_body()
        self.server.requests.append((self.command, self.path))
        fault = self.server.fault(self.command, self.path)
        status, headers, data = (fault, [], b"") if isinstance(fault, int) else self._forward(body, fault)
        our_own = ("content-length", "transfer-encoding", "connection", "date", "server")
        forwarded = [(name, value) for name, value in headers if name.lower() not in our_own]
        self.send_head(status, [*forwarded, ("Content-Length", len(data))])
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
