"""Every query gives the same bytes, whatever the state of the projection file."""

from contextlib import closing

import pytest
from msgspec import convert, json

from goldlog import Bug, Description, Facts, Finding, GoldlogError, Location, Match, Review
from goldlog.service.application.registry import QUERIES
from goldlog.service.application.store import Store
from goldlog.service.common.access import Caller
from goldlog.service.operations.http_mapping import decode_query_parameters
from goldlog.service.read_models.engine import ProjectionEngine
from goldlog.service.read_models.projection_file import ProjectionFile, get_projection_file_path
from goldlog.service.storage.database import Database
from goldlog.service.storage.event_log import EventLog
from tests.support.random_histories import DIFF, PRESETS, RandomHistory
from tests.surface.samples import CASE, SAMPLE_REQUESTS

pytestmark = pytest.mark.slow

STEP_COUNT = 3
SAMPLE_VALUES = {"old": "early", "new": "late", CASE: "c0", "start": "12", "007": "fixed", "3": "1"}
"""The values in a random history that replace those of `SAMPLE_REQUESTS`."""


def start_history(backend, seed):
    """Return a random history, and the requests by query name that reach the parts that the samples do not."""
    history = RandomHistory(backend, seed)
    history.append_random_events(15)
    history.start_run("late")
    client, bug = history.client, Bug(summary="Fails.", condition="n = 0", locations=(Location("a.py", 2),))
    client.add("fixed", Description(title="Odd name", diff=DIFF), Facts(bugs=(bug,)), why="Looked.")
    for run in history.runs:
        client.review("fixed", Review(findings=(Finding(title="Fails.", path="a.py", line=2),)), run=run)
    client.submit(Match(case="fixed", run="early", finding="1", bug="1", verdict="same", model="m1", rationale="Read."))
    client.sample("early", cases=2)
    proposal = client.as_proposal().adjudicate("fixed", Facts(clean=True), why="Looked again.").proposal
    return history, {
        "GetCases": [{"search": "defect"}, {"search": "claim 2"}],
        "GetDimensions": [{"run": "old", "rubric": "river"}],
        "GetMetrics": [{"run": "old", "by": "bug.severity"}],
        "GetProposal": [{"id": proposal}],
        "GetQueue": [{"sample": True}, {"metric": "recall"}],
        "GetReplay": [{"set": "window=3"}, {"set": "severity_floor=critical"}],
    }


def build_queries(position, extra_requests):
    """Return a query for each request, pinned to `position` if it has a parameter for that."""
    queries = []
    for query_type in QUERIES:
        for sample in SAMPLE_REQUESTS[query_type.__name__] + extra_requests.get(query_type.__name__, []):
            if query_type.uses_post:
                queries.append(convert(replace_sample_values(sample), query_type))
            else:
                fields = query_type.__struct_encode_fields__
                parameters = {name: position for name in ("at", "to") if name in fields} | replace_sample_values(sample)
                queries.append(decode_query_parameters(query_type, [(k, str(v)) for k, v in parameters.items()]))
    return queries


def replace_sample_values(value):
    if isinstance(value, dict):
        return {name: replace_sample_values(item) for name, item in value.items()}
    return list(map(replace_sample_values, value)) if isinstance(value, list) else SAMPLE_VALUES.get(value, value)


def append_one_step(history):
    """Submit random commands until one is accepted, and return the new last position."""
    previous_position = history.client.tags().position
    while (position := history.append_random_events(1)) == previous_position:
        pass
    return position


def encode_responses(backend, queries):
    """Return each query's response or error as JSON, from a `Store` with empty memory caches."""
    responses = {}
    with closing(Store(backend.path)) as store:
        for query in queries:
            try:
                responses[repr(query)] = json.encode(store.execute_query(Caller("ana"), backend.dataset, query))
            except GoldlogError as error:
                responses[repr(query)] = json.encode([error.code, str(error)])
    return responses


def encode_responses_without_file(backend, queries, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GOLDLOG_PROJECTIONS", "off")
        return encode_responses(backend, queries)


def flip_random_bits(path, rng):
    """Damage few bytes or many. With few, most of the file stays readable, so more queries read from it."""
    content = bytearray(path.read_bytes())
    for index in rng.sample(range(len(content)), len(content) // rng.choice((500, 5_000, 50_000))):
        content[index] ^= 1 << rng.randrange(8)
    path.write_bytes(content)


@pytest.mark.parametrize("seed", range(len(PRESETS)))
def test_responses_are_byte_equal_in_every_file_state_after_each_step(file_backend, monkeypatch, seed):
    (history, extra_requests), path = start_history(file_backend, seed), get_projection_file_path(file_backend.path)
    past_queries = build_queries(history.append_random_events(10), extra_requests)
    encode_responses(file_backend, past_queries)

    for _ in range(STEP_COUNT):
        queries = build_queries(append_one_step(history), extra_requests)
        expected = encode_responses_without_file(file_backend, queries, monkeypatch)

        assert encode_responses(file_backend, queries) == expected, "behind"
        path.unlink()
        assert encode_responses(file_backend, queries) == expected, "absent"
        assert encode_responses(file_backend, queries) == expected, "current"
        past_expected = encode_responses_without_file(file_backend, past_queries, monkeypatch)
        assert encode_responses(file_backend, past_queries) == past_expected, "ahead"
        intact_content = path.read_bytes()
        flip_random_bits(path, history.rng)
        assert encode_responses(file_backend, queries) == expected, "corrupt"
        path.write_bytes(intact_content)


def test_requests_reach_every_query_without_error(file_backend):
    history, extra_requests = start_history(file_backend, 0)
    queries = build_queries(history.append_random_events(10), extra_requests)

    responses = encode_responses(file_backend, queries)

    assert {type(query) for query in queries if responses[repr(query)].startswith(b"{")} == set(QUERIES)


@pytest.mark.parametrize("seed", range(2))
def test_every_saved_snapshot_loads_and_equals_its_recomputation(file_backend, seed):
    history, extra_requests = start_history(file_backend, seed)
    encode_responses(file_backend, build_queries(history.append_random_events(40), extra_requests))
    file = ProjectionFile(file_backend.path, redaction_count=0)

    snapshots = {
        key: file.load_snapshot(key, head)
        for key in file.list_keys(file_backend.dataset)
        for head in file.list_heads(key)
    }

    assert len({type(key.projector) for key in snapshots}) > 10
    assert [key for key, snapshot in snapshots.items() if snapshot is None] == []
    with closing(Database(file_backend.path)) as database, database.acquire_read_connection() as connection:
        assert not ProjectionEngine(database).discard_incorrect_snapshots(EventLog(connection, file_backend.dataset))
