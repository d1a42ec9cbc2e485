"""Writes that exceed what a unit of work holds in memory, and what they read from the log."""

from collections import Counter
from contextlib import closing

import pytest

from goldlog import Finding, Label, NotFound, RecordReview, Review
from goldlog.service.commands.batches import Batch, Import, ImportPart
from goldlog.service.commands.case_loader import INITIAL_LOADED_EVENTS
from goldlog.service.commands.cases import AddCase, Retire
from goldlog.service.commands.dataset_cache import DatasetCache
from goldlog.service.commands.imported_cases import CaseManifest, PutCase
from goldlog.service.commands.pending_events import MAX_UNSPOOLED_BYTES
from goldlog.service.commands.unit_of_work import UnitOfWork
from goldlog.service.common.access import Caller
from goldlog.service.storage.database import Database
from goldlog.service.storage.event_log import EventLog

CASE_IDS = [f"c{number}" for number in range(20)]


class CountingEventLog(EventLog):
    """An event log that counts the events that it reads, by case and type."""

    def __init__(self, connection, dataset):
        super().__init__(connection, dataset)
        self.read_counts = Counter()

    def read_events(self, case_id, max_position, *, revisions_only=False):
        return self._count_events(super().read_events(case_id, max_position, revisions_only=revisions_only))

    def read_later_events(self, case_id, after_position, max_position):
        return self._count_events(super().read_later_events(case_id, after_position, max_position))

    def _count_events(self, events):
        self.read_counts.update((event.case, event.type) for event in events if event.case)
        return events


def make_review(case_id, run, title="A claim", **fields):
    return RecordReview(case=case_id, run=run, review=Review(findings=(Finding(title=title),)), **fields)


def make_label(case_id, rationale, run="old"):
    return Label(case=case_id, run=run, finding="1", label="valid", rationale=rationale)


@pytest.fixture
def client(file_backend):
    client = file_backend.init_dataset()
    client.batch([AddCase(case=case_id) for case_id in CASE_IDS])
    client.batch([make_review(case_id, "old") for case_id in CASE_IDS])
    return client


@pytest.fixture
def log(file_backend, client):
    with closing(Database(file_backend.path)) as database, database.acquire_read_connection() as connection:
        yield CountingEventLog(connection, file_backend.dataset)


def apply_write(log, write):
    unit_of_work = UnitOfWork(DatasetCache(log), Caller("ana"))
    unit_of_work.apply_write(write)
    return unit_of_work


def test_manifest_reads_no_unlisted_case(client, log):
    client.batch([Retire(case="c1", rationale="Its repository is gone.")])

    unit_of_work = apply_write(
        log, Import(parts=[ImportPart(commands=[PutCase(case="c0"), CaseManifest(cases=("c0",))])])
    )

    (warning,) = unit_of_work.build_receipt(log.get_head()).warnings
    assert warning.endswith(f": {', '.join(CASE_IDS[2:])}.")
    assert {case_id for case_id, _ in log.read_counts} == {"c0"}


def test_reviews_of_new_run_read_no_stored_review(log):
    unit_of_work = apply_write(log, Batch([make_review(case_id, "new") for case_id in CASE_IDS]))

    assert len(unit_of_work.pending_events) == 1 + len(CASE_IDS)
    assert {event_type for _, event_type in log.read_counts} == {"case_described"}


def test_annotations_of_run_read_no_earlier_run(client, log):
    client.batch([make_label(case_id, "Checked.") for case_id in CASE_IDS])
    client.batch([make_review(case_id, "new") for case_id in CASE_IDS[:10]])
    commands = [make_review(case_id, "new") for case_id in CASE_IDS]

    unit_of_work = apply_write(log, Batch(commands + [make_label(case_id, "Checked.", "new") for case_id in CASE_IDS]))

    assert unit_of_work.pending_events.counts_by_type == {"review_recorded": 10, "finding_labeled": 20}
    assert log.read_counts == Counter(
        [(case_id, "case_described") for case_id in CASE_IDS]
        + [(case_id, "review_recorded") for case_id in CASE_IDS[:10]]
    )


def test_labels_on_runs_in_descending_order_fold_case_twice(client, log):
    runs = [f"r{number}" for number in range(30)]
    client.batch([make_review("c0", run) for run in runs])

    apply_write(log, Batch([make_label("c0", "Checked.", run) for run in reversed(runs)]))

    assert log.read_counts["c0", "case_described"] == 2


def test_label_on_unreviewed_case_names_earlier_runs(client, log):
    client.batch([make_review("c0", "new")])

    with pytest.raises(NotFound, match="old"):
        apply_write(log, make_label("c1", "Checked.", "new"))


def test_review_of_new_run_follows_stored_reviews(log):
    replacement = make_review("c0", "new", "Another claim", replace=True, rationale="Ran it again.")

    unit_of_work = apply_write(log, Batch([make_review("c0", "new"), replacement]))

    reviews = unit_of_work.get_case("c0").reviews
    assert [(run, event.body.attempt) for run, event in reviews.items()] == [("old", 1), ("new", 2)]


def test_spooled_events_are_read_back_and_committed_in_order(client, log):
    rationales = [f"{index} {'x' * 100_000}" for index in range(3 * MAX_UNSPOOLED_BYTES // 100_000)]
    batch = Batch([make_label(CASE_IDS[index % 2], rationale) for index, rationale in enumerate(rationales)])

    pending_events = apply_write(log, batch).pending_events
    receipt = client.submit(batch)

    assert [event.body.rationale for event in pending_events] == rationales
    assert [event.body.rationale for event in pending_events.read_case_events("c1")] == rationales[1::2]
    stored_events = log.read_stored_events(receipt.position - receipt.appended, receipt.position, receipt.appended)
    assert [event.decode_event().body for event in stored_events] == [event.body for event in pending_events]
    assert client.verify().position == receipt.position


@pytest.mark.slow
def test_write_that_keeps_returning_to_cases_stops_evicting_them(client, log):
    round_count = 2 * INITIAL_LOADED_EVENTS // len(CASE_IDS)
    client.batch([make_label(case_id, f"Round {index}.") for index in range(round_count) for case_id in CASE_IDS])

    apply_write(log, Batch([make_label(case_id, f"Again {index}.") for index in range(50) for case_id in CASE_IDS]))

    assert log.read_counts.total() < 4 * round_count * len(CASE_IDS)
