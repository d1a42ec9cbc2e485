"""A dataset summary: case counts by class, and the headline metrics of each run."""

from collections import Counter
from operator import attrgetter

from msgspec import Struct

from goldlog.projections.domain.model import CaseClass, Name
from goldlog.projections.domain.rubric import MetricName
from goldlog.projections.metrics.rate_calculator import RateCalculator
from goldlog.projections.metrics.rates import Provenance, Rate
from goldlog.service.queries.base import QueryContext, ViewpointQuery
from goldlog.service.queries.pagination import PageCursor, PageLimit, apply_cursor, paginate_items
from goldlog.service.queries.run_selection import get_all_run_scores, require_group
from goldlog.service.read_models.score_counter import RunScoreCounter


class RunHeadlineMetrics(Struct, frozen=True):
    """The headline metrics of one run."""

    run: str
    tool: str
    time: str
    metrics: dict[MetricName, Rate]


class OverviewResponse(Provenance, frozen=True, kw_only=True):
    """Case counts and one page of runs."""

    group: str
    groups: list[str]
    classes: dict[CaseClass, int]
    """Case counts by class in `group`, excluding retired cases."""
    headline: tuple[MetricName, ...]
    runs: list[RunHeadlineMetrics]
    total: int
    next: str | None


class GetOverview(ViewpointQuery[OverviewResponse], frozen=True, kw_only=True):
    """List the runs with their headline metrics, newest first."""

    route = "overview"

    group: Name = ""
    limit: PageLimit | None = None
    cursor: PageCursor = ""

    def execute_query(self, context: QueryContext) -> OverviewResponse:
        viewpoint = context.resolve_viewpoint(apply_cursor(self, self.cursor))
        cases = get_all_run_scores(context, viewpoint.rubric_context, viewpoint.position)
        score_frequencies = Counter(map(attrgetter("unreviewed_score"), cases.values()))
        require_group(self.group, score_frequencies)
        classes: Counter[CaseClass] = Counter()
        for case_score, case_count in score_frequencies.items():
            if case_score.group == self.group and case_score.status != "retired":
                classes[case_score.case_class] += case_count
        records = list(reversed(context.load_dataset_state(viewpoint.position).runs.items()))
        page_records, next_cursor = paginate_items(records, viewpoint.position, self.limit, self.cursor)
        # An earlier position must not replace the shared counts.
        is_latest = viewpoint.position == context.end_position
        counter = context.projection_engine.run_score_counter if is_latest else RunScoreCounter()
        frequencies_by_run = counter.count_scores(cases, [run for run, _ in page_records])
        runs = []
        for run, event in page_records:
            calculator = RateCalculator(frequencies_by_run[run], viewpoint.rules, viewpoint.provenance, run, self.group)
            runs.append(
                RunHeadlineMetrics(
                    run, event.body.setup.tool, event.timestamp, calculator.compute_rates(viewpoint.rules.headline)
                )
            )
        return OverviewResponse(
            **viewpoint.get_provenance_fields(),
            group=self.group,
            groups=sorted(
                {case_score.group for case_score in score_frequencies if case_score.status != "retired"} - {""}
            ),
            classes=dict(classes),
            headline=viewpoint.rules.headline,
            runs=runs,
            total=len(records),
            next=next_cursor,
        )
