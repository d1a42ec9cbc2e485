"""uvicorn's HTTP protocol, changed to send the head and the body of a response in one system call."""

import asyncio
from typing import Any, cast, override

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class CoalescingHttpProtocol(HttpToolsProtocol):
    """Two writes would be two TCP segments, and would wake the client twice."""

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast("asyncio.Transport", _CoalescingTransport(transport)))


class _CoalescingTransport:
    """Holds a write until the next write, `close`, or the next iteration of the event loop."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._held_data = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held_data:
            self._flush_held_data(data)
        else:
            self._held_data = data
            self._loop.call_soon(self._flush_held_data)

    def close(self) -> None:
        self._flush_held_data()
        self._transport.close()

    def _flush_held_data(self, *later_data: bytes) -> None:
        held_data, self._held_data = self._held_data, b""
        if held_data and not self.is_closing():
            self._transport.writelines([held_data, *later_data])
