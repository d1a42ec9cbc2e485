"""A server that coalesces its writes still sends a write that no other follows."""

import socket

import pytest

from tests.support.processes import DATASET_ROUTE


def open_connection(server):
    host, port = server.url.removeprefix("http://").split(":")
    return socket.create_connection((host, int(port)), timeout=60)


@pytest.mark.parametrize("connection_header", ["keep-alive", "close"])
def test_response_without_body_is_sent(shared_server, connection_header):
    assert shared_server.http.head("/healthz", headers={"Connection": connection_header}).status_code == 200


def test_continue_is_sent_before_body_is_read(shared_server):
    head = (
        f"POST {DATASET_ROUTE}/labels HTTP/1.1\r\nHost: goldlog\r\nAuthorization: Bearer {shared_server.token}\r\n"
        "Content-Length: 2\r\nExpect: 100-continue\r\nConnection: close\r\n\r\n"
    )
    with open_connection(shared_server) as connection, connection.makefile("rb") as responses:
        connection.sendall(head.encode())
        assert responses.readline() == b"HTTP/1.1 100 Continue\r\n"
        connection.sendall(b"{}")

        assert responses.read().startswith(b"\r\nHTTP/1.1 422 ")
