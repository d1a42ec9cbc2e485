"""The methods that each kind of path allows."""

import pytest

from tests.support.processes import DATASET_ROUTE


@pytest.mark.parametrize(
    ("path", "expected_methods"),
    [
        (f"{DATASET_ROUTE}/metrics", {"GET", "OPTIONS"}),
        (f"{DATASET_ROUTE}/batch", {"OPTIONS", "POST"}),
        (f"{DATASET_ROUTE}/labels", {"GET", "OPTIONS", "POST"}),
        ("/v1/datasets", {"GET", "OPTIONS", "POST"}),
        ("/d/gold/", {"GET", "OPTIONS"}),
        ("/d/gold/queue", {"GET", "OPTIONS", "POST"}),
    ],
)
def test_options_and_unsupported_method_list_allowed_methods(shared_server, path, expected_methods):
    responses = [shared_server.http.request(method, path) for method in ("OPTIONS", "DELETE")]

    assert [response.status_code for response in responses] == [204, 405]
    assert [set(response.headers["allow"].split(", ")) for response in responses] == [expected_methods] * 2
