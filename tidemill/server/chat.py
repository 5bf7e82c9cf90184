"""Chat completions in OpenAI's form, whole or as a stream."""

import asyncio
import json
import logging
import threading
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, StreamingResponse

from tidemill.answering.answers.prompt import Conversation
from tidemill.answering.answers.reply import Reply
from tidemill.answering.generators import Sampling
from tidemill.answering.settings import LONGEST_QUESTION
from tidemill.core.errors import TidemillError
from tidemill.engine.asking.stack import Draft, Stack
from tidemill.server.bodies import LONGEST_ANSWER, ChatBody
from tidemill.server.client import CHAT_MODEL
from tidemill.server.errors import ApiError
from tidemill.server.metrics import Metrics

log = logging.getLogger(__name__)
_CLIENT_HAS_GONE = 499
_SECONDS_BETWEEN_LOOKS = 0.2


class _Cancelled(Exception):
    """Nobody waits for the answer any more."""


async def complete_chat(stack: Stack, body: ChatBody, request: Request, metrics: Metrics) -> Response:
    """Search for the conversation's last question, and answer it. Any refusal comes before a stream begins."""
    if body.model != CHAT_MODEL:
        raise ApiError(404, "model_not_found", f"The only chat model here is `{CHAT_MODEL}`.", "model")
    conversation = _conversation(body, stack.project.settings.instructions.system_prompt)
    if await request.is_disconnected():  # while it waited for its turn
        return Response(status_code=_CLIENT_HAS_GONE)
    draft = await run_in_threadpool(stack.draft, conversation, _sampling(body, stack), body.source)
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": CHAT_MODEL}
    if body.stream:
        return StreamingResponse(_events(draft, head, metrics), media_type="text/event-stream")
    async with aclosing(_pieces(draft, metrics)) as pieces:
        async for piece in pieces:
            if isinstance(piece, Reply):
                message = {"role": "assistant", "content": piece.completion.text}
                choice = {"index": 0, "message": message, "finish_reason": _finish_reason(piece)}
                return JSONResponse({**head, "object": "chat.completion", "choices": [choice], **_evidence(piece)})
            if await request.is_disconnected():
                break
    return Response(status_code=_CLIENT_HAS_GONE)


def _conversation(body: ChatBody, own_system_prompt: str) -> Conversation:
    turns = [each.model_dump() for each in body.messages if each.role in ("user", "assistant")]
    if not turns or turns[-1]["role"] != "user" or not turns[-1]["content"].strip():
        raise ApiError(400, "invalid_request", "messages: the last one must be the user's question.", "messages")
    question = turns.pop()["content"].strip()
    if len(question) > LONGEST_QUESTION:
        raise ApiError(413, "request_too_large", f"A question may have {LONGEST_QUESTION:,} characters.", "messages")
    while turns and turns[0]["role"] != "user":  # a greeting, which chat templates refuse
        turns.pop(0)
    system = "\n\n".join(each.content for each in body.messages if each.role in ("system", "developer"))
    return Conversation(question, system or own_system_prompt, turns)


def _sampling(body: ChatBody, stack: Stack) -> Sampling:
    asked = body.max_completion_tokens or body.max_tokens
    most = min(asked, LONGEST_ANSWER, stack.generator.value.context // 2) if asked else 0
    most = most or stack.project.settings.answering.max_new_tokens
    temperature = 0.0 if body.top_p == 0 else body.temperature or 0.0
    return Sampling(most, temperature, body.top_p or 1.0, body.seed, body.stop)


async def _pieces(draft: Draft, metrics: Metrics) -> AsyncGenerator[str | Reply, None]:
    """Yield the answer's pieces, an empty one while none comes, and at last the reply. Closing it stops the model."""
    loop, cancelled = asyncio.get_running_loop(), threading.Event()
    queue = asyncio.Queue[str | Reply | Exception]()

    def pass_on(piece: str | Reply | Exception) -> None:
        if cancelled.is_set():
            raise _Cancelled
        loop.call_soon_threadsafe(queue.put_nowait, piece)

    def write() -> None:
        try:
            pass_on(draft.finish(pass_on))
        except Exception as error:
            if not cancelled.is_set():
                pass_on(error)

    threading.Thread(target=write, daemon=True).start()
    outcome = "cancelled"
    try:
        while outcome == "cancelled":
            try:
                piece = await asyncio.wait_for(queue.get(), _SECONDS_BETWEEN_LOOKS)
            except TimeoutError:
                piece = ""
            if isinstance(piece, Exception):
                outcome = "failed"
                raise piece
            if isinstance(piece, Reply):
                outcome = _outcome(piece)
                metrics.tokens.labels("prompt").inc(piece.completion.prompt_tokens)
                metrics.tokens.labels("completion").inc(piece.completion.completion_tokens)
            yield piece
    finally:
        cancelled.set()
        metrics.answers.labels(outcome).inc()


async def _events(draft: Draft, head: dict[str, Any], metrics: Metrics) -> AsyncIterator[str]:
    """Yield the server-sent events. The last chunk has the reason for the end, the usage and the sources."""

    def chunk(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _event({**head, "object": "chat.completion.chunk", "choices": [choice], **more})

    yield chunk({"role": "assistant", "content": ""})
    try:
        async with aclosing(_pieces(draft, metrics)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Reply):
                    yield chunk({}, _finish_reason(piece), **_evidence(piece))
                elif piece:
                    yield chunk({"content": piece})
    except Exception as error:
        if not isinstance(error, TidemillError):
            log.exception("An answer failed.")
        yield _event(ApiError.of(error).body())
    yield "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.completion.cut_off else "stop"


def _outcome(reply: Reply) -> str:
    if reply.abstained:
        return "abstained"
    return "supported" if reply.support.citations and not reply.support.unsupported_numbers else "unsupported"


def _evidence(reply: Reply) -> dict[str, Any]:
    """Return OpenAI's `usage`, and all that `tidemill ask --json` has beside the question and the answer."""
    read, written = reply.completion.prompt_tokens, reply.completion.completion_tokens
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    own = {name: each for name, each in reply.as_json().items() if name not in ("question", "answer", "base_answer")}
    return {"usage": usage, **own}
