"""One metric of one run as a series over log positions."""

from functools import cache, partial
from typing import Annotated

from msgspec import Meta, Struct, field

from goldlog.projections.attribution.timeline import (
    IntervalTracker,
    TimelinePoint,
    build_timeline_points,
    count_initial_review_steps,
)
from goldlog.projections.domain.model import Name
from goldlog.projections.domain.rubric import MetricName
from goldlog.projections.metrics.definitions import MetricValue
from goldlog.projections.metrics.rates import Provenance, Rate
from goldlog.service.queries.base import PositionParameter, QueryContext
from goldlog.service.queries.metrics.why import Attribution, GetWhy, MetricHistoryQuery

DEFAULT_MAX_TIMELINE_POINTS = 200


class TimelineMarker(Struct, frozen=True):
    """The position of a tag or a rubric version."""

    position: int
    name: str


class TimelineResponse(Provenance, frozen=True, kw_only=True):
    """A metric series. Each value uses the rubric that was effective at its position, or the selected one."""

    run: str
    metric: MetricName
    group: str
    moments: list[TimelinePoint]
    """The start position, followed by the positions at which the metric changed."""
    hindsight: int | None
    """The first position of the run, if it is after the start. Earlier values are scored in hindsight."""
    now: Rate
    tags: list[TimelineMarker]
    rubrics: list[TimelineMarker]


class GetTimeline(MetricHistoryQuery[TimelineResponse], frozen=True, kw_only=True):
    """Return the value of `metric` at each position where it changed, with the tags and rubric versions in range."""

    route = "timeline"

    run: Name
    metric: Name
    start: PositionParameter | None = field(default=None, name="from")
    """Defaults to the position at which the run's initial reviews were all recorded."""
    end: PositionParameter | None = field(default=None, name="to")
    group: Name = ""
    limit: Annotated[int, Meta(ge=1, le=10_000)] = DEFAULT_MAX_TIMELINE_POINTS
    """If there are more steps than this, each point aggregates several."""

    def execute_query(self, context: QueryContext) -> TimelineResponse:
        context.dataset.require_run(self.run, context.end_position)
        start = self.start or str(
            min(context.dataset.first_position_by_run[self.run], context.resolve_position(self.end))
        )
        attribution = GetWhy(
            run=self.run,
            metric=self.metric,
            start=start,
            end=self.end,
            group=self.group,
            rubric=self.rubric,
            rules=self.rules,
            set=self.set,
        ).compute_attribution_without_origins(context)
        return build_timeline(
            context,
            attribution,
            skipped_step_count=0 if self.start else count_initial_review_steps(attribution.response.steps),
            max_points=self.limit,
        )


def build_timeline(
    context: QueryContext,
    attribution: Attribution,
    *,
    skipped_step_count: int = 0,
    max_points: int = DEFAULT_MAX_TIMELINE_POINTS,
) -> TimelineResponse:
    """Downsample the steps of `attribution` to `max_points`, omitting the first `skipped_step_count` steps."""
    why_response, get_metric_at = attribution.response, attribution.projector.get_metric_at
    start_metric = get_metric_at(why_response.start.position)
    compute_counts = cache(partial(start_metric.compute_counts, group=why_response.group))
    start_counts_by_case = {case_id: compute_counts(row.case_score) for case_id, row in attribution.start_rows.items()}
    intervals = IntervalTracker(get_metric_at, start_counts_by_case, attribution.deltas_by_case)
    start = why_response.steps[skipped_step_count - 1].position if skipped_step_count else why_response.start.position
    before: MetricValue = (
        why_response.steps[skipped_step_count - 1].after if skipped_step_count else why_response.before
    )
    dataset = context.load_dataset_state(why_response.position)
    return TimelineResponse(
        **{name: getattr(why_response, name) for name in Provenance.__struct_fields__},
        run=why_response.run,
        metric=why_response.metric,
        group=why_response.group,
        moments=build_timeline_points(intervals, start, before, why_response.steps[skipped_step_count:], max_points),
        hindsight=context.dataset.first_position_by_run[why_response.run] if why_response.start.through else None,
        now=why_response.after,
        tags=[TimelineMarker(position, name) for name, position in dataset.tags.items() if position >= start],
        rubrics=[
            TimelineMarker(publication.position, publication.version)
            for publication in dataset.rubric_history[1:]
            if publication.position > start
        ],
    )
