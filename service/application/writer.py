"""Group commit: writes that arrive together share one transaction, and a rejected write does not fail the others."""

import sqlite3
from collections.abc import Sequence
from hashlib import sha256
from threading import Lock
from typing import Any, cast

from msgspec import Struct, json

from goldlog.projections.errors import GoldlogError, TooLarge, Unavailable
from goldlog.service.commands.base import DatasetWrite, EventWrite, Write
from goldlog.service.commands.dataset_cache import DatasetCache
from goldlog.service.commands.proposing import Propose
from goldlog.service.commands.unit_of_work import MAX_LOADED_EVENTS, Clock, UnitOfWork
from goldlog.service.common import limits
from goldlog.service.common.access import Caller
from goldlog.service.common.serialization import encode_json
from goldlog.service.common.timestamps import get_current_timestamp
from goldlog.service.operations.base import Receipt, get_response_type
from goldlog.service.operations.write_mode import DEFAULT_WRITE_MODE, WriteMode
from goldlog.service.read_models.projection_file import delete_projection_file
from goldlog.service.storage import idempotency
from goldlog.service.storage.database import Database
from goldlog.service.storage.event_log import EventLog

MAX_CACHED_EVENTS = 120_000
"""The default for the approximate number of events in the case states that stay cached between writes."""
CASE_ACCESSES_PER_EVICTION = 500
"""The number of case accesses between evictions, each of which scans every cached case."""


class WriteRequest(Struct):
    """An authorized write that has not been committed."""

    caller: Caller
    dataset: str
    write: Write[Any]
    idempotency_key: str = ""
    mode: WriteMode = DEFAULT_WRITE_MODE
    request_digest: bytes = b""
    """The SHA-256 of the dataset, route and payload. Computed if `idempotency_key` is set."""
    prepared_unit_of_work: UnitOfWork | None = None
    """The result of handling a large write before acquiring the write lock."""

    def __post_init__(self) -> None:
        write = self.write
        if isinstance(write, EventWrite):
            command_count = write.command_count
            if command_count > (max_count := limits.MAX_COMMANDS_BY_ROUTE.get(write.route, command_count)):
                message = f"The request has {command_count:,} commands, and the limit is {max_count:,}. Split it."
                raise TooLarge("too_many_commands", message)
        if self.idempotency_key:
            limits.validate_idempotency_key(self.idempotency_key)
            payload = (self.dataset, write.route, write.get_idempotency_payload(), *[self.mode] * self.mode.propose)
            self.request_digest = sha256(encode_json(payload, "sorted")).digest()

    def apply_to(self, unit_of_work: UnitOfWork) -> None:
        """Record in `unit_of_work` the events of `write`, an `EventWrite`, or in that `mode` its proposal."""
        assert isinstance(self.write, EventWrite)
        mode = self.mode
        unit_of_work.apply_write(Propose(self.write, mode.rationale, mode.model) if mode.propose else self.write)

    def find_stored_response(self, connection: sqlite3.Connection) -> Any:
        """Return the response that is stored under `idempotency_key`, or None."""
        response_json = self.request_digest and idempotency.get_stored_response(
            connection, self.caller.name, self.idempotency_key, self.request_digest
        )
        if not response_json:
            return None
        return self.write.from_stored_response(json.decode(response_json, type=get_response_type(type(self.write))))

    def store_response(self, connection: sqlite3.Connection, response: Any, clock: Clock) -> None:
        """Store `response` under `idempotency_key`, if that is set."""
        if self.request_digest:
            response_json = json.encode(self.write.to_stored_response(response))
            idempotency.store_response(
                connection, self.caller.name, self.idempotency_key, self.request_digest, response_json, clock()
            )


