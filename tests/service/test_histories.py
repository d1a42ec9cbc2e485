"""Invariants that must hold for every event history."""

import random
import re
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from msgspec import json, structs, to_builtins

import goldlog
from goldlog.service.common.access import Caller
from goldlog.service.queries.base import QueryContext
from goldlog.service.queries.metrics.overview import GetOverview
from goldlog.service.queries.metrics.replay import GetReplay
from goldlog.service.read_models.engine import ProjectionEngine
from goldlog.service.storage.database import Database
from tests.projections.builders import CaseBuilder
from tests.support.backends import FileBackend
from tests.support.random_histories import PRESETS, RUN_NAMES, RandomHistory, make_random_bug, make_random_finding

pytestmark = pytest.mark.slow

SEEDS = range(len(PRESETS))


@pytest.fixture(scope="module", params=SEEDS)
def random_history(request, tmp_path_factory):
    """A backend, a client and three positions of a random history. Run `late` is recorded between the last two."""
    with FileBackend(tmp_path_factory.mktemp("history") / "goldlog.db", "gold") as backend:
        history = RandomHistory(backend, request.param)
        positions = [history.append_random_events(5), history.append_random_events(35)]
        history.start_run("late")
        yield backend, history.client, [*positions, history.append_random_events(60)]


def collect_responses(client, position=None, runs=RUN_NAMES):
    queries = (client.cases, client.replay, client.runs, client.rubrics, client.tags)
    scores = [client.metrics(run, at=position, explain="f1") for run in runs]
    why_responses = [client.why(run, "f1", since=2, until=position) for run in runs]
    return (
        [execute_query(at=position) for execute_query in queries],
        client.audit(all=True, at=position),
        client.ask(GetOverview(at=position and str(position))),
        scores,
        why_responses,
    )


def summarize_cases(client):
    """Return the case fields that must survive a format without labels, judgments or history."""
    return [(case.id, case.case_class, case.bugs, case.stale) for case in client.cases().cases]


@pytest.mark.parametrize("run", RUN_NAMES)
def test_why_steps_sum_to_metric_change(random_history, run):
    _, client, (first, second, end) = random_history
    groups = ["", *client.metrics(run).groups]
    ranges = [(2, end, ""), (first, second, ""), *((first, end, group) for group in groups)]
    for metric in client.metrics(run, at=first).metrics:
        for start, stop, group in ranges:
            why_response = client.why(run, metric, since=start, until=stop, group=group)

            if not (why_response.start.through or group or "no_selected_bugs" in why_response.before.blocker_kinds):
                assert why_response.before.value == client.metrics(run, at=start, group=group).metrics[metric].value
            end_rate = client.metrics(run, at=stop, group=group).metrics[metric]
            if "no_selected_bugs" in end_rate.blocker_kinds:  # `why` keeps the counts that its steps sum to.
                assert why_response.after.blockers == end_rate.blockers
            else:
                assert why_response.after == end_rate
            values = [
                why_response.before,
                *(value for step in why_response.steps for value in (step.before, step.after)),
                why_response.after,
            ]
            assert all(
                (previous.k, previous.n, previous.value) == (current.k, current.n, current.value)
                for previous, current in zip(values[::2], values[1::2], strict=True)
            )
            assert all(previous.position < current.position for previous, current in pairwise(why_response.steps))
            if why_response.after.n is not None:
                assert sum(step.dk for step in why_response.steps) == why_response.after.k - why_response.before.k
                assert sum(step.dn for step in why_response.steps) == why_response.after.n - why_response.before.n
            if None not in (why_response.before.value, why_response.after.value):
                points = sum(step.points or 0 for step in why_response.steps)
                assert points == pytest.approx(100 * (why_response.after.value - why_response.before.value), abs=1e-9)


@pytest.mark.parametrize("run", RUN_NAMES)
def test_why_lists_exactly_metric_changes_and_publications(random_history, run):
    _, client, (first, _, end) = random_history
    rates = {position: client.metrics(run, at=position).metrics["precision"] for position in range(first, end + 1)}
    if run == "late":
        rates = {position: rate for position, rate in rates.items() if "hindsight" in rate.citation}
    changed_positions = {
        position
        for position in rates
        if position > first and (rates[position].k, rates[position].n) != (rates[position - 1].k, rates[position - 1].n)
    }
    publication_positions = {
        version.position for version in client.rubrics().versions if first < version.position <= max(rates)
    }

    steps = client.why(run, "precision", since=first, until=max(rates)).steps

    assert {step.position for step in steps} == changed_positions | publication_positions
    assert all((step.after.k, step.after.n) == (rates[step.position].k, rates[step.position].n) for step in steps)


def test_without_publication_equals_end_value_under_previous_version(random_history):
    _, client, _ = random_history
    previous_versions = {
        current.position: previous.version for previous, current in pairwise(client.rubrics().versions)
    }

    steps = {step.position: step for step in client.why("early", "recall", since=2).steps}

    for position, version in previous_versions.items():
        assert (
            str(steps[position].without)
            == client.metrics("early", rubric=version).metrics["recall"].display_text.split()[0]
        )


