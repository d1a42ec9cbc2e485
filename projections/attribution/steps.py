"""Attributes a metric's change to events, by rescoring each case after every event that affects it."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from heapq import merge
from itertools import pairwise

from msgspec import Struct, structs

from goldlog.projections.domain.events import Event, EventBody, ProposalDecided, ReviewRecorded, RubricPublished
from goldlog.projections.domain.rubric import (
    MetricName,
    RubricHistory,
    RubricVersion,
    RuleChange,
    Rules,
    diff_rules,
    get_effective_version,
    has_same_scoring_rules,
)
from goldlog.projections.metrics.definitions import (
    MetricCounts,
    MetricValue,
    RatioMetric,
    add_counts,
    compute_case_counts,
)
from goldlog.projections.metrics.metric_set import RubricMetric, get_metric
from goldlog.projections.scoring.case_score import CaseScore
from goldlog.projections.scoring.incremental import IncrementalScorer
from goldlog.projections.scoring.rule_sensitivity import RuleSensitivity
from goldlog.projections.scoring.scorer import Scorer
from goldlog.projections.state.audit_trail import AuditStatus, iter_revision_entries
from goldlog.projections.state.case import CaseState, partition_hindsight_events
from goldlog.projections.state.classification import ClassChange, RubricContext, classify_case
from goldlog.projections.state.event_summary import get_quotable_rationale, summarize_event
from goldlog.projections.state.projector import CaseEvents, CaseProjector


class StepContribution(Struct, frozen=True, kw_only=True):
    """The contribution of one case, or of one component metric, to a step."""

    name: str
    dk: int | None
    dn: int | None
    flip: ClassChange | None = None


class AttributionStep(Struct, frozen=True, kw_only=True):
    """An event that changed a metric's counts, or a rubric publication, with the values before and after it."""

    position: int
    type: str
    case: str | None
    summary: str
    actor: str
    recorded_by: str
    time: str
    rationale: str
    status: AuditStatus | None
    dk: int | None
    dn: int | None
    before: MetricValue
    after: MetricValue
    points: float | None
    """The change in percentage points since the last value that was not 0/0."""
    without: MetricValue
    """The end value with the case in its start state, or for a publication, under the previous rubric version."""
    parts: list[StepContribution] = []
    """For a composite metric such as `f1`, the change in each component."""
    rules: list[RuleChange] = []
    cases: list[StepContribution] = []
    """For a publication, the cases whose counts or class it changed."""
    proposal: int | None = None
    """The id of the proposal that the event was accepted from."""
    accepted_by: str | None = None
    origin: str = ""
    """The write that recorded the event: `proposal ID`, `commit HASH`, `import #FIRST` or `batch #FIRST`."""

    @property
    def changes_counts(self) -> bool:
        """False only for a publication that changed no k, no n and no value. A new `beta` changes only the value."""
        return self.before != self.after or any(part.dk or part.dn for part in self.parts)


class MetricDelta(Struct, frozen=True, gc=False):
    """The change that the event at `position` made to one case's counts."""

    position: int
    delta: MetricCounts
    event: Event[EventBody] | None = None
    """The event, with its body reduced to the rationale. None for a publication."""
    type: str = ""
    summary: str = ""
    status: AuditStatus | None = None
    class_change: ClassChange | None = None
    replaces_scored_review: bool = False
    """Whether the event is a new review of a case that the run had scored, and still scores."""


class CaseMetricDeltas(Struct, frozen=True, gc=False):
    """One case's deltas in log order, and its counterfactual changes to the end counts."""

    deltas: list[MetricDelta]
    revert_delta: MetricCounts
    """The change to the end counts if the case had kept its start state."""
    previous_version_deltas: dict[int, MetricCounts]
    """By position of a publication, the change to the end counts under the rubric version that it replaced."""


class ScoringPlan(Struct, frozen=True):
    """The scorers that some metrics need under one rubric version, and how to count their scores."""

    rubric_contexts: tuple[RubricContext, ...]
    ratios: tuple[tuple[int, RatioMetric], ...]
    """Each part of each metric, with the index of its element of `rubric_contexts`."""

    def compute_counts(self, scorers: Sequence[Scorer], run: str, group: str) -> MetricCounts:
        """Return the concatenated counts of `ratios`. `scorers` is parallel to `rubric_contexts`."""
        scores = [scorer.score_case(run) for scorer in scorers]
        return tuple(
            [count for index, part in self.ratios for count in compute_case_counts(scores[index], part, group)]
        )


