"""The Litestar application factory, which registers every route."""

import shutil
from functools import cache
from typing import Self, override

from litestar import Litestar, Response, get, route
from litestar.datastructures import State
from litestar.events.emitter import BaseEventEmitterBackend
from msgspec import json

from goldlog.service.application.store import Store
from goldlog.service.common import limits
from goldlog.service.operations.http_mapping import Problem
from goldlog.service.web.api.feed import EventStreamManager
from goldlog.service.web.api.responses import create_problem_response
from goldlog.service.web.api.routes import create_operation_routes
from goldlog.service.web.pages.responses import render_problem_page
from goldlog.service.web.pages.router import create_page_routes
from goldlog.service.web.pages.sessions import SessionManager
from goldlog.service.web.shared.openapi import build_openapi_document
from goldlog.service.web.shared.requests import AnyRequest, authenticate_bearer_token
from goldlog.service.web.shared.telemetry import ServerMetrics
from goldlog.service.web.shared.write_queue import WriteQueue


class _DisabledEventEmitter(BaseEventEmitterBackend):
    """The application emits no Litestar events, and the default emitter would load anyio at start-up."""

    @override
    async def __aenter__(self) -> Self:
        return self

    @override
    async def __aexit__(self, *_: object) -> None:
        pass

    @override
    def emit(self, event_id: str, *args: object, **kwargs: object) -> None:
        raise NotImplementedError(f"Cannot emit {event_id!r}: Litestar events are disabled.")


def create_app(
    store: Store, sessions: SessionManager | None = None, max_queued_writes: int = limits.MAX_QUEUED_WRITES
) -> Litestar:
    """Create the application for `store`. Its `state` exposes `event_streams` and `metrics` to the server process."""
    sessions = sessions or SessionManager(store)
    write_queue = WriteQueue(store.writer, max_queued_writes)
    event_streams = EventStreamManager(store)
    store_path = store.database.path.resolve()
    metrics = ServerMetrics()
    metrics.add_gauge("goldlog_writes_waiting", "Writes in the queue.", lambda: write_queue.queued_count)
    metrics.add_gauge("goldlog_feeds_open", "Open change feeds.", lambda: event_streams.open_count)
    metrics.add_gauge("goldlog_store_bytes", "Size of the store file.", lambda: store_path.stat().st_size)
    metrics.add_gauge(
        "goldlog_disk_free_bytes",
        "Free space on the file system of the store.",
        lambda: shutil.disk_usage(store_path.parent).free,
    )
    encode_openapi_document = cache(lambda: json.encode(build_openapi_document()))

    @route("/healthz", http_method=["GET", "HEAD"])
    async def get_health() -> dict[str, str]:
        store.database.require_intact_file()
        return {"status": "ok"}

    @get("/schema/openapi.json", sync_to_thread=True)
    def get_openapi_document() -> Response[bytes]:
        return Response(encode_openapi_document(), media_type="application/json")

    @get("/metrics")
    async def get_metrics(request: AnyRequest) -> Response[bytes]:
        authenticate_bearer_token(store, request)
        return Response(metrics.render_exposition(), media_type="text/plain; version=0.0.4")

    return Litestar(
        [
            get_health,
            get_openapi_document,
            get_metrics,
            event_streams.create_route(),
            *create_operation_routes(store, write_queue),
            *create_page_routes(store, write_queue, sessions),
        ],
        exception_handlers={Exception: _create_error_response},
        on_shutdown=[write_queue.close, sessions.close, store.close],
        state=State({"event_streams": event_streams, "metrics": metrics}),
        event_emitter_backend=_DisabledEventEmitter,
        openapi_config=None,
        logging_config=None,
    )


def _create_error_response(request: AnyRequest, error: Exception) -> Response[bytes]:
    """Return `error` as a page if a browser navigated to a URL outside the API, else as a problem document."""
    response = create_problem_response(request, error)
    if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/v1/"):
        return render_problem_page(json.decode(response.content, type=Problem))
    return response
