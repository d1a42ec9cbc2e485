"""Apply projectors to cases, and update their cached results incrementally as the log grows."""

import os
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, cast

from goldlog.projections.listings.search import SearchDocument, SearchDocumentProjector, has_match
from goldlog.projections.state.projector import CaseProjector
from goldlog.service.read_models.projection_file import ProjectionFile, SnapshotKey, delete_projection_file
from goldlog.service.read_models.score_counter import RunScoreCounter
from goldlog.service.read_models.search_index import SearchIndex
from goldlog.service.read_models.snapshots import Snapshot
from goldlog.service.read_models.workers import LogTask, project_in_process, project_in_workers, run_in_workers
from goldlog.service.storage.database import Database
from goldlog.service.storage.event_log import EventLog
from goldlog.service.storage.hash_chain import ChainHead
from goldlog.service.storage.redactions import count_redactions

MIN_EVENTS_PER_WORKER = 40_000
"""Folding fewer events than this takes less time than starting a process."""
ESTIMATED_EVENTS_PER_CASE = 100
MAX_CACHED_PROJECTIONS = 256
MAX_CACHED_RESULTS = 600_000
"""If either cache limit is exceeded, the least recently used projections are evicted."""
MAX_UNSAVED_CASES = 16
MAX_UNSAVED_EVENTS = 1_000
"""An update is saved if it exceeds either limit. Repeating a smaller one takes less time than saving it."""

type KnownResultsGetter[T] = Callable[[], Mapping[str, T | None]]
"""Returns, by case ID, the results that the caller can derive without reading those cases."""


