"""Request ids, one JSON log line per request, and Prometheus metrics.

A log line contains the route template, never the URL, a header, a body or an error message: any of those can contain
a secret or user text.
"""

import asyncio
import logging
import secrets
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from contextlib import suppress
from functools import cache
from itertools import count
from time import perf_counter
from typing import Any, BinaryIO, cast, override

import prometheus_client
import structlog
from litestar.enums import ScopeType
from litestar.types import ASGIApp, Receive, Scope, Send
from msgspec import json

from goldlog.service.common.timestamps import get_current_timestamp

LATENCY_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0)

type LogEntry = tuple[int, Mapping[str, object]]
"""The level and the fields of one log line."""


def _render_log_line(_logger: object, level: str, fields: MutableMapping[str, Any]) -> bytes:
    return json.encode({"time": get_current_timestamp(), "level": level, **fields})


class _DeferredFlushStream:
    """Standard error without the flush that structlog requests after each line."""

    def __init__(self) -> None:
        self.write, self.flush_lines = sys.stderr.buffer.write, sys.stderr.buffer.flush

    def flush(self) -> None:
        pass


class JsonLogHandler(logging.Handler):
    """Writes JSON lines to standard error. As a `logging` handler, it also formats other libraries' warnings."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._stream = _DeferredFlushStream()
        # `structlog.wrap_logger` would import the default configuration, and with it the rich console renderer.
        logger_type: Any = structlog.make_filtering_bound_logger(logging.INFO)
        self._logger = logger_type(structlog.BytesLogger(cast("BinaryIO", self._stream)), [_render_log_line], {})

    def log_event(self, event: str, level: int = logging.INFO, **fields: object) -> None:
        """Write one line."""
        self.log_events(event, [(level, fields)])

    def log_events(self, event: str, entries: Iterable[LogEntry]) -> None:
        """Write a line per entry, then flush. Ignore `OSError`, so that a full log disk does not fail a request."""
        with suppress(OSError):
            for level, fields in entries:
                self._logger.log(level, event, **fields)
            self._stream.flush_lines()

    @override
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {"logger": record.name, "request_id": getattr(record, "request_id", None)}
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            fields["error"] = type(error).__name__
            fields["trace"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        self.log_event(record.getMessage().strip(), record.levelno, **fields)


class ServerMetrics:
    """The Prometheus metrics of one application, in a registry of its own."""

    def __init__(self) -> None:
        # Without this, each label set of a counter or histogram exports an extra `_created` series.
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = prometheus_client.CollectorRegistry()
        self._registry.register(prometheus_client.PROCESS_COLLECTOR)
        request_counter = prometheus_client.Counter(
            "goldlog_requests", "Requests.", ("method", "route", "status", "code"), registry=self._registry
        )
        latency_histogram = prometheus_client.Histogram(
            "goldlog_request_seconds",
            "Request latency.",
            ("method", "route"),
            buckets=LATENCY_BUCKETS_SECONDS,
            registry=self._registry,
        )
        # `labels` validates and converts its arguments under a lock at each call.
        self._get_request_counter = cache(request_counter.labels)
        self._get_latency_histogram = cache(latency_histogram.labels)

    def add_gauge(self, name: str, description: str, get_value: Callable[[], float]) -> None:
        """Register a gauge that calls `get_value` at each scrape."""
        prometheus_client.Gauge(name, description, registry=self._registry).set_function(get_value)

    def record_request(self, method: str, route: str, status: int, error_code: str, duration_seconds: float) -> None:
        """Count one request. `route` is the route template, which bounds the number of series."""
        self._get_request_counter(method, route, status, error_code).inc()
        self._get_latency_histogram(method, route).observe(duration_seconds)

    def render_exposition(self) -> bytes:
        """Return every metric in the Prometheus text format."""
        return prometheus_client.generate_latest(self._registry)


def add_telemetry_middleware(app: ASGIApp, log_handler: JsonLogHandler, metrics: ServerMetrics) -> ASGIApp:
    """Wrap `app` to identify, log and measure each request, including those that match no route.

    The requests that finish in one iteration of the event loop are recorded together in the next, with one log write.
    """
    request_id_prefix, request_numbers = secrets.token_hex(4), count(1)
    finished_requests: list[tuple[Scope, int, float]] = []

    def record_finished_requests() -> None:
        requests = finished_requests.copy()
        finished_requests.clear()
        entries = [entry for request in requests if (entry := _record_request(*request, metrics))]
        log_handler.log_events("request", entries)

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            return await app(scope, receive, send)
        start_time, status = perf_counter(), 0
        request_id = scope["state"]["request_id"] = f"{request_id_prefix}-{next(request_numbers)}"

        async def send_with_request_id(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            await app(scope, receive, send_with_request_id)
        finally:
            if not finished_requests:
                asyncio.get_running_loop().call_soon(record_finished_requests)
            finished_requests.append((scope, status, perf_counter() - start_time))

    return handle_request


def _record_request(
    scope: Mapping[str, Any], status: int, duration_seconds: float, metrics: ServerMetrics
) -> LogEntry | None:
    """Update `metrics`, and return the log entry. A successful health check is counted but not logged."""
    request_state, method, route = scope["state"], scope["method"], scope.get("path_template", "")
    actor, error_code = request_state.get("actor"), request_state.get("code", "")
    metrics.record_request(method, route, status, error_code, duration_seconds)
    if route == "/healthz" and status == 200:
        return None
    return logging.ERROR if status >= 500 else logging.INFO, {
        "request_id": request_state["request_id"],
        "method": method,
        "route": route,
        "dataset": scope["path_params"].get("dataset", "")[:100] if actor else "",
        "actor": actor,
        "status": status,
        "code": error_code,
        "ms": round(duration_seconds * 1000, 2),
    }
