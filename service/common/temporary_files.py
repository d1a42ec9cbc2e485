"""Self-cleaning temporary directories, atomic file writes, and spool files for data that is too large for memory."""

import os
import shutil
import weakref
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedRandom
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp

lazy from filelock import FileLock

from goldlog.projections.errors import Refused, Unavailable

TEMPORARY_DIRECTORY_PREFIX = ".goldlog-tmp-"
SPOOL_READ_BYTES = 2**16
MAX_BUFFERED_BYTES = 2**20
"""The size of the latest records of a `RecordSpool` that stay in memory, so that a small one creates no file."""


@contextmanager
def create_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private, empty directory under `parent`, by default the system's, and remove it afterwards.

    The process holds a file lock meanwhile. If it is killed, the next call with that `parent` removes the directory.
    """
    root = Path(mkdtemp(prefix=TEMPORARY_DIRECTORY_PREFIX, dir=parent)).resolve()
    try:
        _remove_abandoned_directories(root.parent, root.stat().st_uid)
        with FileLock(root / "lock", thread_local=False):
            (directory := root / "files").mkdir()  # its existence shows that the lock has been acquired
            yield directory
    finally:
        _remove_tree(root)


def _remove_abandoned_directories(parent: Path, user_id: int) -> None:
    """Remove the temporary directories in `parent` that belong to `user_id` and that no process has locked."""
    for root in parent.glob(f"{TEMPORARY_DIRECTORY_PREFIX}*"):
        with suppress(OSError):  # includes the lock's timeout
            if not root.is_symlink() and root.stat().st_uid == user_id and (root / "files").exists():
                with FileLock(root / "lock", timeout=0):
                    pass
                _remove_tree(root)


def _remove_tree(root: Path) -> None:
    """Remove `root` as far as possible, including the read-only directories that build tools create."""
    shutil.rmtree(root, ignore_errors=True)
    for directory, subdirectory_names, _ in root.walk():
        for name in subdirectory_names:
            with suppress(OSError):
                (directory / name).chmod(0o700)
    shutil.rmtree(root, ignore_errors=True)


@contextmanager
def write_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path on the file system of `target`, and rename it to `target` if the block succeeds."""
    with create_temporary_directory(target.parent) as temporary_directory:
        yield (temporary_path := temporary_directory / "content")
        temporary_path.replace(target)


@contextmanager
def open_spool_file(directory: Path | None = None) -> Iterator[BufferedRandom]:
    """Yield an unnamed file in `directory`. No other process can open it by name, and a crash leaves no file."""
    with _translate_spool_errors(directory), TemporaryFile(dir=directory) as file:
        yield file


class RecordSpool:
    """An append-only list of byte strings, which overflows to an unnamed file in `directory`.

    The file is deleted when this object is garbage collected.
    """

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory
        self._file: BufferedRandom | None = None
        self._file_size = 0
        self._buffer = bytearray()
        """The records that follow those in the file."""
        self._offsets = array("q", [0])
        """The start of each record, and the end of the last."""

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[bytes]:
        offsets, index = self._offsets, 0
        while index < len(self):
            start = offsets[index]
            end_index = bisect_left(offsets, start + SPOOL_READ_BYTES, index + 1, len(self))
            chunk = self._read_range(start, offsets[end_index])
            yield from [chunk[left - start : right - start] for left, right in pairwise(offsets[index : end_index + 1])]
            index = end_index

    def iter_chunks(self, start_index: int = 0, end_index: int = -1) -> Iterator[bytes]:
        """Yield the concatenation of the records in that range, by default all, `SPOOL_READ_BYTES` at a time."""
        end = self._offsets[end_index]
        for start in range(self._offsets[start_index], end, SPOOL_READ_BYTES):
            yield self._read_range(start, min(start + SPOOL_READ_BYTES, end))

    def append_record(self, record: bytes) -> None:
        """Add `record` after the existing ones. Raise `Unavailable` if the disk is full."""
        self._buffer += record
        self._offsets.append(self._file_size + len(self._buffer))
        if len(self._buffer) > MAX_BUFFERED_BYTES:
            self._flush_buffer()

    def append_records(self, records: Sequence[bytes]) -> None:
        """Like `append_record`, for each of `records`."""
        self._offsets.extend(accumulate(map(len, records), initial=self._offsets.pop()))
        self._buffer += b"".join(records)
        if len(self._buffer) > MAX_BUFFERED_BYTES:
            self._flush_buffer()

    def read_record(self, index: int) -> bytes:
        return self._read_range(self._offsets[index], self._offsets[index + 1])

    def _flush_buffer(self) -> None:
        with _translate_spool_errors(self._directory):
            if self._file is None:
                self._file = TemporaryFile(dir=self._directory)  # noqa: SIM115
                weakref.finalize(self, self._file.raw.close)
            self._file.write(self._buffer)
            self._file.flush()
        self._file_size += len(self._buffer)
        self._buffer.clear()

    def _read_range(self, start: int, end: int) -> bytes:
        file_part = os.pread(self._file.fileno(), end - start, start) if self._file and start < self._file_size else b""
        return file_part + self._buffer[max(start - self._file_size, 0) : max(end - self._file_size, 0)]


@contextmanager
def _translate_spool_errors(directory: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = (
            f"Free disk space in {directory}." if directory else "Free disk space, or set TMPDIR to another directory."
        )
        raise Unavailable("disk_full", f"Cannot write a temporary file: {error.strerror}. {hint}") from None


@contextmanager
def translate_write_errors(target: Path) -> Iterator[None]:
    """Convert an `OSError` in the block to a `Refused` error that names `target`."""
    try:
        yield
    except OSError as error:
        raise Refused("cannot_write", f"Cannot write {target}: {error.strerror}.") from None
