"""The `sqlite` export format: one viewpoint as relational tables, for Datasette, pandas or SQL."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from tempfile import gettempdir

lazy from sqlite_utils import Database

from goldlog.cli.formats.base import ExportContext, Format
from goldlog.cli.formats.tabular.export_tables import TABLES, iter_table_batches
from goldlog.cli.formats.tabular.rows import ExportRow
from goldlog.projections.errors import Unavailable
from goldlog.service.common.distribution import require_full_package
from goldlog.service.common.temporary_files import create_temporary_directory

CHUNK_BYTES = 2**20


def write_database(context: ExportContext) -> Iterator[bytes]:
    """Build the database in a temporary directory, and yield the file in chunks of `CHUNK_BYTES`."""
    require_full_package("The format sqlite", "`Client.table` returns its tables.")
    with create_temporary_directory() as directory:
        path = directory / "export.db"
        try:
            with closing(Database(path)) as database:
                database.execute("PRAGMA synchronous = OFF")
                _create_tables(database)
                for table_name, rows in iter_table_batches(context, TABLES):
                    _insert_rows(database, table_name, rows)
                database.index_foreign_keys()
        except sqlite3.OperationalError as error:
            message = f"Cannot write the database in {gettempdir()}: {error}."
            raise Unavailable("disk_full", f"{message} Free disk space, or set TMPDIR to another directory.") from None
        with path.open("rb") as file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")


def _create_tables(database: Database) -> None:
    for table_name, (key_column_count, columns) in TABLES.items():
        foreign_keys = [
            (column, parent_table, column)
            for column, parent_table in (("case", "cases"), ("run", "runs"))
            if column in columns and table_name != parent_table
        ]
        database.create_table(
            table_name, dict(columns), pk=tuple(columns)[:key_column_count], foreign_keys=foreign_keys
        )


def _insert_rows(database: Database, table_name: str, rows: Iterable[ExportRow]) -> None:
    """Insert `rows`, which have every column in order. `Table.insert_all` would inspect each value in Python."""
    placeholders = ", ".join("?" * len(TABLES[table_name].columns))
    with database.atomic():
        sql = f"INSERT INTO {table_name} VALUES ({placeholders})"
        database.conn.executemany(sql, (tuple(row.values()) for row in rows))


SQLITE = Format("sqlite", "a viewpoint as related tables", writer=write_database, is_private=True)