@lru_cache(maxsize=4096)
def _plan_scoring(version: RubricVersion, names: tuple[MetricName, ...]) -> ScoringPlan:
    metrics = [get_metric(version.rules, name) for name in names]
    rules_by_variant: dict[int | None, Rules] = {metric.variant_index: metric.rules for metric in metrics}
    variant_indexes = list(rules_by_variant)
    return ScoringPlan(
        tuple(RubricContext(rules, (), version.version) for rules in rules_by_variant.values()),
        tuple(
            (variant_indexes.index(metric.variant_index), part)
            for metric in metrics
            for part in metric.definition.parts
        ),
    )


class MetricDeltaProjector(CaseProjector[CaseMetricDeltas], frozen=True):
    """Replays a case from `start_position` to `end_position`, rescoring `run` after each event and publication.

    Each delta is the concatenated counts of `metrics`. A case with no delta is omitted. Every version
    in `rubric_history` must have `metrics`, which `backfill_metrics` ensures.
    """

    run: str
    metrics: tuple[MetricName, ...]
    group: str
    rubric_history: RubricHistory
    start_position: int
    end_position: int | None
    """None means the last event. The projector is then the same at every position, so its cache stays valid."""
    hindsight: bool
    """Whether `run` was recorded after `start_position`, so that the start state is scored in hindsight."""
    published_history: RubricHistory = ()
    """The versions that determine each audit status, if `rubric_history` is a single fixed rubric."""

    def project_case(self, case_id: str, events: CaseEvents) -> CaseMetricDeltas | None:
        start_events, later_events = self._partition_events(events)
        case = CaseState(case_id, start_events)
        version = get_effective_version(self.rubric_history, self.start_position)
        scorers: list[IncrementalScorer] = []
        counts = self._compute_counts(case, version)
        version_changes = self.list_scoring_changes()
        reverted_counts = self._compute_counts(case, self.rubric_history[-1]) if version_changes else counts
        version_counter: Callable[[RubricVersion], MetricCounts] | None = None
        entries: Iterable[Event[EventBody] | RubricVersion] = merge(
            later_events, [new for _, new in version_changes], key=lambda entry: entry.position
        )
        deltas = []
        for entry in entries:
            if self.end_position is not None and entry.position > self.end_position:
                break
            if isinstance(entry, RubricVersion):
                previous_version, version, scorers = version, entry, []
                version_counter = version_counter or self._create_version_counter(case)
                delta = add_counts(version_counter(version), counts, -1)
                class_change = self._find_class_change(case, previous_version, version)
                if any(delta) or class_change:
                    deltas.append(MetricDelta(entry.position, delta, class_change=class_change))
            else:
                was_scored = (
                    isinstance(entry.body, ReviewRecorded)
                    and entry.body.attempt > 1
                    and entry.body.run == self.run
                    and self._score_case(case, version).scored
                )
                case.apply_event(entry)
                version_counter = None
                if self.run not in case.reviews:
                    continue
                plan = _plan_scoring(version, self.metrics)
                if not (scorers and all(scorer.try_update(entry.body) for scorer in scorers)):
                    scorers = [IncrementalScorer(case, context, self.run) for context in plan.rubric_contexts]
                elif all(scorer.is_current for scorer in scorers):
                    continue
                delta = add_counts(plan.compute_counts(scorers, self.run, self.group), counts, -1)
                if any(delta):
                    envelope = structs.replace(entry, body=EventBody(get_quotable_rationale(entry)))
                    deltas.append(
                        MetricDelta(
                            entry.position,
                            delta,
                            envelope,
                            entry.type,
                            summarize_event(entry, case),
                            replaces_scored_review=was_scored and self._score_case(case, version).scored,
                        )
                    )
            counts = add_counts(counts, delta)

        previous_version_deltas = {}
        for old, new in self.list_version_changes():
            version_counter = version_counter or self._create_version_counter(case)
            if (old_counts := version_counter(old)) != counts:
                previous_version_deltas[new.position] = add_counts(old_counts, counts, -1)
        if not deltas and not previous_version_deltas and reverted_counts == counts:
            return None
        revert_delta = add_counts(reverted_counts, counts, -1)
        return CaseMetricDeltas(self._add_audit_details(deltas, case), revert_delta, previous_version_deltas)

    def get_metric_at(self, position: int) -> RubricMetric:
        """Return the only one of `metrics`, as the version effective at `position` defines it."""
        (name,) = self.metrics
        return get_metric(get_effective_version(self.rubric_history, position).rules, name)

    def list_version_changes(self) -> list[tuple[RubricVersion, RubricVersion]]:
        """Return the old and the new rubric version of each publication after `start_position`."""
        return [(old, new) for old, new in pairwise(self.rubric_history) if new.position > self.start_position]

    def list_scoring_changes(self) -> Sequence[tuple[RubricVersion, RubricVersion]]:
        """Return those of `list_version_changes` that can change a class or a metric."""
        return _select_scoring_changes(self)

    def _create_version_counter(self, case: CaseState) -> Callable[[RubricVersion], MetricCounts]:
        """Return `_compute_counts` for the current state of `case`, scoring once for all equivalent versions."""
        sensitivity = RuleSensitivity.from_case(case, [self.run])
        counts_by_key: dict[Hashable, MetricCounts] = {}

        def get_counts(version: RubricVersion) -> MetricCounts:
            plan = _plan_scoring(version, self.metrics)
            key = plan.ratios, *[sensitivity.get_scoring_key(context.rules) for context in plan.rubric_contexts]
            if key not in counts_by_key:
                counts_by_key[key] = self._compute_counts(case, version)
            return counts_by_key[key]

        return get_counts

    def _partition_events(self, events: CaseEvents) -> tuple[CaseEvents, CaseEvents]:
        """Return the `events` that form the start state, and those to replay."""
        if self.hindsight:
            return partition_hindsight_events(events, self.run, self.start_position)
        return (
            [event for event in events if event.position <= self.start_position],
            [event for event in events if event.position > self.start_position],
        )

    def _find_class_change(self, case: CaseState, old: RubricVersion, new: RubricVersion) -> ClassChange | None:
        """Return the change of class from `old` to `new`, unless `case` is retired or outside `group`."""
        if case.record.retired or case.record.description.group != self.group:
            return None
        old_class, new_class = classify_case(case.record, old.rules), classify_case(case.record, new.rules)
        return ClassChange(case.id, old_class, new_class) if old_class != new_class else None

    def _score_case(self, case: CaseState, version: RubricVersion) -> CaseScore:
        return Scorer(case, RubricContext(version.rules, (), version.version), case.record).score_case(self.run)

    def _compute_counts(self, case: CaseState, version: RubricVersion) -> MetricCounts:
        plan = _plan_scoring(version, self.metrics)
        scorers = [Scorer(case, context, case.record) for context in plan.rubric_contexts]
        return plan.compute_counts(scorers, self.run, self.group)

    def _add_audit_details(self, deltas: list[MetricDelta], case: CaseState) -> list[MetricDelta]:
        """Return `deltas` with the summary and status of the audit entry at each position that has one."""
        audit_entries = iter_revision_entries(case.attack_target or case, self.published_history or self.rubric_history)
        entry_by_position = {entry.position: entry for entry in audit_entries}
        return [
            structs.replace(delta, summary=str(entry), status=entry.status)
            if (entry := entry_by_position.get(delta.position))
            else delta
            for delta in deltas
        ]


