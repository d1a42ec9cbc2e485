"""The case-by-run matrix of scores at one viewpoint, and metric estimates over the runs' common cases."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import compress, count
from math import sqrt
from operator import itemgetter
from statistics import mean, variance

from msgspec import Struct, structs

from goldlog.projections.domain.rubric import MetricName, Rules
from goldlog.projections.metrics.definitions import MetricCounts
from goldlog.projections.metrics.intervals import Interval
from goldlog.projections.metrics.metric_set import RubricMetric, get_metric
from goldlog.projections.metrics.rate_calculator import RateCalculator
from goldlog.projections.metrics.rates import Provenance, Rate
from goldlog.projections.metrics.student_t import compute_t_critical_value
from goldlog.projections.scoring.case_score import CaseScore


class MetricEstimate(Struct, frozen=True, kw_only=True):
    """One metric of a run, or of each repetition of a run."""

    values: list[float | None]
    mean: float | None
    """Null if any element of `values` is null."""
    low: float | None
    """The lower bound of the Student's t interval of the mean. Null for a single repetition."""
    high: float | None
    rates: list[Rate]

    @property
    def has_repetitions(self) -> bool:
        return len(self.rates) > 1

    @property
    def bounds(self) -> Interval | None:
        """The interval to display: that of the mean, or for a single run, that of its rate."""
        if not self.has_repetitions:
            return self.rates[0].bounds
        return None if self.low is None or self.high is None else (self.low, self.high)

    @property
    def interval_text(self) -> str:
        """The formatted `bounds`. A t interval is omitted under `min_n`, or if equal repetitions give it no width."""
        if self.has_repetitions and (self.low == self.high or any(rate.small for rate in self.rates)):
            return ""
        return self.rates[0].format_bounds(self.bounds)

    @property
    def interval_description(self) -> str:
        is_clustered = not self.has_repetitions and self.rates[0].clustered
        return f"95% interval {self.interval_text}" + (" clustered by case" if is_clustered else "")

    @property
    def display_text(self) -> str:
        """`6/7`, or for repetitions, `mean 0.714 of 6/7, 5/7, 4/7`."""
        if not self.has_repetitions:
            return self.rates[0].display_text
        return f"{'no mean' if self.mean is None else f'mean {self.mean:.3f}'} of {self.repetition_values_text}"

    @property
    def repetition_values_text(self) -> str:
        return ", ".join(rate.display_text if rate.n is None else f"{rate.k}/{rate.n}" for rate in self.rates)

    @property
    def least_citable_rate(self) -> Rate:
        """The repetition with the most blockers. A mean is citable only if every repetition is."""
        return max(self.rates, key=lambda rate: len(rate.blockers))

    @property
    def blockers(self) -> list[str]:
        return self.least_citable_rate.blockers

    @property
    def citability_text(self) -> str:
        return self.least_citable_rate.citability_text


def compute_mean(values: Iterable[Fraction | None]) -> Fraction | None:
    """Return the mean of `values`, or None if any of them is None."""
    all_values = list(values)
    defined_values = [value for value in all_values if value is not None]
    return mean(defined_values) if len(defined_values) == len(all_values) else None


def compute_t_interval(values: Sequence[Fraction]) -> Interval:
    """Return the 95% Student's t interval of the mean of two or more `values`, clamped to [0, 1]."""
    center = float(mean(values))
    margin = compute_t_critical_value(len(values) - 1) * sqrt(variance(values) / len(values))
    return max(center - margin, 0.0), min(center + margin, 1.0)


class ScoreMatrix:
    """Case scores with one row per case and one column per run, in the order of `runs`."""

    def __init__(
        self,
        runs: Sequence[str],
        rows_by_case: Mapping[str, tuple[CaseScore, ...]],
        rules: Rules,
        provenance: Provenance,
        group: str = "",
    ) -> None:
        self.runs, self.rules, self.provenance, self.group = list(runs), rules, provenance, group
        self.column_index_by_run = {run: index for index, run in enumerate(runs)}
        self.scores_by_case = {
            case_id: row
            for case_id, row in rows_by_case.items()
            if row[0].group == group and row[0].status != "retired"
        }
        """The rows of the cases in `group` that are not retired."""
        self.case_ids, self.rows = list(rows_by_case), list(rows_by_case.values())
        """The IDs and the rows of all cases, in any group."""
        self.columns_by_run = dict(
            zip(runs, zip(*self.rows, strict=True) if self.rows else [()] * len(runs), strict=True)
        )
        self.score_frequencies_by_run = {run: Counter(column) for run, column in self.columns_by_run.items()}
        self._unscored_indexes: dict[tuple[str, MetricName], frozenset[int]] = {}
        self._calculators: dict[str, RateCalculator] = {}

    def get_metric(self, name: MetricName) -> RubricMetric:
        return get_metric(self.rules, name)

    def get_rate_calculator(self, run: str) -> RateCalculator:
        """Return the calculator over all cases of `run`."""
        if run not in self._calculators:
            frequencies = self.score_frequencies_by_run[run]
            self._calculators[run] = RateCalculator(frequencies, self.rules, self.provenance, run, self.group)
        return self._calculators[run]

    def find_unscored_indexes(self, run: str, name: MetricName) -> frozenset[int]:
        """Return the indexes in `rows` of the cases that `run` did not score for metric `name`."""
        if (run, name) not in self._unscored_indexes:
            metric = self.get_metric(name)
            unscored = {score for score in self.score_frequencies_by_run[run] if not metric.is_scored(score)}
            indexes = compress(count(), map(unscored.__contains__, self.columns_by_run[run])) if unscored else ()
            self._unscored_indexes[run, name] = frozenset(indexes)
        return self._unscored_indexes[run, name]

    def select_common_cases(self, runs: Sequence[str], name: MetricName) -> CommonCaseSet:
        """Return the cases that all of `runs` scored for metric `name`."""
        return CommonCaseSet(self, runs, name)

    def compute_run_rate(self, run: str, name: MetricName) -> Rate:
        """Return metric `name` of `run` over all the cases that it scored."""
        return self.select_common_cases([run], name).compute_rate(run)

    def compute_estimate(self, runs: Sequence[str], name: MetricName) -> MetricEstimate:
        """Estimate metric `name` from `runs`, each over all the cases that it scored."""
        return _build_estimate([(self.select_common_cases([run], name), run) for run in runs])

    def compute_mean(self, runs: Sequence[str], name: MetricName) -> Fraction | None:
        """Return the exact mean of metric `name` for `runs`, each over all the cases that it scored."""
        return compute_mean(self.select_common_cases([run], name).compute_mean([run]) for run in runs)


