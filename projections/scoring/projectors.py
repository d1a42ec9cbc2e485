"""Projectors that score one case. Every metric is a sum over their results, so they can be cached per case."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat

from msgspec import Struct, json

from goldlog.projections.domain.model import Attributes
from goldlog.projections.domain.paths import parse_path
from goldlog.projections.scoring.case_score import CaseScore
from goldlog.projections.scoring.rule_sensitivity import RuleSensitivity, WindowChange, list_runs_affected_by_window
from goldlog.projections.scoring.usage import RunUsage, compute_run_usage
from goldlog.projections.scoring.variants import RubricScorer, list_variants
from goldlog.projections.state.case import CaseState, partition_hindsight_events
from goldlog.projections.state.classification import RubricContext
from goldlog.projections.state.projector import CaseEvents, CaseProjector


class CaseScoresByRun(Struct, frozen=True, gc=False):
    """The score of each run that reviewed a case. Every other run has `unreviewed_score`."""

    unreviewed_score: CaseScore
    scores_by_run: dict[str, CaseScore]
    rule_sensitivity: RuleSensitivity

    @classmethod
    def from_case(cls, case: CaseState, rubric_context: RubricContext) -> CaseScoresByRun:
        scorer = RubricScorer(case, rubric_context, case.reviews)
        scores_by_run = {sys.intern(run): scorer.score_case(run) for run in case.reviews}
        return cls(scorer.score_case(""), scores_by_run, scorer.rule_sensitivity)

    def get_score(self, run: str) -> CaseScore:
        return self.scores_by_run.get(run, self.unreviewed_score)

    def get_scores(self, runs: Iterable[str]) -> tuple[CaseScore, ...]:
        return tuple(map(self.scores_by_run.get, runs, repeat(self.unreviewed_score)))


def count_run_scores(cases: Iterable[CaseScoresByRun], runs: Sequence[str]) -> dict[str, Counter[CaseScore]]:
    """Return, for each of `runs`, the number of `cases` that have each score."""
    scores: list[CaseScore] = []
    for case in cases:  # One pass over the cases causes fewer cache misses than one pass per run.
        scores += map(case.scores_by_run.get, runs, repeat(case.unreviewed_score))
    return {run: Counter(scores[index :: len(runs)]) for index, run in enumerate(runs)}


class AllRunScoresProjector(CaseProjector[CaseScoresByRun], frozen=True):
    """Scores every run under `rubric_context`."""

    scoring_only = True

    rubric_context: RubricContext

    def project_case(self, case_id: str, events: CaseEvents) -> CaseScoresByRun:
        return CaseScoresByRun.from_case(CaseState(case_id, events), self.rubric_context)


class WindowChangeProjector(CaseProjector[dict[str, CaseScore]], frozen=True):
    """Scores under `rubric_context` only the runs whose score `window_changes` can affect."""

    scoring_only = True

    rubric_context: RubricContext
    window_changes: tuple[WindowChange, ...]
    variant_indexes: tuple[int, ...]
    """The variants to score, which are those whose `window` changed."""

    def project_case(self, case_id: str, events: CaseEvents) -> dict[str, CaseScore]:
        case = CaseState(case_id, events)
        runs = list_runs_affected_by_window(case, self.window_changes)
        variants = [list_variants(self.rubric_context.rules)[index] for index in self.variant_indexes]
        scorer = RubricScorer(case, self.rubric_context, runs, variants=variants)
        return {sys.intern(run): scorer.score_case(run) for run in runs}


def build_case_state(case_id: str, events: CaseEvents, run: str, hindsight_position: int | None) -> CaseState:
    """Fold `events`, or if `hindsight_position` is set, those that score `run` in hindsight at that position."""
    if hindsight_position is not None:
        events = partition_hindsight_events(events, run, hindsight_position)[0]
    return CaseState(case_id, events)


class RunCaseRow(Struct, frozen=True, gc=False):
    """The score of one case in one run, with the values that a response can break it down by."""

    case_score: CaseScore
    attributes_json: str
    """Encoded, because few queries read it, and a string loads faster than a dict."""
    usage: RunUsage | None
    line_finding_count: int
    file_finding_count: int

    @property
    def attributes(self) -> Attributes:
        return json.decode(self.attributes_json)  # type: ignore[no-any-return]


class RunScoreProjector(CaseProjector[RunCaseRow], frozen=True):
    """Scores one `run` under `rubric_context`."""

    scoring_only = True

    rubric_context: RubricContext
    run: str
    hindsight_position: int | None = None
    """If set, score at this position, which is before the run was recorded."""

    def project_case(self, case_id: str, events: CaseEvents) -> RunCaseRow | None:
        state = build_case_state(case_id, events, self.run, self.hindsight_position)
        if not state.revision_history:
            return None
        scorer = RubricScorer(state, self.rubric_context, [self.run])
        description = state.record.description
        builtin_attributes = {"repo": description.repo, "source": description.source, "phase": description.phase}
        attributes = {name: value for name, value in builtin_attributes.items() if value} | description.attributes
        attributes_json = json.encode(attributes).decode()
        if self.run not in state.reviews:
            return RunCaseRow(scorer.score_case(self.run), attributes_json, None, 0, 0)
        review = state.reviews[self.run].body.review
        has_line = [
            (finding.line or parse_path(finding.path).line) is not None
            for finding in review.findings
            if finding.path and review.status == "reviewed"
        ]
        usage = compute_run_usage(events, self.run)
        return RunCaseRow(scorer.score_case(self.run), attributes_json, usage, sum(has_line), has_line.count(False))