@lru_cache(maxsize=16)
def _select_scoring_changes(projector: MetricDeltaProjector) -> Sequence[tuple[RubricVersion, RubricVersion]]:
    version_changes = projector.list_version_changes()
    return tuple((old, new) for old, new in version_changes if not has_same_scoring_rules(old.rules, new.rules))


def iter_attribution_steps(
    projector: MetricDeltaProjector,
    deltas_by_case: Mapping[str, CaseMetricDeltas],
    publications: Mapping[str, Event[RubricPublished]],
    start_counts: MetricCounts,
) -> Iterator[AttributionStep]:
    """Merge `deltas_by_case` into steps in log order.

    `projector` produced the deltas and must have exactly one metric. `start_counts` is that metric's summed counts at
    the start position. `publications` is keyed by rubric version.
    """
    metric = projector.get_metric_at(projector.start_position).definition
    end_metric = projector.get_metric_at(projector.rubric_history[-1].position).definition
    changes_by_position: dict[int, list[tuple[str, MetricDelta]]] = {}
    end_counts = start_counts
    for case_id, case_deltas in deltas_by_case.items():
        for change in case_deltas.deltas:
            changes_by_position.setdefault(change.position, []).append((case_id, change))
            end_counts = add_counts(end_counts, change.delta)
    versions_by_position = {new.position: (old, new) for old, new in projector.list_version_changes()}

    counts, last_value = start_counts, metric.compute_value(start_counts).value
    for position in sorted(changes_by_position.keys() | versions_by_position.keys()):
        changes = changes_by_position.get(position, [])
        previous_counts, counts = counts, _apply_deltas(counts, (change.delta for _, change in changes))
        previous_metric, counterfactual_metric = metric, end_metric
        if position in versions_by_position:
            metric, counterfactual_metric = projector.get_metric_at(position).definition, previous_metric
        delta, value = add_counts(counts, previous_counts, -1), metric.compute_value(counts)
        event: Event[EventBody] | None
        if position in versions_by_position:
            old, new = versions_by_position[position]
            event = publications[new.version]
            rule_changes = diff_rules(publications[old.version].body.rules, publications[new.version].body.rules)
            event_type, status = event.type, None
            summary = f"rubric {old.version} -> {new.version}: {', '.join(map(str, rule_changes)) or 'no rule changed'}"
            counterfactual_deltas = [
                case_deltas.previous_version_deltas[position]
                for case_deltas in deltas_by_case.values()
                if position in case_deltas.previous_version_deltas
            ]
            case_contributions = [
                _build_contribution(case_id, change.delta, change.class_change) for case_id, change in changes
            ]
        else:
            _, change = changes[0]
            event, event_type, status, summary = change.event, change.type, change.status, change.summary
            rule_changes, case_contributions = [], []
            counterfactual_deltas = [deltas_by_case[case_id].revert_delta for case_id, _ in changes]
        if event is None or not (any(delta) or position in versions_by_position):
            continue
        total_contribution = _build_contribution("", delta)
        yield AttributionStep(
            position=position,
            type=event_type,
            case=event.case,
            summary=summary,
            actor=event.actor,
            recorded_by=event.recorded_by,
            time=event.timestamp,
            rationale=event.body.rationale,
            status=status,
            dk=total_contribution.dk,
            dn=total_contribution.dn,
            before=previous_metric.compute_value(previous_counts),
            after=value,
            points=None if value.value is None or last_value is None else 100 * (value.value - last_value),
            without=counterfactual_metric.compute_value(_apply_deltas(end_counts, counterfactual_deltas)),
            parts=[
                _build_contribution(part.name, delta[2 * index : 2 * index + 2])
                for index, part in enumerate(metric.parts)
                if len(delta) > 2
            ],
            rules=rule_changes,
            cases=case_contributions,
        )
        last_value = last_value if value.value is None else value.value


def attach_acceptance(step: AttributionStep, acceptances: Sequence[Event[ProposalDecided]]) -> AttributionStep:
    """Return `step` with its `proposal` and `accepted_by`, if one of `acceptances`, in log order, recorded it."""
    if index := bisect_left(acceptances, step.position, key=lambda event: event.position):
        acceptance = acceptances[index - 1]
        if step.position <= acceptance.position + acceptance.body.event_count:
            return structs.replace(step, proposal=acceptance.body.proposal, accepted_by=acceptance.actor)
    return step


def _apply_deltas(counts: MetricCounts, deltas: Iterable[MetricCounts]) -> MetricCounts:
    return reduce(add_counts, deltas, counts)


def _build_contribution(name: str, delta: MetricCounts, class_change: ClassChange | None = None) -> StepContribution:
    """Return a contribution whose `dk` and `dn` are None if `delta` is that of a composite metric."""
    dk, dn = delta if len(delta) == 2 else (None, None)
    return StepContribution(name=name, dk=dk, dn=dn, flip=class_change)
