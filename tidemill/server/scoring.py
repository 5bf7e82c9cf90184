"""The embedder and the reranker for other programs, in the forms of OpenAI, vLLM and Cohere."""

import base64
import uuid
from typing import Any

import numpy as np

from tidemill.answering import EMBEDDER
from tidemill.engine.asking.stack import Stack
from tidemill.server.bodies import EmbeddingsBody, RerankBody
from tidemill.server.client import CHAT_MODEL
from tidemill.server.errors import ApiError


def model_id(name: str) -> str:
    """Return the name of a part as the API gives it, such as `nvfp4_checkpoint-v3`."""
    return name.replace(" ", "-")


def list_models(stack: Stack) -> dict[str, Any]:
    """Return the chat model, and the embedder and the reranker where there are any."""
    names = [CHAT_MODEL, stack.retriever.name if stack.retriever.value.embedder else "", stack.reranker.name]
    created = int(stack.corpus.created.timestamp())
    models = [
        {"id": model_id(name), "object": "model", "created": created, "owned_by": "tidemill"} for name in names if name
    ]
    return {"object": "list", "data": models}


def embed(stack: Stack, body: EmbeddingsBody) -> dict[str, Any]:
    """Embed with the model that made the index. A client that names another version is refused, not given these."""
    embedder, name = stack.retriever.value.embedder, model_id(stack.retriever.name)
    if not embedder:
        raise ApiError(404, "model_not_found", "The index has no embedder. Run `tidemill build search_index`.", "model")
    if body.model != name and (body.model.startswith(f"{EMBEDDER}-") or "/" in body.model):
        raise ApiError(404, "model_not_found", f"The embedder is now `{name}`, and its vectors differ.", "model")
    vectors = embedder.embed(body.input_type, body.input).astype("<f4")
    if body.dimensions not in (None, vectors.shape[1]):
        raise ApiError(400, "invalid_request", f"dimensions: this embedder has {vectors.shape[1]}.", "dimensions")
    as_text = body.encoding_format == "base64"
    encoded = [base64.b64encode(each.tobytes()).decode() if as_text else each.tolist() for each in vectors]
    tokens = sum(len(embedder.tokenizer.encode(text)) for text in body.input)
    return {
        "object": "list",
        "model": name,
        "data": [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(encoded)],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def rerank(stack: Stack, body: RerankBody) -> dict[str, Any]:
    """Return the documents best first, each with a score from 0 to 1."""
    reranker = stack.reranker.value
    if not reranker:
        raise ApiError(404, "model_not_found", "There is no reranker. Run `tidemill build search_index`.", "model")
    logits = reranker.scores(body.query, body.documents).astype(float)
    scores = (1 + np.tanh(logits / 2)) / 2  # the logistic function, without overflow
    results = [
        {"index": int(at), "relevance_score": float(scores[at]), "document": {"text": body.documents[at]}}
        for at in np.argsort(-logits, kind="stable")[: body.top_n or None]
    ]
    usage = {"total_tokens": reranker.tokens(body.query, body.documents)}
    return {
        "id": f"rerank-{uuid.uuid4().hex}",
        "model": model_id(stack.reranker.name),
        "results": results,
        "usage": usage,
    }
