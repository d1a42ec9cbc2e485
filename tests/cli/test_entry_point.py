"""The `goldlog` program, whose imports are lazy, behaves like the code that the other tests import eagerly."""

import json
import re

import pytest

import goldlog
from tests.support.processes import ServerProcess, seed_store
from tests.surface.collector import (
    ACTOR,
    DATASET,
    SNAPSHOT_DIRECTORY,
    copy_fixture,
    fetch_openapi_document,
    fetch_sample_responses,
)
from tests.surface.samples import SAMPLE_REQUESTS


def read_snapshot(name):
    return json.loads((SNAPSHOT_DIRECTORY / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def fixture_server():
    with copy_fixture() as store_path:
        with goldlog.connect(store_path, actor="ana") as client:
            token = client.create_token(ACTOR, "admin").token
        with ServerProcess(store_path, token) as server:
            yield server


def test_server_process_returns_snapshot_of_each_query(fixture_server):
    document = fetch_openapi_document(fixture_server.http)

    responses = fetch_sample_responses(fixture_server.http, document, SAMPLE_REQUESTS)

    expected_responses = read_snapshot("query_responses")
    assert responses == {name: expected_responses[name] for name in responses}


def test_server_process_renders_each_page(fixture_server):
    paths = [path for path, methods in read_snapshot("page_routes").items() if "GET" in methods]

    statuses = {
        path: fixture_server.http.get(path.format(dataset=DATASET, name="base.css")).status_code for path in paths
    }

    assert {path: status for path, status in statuses.items() if status >= 500} == {}
    assert statuses["/d/{dataset}"] == 200


def test_server_starts_without_modules_that_it_does_not_need_yet(tmp_path, monkeypatch):
    token = seed_store(path := tmp_path / "goldlog.db")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")

    with ServerProcess(path, token) as server:
        server.http.get("/healthz").raise_for_status()

    import_log = server.log_path.read_text()
    packages = set(re.findall(r"\| +(\w+)", import_log))
    assert "litestar" in packages
    assert packages.isdisjoint({"httpx", "jinja2", "numpy", "pygments", "rich", "yaml"})
    assert "pages.views" not in import_log
