"""What every request must pass before a route sees it: its host, its origin, its key, its size and its turn."""

import asyncio
import hmac
import ipaddress
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tidemill.server.errors import ApiError
from tidemill.server.metrics import Metrics

MOST_BYTES = 2**20
_SECONDS_FOR_A_BODY = 30
_WAITING_FOR_EACH_AT_WORK = 2
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    """Return whether a host name or an address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """ASGI middleware that refuses what may not come in, and lets only so many requests work at once."""

    def __init__(self, app: ASGIApp, key: str, concurrency: int, metrics: Metrics) -> None:
        self._app, self._key, self._metrics = app, key.encode(), metrics
        self._turns = asyncio.Semaphore(concurrency)
        self._most_admitted, self._admitted = concurrency * (1 + _WAITING_FOR_EACH_AT_WORK), 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.monotonic(), 499  # if the client goes before the reply

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._require_permitted(scope["path"], Headers(scope=scope))
            if scope["method"] == "POST":
                await self._in_turn(scope, await _with_whole_body(scope, receive), send_with_headers)
            else:
                await self._app(scope, receive, send_with_headers)
        except ApiError as error:
            await error.response()(scope, receive, send_with_headers)
        finally:
            self._metrics.count_request(scope["path"], status, time.monotonic() - started)

    def _require_permitted(self, path: str, headers: Headers) -> None:
        is_api = path.startswith("/v1")
        if self._key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode("latin-1"), self._key)
            if is_api and not right:
                raise ApiError(401, "invalid_api_key", "Send the server's key as `Authorization: Bearer KEY`.")
            return
        # Another site can point a name of its own at this address, and can send a request whose reply it cannot read.
        host = headers.get("host", "")
        if not is_loopback(_hostname(host)):
            raise ApiError(403, "wrong_host", "Without TIDEMILL_API_KEY, the server answers only as localhost.")
        if is_api and headers.get("origin", f"http://{host}") != f"http://{host}":
            raise ApiError(403, "wrong_origin", "A page of another site may not use this server.")

    async def _in_turn(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._admitted >= self._most_admitted:
            raise ApiError(429, "rate_limit_exceeded", "The server is busy. Try again in a moment.")
        self._admitted += 1
        try:
            with self._metrics.admitted.track_inprogress():
                async with self._turns:
                    await self._app(scope, receive, send)
        finally:
            self._admitted -= 1


async def _with_whole_body(scope: Scope, receive: Receive) -> Callable[[], Awaitable[Message]]:
    """Read the body now, so that a slow sender holds no turn, and return a function that replays it."""
    too_large = ApiError(413, "request_too_large", f"A request may have {MOST_BYTES:,} bytes.")
    stated = Headers(scope=scope).get("content-length", "")
    if stated.isdecimal() and int(stated) > MOST_BYTES:
        raise too_large
    body = bytearray()
    message: Message = {"more_body": True}
    try:
        async with asyncio.timeout(_SECONDS_FOR_A_BODY):
            while message.get("more_body"):
                message = await receive()
                body += message.get("body", b"")
                if len(body) > MOST_BYTES:
                    raise too_large
    except TimeoutError:
        raise ApiError(408, "request_timeout", "The request's body did not arrive.") from None
    pending = [{**message, "body": bytes(body)}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
