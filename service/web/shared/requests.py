"""The request type, its headers, and bearer token authentication."""

import asyncio
from typing import Any

from litestar import Request

from goldlog.projections.errors import Unauthorized
from goldlog.service.application.store import Store
from goldlog.service.common.access import Caller

AnyRequest = Request[Any, Any, Any]


class TokenLookupBatcher:
    """Looks up a token once for the requests that the event loop handles in one iteration. Use it only in that loop.

    Those requests were all received before the lookup, so a revocation or an expiry still applies to the next request.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._callers_by_token: dict[str, Caller] = {}

    def authenticate_token(self, token: str) -> Caller:
        """Like `Store.authenticate_token`."""
        if (caller := self._callers_by_token.get(token)) is None:
            caller = self._callers_by_token[token] = self._store.authenticate_token(token)
            # Callbacks run in order, so this one precedes the task of any request that is received later.
            asyncio.get_running_loop().call_soon(self._callers_by_token.clear)
        return caller


def get_header(request: AnyRequest, lowercase_name: bytes) -> str:
    """Return the first value of a header, or an empty string. `request.headers` would decode every header."""
    for name, value in request.scope["headers"]:
        if name == lowercase_name:
            return value.decode("latin-1")
    return ""


def authenticate_bearer_token(tokens: Store | TokenLookupBatcher, request: AnyRequest) -> Caller:
    """Return the caller for the `Authorization` header of `request`, and save its name for the request log.

    Cookies are never read here, so a browser session cannot authorize an API request.
    """
    scheme, _, token = get_header(request, b"authorization").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("no_token", "The request has no bearer token. Send `Authorization: Bearer TOKEN`.")
    caller = tokens.authenticate_token(token.strip())
    request.scope["state"]["actor"] = caller.name
    return caller
