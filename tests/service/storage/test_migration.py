"""A format 1 store migrates in one transaction, and is readable where it cannot be migrated."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import goldlog
from goldlog.service.storage.database import Database
from goldlog.service.storage.event_log import MAX_POSITION, EventLog
from goldlog.service.storage.proposals import read_proposals
from goldlog.service.storage.schema import MIGRATIONS
from tests.fixtures.stores import FIXTURE_DIRECTORY

MIGRATE_AND_KILL = """
import os, signal, sqlite3, sys
from goldlog.service.storage.database import Database

class KilledConnection(sqlite3.Connection):
    def execute(self, sql, *parameters):
        if sql.startswith(sys.argv[1]):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().execute(sql, *parameters)

with Database("goldlog.db", connection_factory=KilledConnection).open_write_transaction():
    pass
"""


def read_store(path="goldlog.db"):
    """Return the format version, the schema, and the rows of the format 1 tables."""
    queries = ["PRAGMA user_version", "SELECT sql FROM sqlite_master"]
    queries += [f"SELECT * FROM {table}" for table in ("events", "tokens", "receipts")]
    with closing(sqlite3.connect(path)) as connection:
        return [connection.execute(sql).fetchall() for sql in queries]


@pytest.fixture
def format_1_content():
    shutil.copyfile(FIXTURE_DIRECTORY / "0.1.0.sqlite", "goldlog.db")
    return read_store()


def assert_migrates_unchanged(format_1_content):
    with goldlog.connect("goldlog.db", actor="cy") as client:
        client.verify()
    version, _, *rows = read_store()
    assert (version, rows) == ([(len(MIGRATIONS),)], format_1_content[2:])


def test_migration_keeps_every_row(format_1_content):
    assert_migrates_unchanged(format_1_content)


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["CREATE TRIGGER no_update", "COMMIT"])
def test_kill_during_migration_leaves_format_1_store(format_1_content, statement):
    process = subprocess.run([sys.executable, "-c", MIGRATE_AND_KILL, statement], check=False)

    assert process.returncode == -signal.SIGKILL
    assert read_store() == format_1_content
    assert_migrates_unchanged(format_1_content)


@pytest.mark.skipif(os.geteuid() == 0, reason="File modes do not restrict root.")
def test_read_only_format_1_store_is_read_without_migration(format_1_content):
    Path("goldlog.db").chmod(0o400)

    with goldlog.connect("goldlog.db", actor="cy") as client:
        assert client.verify().position == client.metrics("old").position == len(format_1_content[2])
    assert read_store() == format_1_content


def test_format_1_store_is_read_when_write_lock_cannot_be_created(format_1_content):
    Path("goldlog.db-gate").mkdir()

    with goldlog.connect("goldlog.db", actor="cy") as client:
        assert client.verify().position == client.metrics("old").position == len(format_1_content[2])
    assert read_store() == format_1_content


def test_dataset_events_of_unmigrated_store_are_read_without_scanning_log(format_1_content):
    statements = []
    with (
        closing(Database("goldlog.db", migrate_on_read=False)) as database,
        database.acquire_read_connection() as connection,
    ):
        connection.set_trace_callback(statements.append)
        EventLog(connection, "gold").read_events(None, MAX_POSITION)
        read_proposals(EventLog(connection, "gold"), MAX_POSITION)
        connection.set_trace_callback(None)
        plans = [connection.execute(f"EXPLAIN QUERY PLAN {statement}").fetchone()[-1] for statement in statements]

    assert len(plans) == 2
    assert all("events_by_case (dataset=? AND case_id=?" in plan for plan in plans)


def test_backup_of_format_1_store_keeps_format(format_1_content):
    with goldlog.connect("goldlog.db", actor="cy") as client:
        client.backup("backup.db")

    assert read_store("backup.db")[0] == read_store()[0] == [(1,)]
