"""Attribute the change of a metric between two positions to events."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter

from msgspec import Struct, field, structs

from goldlog.projections.attribution.step_text import MAX_LINE_CHARACTERS, iter_step_paragraphs
from goldlog.projections.attribution.steps import (
    AttributionStep,
    CaseMetricDeltas,
    MetricDeltaProjector,
    attach_acceptance,
    iter_attribution_steps,
)
from goldlog.projections.domain.model import Name
from goldlog.projections.domain.rubric import MetricName, RubricHistory, RubricVersion
from goldlog.projections.metrics.definitions import get_metric_title
from goldlog.projections.metrics.metric_set import backfill_metrics, get_metric
from goldlog.projections.metrics.rate_calculator import RateCalculator
from goldlog.projections.metrics.rates import Provenance, Rate
from goldlog.projections.scoring.case_score import CaseScore
from goldlog.projections.scoring.projectors import RunCaseRow
from goldlog.projections.text import capitalize_first_letter, format_list, wrap_text
from goldlog.service.queries.base import (
    OverridesParameter,
    PositionParameter,
    Query,
    QueryContext,
    RubricParameter,
    RulesParameter,
    Viewpoint,
    validate_position_range,
)
from goldlog.service.queries.run_selection import (
    build_start_viewpoint,
    get_metric_deltas,
    get_run_scores,
    require_group,
)
from goldlog.service.storage.batches import read_batches
from goldlog.service.storage.proposals import read_acceptances


class WhyResponse(Provenance, frozen=True, kw_only=True):
    """The steps that changed a metric. `position` and `rubric` are those of the end of the range."""

    run: str
    metric: MetricName
    group: str
    start: Provenance
    before: Rate
    after: Rate
    steps: list[AttributionStep]

    def __str__(self) -> str:
        return self.format_text()

    def format_text(self, *, all_steps: bool = False) -> str:
        """Return the output of `goldlog why`. Without `all_steps`, a large group shows only its largest steps."""
        subject = f"{capitalize_first_letter(get_metric_title(self.metric))}, run {self.run}" + (
            f", group {self.group}" if self.group else ""
        )
        summary = f"{subject}: {self.before.display_text} -> {self.after.display_text}. {self._describe_causes()}"
        if through := self.start.through:
            summary += f" The run came after #{self.start.position}, so it is scored in hindsight, through #{through}."
        paragraphs = [
            wrap_text(summary, MAX_LINE_CHARACTERS),
            *iter_step_paragraphs(self.steps, all_steps=all_steps),
        ]
        citability = f"{self.after.citability_text}."
        return "\n\n".join(
            [
                *paragraphs,
                f"{wrap_text(citability, MAX_LINE_CHARACTERS)}\n{wrap_text(self.after.citation, MAX_LINE_CHARACTERS)}",
            ]
        )

    def _describe_causes(self) -> str:
        event_types = {step.type for step in self.steps if step.changes_counts}
        causes = (
            ("the reviews", "review_recorded" in event_types),
            ("the labels", bool(event_types - {"review_recorded", "rubric_published"})),
            ("the rubric", "rubric_published" in event_types),
        )
        cause_list = format_list((cause for cause, applies in causes if applies), conjunction="and")
        if not cause_list:
            return "Nothing moved it."
        return f"It moved with {cause_list}." if causes[0][1] else f"The reviews did not change; {cause_list} did."


class Attribution(Struct, frozen=True):
    """A `WhyResponse`, with the per-case values that it was computed from."""

    response: WhyResponse
    projector: MetricDeltaProjector
    start_rows: Mapping[str, RunCaseRow]
    deltas_by_case: Mapping[str, CaseMetricDeltas]


class MetricHistoryQuery[ResponseT](Query[ResponseT], frozen=True, kw_only=True):
    """A query over a range of positions. Each is scored under the selected rubric, else the one in force there."""

    rubric: RubricParameter = ""
    rules: RulesParameter = ""
    set: OverridesParameter = ()

    @property
    def has_fixed_rubric(self) -> bool:
        return bool(self.rubric or self.rules or self.set)


class GetWhy(MetricHistoryQuery[WhyResponse], frozen=True, kw_only=True):
    """List each event that changed `metric` between two positions, with the size of the change."""

    route = "why"

    run: Name
    metric: Name
    start: PositionParameter = field(name="from")
    end: PositionParameter | None = field(default=None, name="to")
    group: Name = ""
    through: PositionParameter | None = None
    """The `through` value of an earlier hindsight response, to reproduce that response. `to` defaults to it."""

    def execute_query(self, context: QueryContext) -> WhyResponse:
        return self.compute_attribution(context).response

    def compute_attribution(self, context: QueryContext) -> Attribution:
        attribution = self.compute_attribution_without_origins(context)
        response = attribution.response
        acceptances = read_acceptances(context.log, response.position)
        steps = _attach_origins(context, [attach_acceptance(step, acceptances) for step in response.steps])
        return structs.replace(attribution, response=structs.replace(response, steps=steps))

    def compute_attribution_without_origins(self, context: QueryContext) -> Attribution:
        """Return the attribution, with no `origin`, `proposal` or `accepted_by` in its steps."""
        start = context.resolve_position(self.start)
        end = context.resolve_position(self.through if self.end is None else self.end)
        validate_position_range(start, end)
        end_viewpoint = context.build_viewpoint(end, self.rubric, self.rules, self.set)
        rules, published_history = end_viewpoint.rules, end_viewpoint.rubric_context.rubric_history
        metric = get_metric(rules, self.metric).name
        if self.has_fixed_rubric:
            rubric_history: RubricHistory = (RubricVersion(0, end_viewpoint.rubric_context.version, rules),)
            start_viewpoint = _build_fixed_start_viewpoint(context, start, end_viewpoint)
        else:
            rubric_history = backfill_metrics(published_history, rules, [metric])
            start_viewpoint = build_start_viewpoint(context, start, rubric_history)
        end_viewpoint, end_rows = get_run_scores(context, end_viewpoint, self.run, self.through)
        max_position = end_viewpoint.provenance.through or end
        start_viewpoint, start_rows = get_run_scores(context, start_viewpoint, self.run, str(max_position))
        sides = [
            (viewpoint, Counter(map(attrgetter("case_score"), rows.values())))
            for viewpoint, rows in ((start_viewpoint, start_rows), (end_viewpoint, end_rows))
        ]
        require_group(self.group, [score for _, frequencies in sides for score in frequencies])
        # The steps must sum from one end to the other, so an undefined end keeps its counts if the other has a value.
        is_undefined = self._is_undefined_throughout(sides)
        before, after = (
            RateCalculator(
                frequencies,
                viewpoint.rules,
                viewpoint.provenance,
                self.run,
                self.group,
                keeps_undefined_counts=not is_undefined,
            ).compute_rate(metric)
            for viewpoint, frequencies in sides
        )

        delta_projector = MetricDeltaProjector(
            self.run,
            (metric,),
            self.group,
            rubric_history,
            start,
            None if end == max_position else end,
            hindsight=start_viewpoint.provenance.through is not None,
            published_history=published_history if self.has_fixed_rubric else (),
        )
        deltas = {} if is_undefined else get_metric_deltas(context, delta_projector, max_position)
        start_counts = get_metric(start_viewpoint.rules, metric).sum_counts(sides[0][1], self.group)
        steps = iter_attribution_steps(delta_projector, deltas, context.dataset.publications, start_counts)
        response = WhyResponse(
            **end_viewpoint.get_provenance_fields(),
            run=self.run,
            metric=metric,
            group=self.group,
            start=start_viewpoint.provenance,
            before=before,
            after=after,
            steps=list(steps),
        )
        return Attribution(response, delta_projector, {} if is_undefined else start_rows, deltas)

    def _is_undefined_throughout(self, sides: Sequence[tuple[Viewpoint, Mapping[CaseScore, int]]]) -> bool:
        """Return whether the rules exclude every bug at one of `sides`, and the metric has a value at neither."""
        has_undefined_side = False
        for viewpoint, score_frequencies in sides:
            metric = get_metric(viewpoint.rules, self.metric)
            counts = metric.sum_counts(score_frequencies, self.group)
            if metric.is_undefined(score_frequencies, counts):
                has_undefined_side = True
            elif any(counts):
                return False
        return has_undefined_side


def _build_fixed_start_viewpoint(context: QueryContext, position: int, end_viewpoint: Viewpoint) -> Viewpoint:
    """Return the viewpoint at `position` with the rules of `end_viewpoint`."""
    viewpoint, end_provenance = context.build_viewpoint(position), end_viewpoint.provenance
    return Viewpoint(
        structs.replace(end_viewpoint.rubric_context, rubric_history=viewpoint.rubric_context.rubric_history),
        structs.replace(viewpoint.provenance, rubric=end_provenance.rubric, published=end_provenance.published),
    )


def _attach_origins(context: QueryContext, steps: Sequence[AttributionStep]) -> list[AttributionStep]:
    """Return `steps` with their `origin`. In an imported git history, a tag follows the events of each commit."""
    commit_tags = sorted((position, name) for name, position in context.dataset.tags.items() if name.startswith("git-"))
    positions = [*(step.position for step in steps), *(position for position, _ in commit_tags)]
    batches = read_batches(context.log, positions)
    imported_batches = {batch for batch, is_imported in batches.values() if is_imported}

    def get_origin(step: AttributionStep) -> str:
        batch, _ = batches[step.position]
        if step.proposal:
            return f"proposal {step.proposal}"
        if batch not in imported_batches:
            return f"batch #{batch}"
        index = bisect_left(commit_tags, (step.position, ""))
        for position, name in commit_tags[index : index + 1]:
            if batches[position][0] == batch:
                return f"commit {name.split('-')[1]}"
        return f"import #{batch}"

    return [structs.replace(step, origin=get_origin(step)) for step in steps]
