"""The uvicorn server process: listening socket, logging and graceful shutdown."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable
from typing import override

import uvicorn

from goldlog.projections.errors import Refused
from goldlog.service.application.store import Store
from goldlog.service.web.api.feed import EventStreamManager
from goldlog.service.web.app import create_app
from goldlog.service.web.pages.sessions import SessionManager
from goldlog.service.web.shared.http_protocol import CoalescingHttpProtocol
from goldlog.service.web.shared.telemetry import JsonLogHandler, add_telemetry_middleware

SHUTDOWN_TIMEOUT_SECONDS = 20
"""Time that open requests have to finish after SIGTERM. A commit in progress always finishes."""
KEEP_ALIVE_TIMEOUT_SECONDS = 130
"""Longer than a reverse proxy's idle timeout, so that the proxy closes an idle connection first."""
GIL_SWITCH_INTERVAL_SECONDS = 0.0002
"""sqlite3 releases the GIL per row, and waits this long to reacquire it from a CPU-bound thread (default: 5 ms)."""


class _StreamClosingServer(uvicorn.Server):
    """A server that closes its event streams at shutdown, since they never finish by themselves."""

    def __init__(self, config: uvicorn.Config, event_streams: EventStreamManager) -> None:
        super().__init__(config)
        self._event_streams = event_streams

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._event_streams.close()
        await super().shutdown(sockets)


def run_server(
    store: Store,
    sessions: SessionManager,
    host: str,
    port: int,
    max_queued_writes: int,
    on_ready: Callable[[int], None],
) -> None:
    """Serve `store` until SIGTERM or SIGINT. Call `on_ready` with the bound port once the socket is listening."""
    with store.database.acquire_read_connection():
        pass  # Reject a missing or invalid store file at startup instead of at the first request.
    app = create_app(store, sessions, max_queued_writes)
    gc.freeze()  # Modules and routes last as long as the process, so no collection needs to visit them.
    log_handler = JsonLogHandler()
    logging.getLogger().addHandler(log_handler)
    config = uvicorn.Config(
        add_telemetry_middleware(app, log_handler, app.state.metrics),
        interface="asgi3",
        http=CoalescingHttpProtocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_TIMEOUT_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = _StreamClosingServer(config, app.state.event_streams)
    # uvicorn re-raises the signal after shutdown, and the default handler would terminate the process.
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, server.handle_exit)
    sys.setswitchinterval(GIL_SWITCH_INTERVAL_SECONDS)
    with _create_listening_socket(host, port) as listener:
        bound_port = listener.getsockname()[1]
        log_handler.log_event("started", host=host, port=bound_port)
        on_ready(bound_port)
        server.run([listener])
    log_handler.log_event("stopped")


def _create_listening_socket(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise Refused(
            "cannot_listen", f"Cannot listen on {host}:{port}: {cause}. Try another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
