"""The metrics that have no meaning under rules that exclude every bug of a dataset."""

from collections import Counter
from collections.abc import Iterable

from goldlog.projections.domain.rubric import Rules, format_rule_value
from goldlog.projections.metrics.definitions import RatioMetric
from goldlog.projections.metrics.score_totals import RatioTotals
from goldlog.projections.scoring.case_score import BugExclusion, CaseScore


def find_total_exclusion(case_scores: Iterable[CaseScore]) -> BugExclusion | None:
    """Return the rule that excludes every bug of the cases, or None if they have no bug, or a buggy case."""
    exclusions = set()
    for case_score in case_scores:
        if case_score.case_class == "buggy":
            return None
        if case_score.bugs_excluded_by:
            exclusions.add(case_score.bugs_excluded_by)
    return "severity_floor" if "severity_floor" in exclusions else next(iter(exclusions), None)


def is_affected_by_exclusion(metric: RatioMetric, exclusion: BugExclusion | None) -> bool:
    """Return whether `exclusion` blocks citing `metric`. A case with only lesser bugs is clean by definition."""
    return exclusion == "bug_categories" or (exclusion is not None and metric.population != "clean")


def is_undefined(metric: RatioMetric, exclusion: BugExclusion | None, k: int) -> bool:
    """Return whether `metric` has no value under `exclusion`. Under a floor, it keeps a `k` that valid labels give."""
    return is_affected_by_exclusion(metric, exclusion) and (exclusion == "bug_categories" or not k)


def omit_scored_cases(totals: RatioTotals) -> RatioTotals:
    """Return `totals` with every included case excluded, so that the ratio is 0/0."""
    exclusions = totals.exclusions + Counter({"without a selected bug": totals.clusters.total()})
    return RatioTotals(Counter(), exclusions, totals.borderline_count, 0, 0)


def describe_exclusion(exclusion: BugExclusion, rules: Rules) -> str:
    """Return the citation blocker for `exclusion`."""
    if exclusion == "bug_categories":
        return f"no bug is in bug_categories = {format_rule_value(rules.bug_categories)}"
    subject = "bug that is not optional" if rules.ignore_optional else "bug"
    return f"no {subject} is at or above severity_floor = {rules.severity_floor}"
