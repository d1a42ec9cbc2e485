"""Reads the events of proposals. They belong to no case, and neither the dataset fold nor a case fold reads them."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import json

from goldlog.projections.domain.events import ChangesProposed, Event, ProposalDecided, ProposalOpened, ProposedEvent
from goldlog.projections.errors import NotFound
from goldlog.projections.state.proposal import ProposalState
from goldlog.service.storage.event_log import EventLog
from goldlog.service.storage.hash_chain import create_corruption_error

type ProposedEventsByCase = dict[str | None, tuple[ProposedEvent, ...]]
"""The key None has the events that belong to no case."""

# The filter repeats the definition of the partial index `proposal_events`. Without the `+`, SQLite would scan the log
# of a store that lacks that index.
_INDEX_FILTER = "case_id IS NULL AND type IN ('proposal_opened', 'proposal_decided') AND +position BETWEEN ? AND ?"


def read_proposals(log: EventLog, max_position: int) -> list[ProposalState]:
    """Return every proposal as of `max_position`, oldest first."""
    proposals: dict[int, ProposalState] = {}
    for event in _select_events(log, 1, max_position):
        if isinstance(event.body, ProposalOpened):
            proposals[event.position] = ProposalState(event)
        elif proposal := proposals.get(event.body.proposal):
            proposal.apply_decision(event)
    return list(proposals.values())


def read_proposal(log: EventLog, proposal_id: int, max_position: int) -> ProposalState:
    """Return the proposal `proposal_id` as of `max_position`, or raise `NotFound`."""
    openings = _select_events(log, proposal_id, min(proposal_id, max_position), "type = 'proposal_opened'")
    if not openings:
        raise NotFound("unknown_proposal", f"No proposal {proposal_id}. `goldlog proposals list --all` lists them.")
    decisions = _select_events(log, proposal_id, max_position, "json_extract(body, '$.proposal') = ?", proposal_id)
    return ProposalState(openings[0], decisions)


def iter_similar_proposals(log: EventLog, opening: Event[ProposalOpened], max_position: int) -> Iterator[ProposalState]:
    """Yield the proposals whose actor, recorder and cases are those of `opening`."""
    condition = "type = 'proposal_opened' AND actor = ? AND recorded_by = ? AND json_extract(body, '$.cases') = ?"
    parameters = (opening.actor, opening.recorded_by, json.encode(opening.body.cases).decode())
    for event in _select_events(log, 1, max_position, condition, *parameters):
        yield read_proposal(log, event.position, max_position)


def read_acceptances(log: EventLog, max_position: int) -> list[Event[ProposalDecided]]:
    """Return the decisions up to `max_position` that accepted a proposal or some of its cases, oldest first."""
    return _select_events(log, 1, max_position, "json_extract(body, '$.status') = 'accepted'")


def read_proposed_events(
    log: EventLog, proposal: ProposalState, case_ids: Iterable[str | None]
) -> ProposedEventsByCase:
    """Return the proposed events of each of `case_ids`. None selects those that belong to no case, if there are any."""
    events_by_case: ProposedEventsByCase = {}
    for case_id in case_ids:
        if position := proposal.part_positions.get(case_id):
            stored_event = log.find_stored_event(position, position)
            body = stored_event and stored_event.decode_event().body
            if not isinstance(body, ChangesProposed) or body.case != case_id:
                raise create_corruption_error(position, f"it is not the part of proposal {proposal.id} that is listed")
            events_by_case[case_id] = body.changes
    return events_by_case


def _select_events(
    log: EventLog, min_position: int, max_position: int, condition: str = "TRUE", *parameters: object
) -> list[Event[Any]]:
    return log.select_events(None, f"{_INDEX_FILTER} AND {condition}", min_position, max_position, *parameters)
