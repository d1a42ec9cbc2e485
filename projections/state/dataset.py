"""The dataset fold, which reduces the events that belong to no case to rubric versions, tags and runs."""

import re
from collections.abc import Iterable
from typing import Any, assert_never

from goldlog.projections.domain.events import (
    Annotation,
    ChangeAudited,
    ChangesProposed,
    DatasetCreated,
    Event,
    EventBody,
    EventRetracted,
    KnownEventBody,
    ProposalDecided,
    ProposalOpened,
    ReviewRecorded,
    Revision,
    RubricPublished,
    RunRecorded,
    SampleDrawn,
    TagSet,
    TextRedacted,
)
from goldlog.projections.domain.rubric import RubricHistory, RubricVersion
from goldlog.projections.errors import create_not_found_error
from goldlog.projections.state.samples import CaseSample


class DatasetState:
    """The state of a dataset without its cases, folded from `events` in log order."""

    def __init__(self, events: Iterable[Event[EventBody]] = ()) -> None:
        self.description = ""
        self.rubric_history: RubricHistory = ()
        self.labels_can_add_bugs = False
        """Whether any rubric version so far has `valid_becomes_bug`."""
        self.publications: dict[str, Event[RubricPublished]] = {}
        self.tags: dict[str, int] = {}
        self.tag_rationales: dict[str, str] = {}
        self.runs: dict[str, Event[RunRecorded]] = {}
        """The latest event of each run, ordered by the position of the run's first event."""
        self.first_position_by_run: dict[str, int] = {}
        self.samples: dict[tuple[str, str], CaseSample] = {}
        """By run and group."""
        for event in events:
            self.apply_event(event)

    def apply_event(self, event: Event[Any]) -> None:
        body: KnownEventBody = event.body
        match body:
            case DatasetCreated():
                self.description = body.description
            case RubricPublished():
                self.rubric_history += (RubricVersion(event.position, body.version, body.rules),)
                self.publications[body.version] = event
                self.labels_can_add_bugs |= body.rules.valid_becomes_bug
            case TagSet():
                self.tags[body.name] = body.position or event.position
                self.tag_rationales[body.name] = body.rationale
            case RunRecorded():
                self.runs[body.run] = event
                self.first_position_by_run.setdefault(body.run, event.position)
            case SampleDrawn():
                sample = self.samples.get((body.run, body.group), CaseSample())
                self.samples[body.run, body.group] = sample.apply_draw(body)
            case TextRedacted():
                pass  # The bodies that it lists are already changed.
            case ProposalOpened() | ChangesProposed() | ProposalDecided():
                pass  # `ProposalState` applies these.
            case Annotation() | ReviewRecorded() | Revision() | ChangeAudited() | EventRetracted():
                pass  # `CaseState` applies these.
            case _:
                assert_never(body)

    def list_runs_at(self, position: int) -> list[str]:
        """Return the runs that exist at `position`."""
        return [run for run, first_position in self.first_position_by_run.items() if first_position <= position]

    def list_repetitions(self, run: str, position: int) -> list[str]:
        """Return the runs named `RUN/r1`, `RUN/r2` and so on that exist at `position`, in numeric order."""
        pattern = re.compile(re.escape(run) + "/r([1-9][0-9]*)")
        numbered_runs = [
            (int(match[1]), name) for name in self.list_runs_at(position) if (match := pattern.fullmatch(name))
        ]
        return [name for _, name in sorted(numbered_runs)]

    def require_run(self, run: str, position: int) -> None:
        """Raise `NotFound` unless `run` exists at `position`."""
        if self.first_position_by_run.get(run, position + 1) > position:
            repetitions = self.list_repetitions(run, position)
            advice = f"`goldlog repeats {run}` scores them together." if repetitions else ""
            raise create_not_found_error("run", run, repetitions or self.list_runs_at(position), advice)

    def get_rubric_version(self, version: str) -> RubricVersion:
        """Return the published `version`, or raise `NotFound`."""
        for published in self.rubric_history:
            if published.version == version:
                return published
        raise create_not_found_error("rubric version", version, self.publications)
