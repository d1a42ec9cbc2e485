"""Paired comparison of two runs on one metric: the difference, its p-value and a verdict."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Literal

from msgspec import Struct, structs

from goldlog.projections.comparison.decomposition import ChangeDecomposition
from goldlog.projections.comparison.difference_interval import DifferenceEstimate, estimate_difference
from goldlog.projections.comparison.score_matrix import CommonCaseSet, MetricEstimate, ScoreMatrix
from goldlog.projections.comparison.significance import (
    SIGNIFICANCE_LEVEL,
    compute_mcnemar_p_value,
    compute_permutation_p_value,
    compute_repetition_p_value,
)
from goldlog.projections.domain.rubric import MetricName
from goldlog.projections.metrics.definitions import MetricCounts, MetricDefinition, get_metric_title
from goldlog.projections.metrics.intervals import Interval
from goldlog.projections.metrics.metric_set import RubricMetric
from goldlog.projections.text import format_count

ComparisonVerdict = Literal["better", "worse", "no change", "not judged"]


class PairedComparison(Struct, frozen=True, kw_only=True):
    """One metric of two runs, over the cases that both scored."""

    first: MetricEstimate
    second: MetricEstimate
    points: float | None
    """The second value minus the first, in percentage points."""
    points_interval: Interval | None = None
    """The 95% interval of `points`, which excludes 0 exactly if `p` is under 0.05. It ignores a drift of whole runs."""
    cases_needed: int | None = None
    """The number of eligible cases that would detect this difference 80% of the time. Null if there is none."""
    verdict: ComparisonVerdict
    """The verdict on the second run. `no change` means that no change was detected."""
    reason: str
    p: float | None
    """The two-sided p-value, paired by case."""
    test: Literal["mcnemar", "permutation"] | None
    repetition_p: float | None = None
    """For two repeated runs, the one-sided p-value of a t test over the repetitions."""
    intervals_overlap: bool | None = None
    """For two repeated runs, whether their t intervals overlap. That is ocra's criterion, and decides no verdict."""
    gap: float | None = None
    """The absolute difference between the baseline and its replicate, in percentage points."""
    split: ChangeDecomposition | None = None

    @property
    def points_text(self) -> str:
        return "-" if self.points is None else f"{self.points:+z.1f}"

    @property
    def points_interval_text(self) -> str:
        return "-" if self.points_interval is None else "{:+z.1f} to {:+z.1f}".format(*self.points_interval)

    @property
    def p_value_text(self) -> str:
        return "-" if self.p is None else "<0.001" if self.p < 0.001 else f"{self.p:.3f}"

    @property
    def verdict_text(self) -> str:
        """The verdict for display, worded so that it does not imply that the runs are equal."""
        return {"no change": "no change detected", "not judged": "no verdict"}.get(self.verdict, self.verdict)

    def format_summary(self, name: MetricName) -> str:
        """Return a summary with the title of metric `name`, both values, the verdict and its reason."""
        change_text = f"{self.first.display_text} -> {self.second.display_text}"
        summary = f"{get_metric_title(name)}: {change_text}; {self.verdict_text}: {self.reason}."
        return summary if self.intervals_overlap is None else f"{summary} {self.overlap_description}"

    @property
    def overlap_text(self) -> str:
        return "-" if self.intervals_overlap is None else "overlap" if self.intervals_overlap else "disjoint"

    @property
    def overlap_description(self) -> str:
        """A sentence on `intervals_overlap`, or an empty string unless both runs are repeated."""
        if self.intervals_overlap is None:
            return ""
        return "The t intervals overlap." if self.intervals_overlap else "The t intervals do not overlap."


def get_direction_sign(metric: RubricMetric) -> int:
    """Return 1 if a higher value of `metric` is better, -1 if a lower value is, and 0 if neither is."""
    return {"higher": 1, "lower": -1, None: 0}[metric.definition.preferred_direction]


