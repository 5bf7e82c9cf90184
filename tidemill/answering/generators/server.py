"""A model behind an OpenAI-compatible server."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
import regex

from tidemill.answering.generators import Completion, Listener, Messages, Sampling, ignore
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.models.openai_api import ModelServer, error_message, is_transient
from tidemill.core.redaction import redact

KEY_VARIABLE = "TIDEMILL_ANSWERING_API_KEY"
_NAME_ON_THE_CARD = "adapter"
_UNSTATED_CONTEXT = 4096
_TIMEOUT_SECONDS, _CONNECTIONS, _AT_ONCE = 300, 64, 8
_TOKEN = regex.compile(r"[A-Za-z]{1,4}|\S")
_TOKENS_AROUND_A_MESSAGE = 16


class ServerGenerator:
    """Streams answers from one of a server's models. Closing the connection stops the server's work."""

    id = ""

    def __init__(self, server: ModelServer, model: str, name: str = "") -> None:
        models = server.models()
        bases = [name for name, each in models.items() if not each.get("parent")]  # vLLM lists its adapters too
        self._server, self._model = server, server.choose(list(models) if model else bases, model)
        self._client = server.client(_TIMEOUT_SECONDS, _CONNECTIONS)
        described = models[self._model]
        self.name = name or self._model
        self.context = self.trained_length = _context_of(models.get(str(described.get("parent")), described))
        # Others refuse what OpenAI's API lacks. Reasoning would use up the answer's few tokens.
        lenient = described.get("owned_by") in ("vllm", "llamacpp")
        self._extra = {"chat_template_kwargs": {"enable_thinking": False}} if lenient else {}

    def is_running(self) -> bool:
        """Return whether the server still answers, and still has the model."""
        with suppress(TidemillError):
            return self._model in self._server.models()
        return False

    def count(self, messages: Messages) -> int:
        return sum(_guess_tokens(each["content"]) + _TOKENS_AROUND_A_MESSAGE for each in messages)

    def generate(self, messages: Messages, sampling: Sampling, listener: Listener = ignore) -> Completion:
        pieces: list[str] = []
        usage: dict[str, int] = {}
        finish = None
        try:
            with self._client.stream("POST", "chat/completions", json=self._body(messages, sampling)) as response:
                self._require_success(response)
                for chunk in _chunks(response):
                    if chunk.get("error"):
                        finish = self._finish_after(chunk["error"])
                        break
                    choice = (chunk.get("choices") or [{}])[0]
                    pieces.append((choice.get("delta") or choice.get("message") or {}).get("content") or "")
                    usage, finish = chunk.get("usage") or usage, choice.get("finish_reason") or finish
                    listener(pieces[-1])
        except httpx2.TransportError as error:
            raise self._server.unreachable(error) from None
        if not finish:
            raise Outage(f"{self._server.setting}: {self._server.url} broke off, or sent no chat completion.")
        prompt_tokens = usage.get("prompt_tokens") or self.count(messages)
        written = usage.get("completion_tokens") or sum(map(bool, pieces))
        return Completion("".join(pieces), prompt_tokens, written, cut_off=finish == "length")

    def generate_all(self, requests: Sequence[Messages], sampling: Sampling) -> list[Completion]:
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            return list(threads.map(lambda messages: self.generate(messages, sampling), requests))

    def _body(self, messages: Messages, sampling: Sampling) -> dict[str, Any]:
        chosen = {name: value for name, value in vars(sampling).items() if value not in (None, (), [])}
        streaming = {"stream": True, "stream_options": {"include_usage": True}}
        return {"model": self._model, "messages": list(messages), **chosen, **streaming, **self._extra}

    def _finish_after(self, error: Any) -> str:
        """Raise for an error in mid-answer. llama.cpp's for half a character only cuts the answer short."""
        text = str(error.get("message") if isinstance(error, dict) else error)
        if not text.startswith("Failed to parse input"):
            raise Outage(f"{self._server.setting}: {self._server.url} failed in mid-answer: {redact(text)[:200]}")
        return "length"

    def _require_success(self, response: httpx2.Response) -> None:
        self._server.require_usable(response)
        if response.is_error:
            response.read()
            text = (
                f"{self._server.setting}: {self._server.url} answered {response.status_code}: {error_message(response)}"
            )
            raise Outage(text) if is_transient(response) else TidemillError(text)


def served_adapter(server: ModelServer, name: str, folder: Path) -> str:
    """Return the name under which the server has an adapter's release, or an empty string if it has none.

    vLLM is asked to load a release that it lacks, which works if it allows that and can read the folder.
    """
    models = server.models()
    if name not in models and any(each.get("owned_by") == "vllm" for each in models.values()):
        with suppress(httpx2.TransportError), server.client(_TIMEOUT_SECONDS) as client:
            client.post("load_lora_adapter", json={"lora_name": name, "lora_path": str(folder)})
        models = server.models()
    return next((each for each in (name, _NAME_ON_THE_CARD) if each in models), "")


def _guess_tokens(text: str) -> int:
    """Count a token for four Latin letters or any other sign, and more where a tokenizer may spell out bytes."""
    return len(_TOKEN.findall(text)) + (len(text.encode(errors="replace")) - len(text)) * 2 // 3


def _context_of(model: dict[str, Any]) -> int:
    """Return the context as vLLM, llama.cpp or a hosted API states it. Ollama states none."""
    meta = model.get("meta") or {}
    stated = (model.get("max_model_len"), model.get("context_length"), meta.get("n_ctx"), meta.get("n_ctx_train"))
    return min((each for each in stated if isinstance(each, int) and each > 0), default=_UNSTATED_CONTEXT)


def _chunks(response: httpx2.Response) -> Iterator[dict[str, Any]]:
    """Yield the events of a stream, or the whole reply of a server that does not stream."""
    streamed = response.headers.get("content-type", "").startswith("text/event-stream")
    for line in response.iter_lines() if streamed else [response.read().decode(errors="replace")]:
        with suppress(ValueError):  # a comment, a blank line, or the closing [DONE]
            chunk = json.loads(line.removeprefix("data:"))
            if isinstance(chunk, dict):
                yield chunk
