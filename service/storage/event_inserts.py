"""Inserts rows into the `events` table, while a second thread prepares the next statement."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import chain, compress

from goldlog.service.common.prefetching import iter_prefetched
from goldlog.service.storage.hash_chain import EventEnvelope

MAX_ROWS_PER_INSERT = 250
"""Rows share a statement, so that SQLite runs without the GIL for long enough to hash the next rows."""
MAX_BODY_CHARACTERS_PER_INSERT = 2**20
"""A statement takes no further row once its bodies reach this length, which bounds the memory of large diffs."""
ENVELOPE_COLUMNS = (
    "dataset, position, type, schema, case_id, actor, actor_kind, recorded_by, proved, imported, batch, recorded_at, "
    "source_at"
)
_COLUMN_COUNT = 15

type EventRow = tuple[*EventEnvelope, str, str]
"""The values of `ENVELOPE_COLUMNS`, then the body and the hash."""


def insert_event_rows(connection: sqlite3.Connection, rows: Iterable[EventRow]) -> None:
    """Insert `rows` in order. Iterating them must not use `connection`.

    SQLite releases the GIL for a whole statement, so a second thread computes the next rows meanwhile.
    """
    row_iterator = iter(rows)
    chunk, is_full = _read_chunk(row_iterator)
    if is_full:
        later_chunks = iter(lambda: _read_chunk(row_iterator)[0], [])
        with closing(iter_prefetched(map(_build_insert, chain([chunk], later_chunks)))) as inserts:
            for sql, parameters in inserts:
                connection.execute(sql, parameters)
    elif chunk:  # There is no second statement to prepare.
        connection.execute(*_build_insert(chunk))


def _read_chunk(rows: Iterator[EventRow]) -> tuple[list[EventRow], bool]:
    """Return the next rows for one statement, and whether they reached a size limit. If not, `rows` is exhausted."""
    chunk, body_length = [], 0
    for row in rows:
        chunk.append(row)
        body_length += len(row[-2])
        if len(chunk) == MAX_ROWS_PER_INSERT or body_length >= MAX_BODY_CHARACTERS_PER_INSERT:
            return chunk, True
    return chunk, False


def _build_insert(rows: Sequence[EventRow]) -> tuple[str, list[object]]:
    """Return the statement that inserts `rows`, and its parameters. A value that all rows share is bound once."""
    first_row, columns = rows[0], list(zip(*rows[1:], strict=True))
    is_varying = tuple([column.count(value) < len(column) for value, column in zip(first_row, columns, strict=False)])
    parameters = [*first_row, *chain.from_iterable(zip(*compress(columns, is_varying), strict=True))]
    return _build_insert_sql(len(rows), is_varying), parameters


@lru_cache
def _build_insert_sql(row_count: int, is_varying: tuple[bool, ...]) -> str:
    """Return the statement in which each later row reuses the first row's parameters, except where `is_varying`."""
    later_row = ", ".join("?" if varies else f"?{number}" for number, varies in enumerate(is_varying, 1))
    rows = [", ".join("?" * _COLUMN_COUNT), *[later_row] * (row_count - 1)]
    return f"INSERT INTO events ({ENVELOPE_COLUMNS}, body, hash) VALUES ({'), ('.join(rows)})"