class CommonCaseSet:
    """The cases that all of `runs` scored for metric `name`. Every method computes over these cases only."""

    def __init__(self, score_matrix: ScoreMatrix, runs: Sequence[str], name: MetricName) -> None:
        self.score_matrix, self.metric = score_matrix, score_matrix.get_metric(name)
        self._excluded_indexes = frozenset[int]().union(
            *(score_matrix.find_unscored_indexes(run, name) for run in runs)
        )
        self._values_by_run: dict[str, Fraction | None] = {}

    def count_metric_rows(self, runs: Sequence[str]) -> Counter[tuple[MetricCounts, ...]]:
        """Count the common cases that have each tuple of metric counts, which has one element for each of `runs`."""
        matrix, columns = self.score_matrix, []
        for run in runs:
            scores = matrix.score_frequencies_by_run[run]
            counts_by_score = {score: self.metric.compute_counts(score, matrix.group) for score in scores}
            columns.append(map(counts_by_score.__getitem__, matrix.columns_by_run[run]))
        return Counter(self._select_common_rows(zip(*columns, strict=True)))

    def _select_common_rows[T](self, rows: Iterable[T]) -> Iterable[T]:
        if not self._excluded_indexes:
            return rows
        return (row for index, row in enumerate(rows) if index not in self._excluded_indexes)

    @property
    def eligible_case_count(self) -> int:
        """The number of common cases in the matrix's group that are eligible for the metric."""
        parts, first_column = self.metric.definition.parts, map(itemgetter(0), self.score_matrix.rows)
        return sum(
            case_count
            for score, case_count in Counter(self._select_common_rows(first_column)).items()
            if score.group == self.score_matrix.group
            and any(part.is_eligible(self.metric.select_score(score)) for part in parts)
        )

    def count_case_scores(self, run: str) -> Counter[CaseScore]:
        """Count the cases that have each score in `run`.

        A case that `run` scored, and another run did not, gets status `unshared`: the rate's exclusion reason.
        """
        matrix = self.score_matrix
        frequencies, column_index = matrix.score_frequencies_by_run[run].copy(), matrix.column_index_by_run[run]
        unshared_indexes = self._list_unshared_indexes(run)
        for score, case_count in Counter(matrix.rows[index][column_index] for index in unshared_indexes).items():
            frequencies[score] -= case_count
            frequencies[_mark_unshared(score)] += case_count
        return +frequencies if unshared_indexes else frequencies

    def _list_unshared_indexes(self, run: str) -> list[int]:
        return sorted(self._excluded_indexes - self.score_matrix.find_unscored_indexes(run, self.metric.name))

    def compute_rate(self, run: str) -> Rate:
        matrix = self.score_matrix
        if not self._list_unshared_indexes(run):
            return matrix.get_rate_calculator(run).compute_rate(self.metric.name)
        calculator = RateCalculator(self.count_case_scores(run), matrix.rules, matrix.provenance, run, matrix.group)
        return calculator.compute_rate(self.metric.name)

    def compute_mean(self, runs: Sequence[str]) -> Fraction | None:
        """Return the exact mean of the metric for `runs`, or None if any of them has no value."""
        return compute_mean(map(self._compute_exact_value, runs))

    def _compute_exact_value(self, run: str) -> Fraction | None:
        if run not in self._values_by_run:
            counts = self.metric.sum_defined_counts(self.count_case_scores(run), self.score_matrix.group)
            self._values_by_run[run] = self.metric.definition.compute_exact_value(counts)
        return self._values_by_run[run]

    def compute_estimate(self, runs: Sequence[str]) -> MetricEstimate:
        return _build_estimate([(self, run) for run in runs])


def _mark_unshared(case_score: CaseScore) -> CaseScore:
    variants = tuple(map(_mark_unshared, case_score.variants))
    return structs.replace(
        case_score, status="unshared", scored=False, score_before_unaudited_change=None, variants=variants
    )


def _build_estimate(repetitions: Sequence[tuple[CommonCaseSet, str]]) -> MetricEstimate:
    """Build an estimate from `repetitions`, each a set of cases and the run to score over it."""
    values = [cases.compute_mean([run]) for cases, run in repetitions]
    rates = [cases.compute_rate(run) for cases, run in repetitions]
    defined_values = [value for value in values if value is not None]
    mean_value = compute_mean(values)
    low, high = compute_t_interval(defined_values) if len(defined_values) == len(values) > 1 else (None, None)
    return MetricEstimate(
        values=[rate.value for rate in rates],
        mean=None if mean_value is None else float(mean_value),
        low=low,
        high=high,
        rates=rates,
    )
