"""Projectors that list a case's reviews, with their statuses, costs and outcomes."""

from functools import lru_cache

from msgspec import Struct, structs

from goldlog.projections.domain.events import ReviewRecorded
from goldlog.projections.domain.model import Finding, LabelValue, Review, ReviewStatus, ReviewVerdict, Setup
from goldlog.projections.scoring.case_score import BugOutcome, FindingOutcome
from goldlog.projections.scoring.scorer import Scorer
from goldlog.projections.scoring.usage import RunUsage, compute_run_usage
from goldlog.projections.state.case import CaseState
from goldlog.projections.state.classification import RubricContext
from goldlog.projections.state.projector import CaseEvents, CaseProjector


class FindingRow(Struct, frozen=True, kw_only=True):
    """A finding with its outcome and effective label."""

    finding: Finding
    outcome: FindingOutcome
    bugs: list[str]
    """The IDs of the bugs that the finding matches."""
    label: LabelValue | None
    labeled_by: list[str]
    """The actors whose labels take precedence. If `label` is null, they disagree."""

    @property
    def display_outcome(self) -> str:
        """`outcome`, or `disputed` if the finding is unlabeled because people disagree."""
        return "disputed" if self.outcome == "unlabeled" and self.labeled_by else self.outcome


class ReviewRow(Struct, frozen=True, kw_only=True):
    """One run's review of a case, with the outcome of each finding and counted bug."""

    run: str
    status: ReviewStatus
    verdict: ReviewVerdict | None
    reason: str
    findings: list[FindingRow]
    bugs: dict[str, BugOutcome]


def build_review_row(scorer: Scorer, run: str) -> ReviewRow:
    """Return the review of `run`. Its `findings` and `bugs` are empty if the review is not scored."""
    review, bugs = scorer.case.reviews[run].body.review, scorer.record.facts.bugs
    row = ReviewRow(run=run, status=review.status, verdict=review.verdict, reason=review.reason, findings=[], bugs={})
    if (scored_review := scorer.score_review(run)) is None:
        return row
    findings = [
        FindingRow(
            finding=finding,
            outcome=outcome,
            bugs=[],
            label=label.effective.label if label and label.effective else None,
            labeled_by=[event.actor for event in label.annotations] if label else [],
        )
        for finding, outcome, label in zip(
            review.findings, scored_review.finding_outcomes, scored_review.label_resolutions, strict=True
        )
    ]
    for match in scored_review.candidate_matches:
        if match.state == "matched":
            findings[match.finding_index].bugs.append(bugs[match.bug_index].id)
    outcomes = {bug.id: outcome for bug, outcome in zip(bugs, scored_review.bug_outcomes, strict=True) if outcome}
    return structs.replace(row, findings=findings, bugs=outcomes)


class ActorLabel(Struct, frozen=True):
    """One actor's current label on a finding."""

    label: LabelValue
    rationale: str
    imported: bool


class ReviewOutcome(Struct, frozen=True):
    """One run's review of a case, with the requested actor's labels."""

    case: str
    review: ReviewRow
    own: dict[str, ActorLabel]
    """One actor's current labels by finding ID, whether or not they are effective."""


class ReviewOutcomesProjector(CaseProjector[list[ReviewOutcome]], frozen=True):
    """Projects a case that is not retired to the outcomes of `run`, or of all runs if `run` is None."""

    rubric_context: RubricContext
    run: str | None
    actor: str

    def project_case(self, case_id: str, events: CaseEvents) -> list[ReviewOutcome] | None:
        case = CaseState(case_id, events)
        if case.record.retired:
            return None
        labels_by_review: dict[tuple[str, int], dict[str, ActorLabel]] = {}
        for annotations in case.labels.values():
            for event in annotations.values():
                if event.actor == self.actor:
                    body = event.body
                    label = ActorLabel(body.label, body.rationale, event.imported)
                    labels_by_review.setdefault((body.run, body.attempt), {})[body.finding] = label
        scorer = Scorer(case, self.rubric_context)
        return [
            ReviewOutcome(case_id, build_review_row(scorer, run), labels_by_review.get((run, review.body.attempt), {}))
            for run, review in case.reviews.items()
            if self.run in (None, run)
        ]


class ReviewProgress(Struct, frozen=True):
    """The status and setup of one run's latest review of a case, and the cost of all its attempts."""

    run: str
    status: ReviewStatus
    setup: Setup | None
    cost_usd: float


class ReviewAttemptsProjector(CaseProjector[list[ReviewProgress]], frozen=True):
    """Projects a case to the progress of each of `runs` that reviewed it."""

    runs: frozenset[str]

    def project_case(self, case_id: str, events: CaseEvents) -> list[ReviewProgress] | None:
        bodies = (event.body for event in events)
        latest_reviews = {
            body.run: body.review for body in bodies if isinstance(body, ReviewRecorded) and body.run in self.runs
        }
        return [
            ReviewProgress(
                run, review.status, review.setup, (compute_run_usage(events, run) or RunUsage()).cost_usd or 0
            )
            for run, review in latest_reviews.items()
        ] or None


class ReviewCounts(Struct, frozen=True, gc=False, order=True, cache_hash=True):
    """The status and the finding count of a run's latest review of one case."""

    run: str
    status: ReviewStatus
    finding_count: int


_intern_review_counts = lru_cache(maxsize=1 << 16)(ReviewCounts)


class ReviewStatusesProjector(CaseProjector[tuple[ReviewCounts, ...]], frozen=True):
    """Projects a case to the status and finding count of each run's latest review."""

    scoring_only = True

    def project_case(self, case_id: str, events: CaseEvents) -> tuple[ReviewCounts, ...]:
        reviews = {body.run: body.review for event in events if isinstance(body := event.body, ReviewRecorded)}
        return tuple(_intern_review_counts(run, review.status, len(review.findings)) for run, review in reviews.items())


class RecordedReview(Struct, frozen=True):
    """A review as it was recorded, without scoring."""

    case: str
    run: str
    review: Review
    source_at: str | None


class RecordedReviewsProjector(CaseProjector[list[RecordedReview]], frozen=True):
    """Projects a case to the latest review of `run`, or of each run if `run` is None."""

    run: str | None

    def project_case(self, case_id: str, events: CaseEvents) -> list[RecordedReview]:
        reviews = CaseState(case_id, events).reviews.items()
        return [
            RecordedReview(case_id, run, event.body.review, event.source_at)
            for run, event in reviews
            if self.run in (None, run)
        ]
