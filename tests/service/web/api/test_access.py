"""Authentication, roles and dataset limits of API tokens."""

import asyncio
import sqlite3
from contextlib import closing

import httpx
import pytest

import goldlog
from goldlog.service.application.registry import OPERATIONS
from goldlog.service.application.store import Store
from goldlog.service.common.access import ROLES
from goldlog.service.operations.http_mapping import build_route_path
from goldlog.service.web.app import create_app
from goldlog.service.web.shared.requests import TokenLookupBatcher
from tests.support.processes import DATASET_ROUTE, make_label_body, seed_store

DOCUMENTED_POST_ROUTES_BY_ROLE = {
    "runner": "batch claim-judgments imports judgments reviews runs",
    "labeler": "claim-labels labels retractions scores",
    "adjudicator": (
        "adjudications cases descriptions overturns reaffirmations reclassifications retirements tags upholds"
    ),
    "admin": "datasets logs revocations rubrics tokens",
}


def send_invalid_request(server, operation, token, dataset="gold"):
    """Send a request that changes nothing, and returns 422 if `token` is authorized for `operation`."""
    method, path = "POST" if operation.uses_post else "GET", build_route_path(operation, dataset)
    return server.http.request(method, f"{path}?no=1", content=b"[]", headers=make_bearer_header(token))


def make_bearer_header(token):
    return {"Authorization": f"Bearer {token}"}


def test_post_routes_require_documented_roles():
    actual_roles = {operation.route: operation.role for operation in OPERATIONS if operation.uses_post}
    documented_roles = {
        route: role for role, routes in DOCUMENTED_POST_ROUTES_BY_ROLE.items() for route in routes.split()
    }

    assert documented_roles.items() <= actual_roles.items()
    assert "reader" not in actual_roles.values()


@pytest.mark.parametrize("role", ROLES)
def test_routes_allow_required_role_and_higher(shared_server, admin_client, role):
    token = admin_client.create_token(role, role).token

    statuses = {
        operation.__name__: send_invalid_request(shared_server, operation, token).status_code
        for operation in OPERATIONS
    }

    allowed_roles = ROLES[: ROLES.index(role) + 1]
    assert statuses == {operation.__name__: 422 if operation.role in allowed_roles else 403 for operation in OPERATIONS}


def test_only_public_routes_respond_without_valid_token(shared_server):
    public_paths = set()
    for route in create_app(Store(shared_server.path)).routes:
        path = route.path_format.format_map(dict.fromkeys(route.path_parameters, "gold"))
        for method in route.methods - {"OPTIONS"}:
            status = shared_server.http.request(method, path, headers=make_bearer_header("wrong")).status_code
            assert status == 401 or not path.startswith(("/v1", "/metrics")), path
            if status < 300:
                public_paths.add(path)

    assert (
        {"/healthz", "/schema/openapi.json"} <= public_paths <= {"/healthz", "/schema/openapi.json", "/sign-in", "/api"}
    )


def test_session_cookie_does_not_authorize_api_write(shared_server):
    with httpx.Client(base_url=shared_server.url, trust_env=False) as browser:
        browser.post("/sign-in", data={"token": shared_server.token})
        page_response, write_response = (
            browser.get("/", follow_redirects=True),
            browser.post(f"{DATASET_ROUTE}/labels", json=make_label_body("x")),
        )

    assert page_response.status_code == 200 and page_response.url.path != "/sign-in"
    assert (write_response.status_code, write_response.headers["www-authenticate"]) == (401, "Bearer")


def test_batch_rejects_command_above_caller_role(shared_server, admin_client):
    runner_token = admin_client.create_token("ci", "runner").token
    body = {"commands": [{"command": "label", **make_label_body("Requires the labeler role.")}]}
    end_position = admin_client.tags().position

    response = shared_server.http.post(f"{DATASET_ROUTE}/batch", json=body, headers=make_bearer_header(runner_token))

    assert (response.status_code, response.json()["code"]) == (403, "role_too_low")
    assert admin_client.tags().position == end_position


