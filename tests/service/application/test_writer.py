"""The cost of a write, group commit, and writes that commit while a large one is being prepared."""

from contextlib import closing
from itertools import pairwise

import pytest

import goldlog
from goldlog.service.application.store import MAX_COMMANDS_UNDER_LOCK, Store
from goldlog.service.application.writer import WriteRequest
from goldlog.service.commands.batches import Batch, Import, ImportPart
from goldlog.service.commands.cases import AddCase
from goldlog.service.commands.imported_cases import PutCase
from goldlog.service.commands.samples import DrawSample
from goldlog.service.common.access import Caller
from goldlog.service.storage.database import Database
from tests.support.processes import make_label_body, seed_store

CALLER = Caller("ana")
DATASET = "gold"


@pytest.fixture
def store(tmp_path):
    seed_store(tmp_path / "goldlog.db")
    store = Store(tmp_path / "goldlog.db")
    yield store
    store.close()


def count_steps_for_100_new_cases(path, prefix):
    """Return the SQLite virtual machine steps, in tens, of importing 100 cases. Each row read takes a step or more."""
    store, steps = Store(path), []
    with store.database.open_write_transaction() as connection:
        connection.set_progress_handler(lambda: steps.append(1), 10)
    commands = [PutCase(case=f"{prefix}-{number}") for number in range(100)]
    assert store.submit_write(CALLER, DATASET, Import(parts=[ImportPart(commands=commands)])).appended == 100
    store.close()
    return len(steps)


@pytest.mark.slow
def test_import_cost_is_independent_of_store_size(store):
    small_store_steps = count_steps_for_100_new_cases(store.database.path, "small")
    store.submit_write(CALLER, DATASET, Batch([AddCase(case=f"old-{number}") for number in range(2_000)]))
    store.submit_write(
        CALLER, DATASET, Batch([goldlog.Label(**make_label_body(str(number))) for number in range(98_000)])
    )

    assert 100 < count_steps_for_100_new_cases(store.database.path, "large") < small_store_steps * 1.1


def test_grouped_writes_share_one_commit(store):
    statements = []
    with store.database.open_write_transaction() as connection:
        connection.set_trace_callback(statements.append)
        assert connection.execute("SELECT * FROM pragma_journal_mode, pragma_synchronous").fetchone() == ("wal", 2)
    statements.clear()

    receipts = store.writer.commit_writes(
        [WriteRequest(CALLER, DATASET, AddCase(case=f"c{number}")) for number in range(8)]
    )

    assert [receipt.appended for receipt in receipts] == [1] * 8
    assert statements.count("COMMIT") == 1


def test_rejected_write_leaves_no_event_and_others_in_its_group_commit(store):
    rejected_batch = Batch([AddCase(case="b"), goldlog.Label(**make_label_body("Checked.") | {"case": "unknown"})])
    writes = [AddCase(case="a"), rejected_batch, AddCase(case="c")]

    first, error, last = store.writer.commit_writes([WriteRequest(CALLER, DATASET, write) for write in writes])

    assert (error.code, last.position) == ("unknown_case", first.position + 1)
    assert store.submit_write(CALLER, DATASET, AddCase(case="b")).position == last.position + 1


def test_prepared_batch_is_appended_after_unrelated_write(store):
    request = store.prepare_write(
        CALLER, DATASET, Batch([AddCase(case=f"c{number}") for number in range(MAX_COMMANDS_UNDER_LOCK + 1)])
    )
    concurrent_receipt = store.submit_write(CALLER, DATASET, AddCase(case="unrelated"))

    (receipt,) = store.writer.commit_writes([request])

    with goldlog.connect(store.database.path, actor="ana") as client:
        assert client.verify().position == receipt.position == concurrent_receipt.position + MAX_COMMANDS_UNDER_LOCK + 1


def test_grouped_write_sees_events_that_others_in_its_group_append_outside_cache(store):
    large_batch = Batch([AddCase(case=f"c{number}") for number in range(MAX_COMMANDS_UNDER_LOCK + 1)])
    writes = [AddCase(case="a"), large_batch, AddCase(case="b"), DrawSample(run="r", cases=1), AddCase(case="c")]

    receipts = store.writer.commit_writes([store.prepare_write(CALLER, DATASET, write) for write in writes])

    assert all(earlier.position + later.appended == later.position for earlier, later in pairwise(receipts))
    with goldlog.connect(store.database.path, actor="ana") as client:
        assert client.verify().position == receipts[-1].position


def test_prepared_batch_is_handled_again_after_conflicting_write(store):
    request = store.prepare_write(
        CALLER, DATASET, Batch([AddCase(case=f"c{number}") for number in range(MAX_COMMANDS_UNDER_LOCK + 1)])
    )
    store.submit_write(CALLER, DATASET, AddCase(case="c7", description=goldlog.Description(title="Ben was first")))

    (error,) = store.writer.commit_writes([request])

    assert isinstance(error, goldlog.Conflict)
    assert (error.code, error.message.partition(":")[0]) == ("case_exists", "commands[7]")


def test_write_times_out_while_lock_is_held(store):
    database = Database(store.database.path, lock_timeout_seconds=0)

    with (
        closing(Store(database)) as blocked_store,
        store.database.open_write_transaction(),
        pytest.raises(goldlog.Unavailable, match="Timed out after 0 s") as error,
    ):
        blocked_store.submit_write(CALLER, DATASET, AddCase(case="new"))

    assert error.value.code == "busy"
