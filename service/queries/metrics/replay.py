"""Case classes and metrics under another rubric, compared with those under the effective rubric."""

from collections.abc import Mapping
from operator import attrgetter

from msgspec import Struct

from goldlog.projections.domain.model import Name
from goldlog.projections.domain.rubric import MetricName, RuleChange, diff_rules
from goldlog.projections.metrics.rate_calculator import RateCalculator
from goldlog.projections.metrics.rates import Provenance, Rate
from goldlog.projections.scoring.projectors import CaseScoresByRun, count_run_scores
from goldlog.projections.state.classification import ClassChange
from goldlog.service.queries.base import QueryContext, Viewpoint, ViewpointQuery
from goldlog.service.queries.run_selection import get_all_run_scores, require_group


class ReplayedRun(Struct, frozen=True):
    """The rates of one run under the effective rubric (`before`) and the selected rubric (`after`)."""

    run: str
    before: dict[MetricName, Rate]
    after: dict[MetricName, Rate]

    @property
    def changed_metrics(self) -> list[MetricName]:
        """The metrics whose k, n or value differs between `before` and `after`, or that only `after` has."""
        get_figures = attrgetter("k", "n", "value")
        return [
            name
            for name, rate in self.after.items()
            if name not in self.before or get_figures(rate) != get_figures(self.before[name])
        ]


class ReplayResponse(Provenance, frozen=True, kw_only=True):
    """The differences from the effective rubric `in_force` to the selected rubric `rubric`."""

    in_force: str
    group: str
    headline: tuple[MetricName, ...]
    rules: list[RuleChange]
    flips: list[ClassChange]
    runs: list[ReplayedRun]


class GetReplay(ViewpointQuery[ReplayResponse], frozen=True, kw_only=True):
    """Score every run under the effective rubric and under the selected rubric. No events are appended."""

    route = "replay"

    group: Name = ""

    def execute_query(self, context: QueryContext) -> ReplayResponse:
        after = context.resolve_viewpoint(self)
        before = context.build_viewpoint(after.position)
        old_scores = get_all_run_scores(context, before.rubric_context, after.position)
        new_scores = get_all_run_scores(context, after.rubric_context, after.position)
        require_group(self.group, (scores.unreviewed_score for scores in old_scores.values()))
        class_changes = [
            ClassChange(case_id, scores.unreviewed_score.case_class, new_scores[case_id].unreviewed_score.case_class)
            for case_id, scores in old_scores.items()
        ]
        run_ids = context.dataset.list_runs_at(after.position)

        def compute_rates(viewpoint: Viewpoint, cases: Mapping[str, CaseScoresByRun]) -> list[dict[MetricName, Rate]]:
            return [
                RateCalculator(frequencies, viewpoint.rules, viewpoint.provenance, run, self.group).compute_rates()
                for run, frequencies in count_run_scores(cases.values(), run_ids).items()
            ]

        old_rates = compute_rates(before, old_scores)
        new_rates = old_rates if after == before else compute_rates(after, new_scores)
        runs = list(map(ReplayedRun, run_ids, old_rates, new_rates, strict=True))
        return ReplayResponse(
            **after.get_provenance_fields(),
            in_force=before.provenance.rubric,
            group=self.group,
            headline=after.rules.headline,
            rules=diff_rules(before.rules, after.rules),
            flips=[change for change in class_changes if change.before != change.after],
            runs=runs,
        )
