"""The metrics of one rubric: the built-in ones under its rules, and each named one under its own."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct, structs

from goldlog.projections.domain.rubric import (
    BUILTIN_METRIC_NAMES,
    MetricName,
    NamedMetric,
    RubricHistory,
    Rules,
    apply_metric_rules,
)
from goldlog.projections.errors import create_not_found_error
from goldlog.projections.metrics.bug_selection import find_total_exclusion, is_undefined
from goldlog.projections.metrics.definitions import (
    BUILTIN_METRICS,
    MetricCounts,
    MetricDefinition,
    MetricValue,
    RatioMetric,
    compute_case_counts,
    define_builtin_metrics,
    get_metric_title,
)
from goldlog.projections.metrics.intervals import sum_count_frequencies
from goldlog.projections.metrics.score_totals import count_cases_by_key
from goldlog.projections.scoring.case_score import CaseScore
from goldlog.projections.scoring.variants import find_variant_index


class RubricMetric(Struct, frozen=True):
    """A metric of a rubric. Its methods take the scores that `RubricScorer` computes under that rubric."""

    name: MetricName
    definition: MetricDefinition
    rules: Rules
    """The rules that it is scored and cited under."""
    variant_index: int | None = None
    """The index of its score in `CaseScore.variants`, or None if it reads the score itself."""

    def select_score(self, case_score: CaseScore) -> CaseScore:
        """Return the score under `rules`, which is the input of `definition`."""
        return case_score if self.variant_index is None else case_score.variants[self.variant_index]

    def compute_counts(self, case_score: CaseScore, group: str = "") -> MetricCounts:
        """Return what one case adds to each part. A case outside `group` adds zeros."""
        return compute_case_counts(self.select_score(case_score), self.definition, group)

    def sum_counts(self, score_frequencies: Mapping[CaseScore, int], group: str = "") -> MetricCounts:
        """Sum `compute_counts` over cases. `score_frequencies` maps each score to the number of cases that have it."""
        case_counts = count_cases_by_key(score_frequencies, lambda score: self.compute_counts(score, group))
        return sum_count_frequencies(self.definition, case_counts)

    def sum_defined_counts(self, score_frequencies: Mapping[CaseScore, int], group: str = "") -> MetricCounts:
        """Return `sum_counts` over a whole dataset, or zeros if `is_undefined` holds."""
        counts = self.sum_counts(score_frequencies, group)
        return (0,) * len(counts) if self.is_undefined(score_frequencies, counts) else counts

    def is_undefined(self, score_frequencies: Mapping[CaseScore, int], counts: MetricCounts) -> bool:
        """Return whether `counts` give no value, because `rules` exclude every bug of `score_frequencies`."""
        exclusion = find_total_exclusion(
            self.select_score(score) for score, case_count in score_frequencies.items() if case_count
        )
        return all(is_undefined(part, exclusion, k) for part, k in zip(self.definition.parts, counts[::2], strict=True))

    def compute_value(self, score_frequencies: Mapping[CaseScore, int], group: str = "") -> MetricValue:
        return self.definition.compute_value(self.sum_defined_counts(score_frequencies, group))

    def is_scored(self, case_score: CaseScore) -> bool:
        """Return whether the run scored the case, and gave a verdict if the metric requires one."""
        case_score = self.select_score(case_score)
        for part in self.definition.parts:
            if part.requires_verdict and part.get_exclusion_reason(case_score):
                return False
        return case_score.scored

    def list_parts(self) -> list[RubricMetric]:
        """Return the ratios of the metric. Those of a named metric have its name, since they have none of their own."""
        is_builtin = self.name in BUILTIN_METRIC_NAMES
        return [
            structs.replace(self, name=part.name if is_builtin else self.name, definition=part)
            for part in self.definition.parts
        ]


@lru_cache(maxsize=1024)
def get_metrics(rules: Rules) -> frozendict[MetricName, RubricMetric]:
    """Return every metric of `rules` by name, in display order."""
    metrics = [RubricMetric(name, definition, rules) for name, definition in define_builtin_metrics(rules.beta).items()]
    metrics += [_build_named_metric(rules, named_metric) for named_metric in rules.metrics]
    return frozendict({metric.name: metric for metric in metrics})


def get_metric(rules: Rules, name: str) -> RubricMetric:
    """Return the metric of `rules` called `name`, or raise `NotFound`."""
    if name not in (metrics := get_metrics(rules)):
        raise create_not_found_error("metric", name, metrics)
    return metrics[name]


def list_ratio_metrics(rules: Rules) -> list[RubricMetric]:
    """Return the metrics of `rules` that have a k and an n."""
    return [metric for metric in get_metrics(rules).values() if isinstance(metric.definition, RatioMetric)]


def list_match_ratios(rules: Rules) -> list[RubricMetric]:
    """Return the ratios of `rules` that count matches: catch rate, recall, precision and those named after them."""
    return [metric for metric in list_ratio_metrics(rules) if metric.definition.parts[0].counts_matches]


def backfill_metrics(rubric_history: RubricHistory, rules: Rules, names: Sequence[MetricName]) -> RubricHistory:
    """Return `rubric_history` with the metrics `names` of `rules` defined in every version.

    A version that lacks one, or gives it another number of parts, takes the definition of the next version.
    """
    later_metrics = {metric.name: metric for metric in rules.metrics if metric.name in names}
    versions = []
    for version in reversed(rubric_history):
        own_metrics = {metric.name: metric for metric in version.rules.metrics}
        for name, later_metric in later_metrics.items():
            if name in own_metrics and _count_parts(own_metrics[name]) == _count_parts(later_metric):
                later_metrics[name] = own_metrics[name]
        if (metrics := own_metrics | later_metrics) != own_metrics:
            version = structs.replace(version, rules=structs.replace(version.rules, metrics=tuple(metrics.values())))
        versions.append(version)
    return tuple(reversed(versions))


def _count_parts(named_metric: NamedMetric) -> int:
    return len(BUILTIN_METRICS[named_metric.base].parts)


def _build_named_metric(rules: Rules, named_metric: NamedMetric) -> RubricMetric:
    name, metric_rules = named_metric.name, apply_metric_rules(rules, named_metric)
    base = define_builtin_metrics(metric_rules.beta)[named_metric.base]
    description = named_metric.format_definition(base.title)
    definition = structs.replace(base, name=name, title=get_metric_title(name), description=description)
    return RubricMetric(name, definition, metric_rules, find_variant_index(rules, metric_rules))
