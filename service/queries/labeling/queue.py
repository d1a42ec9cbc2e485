"""The labeling queue, ordered by the largest possible impact of each item on a headline metric.

Only the item counts of each case are cached. Items and their code excerpts are built for the requested page only.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import Annotated, get_args

from msgspec import Meta, structs

from goldlog.projections.domain.model import Name
from goldlog.projections.domain.rubric import MetricName
from goldlog.projections.errors import Refused
from goldlog.projections.labeling.pending_items import QueueItemType, estimate_impact, list_ranked_ratios
from goldlog.projections.labeling.proposed_answers import ANSWER_EVENT_TYPES, UnansweredItemsProjector
from goldlog.projections.labeling.queue_index import (
    BucketCount,
    PriorityBucket,
    QueueBucketProjector,
    QueueItem,
    QueueItemsProjector,
)
from goldlog.projections.metrics.rates import Provenance
from goldlog.service.queries.base import PositionQuery, QueryContext
from goldlog.service.queries.labeling.samples import list_sampled_reviews
from goldlog.service.queries.pagination import PageCursor, PageLimit, apply_cursor, paginate_items
from goldlog.service.queries.proposals.own_changes import read_own_proposed_events
from goldlog.service.queries.proposals.queue_items import build_proposal_items, iter_proposal_item_keys
from goldlog.service.queries.run_selection import resolve_run_ids
from goldlog.service.storage.proposals import read_proposals

QUEUE_KINDS: tuple[QueueItemType, ...] = get_args(QueueItemType)
LabelerCount = Annotated[
    int, Meta(ge=1, le=9, description="The number of labelers per item. The rubric sets the default.")
]


class QueueResponse(Provenance, frozen=True, kw_only=True):
    """One page of the labeling queue."""

    items: list[QueueItem]
    total: int
    kinds: dict[QueueItemType, int]
    """Item counts by type over the entire queue, regardless of the `kind` filter."""
    people: int
    next: str | None


class GetQueue(PositionQuery[QueueResponse], frozen=True, kw_only=True):
    """List the items that need a person, excluding those that the caller has answered, even in an open proposal.

    Labels by other actors are included only for disputes and proposals. Open proposals come last, case by case.
    """

    route = "queue"

    kind: tuple[QueueItemType, ...] = ()
    run: Name | None = None
    """Include only findings of this run or its repetitions."""
    case: Name | None = None
    metric: Name | None = None
    """List the findings and pairs that this metric depends on, under its own rules, and rank by it."""
    sample: bool = False
    """List only the pairs that a model judged on the sampled cases, without that model's verdict."""
    people: LabelerCount | None = None
    others: bool = False
    """Exclude the caller's own changes, which another actor must audit, and the proposals that it cannot decide."""
    limit: PageLimit | None = None
    cursor: PageCursor = ""

    def execute_query(self, context: QueryContext) -> QueueResponse:
        viewpoint = context.resolve_viewpoint(apply_cursor(self, self.cursor))
        runs = resolve_run_ids(context, self.run, viewpoint.position) if self.run is not None else ()
        if self.sample and self.metric is not None:
            raise Refused("invalid", "A sample needs every pair answered, so it cannot be narrowed to one metric.")
        sampled_reviews = list_sampled_reviews(context, viewpoint.position, runs) if self.sample else ()
        ratios = list_ranked_ratios(viewpoint.rules, self.metric)
        bucket_projector = QueueBucketProjector(
            viewpoint.rubric_context, runs, self.people or viewpoint.rules.labels_per_item, self.metric, sampled_reviews
        )
        results_by_case = (
            context.project_cases(bucket_projector, viewpoint.position, list(dict(sampled_reviews)))
            if self.sample
            else context.project_all_cases(bucket_projector, viewpoint.position)
        )
        if proposed_events := read_own_proposed_events(
            context, viewpoint.position, ANSWER_EVENT_TYPES, results_by_case, context.caller.name
        ):
            bucket_projector = UnansweredItemsProjector(
                **structs.asdict(bucket_projector), actor=context.caller.name, proposed_events=proposed_events
            )
            results_by_case = {
                **results_by_case,
                **context.project_cases(bucket_projector, viewpoint.position, list(proposed_events)),
            }
        run_count = len(runs or context.dataset.list_runs_at(viewpoint.position)) or 1
        totals_by_case = list(map(itemgetter(1), results_by_case.values()))
        mean_totals = [sum(map(itemgetter(index), totals_by_case)) / run_count for index in range(len(ratios))]
        reviewer = context.caller if self.others or context.caller.propose_only else None
        proposal_keys = (
            []
            if runs or self.sample or self.metric
            else list(iter_proposal_item_keys(context, viewpoint.position, self.case, reviewer))
        )
        if self.case is not None:
            is_only_proposed = self.case not in results_by_case and _is_proposed_case(context, self.case)
            case_ids = [] if is_only_proposed else [context.load_case(self.case, viewpoint.position).id]
            results_by_case = {case_id: results_by_case[case_id] for case_id in case_ids if case_id in results_by_case}
        bucket_counts_by_case = dict(zip(results_by_case, map(itemgetter(0), results_by_case.values()), strict=True))

        bucket_sizes: Counter[PriorityBucket] = Counter()
        counts_by_kind = dict.fromkeys(QUEUE_KINDS, 0)
        for bucket_count, case_count in Counter(chain.from_iterable(bucket_counts_by_case.values())).items():
            if context.caller.name not in bucket_count.bucket.answered_by or (
                bucket_count.bucket.kind == "change" and not self.others
            ):
                counts_by_kind[bucket_count.bucket.kind] += bucket_count.item_count * case_count
                if not self.kind or bucket_count.bucket.kind in self.kind:
                    bucket_sizes[bucket_count.bucket] += bucket_count.item_count * case_count
        impacts = {bucket: estimate_impact(bucket.max_impact, mean_totals, ratios) for bucket in bucket_sizes}
        ordered_buckets = sorted(
            bucket_sizes,
            key=lambda bucket: (
                -impacts[bucket][0],
                QUEUE_KINDS.index(bucket.kind),
                -bucket.run_count,
                _get_tie_break_key(bucket),
            ),
        )

        counts_by_kind["proposal"], case_item_count = len(proposal_keys), bucket_sizes.total()
        total = case_item_count + (len(proposal_keys) if not self.kind or "proposal" in self.kind else 0)
        indexes, next_cursor = paginate_items(range(total), viewpoint.position, self.limit, self.cursor)
        page_indexes = indexes[: bisect_left(indexes, case_item_count)]
        item_keys = list(
            _iter_item_keys(
                {bucket: bucket_sizes[bucket] for bucket in ordered_buckets}, bucket_counts_by_case, page_indexes
            )
        )
        items_projector = QueueItemsProjector(bucket_projector, frozenset(bucket for _, bucket, _ in item_keys))
        items_by_case = context.project_cases(
            items_projector, viewpoint.position, list({case_id: None for case_id, _, _ in item_keys})
        )
        items = [
            _attach_impact(items_by_case[case_id][bucket][index], *impacts[bucket])
            for case_id, bucket, index in item_keys
        ]
        items += build_proposal_items(
            context, [proposal_keys[index - case_item_count] for index in indexes[len(items) :]]
        )
        return QueueResponse(
            **viewpoint.get_provenance_fields(),
            items=items,
            total=total,
            kinds=counts_by_kind,
            people=bucket_projector.required_labeler_count,
            next=next_cursor,
        )


