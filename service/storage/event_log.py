"""Reads and appends the events of one dataset."""

import sqlite3
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from heapq import merge
from typing import Any

from msgspec import DecodeError, Raw, json

from goldlog.projections.domain.events import EVENT_TYPE_NAMES, Event, EventBody
from goldlog.projections.domain.model import ActorKind
from goldlog.projections.errors import BadStore
from goldlog.projections.state.case import get_attack_target
from goldlog.service.common.limits import create_nesting_error, exceeds_nesting_limit
from goldlog.service.storage.event_inserts import ENVELOPE_COLUMNS, EventRow, insert_event_rows
from goldlog.service.storage.hash_chain import (
    EVENT_BODY_DECODERS,
    EVENT_SCHEMA_VERSION,
    ChainHead,
    StoredEvent,
    compute_event_hash,
    create_unsupported_event_error,
)

MAX_POSITION = 2**62
"""An upper bound on the positions of any log."""

# SQLite uses a partial or expression index only if the query repeats its definition exactly. The next two constants
# therefore copy the indexes `events_on_sheet` and `attacks` of migration 1, and are not derived from the event classes.
REVISION_INDEX_EVENT_TYPES = (
    "case_described",
    "case_adjudicated",
    "case_reclassified",
    "case_retired",
    "case_restored",
    "change_audited",
)
"""The types that a `revisions_only` read returns. Adding one requires a new index in a new migration."""
_ATTACK_TARGET = "json_extract(body, '$.description.attack.on')"

_EVENT_COLUMNS = (
    "position, actor, actor_kind, recorded_by, proved, imported, recorded_at, source_at, type, schema, body"
)
_REVISION_FILTER = f"type IN {REVISION_INDEX_EVENT_TYPES!r}"
_RANGE_FILTER = "dataset = ? AND position > ? AND position <= ?"
_CASE_FILTER = "dataset = ? AND case_id IS ? AND position <= ?"
_SELECT_CASE_EVENTS = (
    f"SELECT {_EVENT_COLUMNS} FROM events INDEXED BY events_by_case WHERE {_CASE_FILTER} ORDER BY position"
)
_SELECT_LATER_CASE_EVENTS = _SELECT_CASE_EVENTS.replace(" ORDER BY", " AND position > ? ORDER BY")
_SELECT_CASE_REVISIONS = (
    f"SELECT {_EVENT_COLUMNS} FROM events INDEXED BY events_on_sheet "
    f"WHERE {_CASE_FILTER} AND {_REVISION_FILTER} ORDER BY position"
)
_SELECT_SCORING_EVENTS = (
    "SELECT position, actor, actor_kind = 'model', type, schema, body FROM events INDEXED BY events_by_case "
    f"WHERE {_CASE_FILTER} AND type NOT IN ('dimension_scored', 'suspect_dismissed') ORDER BY position"
)
_DATASET_FILTER = "case_id IS NULL AND type NOT IN ('proposal_opened', 'changes_proposed', 'proposal_decided')"
"""The definition of the partial index `dataset_events`, which keeps proposals out of the dataset fold."""
_SELECT_ORIGINAL_DIGEST = (
    "SELECT original_digest FROM redacted_events WHERE dataset = events.dataset AND position = events.position"
)

_encode_body = json.Encoder().encode

EncodedEvent = tuple[str, str | None, str, ActorKind, str, bool, bool, str | None, bytes]
"""An event before it is appended: type, case, actor, actor_kind, recorded_by, proved, imported, source_at and body."""