class GroupCommitWriter:
    """Commits writes to `database`, and keeps one `DatasetCache` per dataset between them. It is thread-safe."""

    def __init__(
        self,
        database: Database,
        *,
        clock: Clock = get_current_timestamp,
        max_loaded_events: int = MAX_LOADED_EVENTS,
        max_cached_events: int = MAX_CACHED_EVENTS,
    ) -> None:
        self._database = database
        self._spool_directory = database.path.resolve().parent
        self._clock = clock
        self._max_loaded_events = max_loaded_events
        self._max_cached_events = max_cached_events
        self._caches: dict[str, DatasetCache] = {}
        self._current_datasets: set[str] = set()
        """The datasets whose cache has seen every event so far in the open transaction."""
        self._accesses_since_eviction = 0
        self._lock = Lock()

    def create_unit_of_work(self, cache: DatasetCache, caller: Caller) -> UnitOfWork:
        """Return a unit of work with this writer's clock and memory limit, which spools beside the store."""
        return UnitOfWork(
            cache,
            caller,
            clock=self._clock,
            max_loaded_events=self._max_loaded_events,
            spool_directory=self._spool_directory,
        )

    def commit_writes(self, write_requests: Sequence[WriteRequest]) -> list[Any]:
        """Return for each request its response, or the exception that rejected it. Raise if the transaction fails."""
        with self._lock:
            self._current_datasets.clear()
            try:
                creates_store = any(request.write.creates_store for request in write_requests)
                with self._database.open_write_transaction(create=creates_store) as connection:
                    results = [
                        self._commit_event_write(connection, request)
                        if isinstance(request.write, EventWrite)
                        else self._execute_in_savepoint(connection, request)
                        for request in write_requests
                    ]
            except BaseException:
                self._caches.clear()
                raise
            return [self._erase_if_required(*pair) for pair in zip(write_requests, results, strict=True)]

    def close(self) -> None:
        """Clear the caches, and close the database."""
        with self._lock:
            self._caches.clear()
            self._database.close()

    def _erase_if_required(self, request: WriteRequest, result: Any) -> Any:
        """Erase what the committed `request` overwrote, if it requires that. Return `result`, or the failure."""
        if isinstance(result, Exception) or request.mode.dry_run or not request.write.requires_erasure(result):
            return result
        self._caches.clear()
        delete_projection_file(self._database.path)
        try:
            self._database.erase_deleted_content()
        except GoldlogError as error:
            message = f"The redaction is recorded, but the text is still in the store's files: {error.message}"
            return Unavailable("erasure_incomplete", f"{message} Run `goldlog redact` again to erase it.")
        return result

    def _execute_in_savepoint(self, connection: sqlite3.Connection, request: WriteRequest) -> Any:
        """Return the response, or roll back and return the exception. A SQLite error aborts the whole transaction."""
        self._current_datasets.clear()
        connection.execute("SAVEPOINT write_request")
        try:
            if (result := request.find_stored_response(connection)) is None:
                if isinstance(write := request.write, DatasetWrite):
                    log = EventLog(connection, request.dataset)
                    result = write.execute_on_log(log, request.caller, self._clock())
                else:
                    result = write.execute_write(connection, request.caller, self._clock())
                request.store_response(connection, result, self._clock)
            if request.mode.dry_run:
                connection.execute("ROLLBACK TO write_request")
                result = request.write.to_dry_run_response(result, connection)
        except Exception as error:
            result = _to_rejection(error)
            connection.execute("ROLLBACK TO write_request")
        connection.execute("RELEASE write_request")
        return result

    def _commit_event_write(self, connection: sqlite3.Connection, request: WriteRequest) -> Receipt | Exception:
        """Append the events of `request` and return its receipt, or return the exception that rejects it.

        A rejection precedes the first insert, so there is no savepoint, whose journal SQLite would grow with each
        statement. A later failure is one of the disk, and aborts the whole transaction.
        """
        try:
            if stored_receipt := request.find_stored_response(connection):
                return cast("Receipt", stored_receipt)
        except GoldlogError as error:
            return error
        log, unit_of_work = EventLog(connection, request.dataset), request.prepared_unit_of_work
        if unit_of_work and (receipt := unit_of_work.try_commit_events(log)):
            self._current_datasets.discard(request.dataset)
        else:
            try:
                unit_of_work = self._handle_event_write(log, request)
            except Exception as error:
                return _to_rejection(error)
            receipt = unit_of_work.commit_events()
        request.store_response(connection, receipt, self._clock)
        return receipt

    def _handle_event_write(self, log: EventLog, request: WriteRequest) -> UnitOfWork:
        """Handle `request` under the lock, and return the unit of work with its pending events."""
        if (cache := self._caches.get(request.dataset)) is None:
            cache = self._caches[request.dataset] = DatasetCache(log)
        if request.dataset not in self._current_datasets:
            cache.evict_stale_entries()
            self._current_datasets.add(request.dataset)
        unit_of_work = self.create_unit_of_work(cache, request.caller)
        try:
            request.apply_to(unit_of_work)
        except BaseException:
            unit_of_work.discard_events()
            raise
        finally:
            self._evict_periodically(len(unit_of_work.accessed_case_ids))
        return unit_of_work

    def _evict_periodically(self, access_count: int) -> None:
        """Once per `CASE_ACCESSES_PER_EVICTION`, shrink each cache to an equal share of `max_cached_events`."""
        self._accesses_since_eviction += access_count
        if self._accesses_since_eviction >= CASE_ACCESSES_PER_EVICTION:
            self._accesses_since_eviction = 0
            for cache in self._caches.values():
                cache.evict_least_recently_used(self._max_cached_events // len(self._caches))


def _to_rejection(error: Exception) -> Exception:
    """Return the result of a write that raised `error`. Raise a SQLite error, which aborts the whole transaction."""
    if isinstance(error, sqlite3.Error):
        raise error
    return limits.create_nesting_error() if isinstance(error, RecursionError) else error
