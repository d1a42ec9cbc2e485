"""The events of one write that are not yet in the log."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, KeysView, Sequence
from functools import partial
from itertools import chain
from typing import overload

from msgspec import msgpack, structs

from goldlog.projections.domain.events import EVENT_TYPES, Event, EventBody, replace_position_references
from goldlog.service.common.temporary_files import RecordSpool
from goldlog.service.storage.event_log import REVISION_INDEX_EVENT_TYPES, EncodedEvent, encode_event
from goldlog.service.storage.hash_chain import EVENT_BODY_DECODERS, EVENT_SCHEMA_VERSION

MAX_UNSPOOLED_BYTES = 2**22
"""The total size of the latest bodies that are not yet in the spool, so that a small write does not serialize them."""

_REVISION_TYPES = frozenset(REVISION_INDEX_EVENT_TYPES)
_encode_record = msgpack.Encoder().encode
_decode_record = msgpack.Decoder(EncodedEvent).decode


class PendingEvents(Sequence[Event[EventBody]]):
    """The events that follow `base_position`, indexed by case. They are held encoded, and decoded on each access."""

    def __init__(self, base_position: int, recorded_at: str, spool: RecordSpool) -> None:
        self.counts_by_type: defaultdict[str, int] = defaultdict(int)
        self.last_position = base_position
        self._base_position = base_position
        self._recorded_at = recorded_at
        self._spool = spool
        self._unspooled_events: list[EncodedEvent] = []
        self._unspooled_bytes = 0
        self._positions_by_case: defaultdict[str | None, array[int]] = defaultdict(partial(array, "q"))
        self._revision_positions_by_case: defaultdict[str | None, array[int]] = defaultdict(partial(array, "q"))

    def __len__(self) -> int:
        return self.last_position - self._base_position

    @overload
    def __getitem__(self, index: int) -> Event[EventBody]: ...

    @overload
    def __getitem__(self, index: slice) -> list[Event[EventBody]]: ...

    def __getitem__(self, index: int | slice) -> Event[EventBody] | list[Event[EventBody]]:
        positions = range(self._base_position + 1, self.last_position + 1)[index]
        return self._read_event(positions) if isinstance(positions, int) else list(map(self._read_event, positions))

    def __iter__(self) -> Iterator[Event[EventBody]]:
        for position, encoded_event in enumerate(self.iter_encoded_events(), self._base_position + 1):
            yield self._decode_event(position, encoded_event)

    @property
    def case_ids(self) -> KeysView[str | None]:
        """The cases that have an event, in the order of their first one. None is the dataset."""
        return self._positions_by_case.keys()

    def append_event(self, event: EncodedEvent) -> None:
        """Add `event` at the position after `last_position`."""
        event_type, case_id = event[0], event[1]
        self.last_position = position = self.last_position + 1
        self.counts_by_type[event_type] += 1
        self._positions_by_case[case_id].append(position)
        if event_type in _REVISION_TYPES:
            self._revision_positions_by_case[case_id].append(position)
        self._unspooled_events.append(event)
        self._unspooled_bytes += len(event[-1])
        if self._unspooled_bytes > MAX_UNSPOOLED_BYTES:
            self._spool.append_records(list(map(_encode_record, self._unspooled_events)))
            self._unspooled_events, self._unspooled_bytes = [], 0

    def read_case_events(self, case_id: str, after_position: int = 0) -> list[Event[EventBody]]:
        """Return in position order the revisions and audits of `case_id`, and its events after `after_position`."""
        if not (positions := self._positions_by_case.get(case_id)):
            return []
        revision_positions = self._revision_positions_by_case.get(case_id, ())
        earlier_positions = revision_positions[: bisect_right(revision_positions, after_position)]
        later_positions = positions[bisect_right(positions, after_position) :]
        return list(map(self._read_event, chain(earlier_positions, later_positions)))

    def iter_encoded_events(self, offset: int = 0) -> Iterator[EncodedEvent]:
        """Yield every event in order, to be appended `offset` positions later. References among them move with them."""
        events = chain(map(_decode_record, self._spool), self._unspooled_events)
        return map(partial(self._shift_references, offset), events) if offset else events

    def _shift_references(self, offset: int, encoded_event: EncodedEvent) -> EncodedEvent:
        if not (field_names := EVENT_TYPES[encoded_event[0]].position_fields):
            return encoded_event
        event = self._decode_event(0, encoded_event)
        values = (getattr(event.body, name) for name in field_names)
        positions = chain.from_iterable(value if isinstance(value, tuple) else [value or 0] for value in values)
        new_positions = {position: position + offset for position in positions if position > self._base_position}
        return encode_event(structs.replace(event, body=replace_position_references(event.body, new_positions)))

    def _read_event(self, position: int) -> Event[EventBody]:
        index = position - self._base_position - 1
        if index < len(self._spool):
            return self._decode_event(position, _decode_record(self._spool.read_record(index)))
        return self._decode_event(position, self._unspooled_events[index - len(self._spool)])

    def _decode_event(self, position: int, event: EncodedEvent) -> Event[EventBody]:
        event_type, case_id, actor, actor_kind, recorded_by, proved, imported, source_at, body = event
        return Event(
            position, case_id, actor, actor_kind, recorded_by, proved, imported, self._recorded_at, source_at,
            EVENT_BODY_DECODERS[event_type, EVENT_SCHEMA_VERSION](body),
        )  # fmt: skip
