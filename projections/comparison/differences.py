"""Differences between two runs other than metric values: caught bugs, scored cases and setups."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec import Struct, json

from goldlog.projections.domain.events import RunRecorded
from goldlog.projections.domain.model import Setup
from goldlog.projections.scoring.case_score import FALSE_POSITIVE_OUTCOMES, CaseScore
from goldlog.projections.scoring.variants import RubricScorer
from goldlog.projections.state.case import CaseState
from goldlog.projections.state.classification import RubricContext
from goldlog.projections.state.projector import CaseEvents, CaseProjector
from goldlog.projections.text import format_count, format_list, truncate_text

TextPairs = list[tuple[str, str]]
_decode_text_pairs = json.Decoder(TextPairs).decode


class RunCaseResult(Struct, frozen=True, gc=False):
    """The result of one run on one case."""

    case_score: CaseScore
    setup: Setup | None = None
    judges: tuple[str, ...] = ()
    """The models whose match judgments are effective."""
    caught_bugs_json: bytes = b"[]"
    false_positives_json: bytes = b"[]"
    """Both are encoded, because only a comparison reads them, and bytes load faster than nested tuples."""

    @property
    def caught_bugs(self) -> TextPairs:
        """The id and summary of each."""
        return _decode_text_pairs(self.caught_bugs_json)

    @property
    def false_positives(self) -> TextPairs:
        """The identity and title of each. Findings on the same lines have one identity, however they are worded."""
        return _decode_text_pairs(self.false_positives_json)


RunResultsByCase = Mapping[str, Mapping[str, RunCaseResult]]
"""Results keyed by case ID, then by run ID."""


class RunResultsProjector(CaseProjector[dict[str, RunCaseResult]], frozen=True):
    """Projects a case to the result of each of `runs`."""

    scoring_only = True

    rubric_context: RubricContext
    runs: tuple[str, ...]

    def project_case(self, case_id: str, events: CaseEvents) -> dict[str, RunCaseResult]:
        scorer = RubricScorer(CaseState(case_id, events), self.rubric_context, self.runs)
        return {run: _build_run_case_result(scorer, run) for run in self.runs}


def _build_run_case_result(rubric_scorer: RubricScorer, run: str) -> RunCaseResult:
    scorer, case_score = rubric_scorer.scorer, rubric_scorer.score_case(run)
    if (scored_review := scorer.score_review(run)) is None:
        return RunCaseResult(case_score)
    bug_outcomes = zip(scorer.record.facts.bugs, scored_review.bug_outcomes, strict=True)
    findings = scored_review.review.review.findings
    judgments = (match.judgment for match in scored_review.candidate_matches)
    caught_bugs = [(bug.id, truncate_text(bug.text, 300)) for bug, outcome in bug_outcomes if outcome == "caught"]
    false_positives = [
        (finding.fingerprint + ("" if finding.line else finding.title), finding.title)
        for finding, outcome in zip(findings, scored_review.finding_outcomes, strict=True)
        if outcome in FALSE_POSITIVE_OUTCOMES
    ]
    return RunCaseResult(
        case_score,
        scored_review.review.review.setup,
        tuple(sorted({judgment.annotations[0].actor for judgment in judgments if judgment and judgment.is_by_model})),
        json.encode(caught_bugs),
        json.encode(false_positives),
    )


class RunGroup(Struct, frozen=True):
    """A requested run name and the runs that it resolves to: one run, or its repetitions."""

    name: str
    runs: tuple[str, ...]


class BugCatchDifference(Struct, frozen=True, kw_only=True):
    """A bug that two runs catch at different rates."""

    case: str
    bug: str
    summary: str
    first: int
    """The number of repetitions of the first run that caught the bug."""
    second: int


class UnpairedCase(Struct, frozen=True):
    """A case that only some of the compared runs scored."""

    case: str
    missing: dict[str, str]
    """The review status of each run that did not score the case."""


def find_bug_catch_differences(
    results_by_case: RunResultsByCase, first: RunGroup, second: RunGroup
) -> tuple[list[BugCatchDifference], list[BugCatchDifference]]:
    """Return the bugs that `second` catches more often and less often than `first`, over their common cases."""
    gained: list[BugCatchDifference] = []
    lost: list[BugCatchDifference] = []
    for case_id, results in results_by_case.items():
        if not all(results[run].case_score.scored for run in first.runs + second.runs):
            continue
        first_bugs, second_bugs = (
            [bug for run in run_group.runs for bug in results[run].caught_bugs] for run_group in (first, second)
        )
        for bug in dict.fromkeys(first_bugs + second_bugs):
            first_count, second_count = first_bugs.count(bug), second_bugs.count(bug)
            if scaled_difference := second_count * len(first.runs) - first_count * len(second.runs):
                bug_id, summary = bug
                (gained if scaled_difference > 0 else lost).append(
                    BugCatchDifference(
                        case=case_id, bug=bug_id, summary=summary, first=first_count, second=second_count
                    )
                )
    return gained, lost


def find_unpaired_cases(results_by_case: RunResultsByCase, runs: Sequence[str]) -> list[UnpairedCase]:
    """Return the cases that some but not all of `runs` scored."""
    unpaired_cases = []
    for case_id, results in results_by_case.items():
        statuses = {run: results[run].case_score.status for run in runs if not results[run].case_score.scored}
        if 0 < len(statuses) < len(set(runs)):
            unpaired_cases.append(UnpairedCase(case_id, dict(statuses)))
    return unpaired_cases


SetupFieldGetters = frozendict[str, Callable[[Setup], str]]
"""Functions that format one field of a setup, keyed by the field's display name."""

