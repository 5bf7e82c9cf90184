"""A teacher behind an OpenAI-compatible API: vLLM, Ollama, llama.cpp and their like."""

import os
import random
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2

from tidemill.core.errors import Outage, TidemillError, nearest
from tidemill.core.redaction import redact
from tidemill.data.instructions.settings import TEACHER_KEY, InstructionSettings
from tidemill.data.instructions.teaching.teacher import Failure, Prompt, Reply

_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_PAUSE = 0.5, 30, 900
_MALFORMED_TRIES = 2


def served_model(url: str, name: str = "") -> str:
    """Return the name of the model that the server will answer with: the one named, or else its only one."""
    try:
        with _client(url, timeout=10) as client:
            response = client.get("models")
    except httpx2.TransportError as error:
        raise _unreachable(url, error) from None
    _require_usable_server(url, response)
    if _is_transient(response):
        raise Outage(f"instructions.teacher: {url} answered {response.status_code}.")
    try:
        names = [str(each["id"]) for each in response.json()["data"]]
    except (ValueError, KeyError, TypeError):
        raise TidemillError(f"instructions.teacher: {url} gives no list of models. Check the address.") from None
    if name in names or (not name and len(names) == 1):
        return name or names[0]
    problem = f"has no model {name}" if name else f"has {len(names)} models, and none is named"
    raise TidemillError(f"instructions.teacher_model: {url} {problem}. {nearest(name, names)}")


class ServerTeacher:
    """A teacher that sends concurrent requests to an OpenAI-compatible server, and retries those that fail."""

    def __init__(self, settings: InstructionSettings, model: str) -> None:
        self.settings, self.model = settings, model
        self._quiet_until = 0.0
        self._answered = 0
        self._stopping = threading.Event()

    def __call__(self, prompts: Iterable[Prompt], done: Callable[[Prompt, Reply | Failure], None]) -> None:
        waiting, turn, threads = iter(prompts), threading.Lock(), self.settings.teacher_concurrency
        self._stopping.clear()

        def ask_in_turn(client: httpx2.Client) -> None:
            try:
                while not self._stopping.is_set():
                    with turn:
                        prompt = next(waiting, None)
                    reply = self._reply(client, prompt) if prompt else None
                    if prompt is None or reply is None:
                        return
                    done(prompt, reply)
            except BaseException:
                self._stopping.set()  # the other threads still deliver the replies that they are waiting for
                raise

        with (
            _client(self.settings.teacher, self.settings.teacher_timeout_seconds, threads) as client,
            ThreadPoolExecutor(threads) as pool,
        ):
            try:
                for asking in [pool.submit(ask_in_turn, client) for _ in range(threads)]:
                    asking.result()
            finally:
                self._stopping.set()

    def _reply(self, client: httpx2.Client, prompt: Prompt) -> Reply | Failure | None:
        """Send one prompt, retrying as needed. Return None if the build is stopping."""
        url, answered = self.settings.teacher, self._answered
        failures = malformed = 0
        body = {
            "model": self.model,
            "messages": prompt.messages,
            "max_tokens": prompt.max_tokens,
            "temperature": self.settings.teacher_temperature,
            "seed": prompt.seed,
        }
        while self._wait_for_turn():
            response = None
            try:
                response = client.post("chat/completions", json=body)
            except httpx2.RequestError as error:
                outage = _unreachable(url, error)
            else:
                _require_usable_server(url, response)
                outage = Outage(f"instructions.teacher: {url} answered {response.status_code}.")
            if response is not None and not _is_transient(response):
                if response.is_error:
                    return Failure(f"{response.status_code}: {_error_message(response)}")
                if reply := _reply_in(response, prompt):
                    self._answered += 1
                    return reply
                malformed += 1
                if malformed == _MALFORMED_TRIES:
                    return Failure("its reply is no chat completion")
                continue
            limited = response is not None and response.status_code == 429
            # A server that limits the rate is working for as long as it answers other requests.
            failures = 1 if limited and answered < self._answered else failures + 1
            if failures >= self.settings.teacher_attempts:
                if response is not None and not limited and answered < self._answered:
                    return Failure(f"{response.status_code}: {_error_message(response)}")  # only this request fails
                raise Outage(f"{outage} What it finished is kept; build again when it is back.")
            answered = self._answered
            self._back_off(response, failures)
        return None

    def _wait_for_turn(self) -> bool:
        """Wait out any pause that the server has asked for, and return False if the build is stopping."""
        while time.monotonic() < self._quiet_until and not self._stopping.is_set():
            self._stopping.wait(self._quiet_until - time.monotonic())
        return not self._stopping.is_set()

    def _back_off(self, response: httpx2.Response | None, failures: int) -> None:
        """Wait before a retry. If the server says how long, all threads pause for that time."""
        asked = None if response is None else _retry_after(response)
        if asked is None:
            self._stopping.wait(min(_FIRST_WAIT * 2 ** (failures - 1), _LONGEST_BACKOFF) * random.uniform(1, 1.5))
        elif asked > _LONGEST_PAUSE:
            raise Outage(f"instructions.teacher: {self.settings.teacher} asks for a pause of {asked:,.0f} s.")
        else:
            self._quiet_until = max(self._quiet_until, time.monotonic() + asked)


def _client(url: str, timeout: float, connections: int = 1) -> httpx2.Client:
    key = os.environ.get(TEACHER_KEY, "").strip()
    if not key.isascii() or not key.isprintable():
        raise TidemillError(f"${TEACHER_KEY} holds a character that no key has. Copy it again.")
    address = url.removesuffix("/chat/completions")
    return httpx2.Client(
        base_url=address if urlsplit(address).path else f"{address}/v1",
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=httpx2.Timeout(timeout, connect=10),
        limits=httpx2.Limits(max_connections=connections, max_keepalive_connections=connections),
    )


def _is_transient(response: httpx2.Response) -> bool:
    return response.status_code in (408, 429) or response.is_server_error


def _require_usable_server(url: str, response: httpx2.Response) -> None:
    answer = f"instructions.teacher: {url} answered {response.status_code}."
    if response.status_code in (401, 402, 403):
        raise TidemillError(f"{answer} Check ${TEACHER_KEY} and its rights.")
    # A redirect is not followed: the text goes only to the server that the user named.
    if response.status_code in (404, 405) or 300 <= response.status_code < 400:
        raise TidemillError(f"{answer} Check the address, which usually ends in /v1, and instructions.teacher_model.")


def _unreachable(url: str, error: Exception) -> Outage:
    return Outage(f"instructions.teacher: {url} cannot be reached ({type(error).__name__}).")


def _retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("Retry-After", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return None


def _error_message(response: httpx2.Response) -> str:
    text: Any = response.text
    with suppress(ValueError, KeyError, TypeError):
        text = response.json()["error"]["message"]
    return " ".join(redact(str(text)).split())[:200]


def _reply_in(response: httpx2.Response, prompt: Prompt) -> Reply | None:
    try:
        body = response.json()
        choice = body["choices"][0]
        text = (choice["message"]["content"] or "").encode(errors="replace").decode()
        tokens = int((body.get("usage") or {}).get("total_tokens") or prompt.tokens + len(text.encode()) // 4)
        return Reply(text, choice.get("finish_reason") == "length", tokens)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
