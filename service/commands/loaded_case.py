"""A case state that may lack the reviews and annotations that a write does not depend on."""

from collections.abc import Iterable

from goldlog.projections.domain.events import Event, EventBody
from goldlog.projections.state.case import CaseState
from goldlog.service.storage.event_log import MAX_POSITION

ALL_EVENTS = 0
REVISIONS_ONLY = MAX_POSITION
"""The two extreme values of `after_position`."""


class LoadedCase(CaseState):
    """A case with all its revisions and audits, and with its other events only if they follow `after_position`.

    A run is recorded before any review or annotation of it. A command about one run can therefore omit what precedes
    that run, so that adding a run does not take longer as the history grows.
    """

    def __init__(self, case_id: str) -> None:
        super().__init__(case_id)
        self.after_position = REVISIONS_ONLY

    @property
    def run_event_count(self) -> int:
        """The number of loaded reviews and annotations."""
        return len(self.reviews) + len(self.annotations)

    def replace_events(self, events: Iterable[Event[EventBody]], after_position: int) -> None:
        """Fold `events` in place of those so far, which keeps references to this state valid."""
        super().__init__(self.id, events)
        self.after_position = after_position if self.revision_history else ALL_EVENTS