_COMPARISON_SETUP_FIELDS: SetupFieldGetters = frozendict(
    {
        "version": lambda setup: setup.version,
        "prompt hash": lambda setup: setup.prompt_hash,
        "config hash": lambda setup: setup.config_hash,
        "sampling": lambda setup: json.encode(setup.sampling, order="sorted").decode() if setup.sampling else "",
    }
)
_REPLICATE_SETUP_FIELDS: SetupFieldGetters = frozendict(
    {
        "tool": lambda setup: setup.tool,
        "models": lambda setup: ", ".join(sorted(setup.models)),
        **_COMPARISON_SETUP_FIELDS,
    }
)
"""Tool and models may be the subject of a comparison, but replicates of one reviewer must share them."""


def find_comparability_warnings(
    results_by_case: RunResultsByCase,
    records: Mapping[str, RunRecorded],
    first: RunGroup,
    second: RunGroup,
    *,
    are_replicates: bool = False,
) -> Iterator[str]:
    """Yield a warning for each confounder of the comparison between `first` and `second`.

    With `are_replicates`, a difference in tool or models is a confounder too.
    """
    run_groups = first, second
    reviewed_by_run = {
        run: _select_reviewed_results(results_by_case, run) for run in dict.fromkeys(first.runs + second.runs)
    }
    if len({len(cases) for cases in reviewed_by_run.values()}) > 1:
        case_counts = format_list((f"{run} {len(cases):,}" for run, cases in reviewed_by_run.items()), max_items=12)
        yield f"The runs reviewed different numbers of cases: {case_counts}."
    first_ids, *other_ids = (cases.keys() for cases in reviewed_by_run.values())
    if differing_ids := set[str]().union(*(first_ids ^ case_ids for case_ids in other_ids)):
        partly_reviewed_ids = [case_id for case_id in results_by_case if case_id in differing_ids]
        yield f"The runs reviewed different cases. Not every run reviewed {format_list(partly_reviewed_ids)}."

    judges = [
        {judge for run in run_group.runs for result in reviewed_by_run[run].values() for judge in result.judges}
        or {str(judge) for run in run_group.runs if (judge := records[run].attributes.get("judge"))}
        for run_group in run_groups
    ]
    yield from _iter_mismatch_warnings("judge", run_groups, judges)
    setup_fields = _REPLICATE_SETUP_FIELDS if are_replicates else _COMPARISON_SETUP_FIELDS
    for field_name, values in _iter_setup_values(reviewed_by_run, records, run_groups, setup_fields):
        if any(values) and not all(values):
            yield f"Only {(first if values[0] else second).name} records its {field_name}."
        yield from _iter_mismatch_warnings(field_name, run_groups, values)

    for run_group in dict.fromkeys(run_groups):
        scores = Counter([result.case_score for run in run_group.runs for result in reviewed_by_run[run].values()])
        unlabeled_count = disputed_count = pending_count = 0
        for score, case_count in scores.items():
            unlabeled_count += score.finding_outcomes.count("unlabeled") * case_count
            disputed_count += score.disputed_finding_count * case_count
            pending_count += score.bug_outcomes.count("pending") * case_count
        for count, noun, consequence in (
            (unlabeled_count - disputed_count, "unlabeled finding", "wrong until labeled"),
            (disputed_count, "disputed finding", "wrong until a ruling"),
            (pending_count, "pending bug", "missed until judged"),
        ):
            if count:
                yield f"{run_group.name} has {format_count(count, noun)}, counted as {consequence}."


