"""A write that loads only part of a case records the same events as one that loads all of it."""

import sqlite3
from contextlib import closing

import pytest
from msgspec import structs

from goldlog import Finding, Review
from goldlog.projections.domain.events import RubricPublished
from goldlog.service.commands.dataset_cache import DatasetCache
from goldlog.service.commands.loaded_case import ALL_EVENTS
from goldlog.service.storage.event_log import MAX_POSITION, EventLog
from tests.support.backends import FileBackend
from tests.support.random_histories import PRESETS, RandomHistory


def record_random_history(path, seed):
    """Return the events of a random history whose clients often start with empty caches."""
    with FileBackend(path, "gold") as backend:
        history = RandomHistory(backend, seed)
        for run in ("second", "third", "fourth"):
            history.start_run(run)
            for _ in range(20):
                history.clients = [backend.create_client("ana"), backend.create_client("ben")]
                history.append_random_events(4)
        with closing(sqlite3.connect(path)) as connection:
            stored_events = EventLog(connection, "gold").read_stored_events(0, MAX_POSITION, MAX_POSITION)
    events = (structs.replace(event.decode_event(), recorded_at="") for event in stored_events)
    return [event.position if isinstance(event.body, RubricPublished) else event for event in events]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(PRESETS)))
def test_partly_loaded_cases_record_same_events(tmp_path, monkeypatch, seed):
    events = record_random_history(tmp_path / "partial.db", seed)
    load_case = DatasetCache.load_case
    monkeypatch.setattr(
        DatasetCache, "load_case", lambda cache, case_id, pending, _: load_case(cache, case_id, pending, ALL_EVENTS)
    )

    assert len(events) > 100
    assert events == record_random_history(tmp_path / "full.db", seed)


def test_ruling_on_later_run_removes_bug_that_earlier_run_added(file_backend):
    client, review = file_backend.init_dataset("golden"), Review(findings=(Finding(title="Leak", path="a.py", line=3),))
    client.add("c")
    client.review("c", review, run="old")
    client.label("c", 1, "valid", run="old", why="It leaks.")
    client.publish(set={"valid_becomes_bug": False}, why="The dataset is frozen.")
    client.review("c", review, run="new")
    assert len(client.sheet("c").facts.bugs) == 1

    file_backend.create_client("ben").label("c", 1, "invalid", run="new", ruling=True, why="The caller closes it.")

    assert client.sheet("c").facts.bugs == ()
