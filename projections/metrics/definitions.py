"""The built-in metrics. A metric is a ratio of two sums over cases, or a function of several such ratios.

To add a metric, add its name to `BuiltinMetricName` and its definition to `_DEFINITIONS`.
"""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from operator import add, sub
from typing import Any, ClassVar, Literal

from msgspec import Struct, structs

from goldlog.projections.domain.rubric import MetricName
from goldlog.projections.scoring.case_score import FALSE_POSITIVE_OUTCOMES, CaseScore
from goldlog.projections.text import format_interval

RatioCounts = tuple[int, int]
"""The numerator k and the denominator n of a ratio."""
MetricCounts = tuple[int, ...]
"""The `RatioCounts` of each part of a metric, concatenated in the order of its `parts`."""
PreferredDirection = Literal["higher", "lower"] | None
"""Which values of a metric are better. None if neither direction is."""
AnnotatedOutcome = Literal["caught_bugs", "case_catch", "true_positives", "strict_fp"]
"""A result of a review that a label or a judgment can change. `case_catch` is whether any bug is caught."""


class MetricValue(Struct, frozen=True):
    """A metric's value. `k` and `n` are null for a composite metric such as `f1`, and `value` is null for 0/0."""

    k: int | None
    n: int | None
    value: float | None

    def __str__(self) -> str:
        if self.n is None:
            return "none" if self.value is None else f"{self.value:.3f}"
        return f"{self.k}/{self.n}"

    def format_bounds(self, bounds: tuple[float, float] | None) -> str:
        """Format an interval of this metric: as `30-67%`, or as `0.30-0.67` if there is no k/n to show beside it."""
        if bounds is None:
            return ""
        return "{:.2f}-{:.2f}".format(*bounds) if self.n is None else format_interval(*bounds)


class RatioMetric(Struct, frozen=True, kw_only=True, cache_hash=True):
    """A metric whose value is k / n, where k and n are sums over cases."""

    name: MetricName
    title: str
    unit: str
    """The singular noun for what n counts."""
    population: Literal["buggy", "clean", "all"]
    """Which cases are eligible."""
    count_case: Callable[[CaseScore], RatioCounts]
    """Returns k and n of a case that is eligible and not excluded."""
    requires_verdict: bool = False
    preferred_direction: PreferredDirection = "higher"
    clustered: bool = False
    """Whether a case can contribute several correlated items. If False, each case is one binary outcome."""
    pending_count: Callable[[CaseScore], int] | None = None
    """Returns the most that a case's missing labels or judgments could add to k."""
    location_only_count: Callable[[CaseScore], int] | None = None
    """Returns how much of a case's k rests only on matches by location."""
    depends_on: AnnotatedOutcome | None = None
    """The result that k counts. The queue ranks an item by the metrics whose result its answer can change."""
    description: str = ""
    """For a named metric, its base metric and its rules, which a citation states."""

    @property
    def parts(self) -> tuple[RatioMetric, ...]:
        """A ratio is its own only part."""
        return (self,)

    @property
    def counts_matches(self) -> bool:
        """Whether each match adds to k, whatever the finding's severity and the review's verdict."""
        return self.depends_on is not None and self.preferred_direction == "higher" and not self.requires_verdict

    def is_eligible(self, case_score: CaseScore) -> bool:
        """Return whether the case is in `population`."""
        if self.population == "all":
            return case_score.case_class != "borderline" and case_score.status != "retired"
        return case_score.counted_bug_count > 0 if self.population == "buggy" else case_score.case_class == "clean"

    def get_exclusion_reason(self, case_score: CaseScore) -> str | None:
        """Return why an eligible case is excluded, or None if it is included."""
        if case_score.status == "reviewed":
            return "without a verdict" if self.requires_verdict and case_score.verdict is None else None
        if case_score.scored and self.population == "buggy":
            return None
        return "not reviewed" if case_score.status == "missing" else case_score.status

    def compute_counts(self, case_score: CaseScore) -> RatioCounts:
        """Return k and n of one case, or (0, 0) if it is ineligible or excluded."""
        if self.is_eligible(case_score) and not self.get_exclusion_reason(case_score):
            return self.count_case(case_score)
        return 0, 0

    def compute_value(self, metric_counts: Sequence[int]) -> MetricValue:
        """Return the value of `metric_counts`, which are summed over cases."""
        return compute_ratio_value(*metric_counts)

    def compute_exact_value(self, metric_counts: Sequence[int]) -> Fraction | None:
        """Return the value as a fraction, so that rounding never decides a tie or a threshold. None if n is 0."""
        k, n = metric_counts
        return Fraction(k, n) if n else None


