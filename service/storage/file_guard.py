"""Detects a store file that was deleted, moved or replaced while it was open, or apart from its WAL file.

SQLite finds the WAL file by name, and applies it to whichever file has the store's name. Each writer therefore keeps a
`FileRecord` in the lock file. It ties the WAL file to one store file, and distinguishes another process's checkpoint
from a copy onto the store. If another program changes the modification time, the file's content decides.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from msgspec import DecodeError, Struct, json

from goldlog.projections.errors import BadStore
from goldlog.service.storage.file_uri import format_file_uri

RECORD_SIZE_BYTES = 256
_CONTENT_QUERIES = (
    "PRAGMA schema_version",  # A backup has a higher one, and another page layout.
    "PRAGMA page_count",
    "SELECT (SELECT id || hash FROM events ORDER BY id DESC LIMIT 1), count(*), count(revoked_at) FROM tokens",
)


class FileRecord(Struct, frozen=True):
    """The store's files after the last write. An inode is 0 if there is no such file."""

    store_inode: int = 0
    wal_inode: int = 0
    modified_at_ns: int = 0
    is_writing: bool = False
    file_digest: str = ""
    """The content digest of the store file without its WAL file. `touch` does not change it."""
    written_digest: str = ""
    """The content digest with the WAL file. The store file has it after another program's checkpoint."""


class FileGuard:
    """Compares the files at `store_path` with the ones that were there when they were opened."""

    def __init__(self, store_path: Path) -> None:
        self._store_path = store_path
        self._store_file_name = os.fspath(store_path)
        self._wal_file_name = f"{store_path}-wal"
        """Strings, since converting a `Path` takes as long as the `stat` call, and each write makes several."""
        self._lock_path = Path(f"{store_path}-lock")
        self._store_inode = self._wal_inode = self._modified_at_ns = 0
        self._file_digest = self._written_digest = ""

    def pin_store_file(self) -> None:
        """Remember the store file, if it exists. Raise `BadStore` if the WAL file belongs to another store file."""
        if self._store_inode or not (store_stat := _try_stat(self._store_file_name)):
            return
        record, wal_stat = self._read_record(), _try_stat(self._wal_file_name)
        has_recorded_wal = wal_stat and wal_stat.st_size and wal_stat.st_ino == record.wal_inode
        if has_recorded_wal and store_stat.st_ino != record.store_inode:
            name = self._store_path.name
            raise BadStore(
                "foreign_wal",
                f"{self._store_path} was replaced, and {name}-wal has writes to the previous file, which "
                f"would corrupt this one. Stop every program that uses the store, and move {name}-wal and "
                f"{name}-shm away. If the store was not replaced, delete {name}-lock.",
            )
        self._modified_at_ns, self._store_inode = store_stat.st_mtime_ns, store_stat.st_ino
        self._file_digest = self._compute_file_digest()

    def pin_wal_file(self) -> None:
        """Remember the WAL file. Call this only with an open connection, which keeps SQLite from deleting it."""
        self._wal_inode = self._wal_inode or _get_inode(self._wal_file_name)

    def is_intact(self) -> bool:
        """Return whether the pinned files are at their paths, and the store file was not overwritten."""
        if not self._store_inode:
            return True
        store_stat = _try_stat(self._store_file_name)
        if not store_stat or store_stat.st_ino != self._store_inode:
            return False
        if self._wal_inode and not self.has_pinned_wal():
            return False
        return store_stat.st_mtime_ns == self._modified_at_ns or self._accept_modification()

    def has_pinned_store(self) -> bool:
        return _get_inode(self._store_file_name) == self._store_inode

    def has_pinned_wal(self) -> bool:
        return self._wal_inode != 0 and _get_inode(self._wal_file_name) == self._wal_inode

    @contextmanager
    def record_write(self, lock_descriptor: int) -> Iterator[None]:
        """Record that the block, which holds the write lock `lock_descriptor`, may modify the store file."""
        wal_inode = self._wal_inode or _get_inode(self._wal_file_name)
        _write_record(lock_descriptor, FileRecord(self._store_inode, wal_inode, is_writing=True))
        self._written_digest = ""
        try:
            yield
        finally:
            if (store_stat := _try_stat(self._store_file_name)) and store_stat.st_ino == self._store_inode:
                if store_stat.st_mtime_ns != self._modified_at_ns:
                    self._modified_at_ns, self._file_digest = store_stat.st_mtime_ns, self._compute_file_digest()
                file_state = (self._store_inode, _get_inode(self._wal_file_name), self._modified_at_ns)
                record = FileRecord(*file_state, file_digest=self._file_digest, written_digest=self._written_digest)
                _write_record(lock_descriptor, record)

    def pin_written_content(self, connection: sqlite3.Connection) -> None:
        """Remember the content that `connection` reads. Call this at the end of a `record_write` block."""
        self._written_digest = _compute_content_digest(connection)

    def record_overwrite(self, lock_descriptor: int) -> None:
        """Record that the WAL file does not belong to the present content of the store file."""
        _write_record(lock_descriptor, FileRecord(wal_inode=_get_inode(self._wal_file_name)))

    def _accept_modification(self) -> bool:
        """Return whether a writer caused the modification time, or the content is as a writer left it."""
        record, store_stat = self._read_record(), _try_stat(self._store_file_name)
        if record.is_writing or not store_stat:
            return record.is_writing
        if record.modified_at_ns == store_stat.st_mtime_ns:
            self._modified_at_ns, self._file_digest = record.modified_at_ns, record.file_digest
            return True
        digest = self._compute_file_digest()
        is_record_current = record.store_inode == self._store_inode and record.modified_at_ns >= self._modified_at_ns
        if digest in (record.file_digest if is_record_current else self._file_digest, record.written_digest):
            self._modified_at_ns, self._file_digest = store_stat.st_mtime_ns, digest
            return True
        return record != self._read_record()

    def _compute_file_digest(self) -> str:
        """Return the content digest of the store file alone. An immutable connection takes no lock and no WAL file."""
        uri = f"{format_file_uri(self._store_path)}?immutable=1&mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
            return _compute_content_digest(connection)
        return "unreadable"

    def _read_record(self) -> FileRecord:
        try:
            return json.decode(self._lock_path.read_bytes() or b"{}", type=FileRecord)
        except FileNotFoundError:
            return FileRecord()
        except OSError, DecodeError:  # The record is private to another user, or a writer is replacing it.
            return FileRecord(is_writing=True)


def _compute_content_digest(connection: sqlite3.Connection) -> str:
    """Return a digest that changes with each event and token. It covers the queries before the first that fails."""
    rows = []
    with suppress(sqlite3.Error):  # A new store has its tables only in the WAL file.
        for sql in _CONTENT_QUERIES:
            rows.append(connection.execute(sql).fetchall())
    return sha256(json.encode(rows)).hexdigest()[:16]


def _write_record(lock_descriptor: int, record: FileRecord) -> None:
    with suppress(OSError):  # On a full disk, the transaction reports the error.
        os.lseek(lock_descriptor, 0, os.SEEK_SET)
        os.write(lock_descriptor, json.encode(record).ljust(RECORD_SIZE_BYTES))


def _try_stat(file_name: str) -> os.stat_result | None:
    try:
        return os.stat(file_name)  # noqa: PTH116
    except OSError:
        return None


def _get_inode(file_name: str) -> int:
    return file_stat.st_ino if (file_stat := _try_stat(file_name)) else 0
