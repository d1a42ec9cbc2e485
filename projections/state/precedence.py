"""Which annotation of a finding is effective, including those inherited from findings with the same claim."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter

from msgspec import Struct

from goldlog.projections.domain.events import (
    Annotation,
    ClaimsJudged,
    Event,
    FindingLabeled,
    MatchJudged,
    ReviewRecorded,
)
from goldlog.projections.domain.model import Claim, Finding, LabelValue
from goldlog.projections.state.case import CaseState

_get_position = attrgetter("position")


class Resolution[A: Annotation](Struct, frozen=True, gc=False):
    """The highest-ranked `annotations` of a subject. `effective` is None if they disagree."""

    annotations: Sequence[Event[A]]
    effective: A | None

    @property
    def is_by_model(self) -> bool:
        return self.annotations[0].actor_kind == "model"


type ResolvedLabels = tuple[list[Resolution[FindingLabeled] | None], list[LabelValue | None]]


class AnnotationResolver:
    """Resolves the annotations of one case. If `judges` is not empty, the models that it omits are ignored."""

    def __init__(self, case: CaseState, judges: tuple[str, ...]) -> None:
        self.case = case
        self.judges = judges
        self.equivalent_titles: dict[Claim, list[str]] = {}
        """For each claim, the other titles that were judged to be the same claim."""
        for (fingerprint, title, other_title), by_annotator in case.claim_equivalences.items():
            resolution = self.resolve_annotations([*by_annotator.values()], "same")
            if resolution and resolution.effective and resolution.effective.same:
                self.equivalent_titles.setdefault((fingerprint, title), []).append(other_title)
                self.equivalent_titles.setdefault((fingerprint, other_title), []).append(title)

    def list_labels(self, finding: Finding) -> list[Event[FindingLabeled]]:
        """Return the current labels of the claim of `finding`, under its own title and every equivalent one."""
        by_annotator = self.case.labels.get((finding.fingerprint, finding.title))
        annotations = [*by_annotator.values()] if by_annotator else []
        if self.equivalent_titles:
            for title in self.equivalent_titles.get(finding.claim, ()):
                annotations += self.case.labels.get((finding.fingerprint, title), {}).values()
        return annotations

    def resolve_label(self, review: ReviewRecorded, finding: Finding) -> Resolution[FindingLabeled] | None:
        """Resolve the labels of `finding` in `review`. Return None if no label applies."""
        annotations = self.list_labels(finding)
        return self.resolve_annotations(annotations, "label", review, finding.id) if annotations else None

    def resolve_labels(self, review: ReviewRecorded, findings: Sequence[Finding]) -> ResolvedLabels:
        """Return the resolution and the effective label of each of `findings` in `review`."""
        resolutions = [self.resolve_label(review, finding) for finding in findings]
        return resolutions, [label.effective.label if label and label.effective else None for label in resolutions]

    def list_judgments(
        self, review: ReviewRecorded, finding: Finding, digest: str, duplicate_bug_id: str | None
    ) -> list[Event[MatchJudged]]:
        """Return the current judgments of `finding` against the bug with `digest`.

        `duplicate_bug_id` is the bug's id if another bug has the same text, else None. A review-wide judgment is
        included unless its actor also judged this finding directly.
        """
        judgments = self.case.judgments
        by_annotator = judgments.get((finding.fingerprint, finding.title, digest))
        annotations = [*by_annotator.values()] if by_annotator else []
        if self.equivalent_titles:
            for title in self.equivalent_titles.get(finding.claim, ()):
                annotations += judgments.get((finding.fingerprint, title, digest), {}).values()
        if duplicate_bug_id is not None:
            annotations = [event for event in annotations if self.case.resolve_judged_bug_id(event) == duplicate_bug_id]
        if self.case.review_wide_judgments and (
            review_wide := self.case.review_wide_judgments.get((review.run, review.attempt, digest))
        ):
            direct_annotators = {
                (event.actor, event.actor_kind)
                for event in annotations
                if _is_direct_annotation(event.body, review, finding.id)
            }
            applicable = (
                event for event in review_wide.values() if (event.actor, event.actor_kind) not in direct_annotators
            )
            annotations += [
                event
                for event in applicable
                if duplicate_bug_id is None or self.case.resolve_judged_bug_id(event) == duplicate_bug_id
            ]
        return annotations

    def resolve_judgment(
        self, review: ReviewRecorded, finding: Finding, digest: str, duplicate_bug_id: str | None
    ) -> Resolution[MatchJudged] | None:
        """Resolve the result of `list_judgments`. Return None if no judgment applies."""
        annotations = self.list_judgments(review, finding, digest, duplicate_bug_id)
        return self.resolve_annotations(annotations, "verdict", review, finding.id) if annotations else None

    def is_same_claim(self, finding: Finding, claim: Claim) -> bool:
        """Return whether `finding` has the fingerprint of `claim`, and its title or an equivalent one."""
        return finding.fingerprint == claim[0] and finding.title in (claim[1], *self.equivalent_titles.get(claim, ()))

    def resolve_claim_equivalence(
        self, fingerprint: str, first_title: str, second_title: str
    ) -> Resolution[ClaimsJudged] | None:
        """Resolve the judgments of whether the two titles are the same claim. Return None if none applies."""
        first, second = sorted((first_title, second_title))
        return self.resolve_annotations(
            [*self.case.claim_equivalences.get((fingerprint, first, second), {}).values()], "same"
        )

    @cached_property
    def labeled_titles(self) -> dict[str, list[str]]:
        """The titles of the labeled claims, keyed by fingerprint."""
        titles: dict[str, list[str]] = {}
        for fingerprint, title in self.case.labels:
            titles.setdefault(fingerprint, []).append(title)
        return titles

    def find_disputed_equivalence(self, finding: Finding) -> Resolution[ClaimsJudged] | None:
        """Return a dispute on whether `finding` is equivalent to a labeled claim. Labeling `finding` resolves it."""
        if not self.case.claim_equivalences:
            return None
        for labeled_title in self.labeled_titles.get(finding.fingerprint, ()):
            resolution = self.resolve_claim_equivalence(*finding.claim, labeled_title)
            if resolution and not resolution.effective:
                return resolution
        return None

    def resolve_annotations[A: Annotation](
        self, annotations: list[Event[A]], value_field: str, review: ReviewRecorded | None = None, finding_id: str = ""
    ) -> Resolution[A] | None:
        """Select the highest-ranked of `annotations`, and compare their `value_field`. Return None if none applies.

        Rulings outrank other annotations by people, which outrank those by models. Within each rank, a direct
        annotation of `finding_id` in `review` outranks an inherited one.
        """
        if self.judges:
            annotations = [event for event in annotations if event.actor_kind == "person" or event.actor in self.judges]
        if len(annotations) > 1:
            annotations = _select_highest_ranked(annotations, review, finding_id)
        if len(annotations) < 2:
            return Resolution(annotations, annotations[0].body) if annotations else None
        annotations.sort(key=_get_position)
        latest = sorted({event.actor: event for event in annotations}.values(), key=_get_position, reverse=True)
        if latest[0].actor_kind == "model":
            latest = [min(latest, key=lambda event: self.judges.index(event.actor)) if self.judges else latest[0]]
        is_unanimous = len({getattr(event.body, value_field) for event in latest}) == 1
        return Resolution(latest, latest[0].body if is_unanimous else None)


class SharedResolver(AnnotationResolver):
    """Resolves the labels of a review once for several scorers that score it in turn. `case` must not change."""

    _last_review: ReviewRecorded | None = None
    _last_labels: ResolvedLabels

    def resolve_labels(self, review: ReviewRecorded, findings: Sequence[Finding]) -> ResolvedLabels:
        if findings is not review.review.findings:
            return super().resolve_labels(review, findings)
        if review is not self._last_review:
            self._last_review, self._last_labels = review, super().resolve_labels(review, findings)
        return self._last_labels


def _select_highest_ranked[A: Annotation](
    annotations: list[Event[A]], review: ReviewRecorded | None, finding_id: str
) -> list[Event[A]]:
    selected: list[Event[A]] = []
    highest_rank, run = -1, review and review.run
    for event in annotations:
        rank = 0 if event.actor_kind == "model" else 2
        if event.body.ruling and rank and not _is_ruling_superseded(event, annotations, review, finding_id):
            rank = 4
        if event.body.run == run and _is_direct_annotation(event.body, review, finding_id):
            rank += 1
        if rank > highest_rank:
            highest_rank, selected = rank, [event]
        elif rank == highest_rank:
            selected.append(event)
    return selected


def _is_ruling_superseded[A: Annotation](
    ruling: Event[A], annotations: list[Event[A]], review: ReviewRecorded | None, finding_id: str
) -> bool:
    """Return whether the actor of `ruling` has a later annotation that is, like it, direct or inherited."""
    is_direct = _is_direct_annotation(ruling.body, review, finding_id)
    by_same_actor = (
        event for event in annotations if event.actor == ruling.actor and event.actor_kind == ruling.actor_kind
    )
    later = (event for event in by_same_actor if event.position > ruling.position)
    return any(_is_direct_annotation(event.body, review, finding_id) == is_direct for event in later)


def _is_direct_annotation(annotation: Annotation, review: ReviewRecorded | None, finding_id: str) -> bool:
    """Return whether `annotation` was recorded on this finding or on all of `review`, as opposed to inherited."""
    if review is None or annotation.run != review.run:
        return False
    return annotation.attempt == review.attempt and annotation.finding in (finding_id, "")
