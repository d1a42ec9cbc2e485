"""Computes the rates of a run from its case scores, and decides what blocks their citation."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import assert_never

from goldlog.projections.domain.rubric import MetricName, Rules
from goldlog.projections.metrics.bug_selection import (
    describe_exclusion,
    find_total_exclusion,
    is_affected_by_exclusion,
    is_undefined,
    omit_scored_cases,
)
from goldlog.projections.metrics.definitions import (
    CompositeMetric,
    MetricDefinition,
    RatioMetric,
    can_alter_counts,
    compute_case_counts,
    compute_ratio_value,
)
from goldlog.projections.metrics.intervals import (
    compute_effective_n,
    compute_metric_interval,
    sum_count_frequencies,
)
from goldlog.projections.metrics.metric_set import RubricMetric, get_metric, get_metrics
from goldlog.projections.metrics.rates import BlockerKind, Blockers, Provenance, Rate
from goldlog.projections.metrics.score_totals import (
    CaveatCounts,
    ScoreFrequencies,
    count_cases_by_key,
    sum_caveat_counts,
    sum_ratio_totals,
)
from goldlog.projections.scoring.case_score import CaseScore
from goldlog.projections.scoring.unresolved import list_scores_with_more_findings
from goldlog.projections.text import format_count, format_percent


class RateCalculator:
    """Computes and caches the rates of `run` over the cases of `group`. `case_scores` may include other groups.

    If `case_scores` is a subset of the cases, `dataset_frequencies` has them all. With `keeps_undefined_counts`, a
    ratio keeps its k and n even if the rules exclude every bug.
    """

    def __init__(
        self,
        case_scores: Iterable[CaseScore],
        rules: Rules,
        provenance: Provenance,
        run: str,
        group: str = "",
        *,
        dataset_frequencies: ScoreFrequencies | None = None,
        keeps_undefined_counts: bool = False,
    ) -> None:
        self.all_score_frequencies = Counter(case_scores)
        self.group_score_frequencies = {
            score: case_count
            for score, case_count in self.all_score_frequencies.items()
            if score.group == group and score.status != "retired"
        }
        self.rules, self.provenance, self.run, self.group = rules, provenance, run, group
        self.citation_subject = f"run {run}" + (f", group {group}" if group else "")
        self._dataset_frequencies, self._keeps_undefined_counts = dataset_frequencies, keeps_undefined_counts
        self._bug_exclusion = find_total_exclusion(
            score for score, case_count in (dataset_frequencies or self.all_score_frequencies).items() if case_count
        )
        self._rate_cache: dict[MetricDefinition, Rate] = {}
        self._calculators_by_rules: dict[Rules, RateCalculator] = {}

    def compute_rates(self, names: Iterable[MetricName] | None = None) -> dict[MetricName, Rate]:
        """Return the rates of the metrics `names`, by default of every metric of the rubric."""
        return {name: self.compute_rate(name) for name in (get_metrics(self.rules) if names is None else names)}

    def compute_rate(self, name: MetricName) -> Rate:
        metric = get_metric(self.rules, name)
        return self._get_metric_calculator(metric)._compute_definition_rate(metric.definition)

    def _get_metric_calculator(self, metric: RubricMetric) -> RateCalculator:
        """Return the calculator over the scores under `metric.rules`."""
        if metric.rules == self.rules:
            return self
        if metric.rules not in self._calculators_by_rules:
            frequencies = count_cases_by_key(self.all_score_frequencies, metric.select_score)
            self._calculators_by_rules[metric.rules] = RateCalculator(
                frequencies,
                metric.rules,
                self.provenance,
                self.run,
                self.group,
                dataset_frequencies=count_cases_by_key(self._dataset_frequencies or {}, metric.select_score),
                keeps_undefined_counts=self._keeps_undefined_counts,
            )
        return self._calculators_by_rules[metric.rules]

    def _compute_definition_rate(self, metric: MetricDefinition) -> Rate:
        if metric not in self._rate_cache:
            match metric:
                case RatioMetric():
                    self._rate_cache[metric] = self._compute_ratio_rate(metric)
                case CompositeMetric():
                    self._rate_cache[metric] = self._compute_composite_rate(metric)
                case _:
                    assert_never(metric)
        return self._rate_cache[metric]

    def sum_over_scored_cases(self, get_amount: Callable[[CaseScore], int]) -> int:
        """Sum `get_amount` over the scored cases of the group."""
        frequencies = self.group_score_frequencies.items()
        return sum(get_amount(score) * case_count for score, case_count in frequencies if score.scored)

    def _compute_ratio_rate(self, metric: RatioMetric) -> Rate:
        rules, totals = self.rules, sum_ratio_totals(self.group_score_frequencies, metric)
        scored_count = totals.clusters.total()
        eligible_count = scored_count + totals.exclusions.total()
        k, _ = sum_count_frequencies(metric, totals.clusters)
        if is_undefined(metric, self._bug_exclusion, k) and not self._keeps_undefined_counts:
            totals = omit_scored_cases(totals)
        clusters, exclusions = totals.clusters, totals.exclusions
        k, n = sum_count_frequencies(metric, clusters)
        value = compute_ratio_value(k, n)
        interval, effective_n = compute_metric_interval(metric, clusters), compute_effective_n(clusters)
        low, high = interval or (None, None)

        blockers: Blockers = {}
        if self._bug_exclusion and is_affected_by_exclusion(metric, self._bug_exclusion):
            blockers[describe_exclusion(self._bug_exclusion, rules)] = "no_selected_bugs"
        elif not n:
            blockers[f"no {metric.unit} counts"] = "too_few_cases"
        elif n < rules.min_n:
            blockers[f"n={n} is under {rules.min_n}"] = "too_few_cases"
        elif effective_n < rules.min_n:
            blockers[f"the effective n of {metric.title} is {effective_n}, under {rules.min_n}"] = "too_few_cases"
        if eligible_count and scored_count / eligible_count < rules.min_coverage:
            coverage_text = f"the run scored {scored_count} of {eligible_count} cases"
            blockers[f"{coverage_text}, under min_coverage = {rules.min_coverage}"] = "low_coverage"
        blockers |= self._run_blockers | self._find_labeling_blockers(metric)

        left_out = dict(sorted((exclusions + Counter(borderline=totals.borderline_count)).items()))
        exclusion_texts = (f"{count} {reason} excluded" for reason, count in left_out.items())
        scope = ", ".join(
            [self._describe_n(metric, n), *_describe_location_only(totals.location_only_count), *exclusion_texts]
        )
        is_small = effective_n < rules.min_n
        value_text = f"{value}" if is_small or not n else f"{value} = {format_percent(k / n)}"
        return Rate(
            k,
            n,
            value.value,
            low=low,
            high=high,
            clustered=interval if metric.clustered else None,
            bound=compute_ratio_value(k + totals.pending_count, n) if totals.pending_count else None,
            location_only=totals.location_only_count,
            effective_n=effective_n,
            min_n=rules.min_n,
            small=is_small,
            citable=not blockers,
            blockers=list(blockers),
            blocker_kinds=list(blockers.values()),
            caveats=[*blockers, *self._nonblocking_caveats],
            left_out=left_out,
            citation=self._format_citation(metric, value_text, scope, blockers),
        )

    def _compute_composite_rate(self, metric: CompositeMetric) -> Rate:
        """Combine the rates of `metric.parts`. The result has the blockers of all, and `left_out` of the first."""
        part_rates = [self._compute_definition_rate(part) for part in metric.parts]
        value = metric.compute_value([count or 0 for rate in part_rates for count in (rate.k, rate.n)])
        # One change or annotation can affect several parts, so recount them for the metric as a whole.
        part_labeling_blockers = [blocker for part in metric.parts for blocker in self._find_labeling_blockers(part)]
        part_blockers = (item for rate in part_rates for item in rate.kinds_by_blocker.items())
        blockers = {blocker: kind for blocker, kind in part_blockers if blocker not in part_labeling_blockers}
        blockers |= self._find_labeling_blockers(metric)
        scope = ", ".join(
            " with ".join([f"{part.title} {rate.display_text}", *_describe_location_only(rate.location_only)])
            for part, rate in zip(metric.parts, part_rates, strict=True)
        )
        clusters = count_cases_by_key(
            self.group_score_frequencies, lambda score: compute_case_counts(score, metric, self.group)
        )
        interval = compute_metric_interval(metric, clusters)
        low, high = interval or (None, None)
        return Rate(
            None,
            None,
            value.value,
            low=low,
            high=high,
            clustered=interval,
            effective_n=min(rate.effective_n or 0 for rate in part_rates),
            min_n=self.rules.min_n,
            small=any(rate.small for rate in part_rates),
            citable=not blockers,
            blockers=list(blockers),
            blocker_kinds=list(blockers.values()),
            caveats=[*blockers, *self._nonblocking_caveats],
            left_out=part_rates[0].left_out,
            citation=self._format_citation(metric, str(value), scope, blockers),
        )

    def _format_citation(self, metric: MetricDefinition, value_text: str, scope: str, blockers: Blockers) -> str:
        scope = f"{metric.description}; {scope}" if metric.description else scope
        figure = f"{metric.title} = {value_text} ({scope})" + (", not citable" if blockers else "")
        return f"{figure}, dataset {self.provenance.dataset}, {self.citation_subject}, {self.provenance.viewpoint_text}"

    def _describe_n(self, metric: RatioMetric, n: int) -> str:
        """Return what `n` counts. The n of precision need not be the number of findings that the run reported."""
        if metric.unit != "finding" or not n:
            return f"n={format_count(n, metric.unit)}"
        if self.rules.precision_unit == "bugs":
            bug_count = self.sum_over_scored_cases(lambda score: score.bug_outcomes.count("caught"))
            return (
                f"n={n:,}: {format_count(bug_count, 'caught bug')} + {format_count(n - bug_count, 'unmatched finding')}"
            )
        finding_count = self.sum_over_scored_cases(lambda score: len(score.finding_outcomes))
        return "n=" + (f"{n:,} of " if n != finding_count else "") + format_count(finding_count, "finding")

    def _find_labeling_blockers(self, metric: MetricDefinition) -> Blockers:
        """Count the unaudited changes, unresolved annotations and incomplete reviews that can alter a k or n."""
        change_count = disputed_count = under_labeled_count = incomplete_count = 0
        for score, case_count in self._provisional_score_frequencies:
            earlier_score, unresolved = score.score_before_unaudited_change, score.unresolved
            if earlier_score and can_alter_counts(score, [earlier_score], metric, self.group):
                change_count += case_count
            if unresolved and can_alter_counts(score, unresolved.alternative_scores, metric, self.group):
                disputed_count += unresolved.disputed_count * case_count
                under_labeled_count += unresolved.under_labeled_count * case_count
            if score.is_incomplete and can_alter_counts(
                score, list_scores_with_more_findings(score), metric, self.group
            ):
                incomplete_count += case_count
        answer_state = f"answers from fewer than {self.rules.labels_per_item} people"
        return _format_blockers(
            ("incomplete_reviews", incomplete_count, "review", "reviews", "may omit findings"),
            ("unaudited_changes", change_count, "change is", "changes are", "unaudited"),
            ("disputed_items", disputed_count, "item is", "items are", "disputed"),
            ("too_few_answers", under_labeled_count, "item has", "items have", answer_state),
        )

    @cached_property
    def _provisional_score_frequencies(self) -> list[tuple[CaseScore, int]]:
        """The items of `all_score_frequencies` whose score an audit, an annotation or a full review could change."""
        return [
            (score, case_count)
            for score, case_count in self.all_score_frequencies.items()
            if score.score_before_unaudited_change or score.unresolved or score.is_incomplete
        ]

    @cached_property
    def _caveat_counts(self) -> CaveatCounts:
        return sum_caveat_counts(self.group_score_frequencies)

    @cached_property
    def _run_blockers(self) -> Blockers:
        """The blockers that apply to every metric of the run."""
        counts, rules = self._caveat_counts, self.rules
        blockers: Blockers = {}
        if not self.provenance.published:
            blockers["the rubric is not a published version"] = "unpublished_rubric"
        if counts.real_cases < rules.min_real:
            real_cases_text = format_count(counts.real_cases, "real case is", "real cases are")
            blockers[f"{real_cases_text} under {rules.min_real}"] = "too_few_real_cases"
        diff_state = f"no diff for finding_scope = {rules.finding_scope}"
        return blockers | _format_blockers(
            ("pending_bugs", counts.pending_bugs, "bug is", "bugs are", "pending"),
            ("ambiguous_paths", counts.ambiguous_paths, "finding has", "findings have", "an ambiguous path"),
            ("stale_cases", counts.stale_cases, "case is", "cases are", "stale"),
            ("missing_diffs", counts.cases_without_diff, "case has", "cases have", diff_state),
        )

    @cached_property
    def _nonblocking_caveats(self) -> list[str]:
        counts = self._caveat_counts
        caveats = (
            (counts.synthetic_cases, "case is synthetic", "cases are synthetic"),
            (counts.replaced_reviews, "review was replaced", "reviews were replaced"),
            (counts.retried_reviews, "review took several attempts", "reviews took several attempts"),
            (counts.reaffirmed_cases, "case was reaffirmed in bulk", "cases were reaffirmed in bulk"),
            (counts.model_matches, "match was judged only by a model", "matches were judged only by a model"),
        )
        return [format_count(count, singular, plural) for count, singular, plural in caveats if count]


def _format_blockers(*rows: tuple[BlockerKind, int, str, str, str]) -> Blockers:
    """Return a blocker for each (kind, count, singular, plural, state) of `rows` whose count is not 0."""
    return {
        f"{format_count(count, singular, plural)} {state}": kind
        for kind, count, singular, plural, state in rows
        if count
    }


def _describe_location_only(count: int) -> list[str]:
    """Return the citation's note that `count` of k are matched by location only, or no note if `count` is 0."""
    return [f"{count:,} matched by location only"] if count else []