def _is_proposed_case(context: QueryContext, case_id: str) -> bool:
    """Return whether `case_id` is the case of a proposal's item, now or earlier."""
    proposals = read_proposals(context.log, context.end_position)
    return any(not case_id or case_id in proposal.status_by_case for proposal in proposals)


def _attach_impact(item: QueueItem, impact_points: float, metric: MetricName) -> QueueItem:
    return structs.replace(item, points=round(impact_points, 4), metric=metric) if impact_points else item


def _get_tie_break_key(bucket: PriorityBucket) -> tuple[object, ...]:
    """Return a sort key that puts partly answered buckets before unanswered ones."""
    return -len(bucket.answered_by), -sum(bucket.max_impact), bucket.max_impact, bucket.answered_by


def _iter_item_keys(
    bucket_sizes: dict[PriorityBucket, int],
    bucket_counts_by_case: dict[str, tuple[BucketCount, ...]],
    page_indexes: Sequence[int],
) -> Iterator[tuple[str, PriorityBucket, int]]:
    """Yield (case ID, bucket, index within both) for the queue items at the consecutive `page_indexes`.

    The queue is ordered by bucket, as in `bucket_sizes`, and then by case.
    """
    if not page_indexes:
        return iter(())
    case_counts_by_bucket: dict[PriorityBucket, list[tuple[str, int]]] = {}
    bucket_start = skipped_count = 0
    for bucket, bucket_size in bucket_sizes.items():
        if bucket_start + bucket_size <= page_indexes[0]:
            skipped_count += bucket_size
        elif bucket_start <= page_indexes[-1]:
            case_counts_by_bucket[bucket] = []
        bucket_start += bucket_size
    for case_id, bucket_counts in bucket_counts_by_case.items():
        for bucket_count in bucket_counts:
            if bucket_count.bucket in case_counts_by_bucket:
                case_counts_by_bucket[bucket_count.bucket].append((case_id, bucket_count.item_count))
    item_keys = (
        (case_id, bucket, index)
        for bucket, case_counts in case_counts_by_bucket.items()
        for case_id, item_count in case_counts
        for index in range(item_count)
    )
    return islice(item_keys, page_indexes[0] - skipped_count, page_indexes[-1] + 1 - skipped_count)