def test_running_server_applies_token_creation_and_revocation(shared_server):
    with goldlog.connect(shared_server.path, actor="root") as local_client:
        created = local_client.create_token("lee", "labeler", kind="model")
        with shared_server.create_client(created.token) as labeler_client:
            position = labeler_client.label("1", "1", "invalid", run="r", why="By Lee.").position
            (event,) = labeler_client.events(after=position - 1)
            local_client.revoke_token(created.info.id)
            with pytest.raises(goldlog.Unauthorized, match="revoked"):
                labeler_client.cases()

    assert (event.actor, event.actor_kind, event.proved) == ("lee", "model", True)


def test_expired_token_is_rejected(shared_server, admin_client):
    created = admin_client.create_token("temp", "reader", expires="2999-01-01")
    before = shared_server.http.get("/v1/whoami", headers=make_bearer_header(created.token))
    with closing(sqlite3.connect(shared_server.path)) as connection, connection:
        connection.execute("UPDATE tokens SET expires_at = created_at WHERE id = ?", (created.info.id,))

    after = shared_server.http.get("/v1/whoami", headers=make_bearer_header(created.token))

    assert (before.status_code, after.status_code, after.json()["code"]) == (200, 401, "token_expired")


def test_token_secret_is_not_stored_and_retry_returns_token_id(shared_server):
    request = {"json": {"name": "once", "role": "reader"}, "headers": {"Idempotency-Key": "make-once"}}

    first_response, repeated_response = (shared_server.http.post("/v1/tokens", **request) for _ in range(2))

    assert (repeated_response.status_code, repeated_response.json()["details"]) == (
        409,
        {"id": first_response.json()["info"]["id"]},
    )
    stored_bytes = b"".join(path.read_bytes() for path in shared_server.path.parent.glob("goldlog.db*"))
    assert b"make-once" in stored_bytes and first_response.json()["token"].encode() not in stored_bytes


def test_dataset_limited_token_cannot_discover_other_datasets(shared_server, admin_client):
    limited_token = admin_client.create_token("guest", "admin", datasets=["not-made-yet"]).token
    get, post = shared_server.http.get, shared_server.http.post

    responses = [
        *(
            get(path, headers=make_bearer_header(limited_token))
            for path in ("/v1/datasets", "/v1/tokens", "/v1/whoami")
        ),
        *(
            get(f"/v1/datasets/not-made-yet/{route}", headers=make_bearer_header(limited_token))
            for route in ("cases", "events", "feed")
        ),
        post("/v1/datasets/not-made-yet/labels", json=make_label_body("x"), headers=make_bearer_header(limited_token)),
        post("/v1/revocations", json={"token": "nobody"}, headers=make_bearer_header(limited_token)),
    ]

    assert [response.status_code for response in responses] == [200] * 3 + [404] * 5
    assert not [response.text for response in responses if "gold" in response.text.replace("goldlog", "")]
    for operation in (operation for operation in OPERATIONS if not operation.is_store_scoped):
        existing_response, missing_response = (
            send_invalid_request(shared_server, operation, limited_token, dataset) for dataset in ("gold", "absent")
        )
        assert (existing_response.status_code, existing_response.text) == (403, missing_response.text)
    assert get(f"{DATASET_ROUTE}/feed", headers=make_bearer_header(limited_token)).status_code == 403


def test_dataset_limited_admin_cannot_create_broader_token(shared_server, admin_client):
    with shared_server.create_client(
        admin_client.create_token("gus", "admin", datasets=["gold"]).token
    ) as limited_client:
        for datasets in ([], ["gold", "other"]):
            with pytest.raises(goldlog.Forbidden):
                limited_client.create_token("wider", "reader", datasets=datasets)


def test_token_lookup_is_shared_only_within_one_loop_iteration(tmp_path):
    token = seed_store(path := tmp_path / "goldlog.db")

    async def authenticate_token(tokens):
        return tokens.authenticate_token(token)

    async def authenticate_around_revocation(tokens):
        first_caller = tokens.authenticate_token(token)
        assert tokens.authenticate_token(token) is first_caller
        with goldlog.connect(path, actor="root") as client:
            client.revoke_token("ana")
        await asyncio.create_task(authenticate_token(tokens))  # The server starts a task for each request.

    with closing(Store(path)) as store, pytest.raises(goldlog.Unauthorized, match="revoked"):
        asyncio.run(authenticate_around_revocation(TokenLookupBatcher(store)))
