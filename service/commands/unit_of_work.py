"""The unit of work: the pending events of one write, and the dataset state with those events applied."""

from collections.abc import Callable, Container, Iterator, KeysView, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from msgspec import structs

from goldlog.projections.domain.events import (
    CaseAdjudicated,
    CaseReclassified,
    Event,
    EventBody,
    Revision,
)
from goldlog.projections.domain.model import ActorKind
from goldlog.projections.domain.rubric import Rules
from goldlog.projections.errors import NotFound, Refused, create_not_found_error
from goldlog.projections.state.audit_trail import classify_change
from goldlog.projections.state.case import CaseState
from goldlog.projections.state.classification import ClassChange, RubricContext, classify_case
from goldlog.projections.state.dataset import DatasetState
from goldlog.projections.state.proposal import ProposalState
from goldlog.projections.text import WarningCollector
from goldlog.service.commands.case_loader import CaseLoader
from goldlog.service.commands.dataset_cache import DatasetCache
from goldlog.service.commands.import_scope import ImportOptions, ImportScope
from goldlog.service.commands.loaded_case import ALL_EVENTS, REVISIONS_ONLY
from goldlog.service.commands.pending_events import PendingEvents
from goldlog.service.common.access import Caller, Role, validate_name
from goldlog.service.common.temporary_files import RecordSpool
from goldlog.service.common.timestamps import get_current_timestamp
from goldlog.service.operations.base import Receipt
from goldlog.service.storage.event_log import EventLog, encode_event
from goldlog.service.storage.hash_chain import ChainHead
from goldlog.service.storage.proposals import read_proposal

MAX_LOADED_EVENTS = 1_200_000
"""The default for the most events that a unit of work holds in case states, which takes about 2 GB."""

type Clock = Callable[[], str]
"""Returns the current time in the stored timestamp format."""


class WriteHandler(Protocol):
    """What `UnitOfWork.apply_write` requires of a write. `EventWrite` implements it."""

    @property
    def role(self) -> Role: ...

    def handle_write(self, unit_of_work: UnitOfWork) -> None: ...