def test_audit_trail_lists_every_class_change(random_history):
    _, client, (*_, end) = random_history
    classes = [
        {case.id: case.case_class for case in client.cases(at=position).cases if case.id[0] == "c"}
        for position in range(1, end + 1)
    ]
    first_adjudications = {
        event.case: event.position for event in reversed(list(client.events(type="case_adjudicated")))
    }
    class_changes = {
        (position, case, before[case], after[case])
        for position, (before, after) in enumerate(pairwise(classes), 2)
        for case in before.keys() & after.keys()
        if before[case] != after[case] and position != first_adjudications[case]
    }

    audited_changes = {(change.position, change.case, change.before, change.after) for change in client.audit().changes}

    assert class_changes and class_changes <= audited_changes
    assert all(case not in classes[position - 1] for position, case, *_ in audited_changes - class_changes), (
        "only changes to retired cases may be missing from the case list"
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_cached_responses_match_new_store_at_every_position(file_backend, seed):
    history, responses_by_position = RandomHistory(file_backend, 100 + seed), {}
    for _ in range(6):
        position = history.append_random_events(10)
        responses_by_position[position] = collect_responses(history.client, runs=["early"])
        with goldlog.connect(file_backend.path, actor="cy") as new_client:
            assert collect_responses(new_client, runs=["early"]) == responses_by_position[position]

    with goldlog.connect(file_backend.path, actor="cy") as new_client:
        for client in (history.client, new_client):
            assert {
                position: collect_responses(client, position, ["early"]) for position in responses_by_position
            } == responses_by_position


def test_server_responses_match_file_responses(server_backend):
    history = RandomHistory(server_backend, 1)
    history.append_random_events(25)
    history.start_run("late")
    history.append_random_events(15)

    with goldlog.connect(server_backend.path, dataset=server_backend.dataset, actor="cy") as file_client:
        assert json.encode(collect_responses(history.client)) == json.encode(collect_responses(file_client))


def test_worker_process_results_match_in_process_results(file_backend):
    history = RandomHistory(file_backend, 1)
    history.append_random_events(30)
    expected = history.client.replay(rubric="muse")

    with closing(Database(file_backend.path)) as database, database.acquire_read_connection() as connection:
        engine = ProjectionEngine(database, max_worker_count=2, min_events_per_worker=1)
        context = QueryContext(connection, engine, Caller("ana"), file_backend.dataset)
        assert GetReplay(rubric="muse").execute_query(context) == expected


@pytest.mark.parametrize("rubric", PRESETS)
def test_shuffling_findings_changes_no_count(rubric):
    for seed in range(40):
        rng = random.Random(seed)
        bugs = [make_random_bug(rng) for _ in range(rng.randint(1, 3))]
        findings = [structs.replace(make_random_finding(rng), id=f"f{index}") for index in range(rng.randint(2, 6))]
        annotations = [(rng.choice(findings), rng.randint(1, len(bugs)), rng.random()) for _ in range(8)]
        distinct_scores = set()
        for _ in range(3):
            rng.shuffle(findings)
            case = CaseBuilder(*bugs).with_review(*findings, verdict="request_changes")
            for finding, bug, random_value in annotations:
                if random_value < 0.3:
                    case.label_finding(findings.index(finding) + 1, "valid" if random_value < 0.15 else "invalid")
                else:
                    case.judge_match(
                        findings.index(finding) + 1,
                        bug,
                        "same" if random_value < 0.9 else "partial",
                        actor_kind="model",
                        actor="m",
                    )
            case_scores = (case.score_case(rubric), case.score_case(rubric, one_to_one=True, needs_judgment=False))
            distinct_scores.add(
                tuple(
                    structs.replace(case_score, critical_failure_ids=len(case_score.critical_failure_ids))
                    for case_score in case_scores
                )
            )
        assert len(distinct_scores) == 1, seed


def test_log_import_is_complete_and_idempotent(random_history, file_backend):
    _, client, _ = random_history
    client.export("log.jsonl", "log")
    target_client = file_backend.create_client("cy")

    target_client.import_files("log.jsonl")

    assert target_client.import_files("log.jsonl").appended == client.import_files("log.jsonl").appended == 0
    assert list(target_client.events()) == list(client.events())
    assert collect_responses(target_client) == collect_responses(client)


@pytest.mark.parametrize("format_name", ["jsonl", "pr-review"])
def test_export_then_import_changes_nothing(random_history, file_backend, format_name):
    _, client, _ = random_history
    client.export("out.json", format_name)
    effective_rubric = client.rubric()
    target_client = file_backend.init_dataset(version=effective_rubric.rubric, set=to_builtins(effective_rubric.rules))

    assert client.import_files("out.json").appended == 0
    target_client.import_files("out.json")

    expected_cases = [
        row for row in summarize_cases(client) if format_name == "jsonl" or (row[0][0] == "c" and row[1] != "unlabeled")
    ]
    assert Counter(summarize_cases(target_client)) == Counter(expected_cases)
    target_client.export("again.json", format_name)
    texts = (re.sub(r'"revision":\d+,?', "", Path(name).read_text()) for name in ("out.json", "again.json"))
    first, second = (sorted(text.splitlines()) for text in texts)
    assert [line for line in first if "methodology" not in line] == [
        line for line in second if "methodology" not in line
    ]
