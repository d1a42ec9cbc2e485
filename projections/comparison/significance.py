"""Paired significance tests. The sampling unit is the case, since the bugs and findings of one case are correlated.

The seed is fixed and the input is sorted first, so each result is reproducible and independent of the case order.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import sqrt
from statistics import mean
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray
lazy from scipy.special import stdtr

from goldlog.projections.metrics.definitions import MetricCounts, MetricDefinition, RatioMetric
from goldlog.projections.metrics.student_t import Z_CRITICAL_95, compute_t_critical_value

RANDOM_SEED = 1
SIGNIFICANCE_LEVEL = 0.05
PERMUTATION_COUNT = 9_999
BOOTSTRAP_RESAMPLE_COUNT = 2_000
MIN_DIFFERING_CASES = 6
"""With fewer differing cases no exact paired test reaches p < 0.05, however narrow their bootstrap interval is."""
_MAX_DRAWS_PER_BATCH = 500_000
"""The maximum number of random draws that one call to the generator returns, which limits memory use."""
_BITS_PER_WORD = 32
_MIN_STANDARD_ERROR = 1e-6
"""A smaller standard error is only the rounding error of `float32`."""
_COMPLEX_STEP = 1e-20
"""An imaginary step of this size gives the derivative of a rational function to machine precision."""

type PairFrequencies = Mapping[tuple[MetricCounts, MetricCounts], int]
"""The number of cases that have each pair of counts, of the first run and of the second."""
type CaseCounts = tuple[int, ...]
"""The `MetricCounts` of one run on one case, followed by 1 if the run scored the case, else 0."""


def compute_mcnemar_p_value(gained_count: int, lost_count: int) -> float:
    """Return McNemar's exact two-sided p-value from the two counts of discordant cases."""
    if gained_count == lost_count:
        return 1.0
    discordant_count = gained_count + lost_count
    coefficient = tail_count = 1
    for index in range(min(gained_count, lost_count)):
        coefficient = coefficient * (discordant_count - index) // (index + 1)
        tail_count += coefficient
    return min(1.0, 2 * tail_count / (1 << discordant_count))


def compute_permutation_p_value(metric: MetricDefinition, pair_frequencies: PairFrequencies, scale: int = 1) -> float:
    """Return the two-sided p-value of `metric` from randomly swapping the two runs' counts within each case.

    The counts in `pair_frequencies` are multiplied by `scale`. Swapping evens out the runs' denominators, which hides
    the variance of a run with few findings. So where they differ, each difference is divided by its standard error.
    """
    if all(first == second for (first, second), case_count in pair_frequencies.items() if case_count):
        return 1.0
    sorted_pairs = sorted(pair_frequencies)
    case_counts = np.array([pair_frequencies[pair] for pair in sorted_pairs])
    rows = np.array([first + second for first, second in sorted_pairs], dtype=float)
    swapped_rows = np.roll(rows, rows.shape[1] // 2, axis=1)
    if is_studentized := has_unequal_denominators(pair_frequencies):
        rows, swapped_rows = _append_products(rows), _append_products(swapped_rows)
    totals, delta_frequencies = case_counts @ rows, Counter[tuple[float, ...]]()
    for delta, case_count in zip((swapped_rows - rows).tolist(), case_counts.tolist(), strict=True):
        if any(delta):
            delta_frequencies[tuple(delta)] += case_count

    def compute_statistics(sums: NDArray[Any]) -> NDArray[Any]:
        counts = sums[:, : 4 * len(metric.parts)].reshape(len(sums), 2, -1)
        differences = abs(np.diff(compute_metric_values(metric, counts))[:, 0])
        if not is_studentized:
            return np.asarray(differences)
        return np.asarray(differences / _compute_standard_errors(metric, counts, sums[:, counts[0].size :], scale))

    observed = compute_statistics(totals[None])[0]
    less_extreme_count = sum(
        int(np.count_nonzero(compute_statistics(totals + delta_sums) < observed - 1e-9))
        for delta_sums in _iter_swapped_delta_sums(delta_frequencies)
    )
    return (PERMUTATION_COUNT - less_extreme_count + 1) / (PERMUTATION_COUNT + 1)


def _iter_swapped_delta_sums(delta_frequencies: Mapping[tuple[float, ...], int]) -> Iterator[NDArray[Any]]:
    """Yield batches with one row per permutation: the sum of the deltas of the cases that it swaps.

    One random bit decides each case. Cases with equal deltas share a word, so a population count sums them.
    """
    words = [
        (delta, min(case_count - offset, _BITS_PER_WORD))
        for delta, case_count in sorted(delta_frequencies.items())
        for offset in range(0, case_count, _BITS_PER_WORD)
    ]
    # Over half of the columns repeat another, since an outer product is symmetric.
    deltas, column_indexes = np.unique([delta for delta, _ in words], axis=1, return_inverse=True)
    masks = np.array([2**bit_count - 1 for _, bit_count in words], dtype=np.uint32)
    rng = np.random.default_rng(RANDOM_SEED)
    for batch_size in _iter_batch_sizes(PERMUTATION_COUNT, len(words)):
        random_words = rng.integers(2**_BITS_PER_WORD, size=(batch_size, len(words)), dtype=np.uint32)
        yield (np.bitwise_count(random_words & masks) @ deltas)[:, column_indexes]


def has_unequal_denominators(pair_frequencies: PairFrequencies) -> bool:
    """Return whether any case adds another n to the first run than to the second, as it can for precision."""
    return any(first[1::2] != second[1::2] for first, second in pair_frequencies)


def _append_products(rows: NDArray[Any]) -> NDArray[Any]:
    """Return each of `rows`, followed by its flattened outer product with itself."""
    return np.hstack([rows, (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), -1)])


