"""A scorer that follows a case through its labels and judgments, rescoring only the findings that each can affect."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain

from msgspec import Struct, structs

from goldlog.projections.domain.events import EventBody, FindingLabeled, MatchJudged, ReviewRecorded
from goldlog.projections.domain.model import Claim, Finding, LabelValue
from goldlog.projections.scoring.case_score import CaseScore, LocationOnlyCounts
from goldlog.projections.scoring.scorer import Scorer
from goldlog.projections.state.case import CaseState
from goldlog.projections.state.classification import RubricContext

MIN_PARTITION_SIZE = 24
"""In findings. With smaller partitions, merging their scores takes longer than scoring one."""

_SUMMED_FIELDS = (
    "true_positive_count",
    "unrated_finding_count",
    "model_match_count",
    "disputed_finding_count",
    "ambiguous_path_count",
)


class _Partition(Struct):
    """Findings and bugs whose outcomes do not depend on those of any other partition."""

    finding_indexes: list[int]
    bug_indexes: set[int]


class IncrementalScorer(Scorer):
    """Scores only `run`. After applying an event to `case`, call `try_update`, and replace the scorer if it fails.

    A review of more than `min_partition_size` findings is scored in partitions, and their scores are merged.
    """

    def __init__(
        self, case: CaseState, rubric_context: RubricContext, run: str, min_partition_size: int = MIN_PARTITION_SIZE
    ) -> None:
        super().__init__(case, rubric_context, case.record)
        self._run = run
        review = case.reviews[run].body.review
        self._findings = review.findings
        self._labels: list[LabelValue | None] = [None] * len(review.findings)
        is_scored = review.status == "reviewed" and case.revision_history and not self.record.retired
        if is_scored and len(review.findings) > min_partition_size:
            self._partitions = self._partition_findings(min_partition_size)
        else:
            self._partitions = [_Partition([*range(len(review.findings))], set())]
        self._partition_index_by_claim = {
            review.findings[finding_index].claim: index
            for index, partition in enumerate(self._partitions)
            for finding_index in partition.finding_indexes
        }
        self._stale_indexes = set(range(len(self._partitions)))
        self._partition_scores: dict[int, CaseScore] = {}

    def try_update(self, body: EventBody) -> bool:
        """Account for the applied event `body`, or return False if its effect is not limited to one claim."""
        if isinstance(body, ReviewRecorded) or (isinstance(body, MatchJudged) and not body.finding):
            return body.run != self._run
        if not isinstance(body, FindingLabeled | MatchJudged):
            return False
        for claim in self._list_equivalent_claims((body.fingerprint, body.title)):
            if claim in self._partition_index_by_claim:
                self._stale_indexes.add(self._partition_index_by_claim[claim])
        return True

    @property
    def is_current(self) -> bool:
        """Whether the last score is still correct."""
        return not self._stale_indexes

    def score_case(self, run: str) -> CaseScore:
        stale_indexes, self._stale_indexes = self._stale_indexes, set()
        if len(self._partitions) == 1:
            return super().score_case(run)
        for index in stale_indexes:
            self._partition_scores[index] = self._score_partition(self._partitions[index])
        return _merge_scores([*self._partition_scores.values()], self._findings)

    def _score_partition(self, partition: _Partition) -> CaseScore:
        """Return the score of a review that has only the findings of `partition`, on a case with only its bugs."""
        review, indexes = self.case.reviews[self._run].body, partition.finding_indexes
        findings = tuple([self._findings[index] for index in indexes])
        label_resolutions, labels = self.resolver.resolve_labels(review, findings)
        for index, label in zip(indexes, labels, strict=True):
            self._labels[index] = label
        candidates = self._match_findings(review, self._labels, indexes)
        new_indexes = {index: new_index for new_index, index in enumerate(indexes)}
        for candidate in candidates:
            candidate.finding_index = new_indexes[candidate.finding_index]
        partial_review = structs.replace(review, review=structs.replace(review.review, findings=findings))
        scored_review = self._derive_outcomes(partial_review, (label_resolutions, labels, candidates))
        scored_review.bug_outcomes[:] = [scored_review.bug_outcomes[index] for index in partition.bug_indexes]
        return self._compute_score(self._run, scored_review)

    def _partition_findings(self, min_size: int) -> list[_Partition]:
        """Group the connected components into partitions. The first also has the bugs that are near no finding."""
        partitions = [_Partition([], set())]
        for component in self._iter_connected_components():
            if len(partitions[-1].finding_indexes) >= min_size:
                partitions.append(_Partition([], set()))
            partitions[-1].finding_indexes = sorted(partitions[-1].finding_indexes + component.finding_indexes)
            partitions[-1].bug_indexes |= component.bug_indexes
        nearby_bug_indexes = set[int]().union(*(partition.bug_indexes for partition in partitions))
        partitions[0].bug_indexes |= set(range(len(self.matcher.bug_targets))) - nearby_bug_indexes
        return partitions

    def _iter_connected_components(self) -> Iterator[_Partition]:
        """Yield the groups of findings that are connected by equivalent claims or by nearby bugs."""
        keys_by_index: dict[int, list[Hashable]] = {
            index: [*self._list_equivalent_claims(finding.claim), *self.matcher.find_nearby_bugs(finding)]
            for index, finding in enumerate(self._findings)
        }
        indexes_by_key = defaultdict(list)
        for index, keys in keys_by_index.items():
            for key in keys:
                indexes_by_key[key].append(index)
        for first_index in range(len(self._findings)):
            component, frontier = _Partition([], set()), [first_index]
            while frontier:
                if (index := frontier.pop()) in keys_by_index:
                    component.finding_indexes.append(index)
                    component.bug_indexes.update(self.matcher.find_nearby_bugs(self._findings[index]))
                    frontier += chain.from_iterable(indexes_by_key.pop(key, ()) for key in keys_by_index.pop(index))
            if component.finding_indexes:
                yield component

    def _list_equivalent_claims(self, claim: Claim) -> list[Claim]:
        titles = self.resolver.equivalent_titles.get(claim)
        return [claim, *[(claim[0], title) for title in titles]] if titles else [claim]


def _merge_scores(scores: Sequence[CaseScore], findings: Sequence[Finding]) -> CaseScore:
    """Return the score of a review with `findings`, from the `scores` of its partitions."""

    def merge_finding_ids(field_name: str) -> tuple[str, ...]:
        ids = {finding_id for score in scores for finding_id in getattr(score, field_name)}
        return tuple([finding.id for finding in findings if finding.id in ids]) if ids else ()

    strict_catches = [score.location_only.strict_catch for score in scores if score.strict_catch]
    return structs.replace(
        scores[0],
        **{name: sum([getattr(score, name) for score in scores]) for name in _SUMMED_FIELDS},
        bug_outcomes=tuple(sorted(chain.from_iterable([score.bug_outcomes for score in scores]))),
        finding_outcomes=tuple(sorted(chain.from_iterable([score.finding_outcomes for score in scores]))),
        strict_catch=bool(strict_catches),
        strict_fp=any(score.strict_fp for score in scores),
        critical_failure_ids=merge_finding_ids("critical_failure_ids"),
        reworded_finding_ids=merge_finding_ids("reworded_finding_ids"),
        location_only=LocationOnlyCounts(
            sum([score.location_only.caught_bug_count for score in scores]),
            sum([score.location_only.true_positive_count for score in scores]),
            bool(strict_catches) and all(strict_catches),
        ),
    )