class EventLog:
    """The log of `dataset`. Each read takes a `max_position`, so that concurrent writes cannot change its result."""

    def __init__(self, connection: sqlite3.Connection, dataset: str) -> None:
        self.connection = connection
        self.dataset = dataset

    def get_head(self, max_position: int = MAX_POSITION) -> ChainHead:
        """Return the head of the chain at `max_position`. Its position is 0 if there is no event."""
        sql = "SELECT position, hash, recorded_at FROM events WHERE dataset = ? AND position <= ?"
        rows = self._fetch_rows(f"{sql} ORDER BY position DESC LIMIT 1", max_position)
        return ChainHead(*rows[0]) if rows else ChainHead()

    def find_position_by_timestamp(self, timestamp: str, max_position: int) -> int:
        """Return the last position recorded at or before `timestamp`, or 0. `recorded_at` never decreases."""
        return bisect_right(
            range(1, max_position + 1), timestamp, key=lambda position: self.get_head(position).recorded_at
        )

    def read_events(
        self, case_id: str | None, max_position: int, *, revisions_only: bool = False
    ) -> list[Event[EventBody]]:
        """Return the events of `case_id` in position order. None selects those that `DatasetState` folds."""
        if case_id is None:
            return self.read_later_events(None, 0, max_position)
        sql = _SELECT_CASE_REVISIONS if revisions_only else _SELECT_CASE_EVENTS
        return self._decode_rows(case_id, self._fetch_rows(sql, case_id, max_position))

    def read_later_events(self, case_id: str | None, after_position: int, max_position: int) -> list[Event[EventBody]]:
        """Return those of `read_events` that come after `after_position`."""
        if case_id is None:  # Without the `+`, SQLite would scan the log of a store that lacks `dataset_events`.
            condition = f"{_DATASET_FILTER} AND +position > ? AND position <= ?"
            return self.select_events(None, condition, after_position, max_position)
        return self._decode_rows(
            case_id, self._fetch_rows(_SELECT_LATER_CASE_EVENTS, case_id, max_position, after_position)
        )

    def select_events(self, case_id: str | None, condition: str, *parameters: object) -> list[Event[EventBody]]:
        """Return in position order the events that meet the SQL `condition`, which must all belong to `case_id`."""
        sql = f"SELECT {_EVENT_COLUMNS} FROM events WHERE dataset = ? AND {condition} ORDER BY position"
        return self._decode_rows(case_id, self._fetch_rows(sql, *parameters))

    def _decode_rows(self, case_id: str | None, rows: list[Any]) -> list[Event[EventBody]]:
        try:
            return [
                Event(
                    position, case_id, actor, actor_kind, recorded_by, proved == 1, imported == 1, recorded_at,
                    source_at, EVENT_BODY_DECODERS[event_type, schema](body),
                )
                for (
                    position, actor, actor_kind, recorded_by, proved, imported, recorded_at, source_at, event_type,
                    schema, body,
                ) in rows
            ]  # fmt: skip
        except (KeyError, DecodeError) as error:
            raise self._create_decoding_error(error) from None

    def _read_scoring_events(self, case_id: str, max_position: int) -> list[Event[EventBody]]:
        """Return the events that scoring reads, with no recorder or timestamp: each column takes time to fetch."""
        rows = self._fetch_rows(_SELECT_SCORING_EVENTS, case_id, max_position)
        try:
            return [
                Event(
                    position, case_id, actor, "model" if is_model else "person", "", False, False, "", None,
                    EVENT_BODY_DECODERS[event_type, schema](body),
                )
                for position, actor, is_model, event_type, schema, body in rows
            ]  # fmt: skip
        except (KeyError, DecodeError) as error:
            raise self._create_decoding_error(error) from None

    def _create_decoding_error(self, error: KeyError | DecodeError) -> Exception:
        if isinstance(error, KeyError):
            return create_unsupported_event_error(*error.args[0])
        message = f"An event of dataset {self.dataset} cannot be decoded ({error})."
        return BadStore("damaged", f"{message} `goldlog verify` reports its position.")

    def read_case_history(
        self, case_id: str, max_position: int, *, revisions_only: bool = False, scoring_only: bool = False
    ) -> list[Event[EventBody]]:
        """Return the events that `CaseState` folds: those of `case_id` and, for an attack, its target's revisions.

        `revisions_only` and `scoring_only` are those of a `CaseProjector`.
        """
        if scoring_only:
            events = self._read_scoring_events(case_id, max_position)
        else:
            events = self.read_events(case_id, max_position, revisions_only=revisions_only)
        if target_id := get_attack_target(events):
            target_revisions = self.read_events(target_id, max_position, revisions_only=True)
            return list(merge(events, target_revisions, key=lambda event: event.position))
        return events

    def list_case_ids(self, max_position: int) -> list[str]:
        """Return the id of every case, oldest first, including retired cases."""
        sql = (
            f"SELECT case_id FROM events INDEXED BY events_on_sheet WHERE dataset = ? AND {_REVISION_FILTER} "
            "AND position <= ? GROUP BY case_id ORDER BY min(position)"
        )
        return [case_id for (case_id,) in self._fetch_rows(sql, max_position)]

    def list_active_case_ids(self, max_position: int) -> list[str]:
        """Return the id of every case that is not retired, oldest first. This reads only an index."""
        sql = (
            f"SELECT case_id FROM events INDEXED BY events_on_sheet WHERE dataset = ? AND {_REVISION_FILTER} "
            "AND position <= ? GROUP BY case_id "
            "HAVING max(position * (type = 'case_retired')) <= max(position * (type = 'case_restored')) "
            "ORDER BY min(position)"
        )
        return [case_id for (case_id,) in self._fetch_rows(sql, max_position)]

    def list_attack_case_ids(self, target_ids: Container[str | None], max_position: int) -> list[str]:
        """Return the ids of the cases that attack a case in `target_ids`."""
        sql = (
            f"SELECT case_id, {_ATTACK_TARGET} FROM events INDEXED BY attacks "
            f"WHERE dataset = ? AND type = 'case_described' AND {_ATTACK_TARGET} > '' AND position <= ?"
        )
        rows = self._fetch_rows(sql, max_position)
        return list(dict.fromkeys(case_id for case_id, target_id in rows if target_id in target_ids))

    def list_changed_case_ids(self, after_position: int, max_position: int) -> list[str | None]:
        """Return the cases with an event after `after_position`, then the attacks on them. None is the dataset."""
        sql = f"SELECT case_id FROM events INDEXED BY events_by_position WHERE {_RANGE_FILTER} ORDER BY position"
        case_ids = dict.fromkeys(case_id for (case_id,) in self._fetch_rows(sql, after_position, max_position))
        return list(case_ids | dict.fromkeys(self.list_attack_case_ids(case_ids, max_position)))

    def list_case_ids_by_actor(self, actor: str, max_position: int) -> list[str]:
        """Return the ids of the cases that have an event by `actor`."""
        sql = (
            "SELECT DISTINCT case_id FROM events WHERE dataset = ? AND actor = ? AND position <= ? AND case_id NOTNULL"
        )
        return [case_id for (case_id,) in self._fetch_rows(sql, actor, max_position)]

    def list_actors(self, max_position: int) -> list[str]:
        sql = "SELECT DISTINCT actor FROM events WHERE dataset = ? AND position <= ?"
        return [actor for (actor,) in self._fetch_rows(sql, max_position)]

    def read_stored_events(
        self, after_position: int, max_position: int, limit: int, *, from_end: bool = False, **column_values: str | None
    ) -> list[StoredEvent]:
        """Return the first `limit` events after `after_position`, or with `from_end` the last, in position order.

        Each item of `column_values` that is not None is an equality filter on the column of that name.
        """
        filters = {column: value for column, value in column_values.items() if value is not None}
        sql = f"SELECT {ENVELOPE_COLUMNS}, CAST(body AS BLOB), hash, ({_SELECT_ORIGINAL_DIGEST}) FROM events"
        sql += f" WHERE {_RANGE_FILTER}"
        sql += "".join(f" AND {column} = ?" for column in filters)
        sql += f" ORDER BY position {'DESC' if from_end else ''} LIMIT ?"
        rows = self._fetch_rows(sql, after_position, max_position, *filters.values(), limit)
        if from_end:
            rows.reverse()
        return [
            StoredEvent(
                dataset, position, event_type, schema, case_id, actor, actor_kind, recorded_by, proved == 1,
                imported == 1, batch, recorded_at, source_at, Raw(body), event_hash, original_digest,
            )
            for (
                dataset, position, event_type, schema, case_id, actor, actor_kind, recorded_by, proved,
                imported, batch, recorded_at, source_at, body, event_hash, original_digest,
            ) in rows
        ]  # fmt: skip

    def find_stored_event(self, position: int, max_position: int) -> StoredEvent | None:
        """Return the event at `position`, or None if `position` is not between 1 and `max_position`."""
        events = self.read_stored_events(position - 1, position, 1) if 1 <= position <= max_position else None
        return events[0] if events else None

    def append_events(self, events: Iterable[Event[EventBody]], head: ChainHead, recorded_at: str) -> ChainHead:
        """Append `events` after `head` as one batch, and return the new head.

        The `position` and `recorded_at` fields of `events` are ignored, and assigned here.
        """
        return self.append_encoded_events(map(encode_event, events), head, recorded_at)

    def append_encoded_events(self, events: Iterable[EncodedEvent], head: ChainHead, recorded_at: str) -> ChainHead:
        """Like `append_events`, for the results of `encode_event`. A second thread may iterate `events`."""
        position, last_hash = head.position, bytes.fromhex(head.hash)

        def iter_chained_rows() -> Iterator[EventRow]:
            nonlocal position, last_hash
            dataset, batch = self.dataset, position + 1
            for event_type, case_id, actor, actor_kind, recorded_by, proved, imported, source_at, body in events:
                position += 1
                envelope = (
                    dataset, position, event_type, EVENT_SCHEMA_VERSION, case_id, actor, actor_kind, recorded_by,
                    proved, imported, batch, recorded_at, source_at,
                )  # fmt: skip
                last_hash = compute_event_hash(last_hash, envelope, body)
                yield envelope + (body.decode(), last_hash.hex())  # noqa: RUF005

        insert_event_rows(self.connection, iter_chained_rows())
        return ChainHead(position, last_hash.hex(), recorded_at) if position > head.position else head

    def append_stored_events(self, stored_events: Iterable[StoredEvent]) -> None:
        """Append `stored_events`, which already have their hashes, byte for byte. A second thread may iterate them."""
        rows = ((*event.envelope, bytes(event.body).decode(), event.hash) for event in stored_events)
        insert_event_rows(self.connection, rows)

    def _fetch_rows(self, sql: str, *parameters: object) -> list[Any]:
        """Execute `sql`, binding the dataset name and then `parameters`."""
        return self.connection.execute(sql, (self.dataset, *parameters)).fetchall()


def list_dataset_names(connection: sqlite3.Connection) -> list[str]:
    """Return the dataset names in sorted order, with one index lookup per name and no table scan."""
    names = [""]
    while name := connection.execute("SELECT min(dataset) FROM events WHERE dataset > ?", names[-1:]).fetchone()[0]:
        names.append(name)
    return names[1:]


def encode_event(event: Event[EventBody]) -> EncodedEvent:
    """Return `event` with the JSON that is stored for its body. Raise `TooLarge` if that exceeds the nesting limit."""
    body = _encode_body(event.body)
    if exceeds_nesting_limit(body):
        source_location = f"{event.type} of case {event.case}" if event.case else event.type
        raise create_nesting_error().with_source_location(source_location)
    return (
        EVENT_TYPE_NAMES[type(event.body)], event.case, event.actor, event.actor_kind, event.recorded_by, event.proved,
        event.imported, event.source_at, body,
    )  # fmt: skip