class UnitOfWork:
    """Collects the events and warnings of one write by `caller`.

    Each event is applied to the states in `cache` when it is recorded, so a command sees the effects of earlier ones.
    Nothing reaches the log before `commit_events`. A cache that is reused requires that call or `discard_events`.

    Memory does not grow with the size of the write: pending events overflow to a file in `spool_directory`, and
    `CaseLoader` evicts cases.

    If `model` is set, it is the actor of each event that names no model of its own.
    """

    def __init__(
        self,
        cache: DatasetCache,
        caller: Caller,
        *,
        clock: Clock = get_current_timestamp,
        max_loaded_events: int = MAX_LOADED_EVENTS,
        spool_directory: Path | None = None,
        model: str = "",
    ) -> None:
        self.log = cache.log
        self.caller = caller
        self.base_position = cache.head.position
        """The position of the last stored event that this unit of work reads."""
        self.recorded_at = max(clock(), cache.head.recorded_at)
        self.pending_events = PendingEvents(self.base_position, self.recorded_at, RecordSpool(spool_directory))
        self.import_options: ImportOptions | None = None
        """The options of the active import scope, or None outside an import."""
        self._import_scope: ImportScope | None = None
        self._cache = cache
        self._clock = clock
        self._spool_directory = spool_directory
        self._max_loaded_events = max_loaded_events
        self._case_loader = CaseLoader(cache, self.pending_events, max_loaded_events)
        self._class_changes: list[ClassChange] = []
        self._warning_collector = WarningCollector()
        self._model = model
        self._proposals: dict[int, ProposalState] = {}
        self._reused_proposal_id: int | None = None

    @property
    def dataset(self) -> DatasetState:
        return self._cache.dataset

    @property
    def rules(self) -> Rules:
        """The rules of the latest rubric version."""
        return self._cache.dataset.rubric_history[-1].rules

    @property
    def rubric_version(self) -> str:
        return self._cache.dataset.rubric_history[-1].version

    @property
    def rubric_context(self) -> RubricContext:
        return RubricContext(self.rules, self.dataset.rubric_history, self.rubric_version)

    @property
    def next_position(self) -> int:
        """The position of the next pending event."""
        return self.pending_events.last_position + 1

    @property
    def accessed_case_ids(self) -> KeysView[str]:
        """The ids of the cases that the write has loaded, whether or not they exist."""
        return self._case_loader.accessed_case_ids.keys()

    @property
    def import_scope(self) -> ImportScope | None:
        """The active import scope, or None outside an import."""
        return self._import_scope

    @contextmanager
    def enter_import_scope(self, scope: ImportScope) -> Iterator[None]:
        """Mark the events that the block records as imported, with the options and attribution of `scope`."""
        outer_values = self._import_scope, self.import_options
        self._import_scope, self.import_options = scope, scope.options
        try:
            yield
        finally:
            self._import_scope, self.import_options = outer_values

    def apply_write(self, write: WriteHandler) -> None:
        """Check the caller's role and handle `write`. Case states obtained before this call are invalid after it."""
        self.caller.require_role(write.role)
        write.handle_write(self)
        self._case_loader.finish_command()

    def draft_events(self, write: WriteHandler, caller: Caller, model: str = "") -> Sequence[Event[EventBody]]:
        """Return the events that `write` by `caller` would record, and keep only its warnings. Call it first."""
        draft = UnitOfWork(
            self._cache,
            caller,
            clock=self._clock,
            max_loaded_events=self._max_loaded_events,
            spool_directory=self._spool_directory,
            model=model,
        )
        draft._case_loader.accessed_case_ids = self._case_loader.accessed_case_ids
        draft._warning_collector = self._warning_collector
        try:
            draft.apply_write(write)
        finally:
            draft.discard_events()
        return draft.pending_events

    def get_proposal(self, proposal_id: int) -> ProposalState:
        """Return the state of `proposal_id`, or raise `NotFound`. Apply each pending decision to it."""
        if proposal_id not in self._proposals:
            self._proposals[proposal_id] = read_proposal(self.log, proposal_id, self.base_position)
        return self._proposals[proposal_id]

    def reuse_proposal(self, proposal_id: int) -> None:
        """Make the receipt name `proposal_id`, an open proposal that equals the requested one."""
        self._reused_proposal_id = proposal_id

    def get_case(self, case_id: str, error_hint: str = "", after_position: int = ALL_EVENTS) -> CaseState:
        """Return the state of `case_id`. If it does not exist, raise `NotFound`, ending with `error_hint`.

        The state may lack the reviews and annotations up to `after_position`.
        """
        case = self._case_loader.loaded_cases.get(case_id)
        if case is None or case.after_position > after_position:
            case = self._case_loader.load_case(case_id, after_position)
            if not case.revision_history:
                raise create_not_found_error("case", case_id, self.list_case_ids(), error_hint)
        return case

    def get_case_revisions(self, case_id: str, error_hint: str = "") -> CaseState:
        """Like `get_case`, but the state may lack reviews and annotations, which a revision does not need."""
        return self.get_case(case_id, error_hint, REVISIONS_ONLY)

    def get_case_for_run(self, case_id: str, run: str, error_hint: str = "") -> CaseState:
        """Like `get_case`, but the state may lack the reviews and annotations of runs other than `run`."""
        run_position = self._cache.dataset.first_position_by_run.get(run, self.pending_events.last_position)
        return self.get_case(case_id, error_hint, run_position)

    def find_case_revisions(self, case_id: str) -> CaseState:
        """Like `get_case_revisions`, but return a state with no `revision_history` if `case_id` does not exist."""
        return self._case_loader.load_case(case_id, REVISIONS_ONLY)

    def find_case_by_position(self, position: int) -> CaseState | None:
        """Return the case of the stored event at `position`, or None if that event belongs to no case."""
        if (stored_event := self.log.find_stored_event(position, self.base_position)) is None:
            raise NotFound("unknown_position", f"There is no event #{position}. The log ends at #{self.base_position}.")
        return None if stored_event.case is None else self.get_case(stored_event.case)

    def list_case_ids(self) -> list[str]:
        """Return the id of every case, oldest first, including retired cases and those that pending events add."""
        return list(dict.fromkeys([*self.log.list_case_ids(self.base_position), *self._list_pending_case_ids()]))

    def list_active_case_ids(self, excluded_ids: Container[str]) -> list[str]:
        """Like `list_case_ids`, without `excluded_ids` and retired cases. Reads only cases with pending events."""
        stored_ids = self.log.list_active_case_ids(self.base_position)
        changed_ids = self.pending_events.case_ids
        return [
            case_id
            for case_id in dict.fromkeys([*stored_ids, *self._list_pending_case_ids()])
            if case_id not in excluded_ids
            and (case_id not in changed_ids or not self._case_loader.read_case_record(case_id).own_record.retired)
        ]

    def iter_case_records(self) -> Iterator[CaseState]:
        """Yield every case without caching it. Read only `own_record`; call `get_case_revisions` to change a case."""
        return map(self._case_loader.read_case_record, self.list_case_ids())

    def iter_affected_cases(self) -> Iterator[CaseState]:
        """Yield the full state of each case that has a pending event, then of each attack on one of those cases.

        A state is valid only until the next one is requested.
        """
        case_ids = dict.fromkeys(self._list_pending_case_ids())
        for case_id in case_ids | dict.fromkeys(self.log.list_attack_case_ids(case_ids, self.base_position)):
            yield self.get_case(case_id)
            self.evict_cases_over_limit()

    def resolve_actor(self, model: str = "") -> tuple[str, ActorKind]:
        """Return the actor name and kind for an event: `model` if set, else the import's author, else the caller."""
        if model := model or self._model:
            return validate_name(model, "A model's name"), "model"
        return (self._import_scope and self._import_scope.author) or self.caller.name, self.caller.kind

    def record_event(
        self,
        case: CaseState | None,
        body: EventBody,
        *,
        model: str = "",
        source_timestamp: str | None = None,
        is_manual: bool = False,
    ) -> None:
        """Add a pending event, and apply it to `case`, or to the dataset state if `case` is None.

        With `is_manual`, the event is not marked as imported, even inside an import scope.
        """
        self._add_event(case, self.build_event(case, body, model, source_timestamp, is_manual=is_manual))

    def build_event[B: EventBody](
        self,
        case: CaseState | None,
        body: B,
        model: str = "",
        source_timestamp: str | None = None,
        *,
        is_manual: bool = False,
    ) -> Event[B]:
        """Return the event that `record_event` would add."""
        actor, actor_kind = self.resolve_actor(model)
        caller, scope = self.caller, self._import_scope
        return Event(
            self.pending_events.last_position + 1,
            case.id if case else None,
            actor,
            actor_kind,
            caller.name,
            caller.proved,
            scope is not None and not is_manual,
            self.recorded_at,
            source_timestamp or (scope.source_timestamp if scope else None),
            body,
        )

    def record_accepted_event(self, event: Event[Any]) -> None:
        """Add `event`, which is at `next_position`, with its own attribution. Earlier case states are then invalid."""
        if event.case is None:
            self._add_event(None, event)
        else:
            case = self.find_case_revisions(event.case)
            old_record = case.own_record
            self._add_event(case, event)
            new_record = case.own_record
            if old_record is not new_record and classify_change(old_record, new_record, self.rules) == "class":
                classes = (classify_case(record, self.rules) for record in (old_record, new_record))
                self._class_changes.append(ClassChange(case.id, *classes))
        self._case_loader.finish_command()

    def record_revision(
        self, case: CaseState, body: Revision, *, source_timestamp: str | None = None, is_manual: bool = False
    ) -> None:
        """Record a change to the case record. A change that the audit trail lists requires `body.rationale`.

        An adjudication that changes the class is recorded as `CaseReclassified`.
        """
        if case.revision_history:
            old_record, rules = case.own_record, self.rules
            new_record = old_record.apply_revision(structs.replace(case.revision_history[-1][0], body=body))
            change_type = classify_change(old_record, new_record, rules)
            old_class, new_class = classify_case(old_record, rules), classify_case(new_record, rules)
            if change_type and not body.rationale.strip():
                summary = f"{old_class} -> {new_class}" if change_type == "class" else change_type
                message = f"The change to case {case.id} ({summary}) requires a rationale. Pass one with --why."
                raise Refused("needs_rationale", message)
            if change_type == "class":
                self._class_changes.append(ClassChange(case.id, old_class, new_class))
                if isinstance(body, CaseAdjudicated):
                    body = CaseReclassified(**structs.asdict(body), before=old_class, after=new_class)
        self.record_event(case, body, source_timestamp=source_timestamp, is_manual=is_manual)

    def add_warning(self, text: str, item: str = "") -> None:
        """Add a warning to the receipt. Warnings with equal `text` are merged into one that lists each `item`."""
        self._warning_collector.add_warning(text, item)

    def commit_events(self) -> Receipt:
        """Append the pending events to the log, inside the write transaction in which the cache was last refreshed."""
        self._cache.append_events(self.pending_events, self.recorded_at)
        return self.build_receipt(self._cache.head)

    def try_commit_events(self, log: EventLog) -> Receipt | None:
        """Append events that were recorded outside the write lock to `log`, which is in a write transaction.

        Return None and append nothing if the dataset state or an accessed case has changed since `base_position`.
        """
        head = log.get_head()
        changed_case_ids = log.list_changed_case_ids(self.base_position, head.position)
        if any(case_id is None or case_id in self.accessed_case_ids for case_id in changed_case_ids):
            return None
        events = self.pending_events.iter_encoded_events(offset=head.position - self.base_position)
        return self.build_receipt(log.append_encoded_events(events, head, max(self._clock(), head.recorded_at)))

    def discard_events(self) -> None:
        """Evict each cached state that a pending event was applied to. The unit of work is unusable afterwards."""
        self._cache.evict_entries(self.pending_events.case_ids)

    def build_receipt(self, head: ChainHead) -> Receipt:
        """Return the receipt for the pending events, with the position and hash of `head`."""
        return Receipt(
            dataset=self.log.dataset,
            position=head.position,
            hash=head.hash,
            appended=len(self.pending_events),
            events=dict(self.pending_events.counts_by_type),
            changes=self._class_changes,
            warnings=self._warning_collector.warnings,
            proposal=head.position - len(self.pending_events) + 1
            if "proposal_opened" in self.pending_events.counts_by_type
            else self._reused_proposal_id,
        )

    def evict_cases_over_limit(self) -> None:
        """Evict cases as after a command, for a write that loops over many. Earlier case states are then invalid."""
        self._case_loader.finish_command()

    def _add_event(self, case: CaseState | None, event: Event[Any]) -> None:
        encoded_event = encode_event(event)
        self.pending_events.append_event(encoded_event)
        if case is None:
            self._cache.dataset.apply_event(event)
        else:
            self._case_loader.apply_event(case, event, len(encoded_event[-1]))

    def _list_pending_case_ids(self) -> list[str]:
        return [case_id for case_id in self.pending_events.case_ids if case_id]


def require_rationale(rationale: str) -> str:
    """Return `rationale`, or raise `Refused` if it is blank."""
    if not rationale.strip():
        raise Refused("needs_rationale", "The rationale is blank. Pass one with --why.")
    return rationale
