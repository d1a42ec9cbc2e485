"""The routes of the HTML pages and their static files."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from litestar import Response
from litestar.exceptions import NotFoundException
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp

from goldlog.projections.errors import GoldlogError, Unauthorized
from goldlog.service.application.store import Store
from goldlog.service.application.writer import WriteRequest
from goldlog.service.web.pages.assets import load_assets
from goldlog.service.web.pages.authentication import PageAuthenticator, find_csrf_error, parse_form
from goldlog.service.web.pages.context import PageContext
from goldlog.service.web.pages.dispatch import FormHandler, PageHandler, handle_get, handle_post
from goldlog.service.web.pages.forms import Form
from goldlog.service.web.pages.queue_leases import QueueLeaseManager
from goldlog.service.web.pages.responses import SECURITY_HEADERS, create_redirect, render_html
from goldlog.service.web.pages.sessions import SessionManager
from goldlog.service.web.shared.requests import AnyRequest
from goldlog.service.web.shared.routing import Endpoint, Method, create_route_handlers
from goldlog.service.web.shared.write_queue import WriteQueue
lazy from goldlog.service.web.pages.views import (
    adjudication,
    api_reference,
    audit,
    cases,
    comparison,
    grid,
    log,
    outcomes,
    overview,
    proposals,
    queue,
    queue_answers,
    replay,
    samples,
    suspects,
    why,
)

MAX_FORM_BYTES = 4_000_000
PAGE_THREAD_COUNT = 16
"""Pages have their own thread pool, so that a page that waits for its write does not block API reads."""

type RequestHandler = Callable[[AnyRequest, PageContext], Response[bytes]]


def create_page_routes(store: Store, write_queue: WriteQueue, sessions: SessionManager) -> list[HTTPRouteHandler]:
    """Return the handlers of every page. Only `/sign-in`, `/api` and `/static` are served without authentication."""
    authenticator, leases = PageAuthenticator(store, sessions), QueueLeaseManager()
    executor = ThreadPoolExecutor(PAGE_THREAD_COUNT, "page")
    # The lambdas defer the import of each view until its first request.
    page_handlers: dict[str, PageHandler] = {
        "": lambda context: overview.show_overview(context),
        "run": lambda context: overview.show_run(context),
        "outcomes": lambda context: outcomes.show_outcomes(context),
        "why": lambda context: why.show_why(context),
        "replay": lambda context: replay.show_replay(context),
        "queue": lambda context: queue.show_queue(leases, context),
        "audit": lambda context: audit.show_audit_trail(context),
        "proposals": lambda context: proposals.show_proposals(context),
        "proposal": lambda context: proposals.show_proposal(context),
        "suspects": lambda context: suspects.show_suspects(context),
        "cases": lambda context: cases.show_cases(context),
        "case": lambda context: cases.show_case(context),
        "adjudicate": lambda context: adjudication.show_adjudication_form(context),
        "log": lambda context: log.show_log(context),
        "event": lambda context: log.show_event(context),
        "compare": lambda context: comparison.show_comparison(context),
        "trend": lambda context: comparison.show_trend(context),
        "leaderboard": lambda context: comparison.show_leaderboard(context),
        "grid": lambda context: grid.show_grid(context),
    }
    form_handlers: dict[str, FormHandler] = {
        "replay": lambda context: replay.handle_replay_form(context),
        "queue": lambda context: queue_answers.handle_queue_form(leases, context),
        "audit": lambda context: audit.submit_audit(context),
        "event": lambda context: audit.submit_audit(context),
        "proposal": lambda context: proposals.submit_decision(context),
        "suspects": lambda context: suspects.submit_settlement(context),
        "run": lambda context: samples.submit_sample_draw(context),
        "adjudicate": lambda context: adjudication.handle_adjudication_form(context),
    }

    async def dispatch_request(request: AnyRequest, page_name: str, handler: RequestHandler) -> Response[bytes]:
        """Authenticate `request`, then call `handler` in a worker thread."""
        loop, is_post = asyncio.get_running_loop(), request.method == "POST"

        def commit_write(write_request: WriteRequest) -> Any:
            return asyncio.run_coroutine_threadsafe(write_queue.submit_write(write_request), loop).result()

        def call_handler(body: bytes) -> Response[bytes]:
            form = parse_form(request, body) if is_post else Form()
            try:
                session, caller = authenticator.authenticate_request(request)
            except Unauthorized as error:
                return authenticator.reject_request(request, error, form)
            dataset, parameters = request.path_params.get("dataset", ""), _get_query_parameters(request)
            context = PageContext(
                store, commit_write, session, caller, dataset, page_name, parameters, is_post, form=form
            )
            if is_post:
                context.error = find_csrf_error(request, form, session, caller)
            try:
                return handler(request, context)
            except GoldlogError as error:
                return render_html("error", error, context=context)

        return await loop.run_in_executor(executor, call_handler, await request.body() if is_post else b"")

    def create_endpoint(method: Method, path: str, page_name: str, handler: RequestHandler) -> Endpoint:
        async def handle_request(request: AnyRequest) -> ASGIApp:
            response = await dispatch_request(request, page_name, handler)
            return response.to_asgi_response(None, request)

        return Endpoint(method, path, handle_request)

    async def sign_in(request: AnyRequest) -> ASGIApp:
        response = await asyncio.to_thread(authenticator.sign_in, request, await request.body())
        return response.to_asgi_response(None, request)

    def sign_out(request: AnyRequest, context: PageContext) -> Response[bytes]:
        if context.error:
            return render_html("error", context.error, context=context)
        return authenticator.sign_out(request)

    dataset_path = "/d/{dataset:str}/"
    endpoints = [
        _create_public_endpoint("/api", _render_api_reference),
        _create_public_endpoint("/static/{name:str}", _get_asset),
        _create_public_endpoint("/sign-in", authenticator.render_sign_in),
        Endpoint("POST", "/sign-in", sign_in),
        create_endpoint("POST", "/sign-out", "", sign_out),
        create_endpoint("GET", "/", "", _render_home),
    ]
    for name, page_handler in page_handlers.items():
        endpoints.append(create_endpoint("GET", dataset_path + name, name, _ignore_request(handle_get, page_handler)))
        if form_handler := form_handlers.get(name):
            handler = _ignore_request(handle_post, form_handler, page_handler)
            endpoints.append(create_endpoint("POST", dataset_path + name, name, handler))
    return create_route_handlers(endpoints, MAX_FORM_BYTES)


def _create_public_endpoint(path: str, handler: Callable[[AnyRequest], Response[bytes]]) -> Endpoint:
    """Return the endpoint for GET `path`, which calls `handler` in a worker thread without authentication."""

    async def handle_request(request: AnyRequest) -> ASGIApp:
        response = await asyncio.to_thread(handler, request)
        return response.to_asgi_response(None, request)

    return Endpoint("GET", path, handle_request)


def _render_api_reference(_request: AnyRequest) -> Response[bytes]:
    return render_html("api_reference", reference=api_reference.build_api_reference())


def _get_asset(request: AnyRequest) -> Response[bytes]:
    if (asset := load_assets().get(request.path_params["name"])) is None:
        raise NotFoundException
    headers = SECURITY_HEADERS | {"Cache-Control": "max-age=31536000, immutable"}
    return Response(asset.content, media_type=asset.media_type, headers=headers)


def _get_query_parameters(request: AnyRequest) -> dict[str, list[str]]:
    """Return the trimmed, non-empty values of each query parameter."""
    parameters: dict[str, list[str]] = {}
    for name, value in request.query_params.items():
        if value.strip():
            parameters.setdefault(name, []).append(value.strip())
    return parameters


def _render_home(_request: AnyRequest, context: PageContext) -> Response[bytes]:
    """List the caller's datasets, or redirect to the dataset if there is exactly one."""
    if len(context.datasets) == 1:
        return create_redirect(f"/d/{context.datasets[0].name}")
    return render_html("datasets", context=context)


def _ignore_request(handler: Callable[..., Response[bytes]], *arguments: object) -> RequestHandler:
    """Return a request handler that calls `handler` with `arguments` and the context."""
    return lambda _request, context: handler(*arguments, context)