class CompositeMetric(Struct, frozen=True, kw_only=True, cache_hash=True):
    """A metric whose value is a function of several ratios. It has no k or n of its own."""

    name: MetricName
    title: str
    parts: tuple[RatioMetric, ...]
    combine_parts: Callable[..., tuple[Any, Any]]
    """Takes the value of each part, and returns a numerator and a denominator. A denominator of 0 gives the value 0.

    It must use only arithmetic operators, because it is called with floats, fractions and NumPy arrays.
    """
    preferred_direction: PreferredDirection = "higher"
    description: str = ""
    """For a named metric, its base metric and its rules, which a citation states."""

    clustered: ClassVar[bool] = True
    """A case contributes to several parts, so it is never one binary outcome."""

    def compute_value(self, metric_counts: Sequence[int]) -> MetricValue:
        """Return the value of `metric_counts`, which are summed over cases. It is None if any part has n = 0."""
        return MetricValue(None, None, self._combine_counts(metric_counts, lambda k, n: k / n))

    def compute_exact_value(self, metric_counts: Sequence[int]) -> Fraction | None:
        """Return the value as a fraction, or None if any part has n = 0."""
        return self._combine_counts(metric_counts, Fraction)

    def _combine_counts[N](self, metric_counts: Sequence[int], divide: Callable[[Any, Any], N]) -> N | None:
        if not all(metric_counts[1::2]):
            return None
        numerator, denominator = self.combine_parts(*map(divide, metric_counts[::2], metric_counts[1::2], strict=True))
        return divide(numerator, denominator) if denominator else divide(0, 1)


MetricDefinition = RatioMetric | CompositeMetric


def _requests_changes(case_score: CaseScore) -> bool:
    return case_score.verdict == "request_changes"


def _count_if(predicate: Callable[[CaseScore], bool]) -> Callable[[CaseScore], RatioCounts]:
    """Return a `count_case` function with n = 1, and k = 1 if `predicate` holds."""
    return lambda score: (int(predicate(score)), 1)


def _count_precision(case_score: CaseScore) -> RatioCounts:
    false_positive_count = sum(map(case_score.finding_outcomes.count, FALSE_POSITIVE_OUTCOMES))
    return case_score.true_positive_count, case_score.true_positive_count + false_positive_count


_RECALL = RatioMetric(
    name="recall",
    title="recall",
    unit="bug",
    depends_on="caught_bugs",
    population="buggy",
    count_case=lambda score: (score.bug_outcomes.count("caught"), len(score.bug_outcomes)),
    clustered=True,
    pending_count=lambda score: score.bug_outcomes.count("pending"),
    location_only_count=lambda score: score.location_only.caught_bug_count,
)
_PRECISION = RatioMetric(
    name="precision",
    title="precision",
    unit="finding",
    depends_on="true_positives",
    population="all",
    count_case=_count_precision,
    clustered=True,
    pending_count=lambda score: score.finding_outcomes.count("unlabeled"),
    location_only_count=lambda score: score.location_only.true_positive_count,
)


@lru_cache
def _define_f_score(beta: float) -> CompositeMetric:
    """Return the harmonic mean of precision and recall, in which recall has `beta` squared times the weight."""
    recall_weight, precision_weight = (Fraction(beta).limit_denominator(10**6) ** 2).as_integer_ratio()
    return CompositeMetric(
        name="f_beta",
        title=f"F{beta:g}",
        parts=(_PRECISION, _RECALL),
        combine_parts=lambda precision, recall: (
            (precision_weight + recall_weight) * precision * recall,
            recall_weight * precision + precision_weight * recall,
        ),
    )