def find_replicate_warnings(
    results_by_case: RunResultsByCase, records: Mapping[str, RunRecorded], runs: tuple[str, str], min_coverage: float
) -> Iterator[str]:
    """Yield each reason why the difference between the two `runs` may not measure one reviewer's variation."""
    review_counts = [
        sum(results[run].case_score.status == "reviewed" for run in runs) for results in results_by_case.values()
    ]
    common_count, union_count = review_counts.count(2), len(review_counts) - review_counts.count(0)
    if common_count < min_coverage * union_count:
        yield f"only {common_count:,} of {format_count(union_count, 'case')} have a review by both baseline runs"
    run_groups = [RunGroup(run, (run,)) for run in runs]
    reviewed_by_run = {run: _select_reviewed_results(results_by_case, run) for run in runs}
    for field_name, values in _iter_setup_values(reviewed_by_run, records, run_groups, _REPLICATE_SETUP_FIELDS):
        if all(values) and values[0] != values[1]:
            yield f"the baseline runs differ in {field_name}"


def _select_reviewed_results(results_by_case: RunResultsByCase, run: str) -> dict[str, RunCaseResult]:
    """Return the results of the completed reviews of `run`, by case ID."""
    return {
        case_id: result
        for case_id, results in results_by_case.items()
        if (result := results[run]).case_score.status == "reviewed"
    }


def _iter_setup_values(
    reviewed_by_run: Mapping[str, Mapping[str, RunCaseResult]],
    records: Mapping[str, RunRecorded],
    run_groups: Sequence[RunGroup],
    setup_fields: SetupFieldGetters,
) -> Iterator[tuple[str, list[set[str]]]]:
    """Yield the name of each of `setup_fields` with its non-empty values in each run group's completed reviews."""
    setups_by_run = {  # `groupby` omits consecutive duplicates, since a `Setup` is not hashable.
        run: [setup for setup, _ in groupby(results.values(), attrgetter("setup"))]
        for run, results in reviewed_by_run.items()
    }
    for field_name, get_value in setup_fields.items():
        values_by_group = [
            {
                (setup and get_value(setup)) or get_value(records[run].setup)
                for run in run_group.runs
                for setup in setups_by_run[run]
            }
            for run_group in run_groups
        ]
        yield field_name, [values - {""} for values in values_by_group]


def _iter_mismatch_warnings(
    field_name: str, run_groups: Sequence[RunGroup], values_by_group: Sequence[set[str]]
) -> Iterator[str]:
    """Yield a warning if the two `run_groups` differ in `field_name`, and one for each group with several values."""
    texts = [
        format_list((truncate_text(value, 60) for value in sorted(values)), max_items=4) for values in values_by_group
    ]
    if all(values_by_group) and values_by_group[0] != values_by_group[1]:
        first, second = run_groups
        yield f"The runs differ in {field_name}: {first.name} has {texts[0]}; {second.name} has {texts[1]}."
    for run_group, values, text in zip(run_groups, values_by_group, texts, strict=True):
        if len(values) > 1:
            yield f"{run_group.name} mixes more than one {field_name}: {text}."
