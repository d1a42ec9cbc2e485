"""The disposable SQLite file beside the store that keeps snapshots and search indexes between processes.

The file has no journal and is never synced. Its contents have checksums, and a file that fails any check is deleted.
"""

import os
import sqlite3
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, msgpack

from goldlog.projections.state.projector import CaseProjector
from goldlog.service.read_models.snapshots import Snapshot, decode_payload, encode_payload
from goldlog.service.storage.file_uri import format_file_uri
from goldlog.service.storage.hash_chain import ChainHead

MAX_PAYLOAD_BYTES = 256 * 2**20
"""The default limit on the total size of the snapshots. Above it, the least recently used are evicted."""
BUSY_TIMEOUT_SECONDS = 0.5
SECONDS_PER_DAY = 86_400

_SCHEMA = (
    """CREATE TABLE snapshots (
        id INTEGER PRIMARY KEY,
        key BLOB NOT NULL,
        slot INTEGER NOT NULL,
        dataset TEXT NOT NULL,
        head BLOB NOT NULL,
        checksum INTEGER NOT NULL,
        projector BLOB NOT NULL,
        payload BLOB NOT NULL,
        UNIQUE (key, slot)
    )""",
    # A separate table, because updating any column rewrites the whole row, including its payload.
    "CREATE TABLE last_use (snapshot_id INTEGER PRIMARY KEY, day INTEGER NOT NULL)",
    "CREATE TABLE search_indexes (dataset TEXT PRIMARY KEY, head BLOB, writer_id BLOB NOT NULL, checksum INTEGER)",
)
_EVICT_SNAPSHOTS = """DELETE FROM snapshots WHERE id IN (
    SELECT id FROM (
        SELECT id, sum(length(payload)) OVER (ORDER BY day DESC, id DESC) AS total_bytes
        FROM snapshots JOIN last_use ON id = snapshot_id
    ) WHERE total_bytes > ?
)"""
_LATEST_SLOT = 0
"""The slot of a projector's latest snapshot. The slot of an earlier one is its position."""


class SnapshotKey(Struct, frozen=True):
    """Identifies the snapshots of one projector on one dataset."""

    dataset: str
    projector: CaseProjector[Any]


