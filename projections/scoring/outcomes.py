"""The outcome of each finding and bug of a review, which `Scorer` reduces to a `CaseScore`."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from goldlog.projections.domain.events import FindingLabeled, ReviewRecorded
from goldlog.projections.domain.model import (
    SEVERITY_WEIGHTS,
    Finding,
    LabelValue,
)
from goldlog.projections.domain.rubric import Rules
from goldlog.projections.scoring.case_score import (
    BugOutcome,
    FindingOutcome,
)
from goldlog.projections.scoring.finding_scope import ChangeScope
from goldlog.projections.scoring.matching import BugTarget, CandidateMatch, FindingMatcher, LocationIndex
from goldlog.projections.scoring.path_resolution import PathResolver
from goldlog.projections.state.case import CaseRecord, CaseState
from goldlog.projections.state.classification import classify_case
from goldlog.projections.state.precedence import AnnotationResolver, Resolution

type ResolvedFindings = tuple[list[Resolution[FindingLabeled] | None], list[LabelValue | None], list[CandidateMatch]]
"""The label resolution and the effective label of each finding of a review, and its candidate matches."""


class ScoredReview(Struct, frozen=True, gc=False):
    """The outcomes of a finished review. The lists are parallel to the review's findings or to the case's bugs."""

    review: ReviewRecorded
    finding_outcomes: list[FindingOutcome]
    label_resolutions: list[Resolution[FindingLabeled] | None]
    bug_outcomes: list[BugOutcome | None]
    """None for a bug that is not counted."""
    candidate_matches: list[CandidateMatch]


class OutcomeResolver:
    """Derives the outcomes of any review of `case` against `record`. `resolver` selects the effective annotations."""

    def __init__(self, case: CaseState, rules: Rules, record: CaseRecord, resolver: AnnotationResolver) -> None:
        self.case = case
        self.rules = rules
        self.record = record
        self.case_class = classify_case(self.record, rules)
        self.resolver = resolver
        path_resolver = PathResolver(self.record.facts, self.record.description.diff)
        scope = None
        if rules.finding_scope != "anywhere":
            checks_lines = rules.finding_scope == "changed_lines"
            scope = ChangeScope(self.record.description, path_resolver, checks_lines=checks_lines)
        self._lacks_diff = scope is not None and not scope.has_diff
        self._get_set_aside_outcome = (
            partial(_get_set_aside_outcome, rules, scope) if scope or rules.verified_only else None
        )
        self.matcher = FindingMatcher(
            self.record.facts.bugs, rules, self.resolver, path_resolver, self._get_set_aside_outcome
        )
        forbidden_locations = [forbidden.location for forbidden in self.record.facts.forbidden]
        self._forbidden_index = LocationIndex([forbidden_locations], 0, path_resolver) if forbidden_locations else None
        self._initial_bug_outcomes: list[BugOutcome | None] = [
            "missed" if self._is_counted(target) else None for target in self.matcher.bug_targets
        ]

    def score_review(self, run: str) -> ScoredReview | None:
        """Return the outcomes of the review by `run`, or None if `run` has no finished review of the case."""
        event = self.case.reviews.get(run)
        if event is None or event.body.review.status != "reviewed":
            return None
        return self._derive_outcomes(event.body, self._resolve_findings(event.body))

    def _derive_outcomes(self, review: ReviewRecorded, resolved_findings: ResolvedFindings) -> ScoredReview:
        findings, targets = review.review.findings, self.matcher.bug_targets
        label_resolutions, labels, candidates = resolved_findings
        bug_outcomes = self._initial_bug_outcomes.copy()
        match_outcomes: dict[int, FindingOutcome] = {}
        for candidate in candidates:
            target, previous_outcome = targets[candidate.bug_index], bug_outcomes[candidate.bug_index]
            if candidate.state == "matched":
                if target.meets_floor or candidate.finding_index not in match_outcomes:
                    match_outcomes[candidate.finding_index] = "matched" if target.meets_floor else "below_floor"
                if previous_outcome and previous_outcome != "caught":
                    is_caught = (
                        SEVERITY_WEIGHTS[findings[candidate.finding_index].severity] >= target.min_severity_weight
                    )
                    bug_outcomes[candidate.bug_index] = "caught" if is_caught else "underrated"
            elif candidate.state == "partial" and previous_outcome in ("pending", "missed"):
                bug_outcomes[candidate.bug_index] = "partial"
            elif candidate.state == "open" and previous_outcome == "missed":
                bug_outcomes[candidate.bug_index] = "pending"

        # Each step overrides the outcomes of the previous one.
        finding_outcomes: list[FindingOutcome] = [label or "unlabeled" for label in labels]
        if self._forbidden_index:
            for index, finding in enumerate(findings):
                if not labels[index] and self._is_in_forbidden_range(finding):
                    finding_outcomes[index] = "forbidden"
        for index, outcome in match_outcomes.items():
            finding_outcomes[index] = outcome
        if self.case_class == "borderline":
            finding_outcomes = ["borderline"] * len(findings)
        if self._get_set_aside_outcome:
            for index, finding in enumerate(findings):
                finding_outcomes[index] = self._get_set_aside_outcome(finding) or finding_outcomes[index]
        return ScoredReview(review, finding_outcomes, label_resolutions, bug_outcomes, candidates)

    def _is_counted(self, target: BugTarget) -> bool:
        return target.counted

    def _resolve_findings(self, review: ReviewRecorded) -> ResolvedFindings:
        label_resolutions, labels = self.resolver.resolve_labels(review, review.review.findings)
        return label_resolutions, labels, self._match_findings(review, labels)

    def _match_findings(
        self, review: ReviewRecorded, labels: Sequence[LabelValue | None], finding_indexes: Sequence[int] | None = None
    ) -> list[CandidateMatch]:
        has_matches = self.matcher.bug_targets and self.case_class != "borderline"
        return self.matcher.match_findings(review, labels, finding_indexes) if has_matches else []

    def is_label_disputed(self, scored_review: ScoredReview, finding_index: int) -> bool:
        """Return whether people disagree on the label of the finding at `finding_index`, or on whether it has one."""
        if label := scored_review.label_resolutions[finding_index]:
            return label.effective is None
        return self.resolver.find_disputed_equivalence(scored_review.review.review.findings[finding_index]) is not None

    def _is_in_forbidden_range(self, finding: Finding) -> bool:
        return bool(self._forbidden_index and self._forbidden_index.find_nearby_locations(finding))


def _get_set_aside_outcome(rules: Rules, scope: ChangeScope | None, finding: Finding) -> FindingOutcome | None:
    if rules.verified_only and not finding.verified:
        return "unverified"
    return None if scope is None or scope.contains_finding(finding) else "out_of_scope"
