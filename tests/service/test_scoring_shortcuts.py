"""On random histories, the scores that reuse other work equal those of a new `Scorer` for each rule set and run."""

from collections import Counter
from contextlib import closing

import pytest
from msgspec import structs

from goldlog.projections.scoring.scorer import Scorer
from goldlog.projections.scoring.variants import list_variants
from goldlog.service.common.access import Caller
from goldlog.service.queries.base import QueryContext
from goldlog.service.queries.run_selection import get_all_run_scores
from goldlog.service.read_models.engine import ProjectionEngine
from goldlog.service.read_models.score_counter import RunScoreCounter
from goldlog.service.storage.database import Database
from tests.support.random_histories import PRESETS, RULE_OVERRIDES, RUN_NAMES, RandomHistory

pytestmark = pytest.mark.slow

OVERRIDES = (*RULE_OVERRIDES, "window=0", "window=4", "window=16", "window=file", "labels_per_item=2")
METRICS = [
    {"name": "any_line", "base": "recall", "set": {"window": "file"}},
    {"name": "one_judge", "base": "precision", "set": {"judges": ["m1"]}},
    {"name": "in_diff", "base": "precision", "set": {"finding_scope": "changed_lines"}},
]


def compute_plain_score(case, rubric_context, run):
    rule_sets = (rubric_context.rules, *list_variants(rubric_context.rules))
    score, *variants = (
        Scorer(case, structs.replace(rubric_context, rules=rules)).score_case(run) for rules in rule_sets
    )
    return structs.replace(score, variants=tuple(variants))


@pytest.mark.parametrize("seed", range(len(PRESETS)))
def test_scores_under_each_override_equal_plain_scores(file_backend, seed):
    history = RandomHistory(file_backend, seed)
    history.start_run("late")
    history.append_random_events(100)
    position = history.client.publish(set={"metrics": METRICS}, why="Revised.").position

    with closing(Database(file_backend.path)) as database, database.acquire_read_connection() as connection:
        context = QueryContext(connection, ProjectionEngine(database), Caller("ana"), file_backend.dataset)
        for override in OVERRIDES:
            rubric_context = context.build_viewpoint(position, rule_overrides=[override]).rubric_context
            for case_id, scores in get_all_run_scores(context, rubric_context, position).items():
                case = context.load_case(case_id, position)
                expected = tuple(compute_plain_score(case, rubric_context, run) for run in RUN_NAMES)

                assert scores.get_scores(RUN_NAMES) == expected, (override, case_id)


@pytest.mark.parametrize("seed", range(len(PRESETS)))
def test_updated_score_frequencies_equal_new_count(file_backend, seed):
    history, counter = RandomHistory(file_backend, seed), RunScoreCounter()
    history.start_run("late")
    positions = [history.append_random_events(3) for _ in range(20)]

    with closing(Database(file_backend.path)) as database, database.acquire_read_connection() as connection:
        context = QueryContext(connection, ProjectionEngine(database), Caller("ana"), file_backend.dataset)
        for position in (*positions, *reversed(positions)):
            cases = get_all_run_scores(context, context.build_viewpoint(position).rubric_context, position)
            runs = history.rng.choice((RUN_NAMES, RUN_NAMES, RUN_NAMES[1:]))
            expected = {run: dict(Counter(scores.get_score(run) for scores in cases.values())) for run in runs}

            assert {run: dict(counts) for run, counts in counter.count_scores(cases, runs).items()} == expected