class ProjectionFile:
    """The projection file of the store at `store_path`, as of `redaction_count` redactions. Thread-safe.

    No method raises: after any failure, a read finds nothing and a write has no effect.
    """

    def __init__(self, store_path: Path, redaction_count: int, max_payload_bytes: int = MAX_PAYLOAD_BYTES) -> None:
        self.path = get_projection_file_path(store_path)
        self._store_path = store_path
        self._redaction_count = redaction_count
        self._max_payload_bytes = max_payload_bytes

    def list_heads(self, key: SnapshotKey) -> list[ChainHead]:
        """Return the head of each snapshot of `key`."""
        with self.suppress_failures(), self.open_transaction("ro") as connection:
            rows = connection.execute("SELECT head FROM snapshots WHERE key = ?", (self._compute_digest(key),))
            return [msgpack.decode(head, type=ChainHead) for (head,) in rows]
        return []

    def list_keys(self, dataset: str) -> list[SnapshotKey]:
        """Return the key of each projector that has a snapshot of `dataset`."""
        with self.suppress_failures(), self.open_transaction("ro") as connection:
            rows = connection.execute("SELECT projector FROM snapshots WHERE dataset = ? GROUP BY key", (dataset,))
            return [SnapshotKey(dataset, decode_payload(projector)) for (projector,) in rows]
        return []

    def load_snapshot(self, key: SnapshotKey, head: ChainHead) -> Snapshot[Any] | None:
        """Return the snapshot of `key` at `head`, or None. Its last use is recorded at most once a day."""
        snapshot = None
        with self.suppress_failures():
            identity = self._compute_digest(key), msgpack.encode(head)
            with self.open_transaction("ro") as connection:
                sql = "SELECT id, day, checksum, payload FROM snapshots JOIN last_use ON id = snapshot_id"
                rows = connection.execute(f"{sql} WHERE key = ? AND head = ? LIMIT 1", identity).fetchall()
            for snapshot_id, day, checksum, payload in rows:
                if checksum != _compute_checksum(identity, payload):
                    raise sqlite3.DatabaseError(f"Snapshot {snapshot_id} does not match its checksum.")
                snapshot = Snapshot(head, decode_payload(payload))
                if day != _get_current_day():
                    with self.open_transaction("rw") as connection:
                        _record_use(connection, snapshot_id)
        return snapshot

    def save_snapshot(self, key: SnapshotKey, snapshot: Snapshot[Any], *, is_latest: bool) -> None:
        """Store `snapshot`. If `is_latest`, it replaces the previous latest snapshot of `key`."""
        with self.suppress_failures():
            digest, head = identity = self._compute_digest(key), msgpack.encode(snapshot.head)
            if len(payload := encode_payload(snapshot.results)) > self._max_payload_bytes:
                return
            slot, checksum = _LATEST_SLOT if is_latest else snapshot.head.position, _compute_checksum(identity, payload)
            row = (digest, slot, key.dataset, head, checksum, encode_payload(key.projector), payload)
            with self.open_transaction("rwc") as connection:
                sql = "REPLACE INTO snapshots VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
                _record_use(connection, connection.execute(sql, row).fetchone()[0])
                connection.execute(_EVICT_SNAPSHOTS, (self._max_payload_bytes,))
                connection.execute("DELETE FROM last_use WHERE snapshot_id NOT IN (SELECT id FROM snapshots)")

    def _create_file(self) -> None:
        """Create an empty file with the store's permissions. Raise `FileExistsError` if the path is in use."""
        store_status = self._store_path.stat()
        self.path.touch(mode=0o600, exist_ok=False)
        mode = stat.S_IMODE(store_status.st_mode)
        is_same_group = self.path.stat().st_gid == store_status.st_gid
        self.path.chmod((mode if is_same_group else mode & ~stat.S_IRWXG) | stat.S_IWUSR)

    @contextmanager
    def open_transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction, in the SQLite `mode` ro, rw or rwc. Use it within `suppress_failures`.

        Raise `DatabaseError` if the file has another fingerprint.
        """
        if mode == "rwc":
            mode = "rw"
            with suppress(FileExistsError):
                self._create_file()
        if not stat.S_ISREG(self.path.lstat().st_mode):
            raise sqlite3.DatabaseError(f"{self.path} is not a regular file.")
        expected_version = int.from_bytes(self._compute_fingerprint()[:4]) >> 1 | 1
        uri = f"{format_file_uri(self.path)}?mode={mode}"
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=BUSY_TIMEOUT_SECONDS)
        with closing(connection):
            if mode == "rw":
                connection.execute("PRAGMA journal_mode = MEMORY")
                connection.execute("PRAGMA synchronous = OFF")
            connection.execute("BEGIN IMMEDIATE" if mode == "rw" else "BEGIN")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version == 0 and mode == "rw":
                for statement in (*_SCHEMA, f"PRAGMA user_version = {expected_version}"):
                    connection.execute(statement)
            elif self.path.stat().st_size == 0:
                raise FileNotFoundError(f"{self.path} has no tables yet.")
            elif version != expected_version:
                raise sqlite3.DatabaseError(f"{self.path} was written by other code, or for another store.")
            yield connection
            connection.execute("COMMIT")

    @contextmanager
    def suppress_failures(self) -> Iterator[None]:
        """Suppress every exception. After a SQLite error other than a lock timeout, delete the file."""
        try:
            yield
        except sqlite3.Error as error:
            if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                with suppress(OSError):
                    delete_projection_file(self._store_path)
        except Exception:  # The file is a cache, so no failure of it may fail a query.
            return

    def _compute_fingerprint(self) -> bytes:
        """Hash everything other than the log that makes the file valid.

        The store's inode number rejects a file that was copied from elsewhere, such as one in a pull request.
        """
        store_status = self._store_path.stat()
        identity = (store_status.st_ino, store_status.st_mode, self._redaction_count)
        return sha256(_compute_source_digest() + repr(identity).encode()).digest()

    def _compute_digest(self, key: SnapshotKey) -> bytes:
        identity = (self._compute_fingerprint(), repr(type(key.projector)), key)
        return sha256(msgpack.encode(identity, order="deterministic")).digest()


def get_projection_file_path(store_path: Path) -> Path:
    return Path(f"{store_path.resolve()}-projections")


def delete_projection_file(store_path: Path) -> None:
    """Delete the projection file of `store_path`, if it exists. This is safe while other processes use it."""
    get_projection_file_path(store_path).unlink(missing_ok=True)


@cache
def _compute_source_digest() -> bytes:
    """Hash the code that computes and serializes results, so that an upgrade needs no migration."""
    digest, package_directory = sha256(f"{sys.version} {msgspec.__version__}".encode()), Path(__file__).parents[2]
    for package_name in ("projections", "service"):
        for directory, subdirectories, file_names in os.walk(package_directory / package_name):
            subdirectories[:] = sorted(set(subdirectories) - {"__pycache__", "rendering", "web"})
            for file_name in sorted(file_names):
                if file_name.endswith(".py"):
                    digest.update(Path(directory, file_name).read_bytes())
    return digest.digest()


def _compute_checksum(identity: tuple[bytes, bytes], payload: bytes) -> int:
    return zlib.crc32(payload, zlib.crc32(b"".join(identity)))


def _get_current_day() -> int:
    return int(time.time()) // SECONDS_PER_DAY


def _record_use(connection: sqlite3.Connection, snapshot_id: int) -> None:
    connection.execute("REPLACE INTO last_use VALUES (?, ?)", (snapshot_id, _get_current_day()))