_DEFINITIONS: tuple[MetricDefinition, ...] = (
    RatioMetric(
        name="catch_rate",
        title="catch rate",
        unit="buggy case",
        depends_on="case_catch",
        population="buggy",
        count_case=_count_if(lambda score: "caught" in score.bug_outcomes),
        location_only_count=lambda score: (
            0 < score.location_only.caught_bug_count == score.bug_outcomes.count("caught")
        ),
    ),
    RatioMetric(
        name="partial_rate",
        title="partial rate",
        unit="buggy case",
        depends_on="case_catch",
        population="buggy",
        count_case=_count_if(lambda score: "partial" in score.bug_outcomes and "caught" not in score.bug_outcomes),
        preferred_direction=None,
    ),
    RatioMetric(
        name="strict_catch_rate",
        title="strict catch rate",
        unit="buggy case",
        depends_on="case_catch",
        population="buggy",
        count_case=_count_if(lambda score: score.strict_catch and _requests_changes(score)),
        location_only_count=lambda score: score.location_only.strict_catch and _requests_changes(score),
        requires_verdict=True,
    ),
    RatioMetric(
        name="block_rate",
        title="block rate",
        unit="buggy case",
        population="buggy",
        count_case=_count_if(_requests_changes),
        requires_verdict=True,
    ),
    RatioMetric(
        name="strict_fp_rate",
        title="strict FP",
        unit="clean case",
        depends_on="strict_fp",
        population="clean",
        count_case=_count_if(lambda score: score.strict_fp),
        preferred_direction="lower",
    ),
    RatioMetric(
        name="false_block_rate",
        title="false block rate",
        unit="clean case",
        population="clean",
        count_case=_count_if(_requests_changes),
        requires_verdict=True,
        preferred_direction="lower",
    ),
    _RECALL,
    _PRECISION,
    structs.replace(_define_f_score(1.0), name="f1"),
)


@lru_cache
def define_builtin_metrics(beta: float) -> frozendict[MetricName, MetricDefinition]:
    """Return every built-in metric by name, in display order, for a rubric with `beta`."""
    return frozendict({metric.name: metric for metric in (*_DEFINITIONS, _define_f_score(float(beta)))})


BUILTIN_METRICS = define_builtin_metrics(1.0)
"""The built-in metrics under the default `beta`. `metric_set.get_metrics` returns those of a rubric."""


def get_metric_title(name: MetricName) -> str:
    """Return the title of a built-in or named metric, for text that does not depend on the rubric."""
    if name == "f_beta":
        return "F-beta"
    return BUILTIN_METRICS[name].title if name in BUILTIN_METRICS else name.replace("_", " ")


@lru_cache(maxsize=1 << 16)
def compute_case_counts(case_score: CaseScore, metric: MetricDefinition, group: str = "") -> MetricCounts:
    """Return what one case adds to each part of `metric`. A case outside `group` adds zeros."""
    counts: MetricCounts = ()
    for part in metric.parts:
        counts += part.compute_counts(case_score) if case_score.group == group else (0, 0)
    return counts


def can_alter_counts(
    case_score: CaseScore, alternatives: Iterable[CaseScore], metric: MetricDefinition, group: str
) -> bool:
    """Return whether any of `alternatives` adds other counts to `metric` than `case_score` does."""
    counts = compute_case_counts(case_score, metric, group)
    return any(compute_case_counts(alternative, metric, group) != counts for alternative in alternatives)


def add_counts(first: Iterable[int], second: Iterable[int], sign: int = 1) -> MetricCounts:
    """Return `first + sign * second`, element by element."""
    if sign in (1, -1):
        return tuple(map(add if sign == 1 else sub, first, second, strict=True))
    return tuple([left + sign * right for left, right in zip(first, second, strict=True)])


def compute_ratio_value(k: int, n: int) -> MetricValue:
    """Return k / n with its counts. The value is None if `n` is 0."""
    return MetricValue(k, n, k / n if n else None)
