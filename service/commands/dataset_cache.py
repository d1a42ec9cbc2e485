"""The in-memory state of a dataset that commands are validated against."""

from collections import OrderedDict
from collections.abc import Iterable
from sqlite3 import Connection

from goldlog.projections.domain.events import Event, EventBody
from goldlog.projections.errors import NotFound, create_not_found_error
from goldlog.projections.state.dataset import DatasetState
from goldlog.projections.text import truncate_text
from goldlog.service.commands.loaded_case import LoadedCase
from goldlog.service.commands.pending_events import PendingEvents
from goldlog.service.common.access import Caller
from goldlog.service.storage.event_log import MAX_POSITION, EventLog, list_dataset_names
from goldlog.service.storage.redactions import count_redactions

BYTES_PER_EVENT = 1_000
"""A larger event counts as several, so that a limit on loaded events also bounds the memory of large diffs."""


class DatasetCache:
    """The dataset state at `head`, and an LRU cache of the case states that have been loaded.

    `head` starts at the last event of `log` at or before `max_position`. A `UnitOfWork` applies its pending events to
    the cached states, so only one may use the cache at a time.
    """

    def __init__(self, log: EventLog, max_position: int = MAX_POSITION) -> None:
        self.log = log
        self.head = log.get_head(max_position)
        if not self.head.position:
            raise create_unknown_dataset_error(log.connection, log.dataset)
        self._redaction_count = count_redactions(log.connection)
        self.dataset = self._load_dataset_state()
        self.loaded_event_count = 0
        """The total number of events that have been applied to case states. It never decreases."""
        self._cases: OrderedDict[str, LoadedCase] = OrderedDict()
        """Least recently used first."""

    def load_case(self, case_id: str, pending_events: PendingEvents, after_position: int) -> LoadedCase:
        """Return the cached state of `case_id`, with at least the stored and pending events after `after_position`.

        The state of a case that does not exist has an empty `revision_history`.
        """
        if (case := self._cases.get(case_id)) is None:
            case = LoadedCase(case_id)
        elif case.after_position <= after_position:
            return case
        events = self.read_case_events(case_id, pending_events, after_position)
        case.replace_events(events, after_position)
        self._cases[case_id] = case
        self.loaded_event_count += len(events) + len(case.own_record.description.diff) // BYTES_PER_EVENT
        return case

    def read_case_events(
        self, case_id: str, pending_events: PendingEvents, after_position: int
    ) -> list[Event[EventBody]]:
        """Return the stored and then the pending events of a `LoadedCase`, without caching them."""
        log, end_position = self.log, self.head.position
        events = (
            log.read_events(case_id, min(after_position, end_position), revisions_only=True) if after_position else []
        )
        if after_position < end_position:
            events += log.read_later_events(case_id, after_position, end_position)
        return events + pending_events.read_case_events(case_id, after_position)

    def find_cached_case(self, case_id: str) -> LoadedCase | None:
        """Return the state of `case_id` if it is cached, without reading the log."""
        return self._cases.get(case_id)

    def mark_recently_used(self, case_id: str) -> None:
        """Make the cached case `case_id` the last one that `evict_least_recently_used` evicts."""
        self._cases.move_to_end(case_id)

    def append_events(self, events: PendingEvents, recorded_at: str) -> None:
        """Append `events`, which are already applied to the cached states, to the log, and advance `head`."""
        self.head = self.log.append_encoded_events(events.iter_encoded_events(), self.head, recorded_at)

    def evict_stale_entries(self) -> None:
        """Advance `head` to the end of the log, and evict the states that other writers have changed."""
        if (head := self.log.get_head()) != self.head:
            changed_case_ids = self.log.list_changed_case_ids(self.head.position, head.position)
            self.head = head
            self.evict_entries(changed_case_ids)
            if (redaction_count := count_redactions(self.log.connection)) != self._redaction_count:
                self._redaction_count = redaction_count
                self.evict_all_cases()

    def evict_entries(self, case_ids: Iterable[str | None]) -> None:
        """Evict the cases in `case_ids`. None reloads the dataset state."""
        for case_id in case_ids:
            if case_id is None:
                self.dataset = self._load_dataset_state()
            else:
                self._cases.pop(case_id, None)

    def evict_all_cases(self) -> None:
        self._cases.clear()

    def evict_least_recently_used(self, max_event_count: int) -> None:
        """Evict cases until the rest hold about `max_event_count` events or fewer."""
        event_count = 0
        for case_id, case in reversed(list(self._cases.items())):
            event_count += case.run_event_count + len(case.revision_history) + 1
            if event_count > max_event_count:
                del self._cases[case_id]

    def _load_dataset_state(self) -> DatasetState:
        return DatasetState(self.log.read_events(None, self.head.position))


def create_unknown_dataset_error(connection: Connection, name: str, caller: Caller | None = None) -> NotFound:
    """Return the error for the unknown dataset `name`. It suggests only datasets that `caller` can access."""
    if caller is None:
        return NotFound("unknown_dataset", f"No dataset {truncate_text(name, 200)!r}. `goldlog datasets` lists them.")
    return create_not_found_error("dataset", name, filter(caller.can_access_dataset, list_dataset_names(connection)))
