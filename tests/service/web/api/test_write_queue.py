"""How the write queue groups writes into commits."""

import asyncio
from contextlib import closing
from sqlite3 import Connection

from goldlog import Label
from goldlog.service.application.store import Store
from goldlog.service.common.access import Caller
from goldlog.service.storage.database import Database
from goldlog.service.web.shared.write_queue import WriteQueue
from tests.support.processes import make_label_body, read_label_rationales, seed_store


def count_commits(path, write_counts):
    """Return the commits for one client per item of `write_counts`, which sends each write after the last response."""
    statements = []

    class TracedConnection(Connection):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.set_trace_callback(statements.append)

    async def run_client(write_queue, client_index, write_count):
        for write_index in range(write_count):
            label = Label(**make_label_body(f"Write {write_index} of client {client_index}."))
            await write_queue.submit_write(store.prepare_write(Caller("ana"), "gold", label))

    async def run_clients():
        write_queue = WriteQueue(store.writer)
        await asyncio.gather(*(run_client(write_queue, *client) for client in enumerate(write_counts)))
        await write_queue.close()

    seed_store(path)
    with closing(Store(Database(path, connection_factory=TracedConnection))) as store:
        asyncio.run(run_clients())
    assert len(read_label_rationales(path)) == sum(write_counts)
    return statements.count("COMMIT")


def test_clients_that_wait_for_responses_share_each_commit(tmp_path):
    assert count_commits(tmp_path / "goldlog.db", [20] * 8) == 21  # The very first write does not wait.


def test_write_commits_when_expected_writes_do_not_arrive(tmp_path):
    assert count_commits(tmp_path / "goldlog.db", [5, 1, 1]) == 5
