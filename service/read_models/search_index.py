"""The full-text index of one dataset, in the projection file.

An FTS5 table of trigrams narrows a search to candidate documents. The caller decides which of them match, so the
result does not depend on the index. FTS5 does not detect every corruption, so each read verifies a checksum.
"""

import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import batched
from secrets import token_bytes

from msgspec import msgpack

from goldlog.projections.listings.search import SearchDocument
from goldlog.service.read_models.projection_file import ProjectionFile
from goldlog.service.storage.hash_chain import ChainHead

DOCUMENTS_PER_TRANSACTION = 100
"""Transactions are short, since readers of the file wait for each."""

_DOCUMENT_DECODER = msgpack.Decoder(SearchDocument)


class SearchIndex:
    """The documents of `dataset` at one head. Like `file`, it never raises.

    An update clears the head in its first transaction and sets it in its last, so an interrupted one is never read.
    """

    def __init__(self, file: ProjectionFile, dataset: str) -> None:
        self._file, self._dataset = file, dataset
        suffix = sha256(dataset.encode()).hexdigest()[:32]
        self._documents_table, self._trigrams_table = f"documents_{suffix}", f"trigrams_{suffix}"

    def find_candidates(self, terms: Sequence[str]) -> tuple[ChainHead, dict[str, SearchDocument]] | None:
        """Return the head, and by case ID each document that has every trigram of `terms`. None without an index."""
        trigrams = {term[index : index + 3] for term in terms for index in range(len(term) - 2)}
        expression = " ".join('"' + trigram.replace('"', '""') + '"' for trigram in sorted(trigrams))
        sql = f"SELECT case_id, payload FROM {self._documents_table}"
        if trigrams:
            sql += f" WHERE id IN (SELECT rowid FROM {self._trigrams_table}(?))"
        with self._file.suppress_failures():
            with self._file.open_transaction("ro") as connection:
                if (encoded_head := self._read_state(connection)[0]) is None:
                    return None
                self._verify_checksum(connection, encoded_head)
                rows = connection.execute(sql, [expression] if trigrams else []).fetchall()
            documents = {case_id: _decode_document(payload) for case_id, payload in rows}
            return msgpack.decode(encoded_head, type=ChainHead), documents
        return None

    def save_documents(
        self, documents: Mapping[str, SearchDocument], head: ChainHead, base_head: ChainHead | None
    ) -> None:
        """Move the index from `base_head` to `head`, given the changed `documents`. None replaces the whole index.

        It stops if another process has moved or replaced the index.
        """
        writer_id = token_bytes(16)
        with self._file.suppress_failures():
            with self._file.open_transaction("rwc") as connection:
                if base_head is None:
                    self._create_tables(connection)
                elif self._read_state(connection)[0] == (encoded_head := msgpack.encode(base_head)):
                    self._verify_checksum(connection, encoded_head)
                else:
                    return
                connection.execute("REPLACE INTO search_indexes VALUES (?, NULL, ?, NULL)", (self._dataset, writer_id))
            for batch in batched(documents.items(), DOCUMENTS_PER_TRANSACTION, strict=False):
                with self._file.open_transaction("rw") as connection:
                    if self._read_state(connection)[1] != writer_id:
                        return
                    for case_id, document in batch:
                        self._replace_document(connection, case_id, document)
            with self._file.open_transaction("rw") as connection:
                sql = "UPDATE search_indexes SET head = ?, checksum = ? WHERE writer_id = ?"
                encoded_head = msgpack.encode(head)
                connection.execute(sql, (encoded_head, self._compute_checksum(connection, encoded_head), writer_id))

    def invalidate_index(self) -> None:
        """Make the next search rebuild the index."""
        with self._file.suppress_failures(), self._file.open_transaction("rw") as connection:
            connection.execute("DELETE FROM search_indexes WHERE dataset = ?", (self._dataset,))

    def _read_state(self, connection: sqlite3.Connection) -> tuple[bytes | None, bytes | None]:
        """Return the encoded head, and the id of the last update that started."""
        rows = connection.execute("SELECT head, writer_id FROM search_indexes WHERE dataset = ?", (self._dataset,))
        return next(rows, (None, None))

    def _compute_checksum(self, connection: sqlite3.Connection, encoded_head: bytes) -> int:
        """Return the CRC of everything that a search reads, except the payloads, which have their own."""
        checksum = zlib.crc32(encoded_head)
        for sql in (
            f"SELECT sql FROM sqlite_master WHERE name = '{self._trigrams_table}'",
            f"SELECT id, case_id FROM {self._documents_table} ORDER BY id",
            f"SELECT * FROM {self._trigrams_table}_data",
            f"SELECT * FROM {self._trigrams_table}_idx",
        ):
            for rows in batched(connection.execute(sql), 100, strict=False):
                checksum = zlib.crc32(msgpack.encode(rows), checksum)
        return checksum

    def _verify_checksum(self, connection: sqlite3.Connection, encoded_head: bytes) -> None:
        rows = connection.execute("SELECT checksum FROM search_indexes WHERE dataset = ?", (self._dataset,))
        if rows.fetchone() != (self._compute_checksum(connection, encoded_head),):
            raise sqlite3.DatabaseError(f"The search index of dataset {self._dataset} does not match its checksum.")

    def _create_tables(self, connection: sqlite3.Connection) -> None:
        documents, trigrams = self._documents_table, self._trigrams_table
        options = "content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1'"
        for statement in (
            f"DROP TABLE IF EXISTS {documents}",
            f"DROP TABLE IF EXISTS {trigrams}",
            f"CREATE TABLE {documents} (id INTEGER PRIMARY KEY, case_id TEXT NOT NULL UNIQUE, payload BLOB NOT NULL)",
            f"CREATE VIRTUAL TABLE {trigrams} USING fts5(text, {options})",
        ):
            connection.execute(statement)

    def _replace_document(self, connection: sqlite3.Connection, case_id: str, document: SearchDocument) -> None:
        documents, trigrams = self._documents_table, self._trigrams_table
        old_rows = connection.execute(f"DELETE FROM {documents} WHERE case_id = ? RETURNING id, payload", (case_id,))
        for row_id, payload in old_rows.fetchall():
            sql = f"INSERT INTO {trigrams} ({trigrams}, rowid, text) VALUES ('delete', ?, ?)"
            connection.execute(sql, (row_id, _decode_document(payload).text.casefold()))
        row = case_id, zlib.compress(msgpack.encode(document), level=1)
        row_id = connection.execute(f"INSERT INTO {documents} VALUES (NULL, ?, ?)", row).lastrowid
        connection.execute(f"INSERT INTO {trigrams} (rowid, text) VALUES (?, ?)", (row_id, document.text.casefold()))


def _decode_document(payload: bytes) -> SearchDocument:
    """Decompress `payload`, which also verifies its checksum."""
    return _DOCUMENT_DECODER.decode(zlib.decompress(payload))
