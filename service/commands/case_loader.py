"""The case states that one write has loaded, within a memory limit."""

from typing import Any

from goldlog.projections.domain.events import Event
from goldlog.projections.state.case import CaseState
from goldlog.service.commands.dataset_cache import BYTES_PER_EVENT, DatasetCache
from goldlog.service.commands.loaded_case import ALL_EVENTS, REVISIONS_ONLY, LoadedCase
from goldlog.service.commands.pending_events import PendingEvents

INITIAL_LOADED_EVENTS = 1_000
"""The limit that a write starts with, which fits in a CPU cache. It doubles while evicted cases are loaded again."""
INITIAL_LOADED_EVENTS_IF_SHARED = 15_000
"""That limit for a cache that earlier writes have used, since an eviction also discards their cases."""
MAX_RELOADS_PER_COMMAND = 1
"""The reviews and annotations per command that may be loaded again after an eviction, before the limit doubles."""


class CaseLoader:
    """Loads cases into `cache` with `pending_events` applied, and evicts them between commands.

    Only a write that keeps returning to many cases holds as many as `max_loaded_events` events.
    """

    def __init__(self, cache: DatasetCache, pending_events: PendingEvents, max_loaded_events: int) -> None:
        self.accessed_case_ids: dict[str, None] = {}
        self.loaded_cases: dict[str, LoadedCase] = {}
        """The existing cases that were loaded since the last eviction."""
        self._cache = cache
        self._pending_events = pending_events
        self._max_loaded_events = max_loaded_events
        initial_limit = INITIAL_LOADED_EVENTS_IF_SHARED if cache.loaded_event_count else INITIAL_LOADED_EVENTS
        self._loaded_event_limit = min(initial_limit, max_loaded_events)
        self._eviction_threshold = cache.loaded_event_count + self._loaded_event_limit
        """The `loaded_event_count` of the cache above which its cases are evicted."""
        self._reload_allowance = 0
        """Since the last eviction, `MAX_RELOADS_PER_COMMAND` per command, less the events that were loaded again."""
        self._evicted_case_ids: set[str] = set()
        self._max_after_position = REVISIONS_ONLY

    def load_case(self, case_id: str, after_position: int) -> LoadedCase:
        """Like `DatasetCache.load_case`, and also load the target of an attack."""
        previous_count = self._cache.loaded_event_count
        case = self._cache.load_case(case_id, self._pending_events, self._widen_range(case_id, after_position))
        if case.revision_history:
            self.loaded_cases[case_id] = case
        if case_id in self._evicted_case_ids and self._cache.loaded_event_count > previous_count:
            self._reload_allowance -= case.run_event_count
        if case_id not in self.accessed_case_ids:
            self.accessed_case_ids[case_id] = None
            self._cache.mark_recently_used(case_id)
        if attack := case.own_record.description.attack:
            case.attack_target = self.load_case(attack.on, REVISIONS_ONLY)
        return case

    def read_case_record(self, case_id: str) -> CaseState:
        """Return a state of `case_id` of which only `own_record` is valid, without caching it."""
        return self._cache.find_cached_case(case_id) or CaseState(
            case_id, self._cache.read_case_events(case_id, self._pending_events, REVISIONS_ONLY)
        )

    def apply_event(self, case: CaseState, event: Event[Any], body_size: int) -> None:
        """Apply the pending `event`, whose encoded body has `body_size` bytes, to the loaded `case`."""
        case.apply_event(event)
        self._cache.loaded_event_count += 1 + body_size // BYTES_PER_EVENT

    def finish_command(self) -> None:
        """Past the limit, clear the cache, or double the limit if it thrashes. Loaded states are then invalid."""
        self._reload_allowance += MAX_RELOADS_PER_COMMAND
        if self._cache.loaded_event_count <= self._eviction_threshold:
            return
        if self._reload_allowance < 0 and self._loaded_event_limit < self._max_loaded_events:
            increment = min(self._loaded_event_limit, self._max_loaded_events - self._loaded_event_limit)
            self._loaded_event_limit += increment
            self._eviction_threshold += increment
        else:
            self._evicted_case_ids.update(self.loaded_cases)
            self.loaded_cases.clear()
            self._cache.evict_all_cases()
            self._eviction_threshold = self._cache.loaded_event_count + self._loaded_event_limit
        self._reload_allowance = 0

    def _widen_range(self, case_id: str, after_position: int) -> int:
        """Return `after_position`, or a lower one once this write has returned to an earlier run of any case.

        A case is folded again for each earlier run, so such a write loads all pending events, or all events.
        """
        if after_position == REVISIONS_ONLY:
            return after_position
        if (case := self._cache.find_cached_case(case_id)) and after_position < case.after_position < REVISIONS_ONLY:
            base_position = self._cache.head.position
            lower_position = base_position if after_position >= base_position else ALL_EVENTS
            self._max_after_position = min(self._max_after_position, lower_position)
        return min(after_position, self._max_after_position)