class _CacheEntry:
    """The latest snapshot of one projector, and the most recently used earlier one, keyed by `is_latest`."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.snapshots: frozendict[bool, Snapshot[Any]] = frozendict()

    @property
    def result_count(self) -> int:
        return sum(len(snapshot.results) for snapshot in self.snapshots.values())


class ProjectionEngine:
    """Runs projectors on the logs in `database`, and caches their results in memory and on disk. Thread-safe.

    A projection uses up to `max_worker_count` processes, by default one per available CPU, and at most one per
    `min_events_per_worker` events. If that is fewer than two, it runs in the calling thread.
    `GOLDLOG_PROJECTIONS=off` disables the projection file.
    """

    def __init__(
        self,
        database: Database,
        *,
        max_worker_count: int | None = None,
        min_events_per_worker: int = MIN_EVENTS_PER_WORKER,
    ) -> None:
        self._database = database
        self._max_worker_count = max_worker_count or os.process_cpu_count() or 1
        self._min_events_per_worker = min_events_per_worker
        self._uses_file = os.environ.get("GOLDLOG_PROJECTIONS", "").lower() != "off"
        self._cache: OrderedDict[SnapshotKey, _CacheEntry] = OrderedDict()
        self._cache_lock = Lock()
        self._search_lock = Lock()
        self._cached_redaction_count = 0
        self.run_score_counter = RunScoreCounter()
        self._last_case_ids: tuple[ChainHead | None, Sequence[str]] = None, ()

    def project_all_cases[T](
        self, log: EventLog, projector: CaseProjector[T], position: int, get_known_results: KnownResultsGetter[T] = dict
    ) -> frozendict[str, T]:
        """Return the non-None results of `projector` at `position` by case ID, oldest case first.

        Only the cases with events between `position` and the nearest snapshot are read. If there is no snapshot to
        update, the cases that `get_known_results` omits are read.
        """
        key, redaction_count = SnapshotKey(log.dataset, projector), count_redactions(log.connection)
        entry = self._get_cache_entry(key, redaction_count)
        with entry.lock:
            results = self._update_entry(log, key, entry, position, redaction_count, get_known_results).results
        if None not in results.values():
            return cast("frozendict[str, T]", results)
        return frozendict({case_id: result for case_id, result in results.items() if result is not None})

    def project_cases[T](
        self,
        log: EventLog,
        projector: CaseProjector[T],
        position: int,
        case_ids: Sequence[str],
        estimated_event_count: int = 0,
    ) -> dict[str, T | None]:
        """Return the result of `projector` at `position` for each of `case_ids`, without caching it.

        `estimated_event_count` is the total for those cases, and determines the number of workers. If it is 0, it is
        estimated from the number of cases.
        """
        event_count = estimated_event_count or min(position, ESTIMATED_EVENTS_PER_CASE * len(case_ids))
        worker_count = min(self.get_worker_count(event_count), len(case_ids))
        if projector.revisions_only or worker_count < 2:
            results = project_in_process(log, projector, position, case_ids)
        else:
            store_path = self._database.path.resolve()
            results = project_in_workers(store_path, log.dataset, projector, position, case_ids, worker_count)
        return dict(zip(case_ids, results, strict=True))

    def search_cases(self, log: EventLog, terms: Sequence[str], position: int) -> dict[str, SearchDocument]:
        """Return by case ID the documents at `position` that match `terms`.

        Only the cases with events between `position` and the head of the search index are read from the log.
        """
        redaction_count = count_redactions(log.connection)
        index = SearchIndex(ProjectionFile(self._database.path, redaction_count), log.dataset)
        with self._search_lock:
            base_head, candidates = (index.find_candidates(terms) if self._uses_file else None) or (None, {})
            if base_head and log.get_head(base_head.position) == base_head:
                case_ids: Sequence[str] = _list_changed_case_ids(log, base_head.position, position)
            else:
                base_head, candidates, case_ids = None, {}, self.list_case_ids(log, position)
            projected = self.project_cases(log, SearchDocumentProjector(), position, case_ids)
            is_worth_saving = base_head is None or (base_head.position < position and len(case_ids) > MAX_UNSAVED_CASES)
            if self._uses_file and is_worth_saving:
                documents = {case_id: document for case_id, document in projected.items() if document}
                index.save_documents(documents, log.get_head(position), base_head)
                self._discard_file_if_redacted(log, redaction_count)
        return {
            case_id: document
            for case_id, document in (candidates | projected).items()
            if document and has_match(document, terms)
        }

    def list_case_ids(self, log: EventLog, position: int) -> Sequence[str]:
        """Return `log.list_case_ids(position)`. The last result is cached, since every page of a listing needs it."""
        cached_head, case_ids = self._last_case_ids
        if (head := log.get_head(position)) != cached_head:
            case_ids = tuple(log.list_case_ids(position))
            self._last_case_ids = head, case_ids
        return case_ids

    def get_worker_count(self, event_count: int) -> int:
        """Return the number of processes that should share the reading of `event_count` events."""
        return max(min(self._max_worker_count, event_count // self._min_events_per_worker), 1)

    def run_tasks[T](self, log: EventLog, tasks: Sequence[LogTask[T]], worker_count: int) -> list[T]:
        """Return the result of each of `tasks`, from `worker_count` processes or, if that is 1, this thread."""
        if worker_count < 2:
            return [task(log) for task in tasks]
        return run_in_workers(self._database.path.resolve(), log.dataset, tasks, worker_count)

    def discard_incorrect_snapshots(self, log: EventLog) -> bool:
        """Recompute each saved snapshot of `log`. If one differs, clear the caches and return True.

        The search index cannot be compared with the log, so it is always invalidated.
        """
        file = ProjectionFile(self._database.path, count_redactions(log.connection))
        SearchIndex(file, log.dataset).invalidate_index()
        for key in file.list_keys(log.dataset):
            for head in file.list_heads(key):
                snapshot = file.load_snapshot(key, head)
                if snapshot and snapshot != self._compute_snapshot(log, key.projector, head.position, None, dict)[0]:
                    self._discard_file()
                    with self._cache_lock:
                        self._cache.clear()
                    return True
        return False

    def _update_entry(
        self,
        log: EventLog,
        key: SnapshotKey,
        entry: _CacheEntry,
        position: int,
        redaction_count: int,
        get_known_results: KnownResultsGetter[Any],
    ) -> Snapshot[Any]:
        """Compute the snapshot at `position` from the nearest one in `entry` or in the file, and store it."""
        if any(log.get_head(snapshot.head.position) != snapshot.head for snapshot in entry.snapshots.values()):
            entry.snapshots = frozendict()
        snapshots = {snapshot.head: snapshot for snapshot in entry.snapshots.values()}
        is_in_memory = any(abs(head.position - position) <= MAX_UNSAVED_CASES for head in snapshots)
        file = ProjectionFile(self._database.path, redaction_count) if self._uses_file and not is_in_memory else None
        saved_heads = file.list_heads(key) if file else []
        if any(log.get_head(head.position) != head for head in saved_heads):
            self._discard_file()
            saved_heads = []

        base, heads = None, [*snapshots, *saved_heads]
        nearest_head = min(heads, key=lambda head: abs(head.position - position), default=None)
        if nearest_head and abs(nearest_head.position - position) < max(position / 2, MAX_UNSAVED_EVENTS):
            base = snapshots.get(nearest_head) or (file.load_snapshot(key, nearest_head) if file else None)
        snapshot, is_worth_saving = self._compute_snapshot(log, key.projector, position, base, get_known_results)

        is_latest = all(head.position <= position for head in heads)
        entry.snapshots |= {is_latest: snapshot}
        if file and is_worth_saving:
            file.save_snapshot(key, snapshot, is_latest=is_latest)
            self._discard_file_if_redacted(log, redaction_count)
        return snapshot

    def _compute_snapshot[T](
        self,
        log: EventLog,
        projector: CaseProjector[T],
        position: int,
        base: Snapshot[T] | None,
        get_known_results: KnownResultsGetter[T],
    ) -> tuple[Snapshot[T], bool]:
        """Return the snapshot at `position`, updating `base` if it is given, and whether it is worth saving."""
        head = log.get_head(position)
        if base is not None:
            if base.head == head:
                return base, False
            changed_ids = _list_changed_case_ids(log, base.head.position, position)
            is_large = len(changed_ids) > MAX_UNSAVED_CASES or abs(position - base.head.position) > MAX_UNSAVED_EVENTS
            return Snapshot(head, base.results | self.project_cases(log, projector, position, changed_ids)), is_large
        case_ids, known_results = self.list_case_ids(log, position), get_known_results()
        unknown_ids = [case_id for case_id in case_ids if case_id not in known_results]
        event_count = position * len(unknown_ids) // max(len(case_ids), 1)
        results = {**known_results, **self.project_cases(log, projector, position, unknown_ids, event_count)}
        return Snapshot(head, frozendict({case_id: results[case_id] for case_id in case_ids})), True

    def _discard_file_if_redacted(self, log: EventLog, redaction_count: int) -> None:
        """Delete the file if a redaction followed the first `redaction_count`, since a save may have raced it."""
        if count_redactions(log.connection) != redaction_count:
            self._discard_file()

    def _discard_file(self) -> None:
        with suppress(OSError):
            delete_projection_file(self._database.path)

    def _get_cache_entry(self, key: SnapshotKey, redaction_count: int) -> _CacheEntry:
        """Get or create the entry, mark it as most recently used, and evict other entries over the limits."""
        with self._cache_lock:
            if redaction_count != self._cached_redaction_count:
                self._cache.clear()
                self._cached_redaction_count, self.run_score_counter = redaction_count, RunScoreCounter()
            entry = self._cache.pop(key, None) or _CacheEntry()
            self._cache[key] = entry
            result_count = sum(cached_entry.result_count for cached_entry in self._cache.values())
            while len(self._cache) > (1 if result_count > MAX_CACHED_RESULTS else MAX_CACHED_PROJECTIONS):
                result_count -= self._cache.popitem(last=False)[1].result_count
        return entry


def _list_changed_case_ids(log: EventLog, first_position: int, second_position: int) -> list[str]:
    """Return the cases whose history differs between two positions, which may be in either order."""
    if first_position == second_position:
        return []
    changed_ids = log.list_changed_case_ids(*sorted((first_position, second_position)))
    return [case_id for case_id in changed_ids if case_id is not None]
