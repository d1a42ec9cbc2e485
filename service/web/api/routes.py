"""One route per operation. A route decodes the request, calls the store and encodes the response."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from litestar.handlers import HTTPRouteHandler
from litestar.types import ASGIApp, Receive, Scope, Send

from goldlog.projections.errors import Refused, TooLarge
from goldlog.service.application.registry import OPERATIONS
from goldlog.service.application.store import Store, adds_single_run, authorize_operation
from goldlog.service.application.writer import WriteRequest
from goldlog.service.commands.base import Upload
from goldlog.service.common import limits
from goldlog.service.common.access import Caller
from goldlog.service.common.temporary_files import open_spool_file
from goldlog.service.operations.http_mapping import build_route_path, decode_query_parameters
from goldlog.service.operations.numeric_ids import decode_operation
from goldlog.service.operations.write_mode import DEFAULT_WRITE_MODE, WriteMode
from goldlog.service.queries.base import Query
from goldlog.service.web.api.responses import encode_response
from goldlog.service.web.shared.requests import AnyRequest, TokenLookupBatcher, authenticate_bearer_token, get_header
from goldlog.service.web.shared.routing import Endpoint, create_route_handlers
from goldlog.service.web.shared.write_queue import WriteQueue

MIN_LARGE_BODY_BYTES = 16_384
"""A body of this size or more is decoded in a worker thread, so that it does not block the event loop."""
THREADS_PER_ROUTE = 4
"""Each route has its own thread pool, so that slow replays cannot starve fast reads."""
_DATASET_PARAMETER = "{dataset:str}"

type WriteSubmitter = Callable[[WriteRequest], Awaitable[Any]]
"""Queues a write, and returns its response once it is durable."""
type OperationHandler = Callable[[AnyRequest, Caller, str], Awaitable[ASGIApp]]
"""Responds to a request, given its authorized caller and its dataset name. The body has not been read."""


def create_operation_routes(store: Store, write_queue: WriteQueue) -> list[HTTPRouteHandler]:
    """Return the route handlers that serve each operation in `OPERATIONS`."""
    scoring_executor, tokens = ThreadPoolExecutor(1, "scoring"), TokenLookupBatcher(store)

    async def submit_write(request: WriteRequest) -> Any:
        response = await write_queue.submit_write(request)
        if adds_single_run(request.write, response):
            review_count = response.events["review_recorded"]
            scoring_executor.submit(store.score_latest_run, request.caller, request.dataset, review_count)
        return response

    def create_endpoint(operation_type: type[Any]) -> Endpoint:
        if issubclass(operation_type, Upload):
            handler = _create_upload_handler(store, submit_write, operation_type)
        elif operation_type.uses_post:
            handler = _create_post_handler(store, write_queue, submit_write, operation_type)
        else:
            handler = _create_get_handler(store, operation_type)

        def authorize_request(request: AnyRequest) -> Awaitable[ASGIApp]:
            caller, dataset = authenticate_bearer_token(tokens, request), request.path_params.get("dataset", "")
            authorize_operation(caller, dataset, operation_type)
            request.scope["state"]["operation_type"] = operation_type  # It decides the field names in messages.
            return handler(request, caller, dataset)

        path = build_route_path(operation_type, _DATASET_PARAMETER)
        return Endpoint("POST" if operation_type.uses_post else "GET", path, authorize_request)

    return create_route_handlers(map(create_endpoint, OPERATIONS))


def _create_get_handler(store: Store, query_type: type[Query[Any]]) -> OperationHandler:
    executor = ThreadPoolExecutor(THREADS_PER_ROUTE, query_type.route)

    async def handle_get(request: AnyRequest, caller: Caller, dataset: str) -> ASGIApp:
        query = decode_query_parameters(query_type, request.query_params.items())
        response_body = await asyncio.wrap_future(
            executor.submit(lambda: encode_response(request, store.execute_query(caller, dataset, query)))
        )
        return _create_json_response(200, response_body)

    return handle_get


def _create_post_handler(
    store: Store, write_queue: WriteQueue, submit_write: WriteSubmitter, operation_type: type[Any]
) -> OperationHandler:
    executor = ThreadPoolExecutor(THREADS_PER_ROUTE, operation_type.route)
    max_bytes = limits.MAX_BULK_BODY_BYTES if operation_type.route in limits.BULK_ROUTES else limits.MAX_BODY_BYTES
    is_query = issubclass(operation_type, Query)

    async def handle_post(request: AnyRequest, caller: Caller, dataset: str) -> ASGIApp:
        mode = DEFAULT_WRITE_MODE if is_query else _parse_write_mode(request)

        def prepare_write(body: bytes) -> WriteRequest:
            idempotency_key = get_header(request, b"idempotency-key")
            return store.prepare_write(caller, dataset, decode_operation(body, operation_type), idempotency_key, mode)

        def execute_query(body: bytes) -> Any:
            operation = decode_operation(body, operation_type)
            if mode.dry_run:
                return store.preview_write(caller, dataset, operation, mode)
            return store.execute_query(caller, dataset, operation)

        body_bytes = int(get_header(request, b"content-length") or limits.MAX_BODY_BYTES)
        if body_bytes < MIN_LARGE_BODY_BYTES and not (is_query or mode.dry_run or operation_type.is_unbounded):
            result = await submit_write(prepare_write(await _read_body(request, max_bytes)))
        elif body_bytes > max_bytes:
            raise _create_body_too_large_error(max_bytes)
        else:
            with write_queue.reserve_body_bytes(body_bytes):
                body = await _wait_for_upload(_read_body(request, max_bytes))
                if is_query or mode.dry_run:
                    result = await asyncio.wrap_future(executor.submit(execute_query, body))
                else:
                    result = await submit_write(await asyncio.wrap_future(executor.submit(prepare_write, body)))
        return _create_json_response(201, encode_response(request, result))

    return handle_post


def _create_upload_handler(
    store: Store, submit_write: WriteSubmitter, upload_type: type[Upload[Any]]
) -> OperationHandler:
    executor = ThreadPoolExecutor(THREADS_PER_ROUTE, upload_type.route)

    async def handle_upload(request: AnyRequest, caller: Caller, dataset: str) -> ASGIApp:
        idempotency_key, mode = get_header(request, b"idempotency-key"), _parse_write_mode(request)
        if (request.content_length or 0) > limits.MAX_UPLOAD_BYTES:
            raise _create_body_too_large_error(limits.MAX_UPLOAD_BYTES)
        with open_spool_file(store.database.path.resolve().parent) as spool_file:
            await _wait_for_upload(_copy_body(request, spool_file.write, limits.MAX_UPLOAD_BYTES))
            upload = upload_type(spool_file)
            if mode.dry_run:
                result = await asyncio.wrap_future(executor.submit(store.preview_write, caller, dataset, upload, mode))
            else:
                preparation = executor.submit(store.prepare_write, caller, dataset, upload, idempotency_key, mode)
                result = await submit_write(await asyncio.wrap_future(preparation))
        return _create_json_response(201, encode_response(request, result))

    return handle_upload


def _parse_write_mode(request: AnyRequest) -> WriteMode:
    """Decode the query string of a write. An unknown parameter is refused, so a misspelled dry run never writes."""
    if not request.scope["query_string"]:
        return DEFAULT_WRITE_MODE
    return decode_query_parameters(WriteMode, request.query_params.multi_items())


def _create_json_response(status: int, body: bytes) -> ASGIApp:
    """Return a response with the encoded JSON `body`. Building a Litestar `Response` costs more than a label does."""
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]

    async def send_response(_scope: Scope, _receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body, "more_body": False})

    return send_response


async def _read_body(request: AnyRequest, max_bytes: int) -> bytes:
    chunks: list[bytes] = []
    await _copy_body(request, chunks.append, max_bytes)
    return b"".join(chunks)


async def _copy_body(request: AnyRequest, write_chunk: Callable[[bytes], object], max_bytes: int) -> None:
    """Pass the body to `write_chunk`. Raise `TooLarge` above `max_bytes`, and `Refused` if the client disconnects."""
    byte_count = 0
    while (message := await request.receive())["type"] == "http.request":
        byte_count += len(message["body"])
        if byte_count > max_bytes:
            raise _create_body_too_large_error(max_bytes)
        write_chunk(message["body"])
        if not message.get("more_body"):
            return
    raise _create_incomplete_body_error()


async def _wait_for_upload[T](reading: Awaitable[T]) -> T:
    """Await `reading`, which reads a request body. Raise `Refused` after `limits.UPLOAD_TIMEOUT_SECONDS`."""
    try:
        return await asyncio.wait_for(reading, limits.UPLOAD_TIMEOUT_SECONDS)
    except TimeoutError:
        raise _create_incomplete_body_error() from None


def _create_incomplete_body_error() -> Refused:
    return Refused(
        "body_cut_short", "The request body is incomplete: the connection closed or timed out. Resend the request."
    )


def _create_body_too_large_error(max_bytes: int) -> TooLarge:
    return TooLarge(
        "body_too_large",
        f"The request body exceeds this route's limit of {max_bytes >> 20:,} MiB. Send a smaller body.",
    )
