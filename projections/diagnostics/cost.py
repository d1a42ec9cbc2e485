"""Summarizes the cost, token usage and latency of a run."""

from collections.abc import Sequence
from math import ceil, fsum
from statistics import median

from msgspec import Struct

from goldlog.projections.scoring.case_score import CaseScore
from goldlog.projections.scoring.usage import RunUsage
from goldlog.projections.text import format_count, format_dollars


class CostSummary(Struct, frozen=True, kw_only=True):
    """Each field covers all attempts of the reviews that report it, and is null if no review does."""

    cost_usd: float | None
    priced_reviews: int
    cost_per_caught_bug: float | None
    """Counts only the bugs that priced reviews caught, so that a review with no cost cannot lower the value."""
    tokens: int | None
    median_seconds: float | None
    p95_seconds: float | None

    def __str__(self) -> str:
        parts = []
        if self.cost_usd is not None:
            parts.append(f"{format_dollars(self.cost_usd)} over {format_count(self.priced_reviews, 'review')}")
        if self.cost_per_caught_bug is not None:
            parts.append(f"{format_dollars(self.cost_per_caught_bug)} per caught bug")
        if self.tokens is not None:
            parts.append(format_count(self.tokens, "token"))
        if self.median_seconds is not None:
            parts.append(f"{self.median_seconds:.1f} s a review (median; p95 {self.p95_seconds:.1f} s)")
        return ", ".join(parts)


def summarize_cost(reviews: Sequence[tuple[RunUsage, CaseScore]]) -> CostSummary:
    """Summarize `reviews`, each the usage and the score of one case."""
    costs = [usage.cost_usd for usage, _ in reviews if usage.cost_usd is not None]
    caught_count = sum(score.bug_outcomes.count("caught") for usage, score in reviews if usage.cost_usd is not None)
    token_counts = [usage.tokens for usage, _ in reviews if usage.tokens is not None]
    latencies = sorted(usage.seconds for usage, _ in reviews if usage.seconds is not None)
    return CostSummary(
        cost_usd=fsum(costs) if costs else None,
        priced_reviews=len(costs),
        cost_per_caught_bug=fsum(costs) / caught_count if caught_count else None,
        tokens=sum(token_counts) if token_counts else None,
        median_seconds=float(median(latencies)) if latencies else None,
        p95_seconds=latencies[ceil(0.95 * len(latencies)) - 1] if latencies else None,
    )