def _compute_standard_errors(
    metric: MetricDefinition, counts: NDArray[Any], product_sums: NDArray[Any], scale: int
) -> NDArray[Any]:
    """Return the delta-method standard error of each difference, with one imagined item for each run.

    `counts` is indexed by permutation and by run. `product_sums` holds the sums over cases of `_append_products`.
    """
    steps = 1j * _COMPLEX_STEP * np.eye(counts.shape[-1])
    gradients = compute_metric_values(metric, counts[:, :, None] + steps).imag / _COMPLEX_STEP
    gradients = (gradients * [[-1], [1]]).reshape(len(counts), -1)
    products = product_sums.reshape(len(counts), gradients.shape[1], -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        item_effects = scale / counts[..., 1::2].mean(axis=-1)
        variances = np.einsum("pi,pij,pj->p", gradients, products, gradients) + (item_effects**2).sum(axis=1)
        return np.asarray(np.sqrt(variances))


def compute_repetition_p_value(first_values: Sequence[Fraction], second_values: Sequence[Fraction]) -> float:
    """Return the one-sided p-value of Student's t test on two runs' repetitions, in the direction of their difference.

    Each run needs at least 2 values. The variance is pooled, because two equivalent reviewers vary equally.
    """
    samples = [(values, mean(values)) for values in (first_values, second_values)]
    if not (difference := abs(samples[1][1] - samples[0][1])):
        return 0.5
    degrees_of_freedom = len(first_values) + len(second_values) - 2
    if not (sum_of_squares := sum((value - center) ** 2 for values, center in samples for value in values)):
        return 0.0
    standard_error = sqrt(sum_of_squares / degrees_of_freedom * (1 / len(first_values) + 1 / len(second_values)))
    return float(stdtr(degrees_of_freedom, -float(difference) / standard_error))


def count_significant_differences(
    metric: MetricDefinition, row_frequencies: Mapping[tuple[CaseCounts, ...], int]
) -> list[tuple[int, int]]:
    """Return, for each run, the number of other runs that are significantly higher and lower on `metric`.

    A key of `row_frequencies` has one element per run. A run's differences from all other runs, each over the
    cases that both scored, get simultaneous 95% bootstrap intervals: the critical value is that of the maximum
    studentized deviation. A bootstrap of few cases is overconfident, so each interval is widened from the normal
    distribution to Student's t, with degrees of freedom from the number of differing cases.
    """
    sorted_rows = sorted(row_frequencies)
    id_by_counts = {counts: index for index, counts in enumerate(set[CaseCounts]().union(*sorted_rows))}
    count_ids = np.array([list(map(id_by_counts.__getitem__, column)) for column in zip(*sorted_rows, strict=True)])
    table = np.array(list(id_by_counts))[count_ids]  # indexed by run, then by row
    case_counts = np.array([row_frequencies[row] for row in sorted_rows])
    row_counts, scored_mask = table[..., :-1].astype(np.float32), table[..., -1] > 0
    weights = _draw_bootstrap_weights(case_counts)
    totals = np.tensordot(weights, row_counts, (1, 1)).transpose(1, 0, 2).astype(float)
    values = compute_metric_values(metric, totals).astype(np.float32, order="C")
    # Only rows that some run did not score must be subtracted from `totals` to get a pair's common cases.
    is_incomplete = ~scored_mask.all(axis=0)
    weights, incomplete_counts = weights[:, is_incomplete], row_counts[:, is_incomplete]
    unscored_mask = ~scored_mask[:, is_incomplete]

    difference_counts = []
    for run_index, unscored_by_run in enumerate(unscored_mask):
        differences = values[run_index] - values
        if (has_other_cases := (unscored_mask != unscored_by_run).any(axis=1)).any():
            run_excess = incomplete_counts[run_index] * unscored_mask[has_other_cases, :, None]
            other_excess = incomplete_counts[has_other_cases][:, unscored_by_run]
            differences[has_other_cases] = compute_metric_values(
                metric, totals[run_index] - weights @ run_excess
            ) - compute_metric_values(metric, totals[has_other_cases] - weights[:, unscored_by_run] @ other_excess)
        is_different = (count_ids != count_ids[run_index]) & scored_mask & scored_mask[run_index]
        differing_counts = is_different @ case_counts
        observed, is_testable = differences[:, 0].copy(), differing_counts >= MIN_DIFFERING_CASES
        deviations = np.subtract(differences, observed[:, None], out=differences)
        if (has_undefined := np.isnan(deviations.sum(axis=1))).any():
            is_undefined = np.isnan(deviations[has_undefined])
            is_testable[has_undefined] &= is_undefined.mean(axis=1) < SIGNIFICANCE_LEVEL
            deviations[has_undefined] = np.where(is_undefined, 0, deviations[has_undefined])
        deviations[~is_testable] = 0
        deviations = deviations[:, 1:]
        variances = np.einsum("ij,ij->i", deviations, deviations) / BOOTSTRAP_RESAMPLE_COUNT
        standard_errors = np.maximum(np.sqrt(variances), _MIN_STANDARD_ERROR)
        deviations /= standard_errors[:, None]
        max_deviations = np.maximum(deviations.max(axis=0), -deviations.min(axis=0))
        observed = observed[is_testable]
        margins = standard_errors[is_testable] * np.quantile(max_deviations, 1 - SIGNIFICANCE_LEVEL)
        sample_sizes = differing_counts[is_testable]
        t_critical_values = np.array([compute_t_critical_value(size - 1) for size in sample_sizes.tolist()])
        margins *= t_critical_values / Z_CRITICAL_95 * np.sqrt(sample_sizes / (sample_sizes - 1))
        difference_counts.append((int((observed < -margins).sum()), int((observed > margins).sum())))
    return difference_counts


def _draw_bootstrap_weights(case_counts: NDArray[Any]) -> NDArray[Any]:
    """Return `case_counts` as row 0, followed by the counts of one bootstrap resample of the cases per row."""
    rng, row_indexes = np.random.default_rng(RANDOM_SEED), np.repeat(np.arange(len(case_counts)), case_counts)
    weights = [case_counts[None].astype(np.float32)]
    for batch_size in _iter_batch_sizes(BOOTSTRAP_RESAMPLE_COUNT, len(row_indexes)):
        drawn_indexes = rng.integers(0, len(row_indexes), size=(batch_size, len(row_indexes)))
        cell_indexes = np.asarray(row_indexes[drawn_indexes])
        cell_indexes += len(case_counts) * np.arange(batch_size)[:, None]
        cell_counts = np.bincount(cell_indexes.ravel(), minlength=batch_size * len(case_counts))
        weights.append(cell_counts.reshape(batch_size, -1).astype(np.float32))
    return np.concatenate(weights)


def compute_metric_values(metric: MetricDefinition, metric_counts: NDArray[Any]) -> NDArray[Any]:
    """Vectorize `metric.compute_value` over the last axis of `metric_counts`, with NaN for 0/0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = metric_counts[..., ::2] / metric_counts[..., 1::2]
        if isinstance(metric, RatioMetric):
            return np.asarray(ratios[..., 0])
        numerators, denominators = metric.combine_parts(*np.moveaxis(ratios, -1, 0))
        return np.asarray(np.where(denominators == 0, 0.0, numerators / denominators))


def _iter_batch_sizes(sample_count: int, draws_per_sample: int) -> Iterator[int]:
    """Split `sample_count` into batches of at most `_MAX_DRAWS_PER_BATCH` draws, and at least one sample."""
    batch_size = max(_MAX_DRAWS_PER_BATCH // draws_per_sample, 1)
    return (min(batch_size, sample_count - offset) for offset in range(0, sample_count, batch_size))
