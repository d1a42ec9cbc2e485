"""Connections to the store file: any number of readers, and one writer at a time across all processes."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from threading import RLock

from goldlog.projections.errors import BadStore, GoldlogError, NotFound, Unavailable
from goldlog.service.storage.file_guard import FileGuard
from goldlog.service.storage.file_uri import format_file_uri
from goldlog.service.storage.schema import (
    MIGRATIONS,
    Migration,
    apply_migrations,
    create_invalid_store_error,
    create_temporary_tables,
    read_format_version,
)
from goldlog.service.storage.write_lock import LOCK_TIMEOUT_SECONDS, PRIVATE_FILE_MODE, acquire_write_lock

MAX_IDLE_READ_CONNECTIONS = 16
ABANDON_TIMEOUT_SECONDS = 2
"""The time that closing a replaced store waits for the write lock, and for readers."""


def is_open_store_file(path: Path) -> bool:
    """Return whether `path` is one of the files of an open store. Only SQLite may open such a file.

    Closing any descriptor of a file releases all of the process's POSIX locks on it. The next process to close the
    store would then assume that it is the last one, and delete the WAL file that this process still writes to.
    """
    return os.path.lexists(re.sub(r"(-wal|-shm|-lock|-gate)?$", "-shm", os.path.realpath(path), count=1))


class Database:
    """A pool of read-only connections and one write connection to the store at `path`, each opened on first use.

    Opening a connection applies the `migrations` that the file lacks. A reader skips them if the file cannot be
    written or `migrate_on_read` is false. `connection_factory` is the connection class.

    Once the file is deleted, moved or replaced, every operation raises `Unavailable` until `close` is called.
    """

    def __init__(
        self,
        path: Path | str,
        *,
        migrations: Sequence[Migration] = MIGRATIONS,
        migrate_on_read: bool = True,
        lock_timeout_seconds: float = LOCK_TIMEOUT_SECONDS,
        connection_factory: type[sqlite3.Connection] = sqlite3.Connection,
    ) -> None:
        self.path = Path(path)
        self._migrations = migrations
        self._migrate_on_read = migrate_on_read
        self._lock_timeout_seconds = lock_timeout_seconds
        self._connection_factory = connection_factory
        self._resolved_path = self.path.resolve()
        self._idle_readers: list[sqlite3.Connection] = []
        self._writer: sqlite3.Connection | None = None
        self._writer_lock = RLock()
        self._file_guard = FileGuard(self._resolved_path)
        self._is_replaced = False

    @contextmanager
    def acquire_read_connection(self, *, recheck_file: bool = True) -> Iterator[sqlite3.Connection]:
        """Yield a read-only connection from the pool. Each statement runs in its own transaction.

        `require_intact_file` runs before the block and, with `recheck_file`, after it.
        """
        self.require_intact_file()
        try:
            try:
                connection, is_reusable = self._idle_readers.pop(), True
            except IndexError:
                connection, is_reusable = self._open_reader()
            try:
                yield connection
            finally:
                if is_reusable and not self._is_replaced and len(self._idle_readers) < MAX_IDLE_READ_CONNECTIONS:
                    self._idle_readers.append(connection)
                else:
                    connection.close()
        except sqlite3.Error as error:
            raise self._translate_error(error) from error
        finally:
            if recheck_file or self._is_replaced:
                self.require_intact_file()

    @contextmanager
    def open_write_transaction(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield the write connection in a transaction that is durable when the block ends.

        With `create`, a missing or empty file becomes a new store.
        """
        with self._acquire_write_connection(create=create) as connection:
            connection.execute("BEGIN IMMEDIATE")
            try:
                self._file_guard.pin_wal_file()
                apply_migrations(connection, self.path, self._migrations)
                yield connection
                self._check_file()
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    def erase_deleted_content(self) -> None:
        """Remove every overwritten or deleted value from the store file and its WAL file, by rebuilding both.

        `secure_delete` does not suffice, since an earlier writer may have left copies of a row in unused page space.
        """
        with self._acquire_write_connection() as connection:
            connection.execute("PRAGMA temp_store = FILE")
            try:
                connection.execute("VACUUM")
            finally:
                connection.execute("PRAGMA temp_store = MEMORY")
            if not _truncate_wal(connection):
                raise Unavailable("busy", f"Another program holds a read transaction on {self.path}.")

    def require_intact_file(self) -> None:
        """Raise `Unavailable` if the store was deleted, moved or replaced after it was opened, and close it."""
        try:
            self._check_file()
        except Unavailable:
            if self._writer_lock.acquire(blocking=False):  # A writer that holds it calls this method when it finishes.
                try:
                    self._abandon_file()
                finally:
                    self._writer_lock.release()
            raise

    def write_snapshot(self, target_path: Path) -> None:
        """Write a consistent snapshot to the new file `target_path`, without blocking writers or migrating."""
        try:
            self._read_format_version()
            with closing(self._open_connection("ro")) as connection:
                connection.execute("VACUUM INTO ?", (str(target_path.absolute()),))
        except sqlite3.Error as error:
            raise self._translate_error(error) from error

    def is_store(self) -> bool:
        """Return whether the file is a store of any format version."""
        try:
            return self._read_format_version(allow_empty=True) > 0
        except BadStore as error:
            return error.code in ("needs_upgrade", "foreign_wal")
        except sqlite3.Error:
            return False

    def close(self) -> None:
        """Close all connections. The writer closes last and under the write lock, since that runs a checkpoint."""
        with self._writer_lock:
            with suppress(Unavailable):
                self.require_intact_file()
            self._close_readers()
            if self._writer:
                with self._acquire_write_lock() as lock_descriptor, self._file_guard.record_write(lock_descriptor):
                    self._file_guard.pin_written_content(self._writer)
                    self._writer.close()
                self._writer = None
            self._file_guard, self._is_replaced = FileGuard(self._resolved_path), False

    def _check_file(self) -> None:
        """Like `require_intact_file`, but leave the connections open."""
        if self._is_replaced or not self._file_guard.is_intact():
            self._is_replaced = True
            message = f"The store {self.path.name} was deleted, moved or replaced while it was open."
            raise Unavailable("store_replaced", f"{message} Restart the server, or connect again.")

    def _acquire_write_lock(self) -> AbstractContextManager[int]:
        return acquire_write_lock(self._resolved_path, self._lock_timeout_seconds)

    @contextmanager
    def _acquire_write_connection(self, *, create: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield the write connection under the write lock. Raise if the file is replaced before or in the block."""
        with self._writer_lock:
            try:
                if self._writer is None:
                    self._check_file()
                    if self._resolved_path.exists() or not create:
                        self._read_format_version(allow_empty=create)
                with self._acquire_write_lock() as lock_descriptor:
                    self._check_file()
                    if self._writer is None:
                        self._create_missing_file()
                    with self._file_guard.record_write(lock_descriptor):
                        self._writer = self._writer or self._open_writer()
                        try:
                            yield self._writer
                        finally:
                            self._file_guard.pin_written_content(self._writer)
            except sqlite3.Error as error:
                raise self._translate_error(error) from error
            finally:
                self.require_intact_file()

    def _create_missing_file(self) -> None:
        """Create an empty private file if there is no store. SQLite gives its mode to the WAL and index files."""
        if not self._resolved_path.exists():
            try:
                self._delete_wal_files()
                self._resolved_path.touch(PRIVATE_FILE_MODE, exist_ok=False)
            except OSError as error:
                raise BadStore("cannot_open", f"Cannot create {self.path}: {error.strerror}.") from None
        self._file_guard.pin_store_file()

    def _delete_wal_files(self) -> None:
        for suffix in ("-wal", "-shm"):
            Path(f"{self._resolved_path}{suffix}").unlink(missing_ok=True)

    def _close_readers(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle_readers.pop().close()

    def _abandon_file(self) -> None:
        """Close the connections to a replaced store, without writing to the file that now has its name.

        If the WAL file stayed behind, its writes are moved into the store that they belong to, wherever that now is.
        """
        self._close_readers()
        writer, self._writer = self._writer, None
        if writer is None:
            return
        writer.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
        with closing(writer), suppress(sqlite3.Error, OSError, GoldlogError):
            if self._file_guard.has_pinned_wal():
                with acquire_write_lock(self._resolved_path, ABANDON_TIMEOUT_SECONDS) as lock_descriptor:
                    writer.execute(f"PRAGMA busy_timeout = {ABANDON_TIMEOUT_SECONDS * 1_000}")
                    if self._file_guard.has_pinned_store():
                        self._file_guard.record_overwrite(lock_descriptor)
                    elif self._file_guard.has_pinned_wal() and _truncate_wal(writer):
                        self._delete_wal_files()

    def _open_connection(self, mode: str) -> sqlite3.Connection:
        uri = f"{format_file_uri(self._resolved_path)}?mode={mode}"
        return sqlite3.connect(
            uri, uri=True, isolation_level=None, check_same_thread=False, timeout=30, factory=self._connection_factory
        )

    def _read_format_version(self, *, allow_empty: bool = False) -> int:
        """Return the format version, changing nothing. A missing or empty file is 0 if `allow_empty`, else an error."""
        if self._resolved_path.is_dir():
            raise create_invalid_store_error(self.path)
        self._file_guard.pin_store_file()
        version = 0
        if self._resolved_path.exists():
            with closing(self._open_connection("ro")) as connection:
                version = read_format_version(connection, self.path, len(self._migrations))
        if not version and not allow_empty:
            hint = "Create one with `goldlog init NAME --rubric PRESET`, or try `goldlog demo`."
            raise NotFound("no_store", f"There is no store at {self.path}. {hint}")
        return version

    def _open_reader(self) -> tuple[sqlite3.Connection, bool]:
        """Return a connection, and whether it is reusable. Temporary tables would hide those of a later migration."""
        version = self._read_format_version()
        if version < len(self._migrations) and self._migrate_on_read and os.access(self._resolved_path, os.W_OK):
            # A separate instance, because another thread may be using this one's write connection.
            migrator = Database(self.path, migrations=self._migrations, lock_timeout_seconds=self._lock_timeout_seconds)
            with suppress(Unavailable, BadStore), closing(migrator), migrator.open_write_transaction():
                pass
            version = self._read_format_version()
        connection = self._open_connection("ro")
        connection.execute("PRAGMA cache_size = -8000")
        if missing_migrations := self._migrations[version:]:
            create_temporary_tables(connection, missing_migrations)
        return connection, not missing_migrations

    def _open_writer(self) -> sqlite3.Connection:
        connection = self._open_connection("rw")
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",
            "secure_delete = ON",
            "fullfsync = ON",  # On macOS, a plain fsync leaves data in the drive's cache.
            "journal_size_limit = 67108864",
            "cache_size = -32000",
            "temp_store = MEMORY",
        ):
            connection.execute(f"PRAGMA {pragma}")
        # The triggers guard the log against other programs, and take a third of an insert's time. This connection
        # appends with plain inserts, for which the unique index rejects a used position.
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_TRIGGER, False)
        return connection

    def _translate_error(self, error: sqlite3.Error) -> GoldlogError:
        error_name = getattr(error, "sqlite_errorname", "")
        if error_name == "SQLITE_NOTADB":
            return create_invalid_store_error(self.path)
        if error_name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            hint = "Earlier writes are safe. Free some space, then try again."
            return Unavailable("disk_full", f"The disk is full or failing ({error}). {hint}")
        if error_name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return Unavailable("busy", f"Another program holds a lock on {self.path}. Try again later.")
        if error_name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            hint = "Its directory must be writable; a copy made by `goldlog backup` opens anywhere."
            return BadStore("cannot_open", f"Cannot use {self.path}: {error}. {hint}")
        return BadStore("damaged", f"{self.path} cannot be read: {error}. `goldlog verify` finds the first damage.")


def _truncate_wal(connection: sqlite3.Connection) -> bool:
    """Move every write from the WAL file into the store, and empty the WAL file. Return False if a reader blocks it."""
    return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