def compare_runs(
    score_matrix: ScoreMatrix,
    name: MetricName,
    first: Sequence[str],
    second: Sequence[str],
    replicate_run: str | None = None,
) -> PairedComparison:
    """Compare `second` with `first` on metric `name`. Each is one run, or the repetitions of one run.

    `replicate_run` is another run of the first reviewer. It is used only if both sides are single runs.
    """
    common_cases = score_matrix.select_common_cases([*first, *second], name)
    first_estimate, second_estimate = common_cases.compute_estimate(first), common_cases.compute_estimate(second)
    difference = compute_mean_difference(common_cases, first, second)
    if difference is None:
        reason = "a run has no value over the shared cases"
        return PairedComparison(
            first=first_estimate,
            second=second_estimate,
            points=None,
            verdict="not judged",
            reason=reason,
            p=None,
            test=None,
        )

    are_single_runs = len(first) == len(second) == 1
    uses_mcnemar = are_single_runs and not common_cases.metric.definition.clustered
    pair_frequencies, scale = _count_case_pairs(common_cases, first, second), len(first) * len(second)
    # Without its name, a metric shares the cached results of an equal one, as `f_beta` does with `f1` by default.
    unnamed_metric = structs.replace(common_cases.metric.definition, name="", title="", description="")
    p_value, estimate = _test_difference(
        unnamed_metric,
        tuple(pair_frequencies.items()),
        float(difference),
        common_cases.eligible_case_count,
        scale,
        uses_mcnemar=uses_mcnemar,
    )
    replicate_difference, replicate_text = None, ""
    if are_single_runs and replicate_run is not None:
        replicate_cases = score_matrix.select_common_cases([*first, *second, replicate_run], name)
        replicate_difference = compute_mean_difference(replicate_cases, first, [replicate_run])
        case_count_text = format_count(replicate_cases.eligible_case_count, "case")
        replicate_text = f"{abs(float(100 * (replicate_difference or 0))):.1f} points over {case_count_text}"

    verdict: ComparisonVerdict
    direction: ComparisonVerdict = "better" if difference * get_direction_sign(common_cases.metric) > 0 else "worse"
    repetition_p_value = intervals_overlap = None
    first_bounds, second_bounds = first_estimate.bounds, second_estimate.bounds
    if first_estimate.has_repetitions and second_estimate.has_repetitions and first_bounds and second_bounds:
        intervals_overlap = first_bounds[0] <= second_bounds[1] and second_bounds[0] <= first_bounds[1]
        repetition_p_value = compute_repetition_p_value(
            *([common_cases.compute_mean([run]) or Fraction(0) for run in runs] for runs in (first, second))
        )
    if not get_direction_sign(common_cases.metric):
        verdict, reason = "not judged", "neither direction is better"
    elif repetition_p_value is not None:
        verdict, reason = _judge_repeated_runs(direction, p_value, repetition_p_value)
    elif are_single_runs and replicate_run is not None and replicate_difference is None:
        verdict, reason = "not judged", "the two baseline runs have no value over the shared cases"
    elif replicate_difference is None:
        verdict, reason = "not judged", "each side needs at least 2 repetitions"
    elif abs(difference) <= abs(replicate_difference):
        verdict, reason = "no change", f"the two baseline runs differ by {replicate_text}"
    elif p_value >= SIGNIFICANCE_LEVEL:
        verdict, reason = "no change", f"p is not under {SIGNIFICANCE_LEVEL}"
    else:
        verdict = direction
        reason = f"the baseline runs differ by only {replicate_text}, and p is under {SIGNIFICANCE_LEVEL}"
    return PairedComparison(
        first=first_estimate,
        second=second_estimate,
        points=float(100 * difference),
        points_interval=estimate.compute_interval(p_value) if estimate else None,
        cases_needed=estimate.compute_cases_needed() if estimate else None,
        verdict=verdict,
        reason=reason,
        p=p_value,
        test="mcnemar" if uses_mcnemar else "permutation",
        repetition_p=repetition_p_value,
        intervals_overlap=intervals_overlap,
        gap=None if replicate_difference is None else float(100 * abs(replicate_difference)),
    )


@lru_cache(maxsize=16)
def _test_difference(
    metric: MetricDefinition,
    pair_counts: tuple[tuple[tuple[MetricCounts, MetricCounts], int], ...],
    difference: float,
    case_count: int,
    scale: int,
    *,
    uses_mcnemar: bool,
) -> tuple[float, DifferenceEstimate | None]:
    """Return the p-value and the estimate of `difference`. `pair_counts` are the items of `_count_case_pairs`."""
    pair_frequencies = Counter(dict(pair_counts))
    if uses_mcnemar:
        p_value = compute_mcnemar_p_value(pair_frequencies[(0, 1), (1, 1)], pair_frequencies[(1, 1), (0, 1)])
    else:
        p_value = compute_permutation_p_value(metric, pair_frequencies, scale)
    return p_value, estimate_difference(metric, pair_frequencies, difference, case_count, scale)


def _judge_repeated_runs(
    direction: ComparisonVerdict, case_p_value: float, repetition_p_value: float
) -> tuple[ComparisonVerdict, str]:
    """Return a verdict and its reason. The test over cases cannot detect a drift of whole runs, so both must agree."""
    if case_p_value >= SIGNIFICANCE_LEVEL:
        return "no change", f"p is not under {SIGNIFICANCE_LEVEL}"
    if repetition_p_value >= SIGNIFICANCE_LEVEL:
        return "no change", f"the repetitions vary too much (t test, p {repetition_p_value:.3f})"
    return direction, f"p is under {SIGNIFICANCE_LEVEL}, and a t test over the repetitions agrees"


def compute_mean_difference(
    common_cases: CommonCaseSet, first: Sequence[str], second: Sequence[str]
) -> Fraction | None:
    """Return the mean of `second` minus the mean of `first` over `common_cases`, or None if either has no value."""
    first_mean, second_mean = common_cases.compute_mean(first), common_cases.compute_mean(second)
    return None if first_mean is None or second_mean is None else second_mean - first_mean


def _count_case_pairs(
    common_cases: CommonCaseSet, first: Sequence[str], second: Sequence[str]
) -> Counter[tuple[MetricCounts, MetricCounts]]:
    """Count the cases that have each pair of mean counts for `first` and `second`.

    The means are multiplied by `len(first) * len(second)`, so that they remain integers.
    """

    def sum_scaled_counts(counts_by_run: Sequence[MetricCounts], scale: int) -> MetricCounts:
        return tuple(scale * sum(column) for column in zip(*counts_by_run, strict=True))

    pair_frequencies: Counter[tuple[MetricCounts, MetricCounts]] = Counter()
    for row, case_count in common_cases.count_metric_rows([*first, *second]).items():
        pair = sum_scaled_counts(row[: len(first)], len(second)), sum_scaled_counts(row[len(first) :], len(first))
        pair_frequencies[pair] += case_count
    return pair_frequencies
