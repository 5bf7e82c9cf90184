"""The server's routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import resources
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Header, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import JSONResponse
from starlette.routing import Route

from tidemill.core.errors import Outage
from tidemill.engine.asking.stack import Stack
from tidemill.server import scoring
from tidemill.server.bodies import ChatBody, CorrectionBody, EmbeddingsBody, PageBody, RerankBody, SearchBody
from tidemill.server.chat import complete_chat
from tidemill.server.corrections import add_correction
from tidemill.server.errors import handle_errors
from tidemill.server.following import ROLES, Follower
from tidemill.server.guard import Guard
from tidemill.server.metrics import Metrics
from tidemill.server.pages import show_page

Json = dict[str, Any]
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}


def create_app(follower: Follower, key: str) -> FastAPI:
    """Return the app, which follows the project for as long as it runs. An empty `key` lets only this machine in."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with follower.following():
            yield

    app, metrics = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False), Metrics()
    _add_api(app, follower, metrics)
    _add_monitoring(app, follower, metrics)
    for path, (name, kind) in _FILES.items():
        _add_file(app, path, (resources.files(__package__) / "static" / name).read_bytes(), kind)
    handle_errors(app)
    metrics.routes = {route.path for route in app.routes if isinstance(route, Route)}
    app.add_middleware(Guard, key=key, concurrency=follower.project.settings.answering.concurrency, metrics=metrics)
    return app


def _add_api(app: FastAPI, follower: Follower, metrics: Metrics) -> None:
    def current_stack(tidemill_refresh: Annotated[bool, Header()] = False) -> Stack:
        """Return the one stack that serves the whole request. A header has the server look for changes first."""
        if tidemill_refresh:
            follower.load_changes()
            follower.list_source()
        return follower.stack

    current = Depends(current_stack)

    @app.post("/v1/chat/completions")
    async def chat(body: ChatBody, request: Request, stack: Annotated[Stack, current]) -> Response:
        return await complete_chat(stack, body, request, metrics)

    @app.post("/v1/search")
    def search(body: SearchBody, stack: Annotated[Stack, current]) -> Json:
        return stack.search_json(body.query, body.top, body.source)

    @app.post("/v1/embeddings")
    def embeddings(body: EmbeddingsBody, stack: Annotated[Stack, current]) -> Json:
        return scoring.embed(stack, body)

    @app.post("/v1/rerank")
    def rerank(body: RerankBody, stack: Annotated[Stack, current]) -> Json:
        return scoring.rerank(stack, body)

    @app.get("/v1/models")
    def models(stack: Annotated[Stack, current]) -> Json:
        return scoring.list_models(stack)

    @app.get("/v1/documents")
    def documents(stack: Annotated[Stack, current]) -> Json:
        indexed = stack.retriever.value.index.by_id
        return {"documents": sorted(name for id, name in stack.presence.names.items() if id in indexed)}

    @app.post("/v1/page")
    def page(body: PageBody, stack: Annotated[Stack, current]) -> Json:
        return show_page(stack, body)

    @app.post("/v1/corrections", status_code=201)
    def corrections(body: CorrectionBody, stack: Annotated[Stack, current]) -> Json:
        return add_correction(stack, body)


def _add_monitoring(app: FastAPI, follower: Follower, metrics: Metrics) -> None:
    """Neither route needs a key, so neither gives an error's text, which could name a document or a path."""

    def loaded() -> dict[str, str]:
        try:
            return follower.stack.loaded_names
        except Outage:
            return {}

    @app.get("/health")
    async def health() -> Response:
        parts, failed = loaded(), follower.failed
        ready = parts.keys() == set(ROLES)
        status = ("degraded" if failed else "ok") if ready else ("unavailable" if failed else "loading")
        return JSONResponse({"status": status, "stack": parts, "failed": failed}, 200 if ready else 503)

    @app.get("/metrics")
    async def prometheus() -> Response:
        metrics.parts.clear()
        for role, name in loaded().items():
            metrics.parts.labels(role, name).set(1)
        metrics.failed.set(len(follower.failed))
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_file(app: FastAPI, path: str, content: bytes, kind: str) -> None:
    @app.get(path)
    async def file() -> Response:
        return Response(content, media_type=kind)
