"""A teacher behind an OpenAI-compatible API: vLLM, Ollama, llama.cpp and their like."""

import random
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx2

from tidemill.core.errors import Outage
from tidemill.core.models.openai_api import ModelServer, error_message, is_transient
from tidemill.data.instructions.settings import TEACHER_KEY, AskingSettings
from tidemill.data.instructions.teaching.teacher import Failure, Prompt, Reply

_FIRST_WAIT, _LONGEST_BACKOFF, _LONGEST_PAUSE = 0.5, 30, 900
_MALFORMED_TRIES = 2


def served_model(url: str, name: str = "") -> str:
    """Return the name of the model that the server will answer with: the one named, or else its only one."""
    server = _server(url)
    return server.choose(list(server.models()), name)


class ServerTeacher:
    """A teacher that sends concurrent requests to an OpenAI-compatible server, and retries those that fail."""

    def __init__(self, settings: AskingSettings, model: str) -> None:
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
            _server(self.settings.teacher).client(self.settings.teacher_timeout_seconds, threads) as client,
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
                outage = _server(url).unreachable(error)
            else:
                _server(url).require_usable(response)
                outage = Outage(f"instructions.teacher: {url} answered {response.status_code}.")
            if response is not None and not is_transient(response):
                if response.is_error:
                    return Failure(f"{response.status_code}: {error_message(response)}")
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
                    return Failure(f"{response.status_code}: {error_message(response)}")  # only this request fails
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


def _server(url: str) -> ModelServer:
    return ModelServer(url, "instructions.teacher", "instructions.teacher_model", TEACHER_KEY)


def _retry_after(response: httpx2.Response) -> float | None:
    value = response.headers.get("Retry-After", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return None


def _reply_in(response: httpx2.Response, prompt: Prompt) -> Reply | None:
    try:
        body = response.json()
        choice = body["choices"][0]
        text = (choice["message"]["content"] or "").encode(errors="replace").decode()
        tokens = int((body.get("usage") or {}).get("total_tokens") or prompt.tokens + len(text.encode()) // 4)
        return Reply(text, choice.get("finish_reason") == "length", tokens)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
