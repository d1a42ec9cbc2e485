"""Registers a table of endpoints with Litestar, as a few route handlers that each serve many paths.

Litestar matches the path and the method, and handles exceptions. Its other services would cost time for nothing: it
inspects the signature of each handler at start-up, and injects the parameters at each request.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Literal, NamedTuple

from litestar import Request, Response, route
from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp, Receive, Scope, Send

from goldlog.service.web.shared.requests import AnyRequest

type Method = Literal["GET", "POST"]
type EndpointHandler = Callable[[AnyRequest], Awaitable[ASGIApp]]


class Endpoint(NamedTuple):
    """`handler` responds to `method` at `path`, which is in Litestar's syntax and has only `str` parameters."""

    method: Method
    path: str
    handler: EndpointHandler


def create_route_handlers(endpoints: Iterable[Endpoint], max_body_bytes: int | None = None) -> list[HTTPRouteHandler]:
    """Return the route handlers that serve `endpoints`. `max_body_bytes` is the limit of `Request.body`."""
    handlers_by_path: defaultdict[str, dict[str, EndpointHandler]] = defaultdict(dict)
    for method, path, handler in endpoints:
        handlers_by_path[path.rstrip("/") or "/"][method] = handler
    handlers_by_template = {path.replace(":str}", "}"): handlers for path, handlers in handlers_by_path.items()}
    paths_by_methods: defaultdict[tuple[Any, ...], list[str]] = defaultdict(list)
    for path, handlers in handlers_by_path.items():
        paths_by_methods[tuple(sorted(handlers))].append(path)

    def add_dispatch_middleware(app: ASGIApp) -> ASGIApp:
        async def dispatch_request(scope: Scope, receive: Receive, send: Send) -> None:
            request: AnyRequest = Request(scope, receive, send)
            handler = handlers_by_template[scope["path_template"]].get(request.method)
            response = await handler(request) if handler else app
            await response(scope, receive, send)

        return dispatch_request

    async def list_allowed_methods(request: AnyRequest) -> Response[None]:
        """Respond to OPTIONS, the only method that the middleware passes on."""
        methods = sorted([*handlers_by_template[request.scope["path_template"]], "OPTIONS"])
        return Response(None, status_code=204, headers={"Allow": ", ".join(methods)}, media_type="text/plain")

    return [
        route(
            paths,
            http_method=[*methods, "OPTIONS"],
            middleware=[add_dispatch_middleware],
            request_max_body_size=max_body_bytes,
        )(list_allowed_methods)
        for methods, paths in paths_by_methods.items()
    ]
