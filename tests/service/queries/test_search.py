"""Full-text search of cases, with and without the index in the projection file."""

import re
import sqlite3
from contextlib import closing

import pytest

from goldlog.service.queries.cases.listing import GetCases
from goldlog.service.read_models.engine import MAX_UNSAVED_CASES
from goldlog.service.read_models.projection_file import get_projection_file_path
from tests.support.projection_files import execute_in_new_store
from tests.support.rows import (
    import_rows,
    make_bug_row,
    make_buggy_case,
    make_clean_case,
    make_finding_row,
    make_review_row,
)

DIFF = "--- a/pool/drain.go\n+++ b/pool/drain.go\n@@ -1 +1 @@\n-a\n+b\n"


def import_cases(client):
    import_rows(
        client,
        make_buggy_case("PR-71", make_bug_row(summary="Two workers\nDEADLOCK on the mutex"), title="Große Änderung"),
        make_clean_case("b", diff=DIFF, attributes={"language": "Kotlin"}, rationale="Only the mutex is renamed."),
        make_review_row("b", make_finding_row(title="Leak", body='The 100% "idle" socket stays open. 可能死锁')),
    )


def search_cases(backend, search, **fields):
    response, event_count = execute_in_new_store(backend, GetCases(search=search, **fields))
    return [case.id for case in response.cases], event_count


def test_search_finds_each_kind_of_text_and_marks_match(client):
    import_cases(client)
    expected_matches = {
        "r-7": [("PR-71", "id", ["R-7"])],
        "GROSSE a\N{COMBINING DIAERESIS}nd": [("PR-71", "title", ["Große", "Änd"])],
        "mutex deadlock": [("PR-71", "bug 1", ["DEADLOCK", "mutex"])],
        '"workers deadlock"': [("PR-71", "bug 1", ["workers DEADLOCK"])],
        '"deadlock workers"': [],
        "drain.go": [("b", "path", ["drain.go"])],
        "kotlin": [("b", "attribute", ["Kotlin"])],
        "renamed": [("b", "rationale #5", ["renamed"])],
        "死锁": [("b", "finding 1 of r", ["死锁"])],
        '0% idle"': [("b", "finding 1 of r", ["0%", 'idle"'])],
        "kotlin socket": [],
        "NEAR(a* OR \0 _": [],
    }
    for search, expected in expected_matches.items():
        matches = [
            (case_id, match.source_text, [match.snippet[start:end] for start, end in match.spans])
            for case_id, case_matches in client.cases(search=search).matches.items()
            for match in case_matches
        ]
        assert matches == expected, search


def test_cases_command_prints_match_within_long_text(backend):
    summary = f"{'before ' * 50}the deadlock {'after ' * 50}"
    import_rows(backend.init_dataset(), make_buggy_case("a", make_bug_row(summary=summary)))

    output = backend.run_cli_text("cases", "--search", "deadlock")

    assert output.startswith("a (buggy)\n  bug 1: ...before before before the deadlock after")


def test_search_reads_only_changed_cases_and_equals_search_without_index(file_backend, monkeypatch):
    client, case_ids = file_backend.init_dataset(), [f"c{index}" for index in range(MAX_UNSAVED_CASES + 1)]
    import_cases(client)
    first_position = str(client.cases().position)
    import_rows(client, *(make_clean_case(case_id, title="Old wording") for case_id in case_ids))
    second_position = str(client.cases().position)
    assert search_cases(file_backend, "old wording")[0] == case_ids
    assert search_cases(file_backend, "deadlock") == (["PR-71"], 0)

    import_rows(client, *(make_clean_case(case_id, title="New deadlock") for case_id in case_ids))
    searches = [(search, at) for at in (None, first_position, second_position) for search in ("deadlock", "old")]
    results = [search_cases(file_backend, search, at=at)[0] for search, at in searches]
    assert results == [["PR-71", *case_ids], [], ["PR-71"], [], ["PR-71"], case_ids]
    assert search_cases(file_backend, "new deadlock") == (case_ids, 0)

    get_projection_file_path(file_backend.path).unlink()
    monkeypatch.setenv("GOLDLOG_PROJECTIONS", "off")
    assert [search_cases(file_backend, search, at=at)[0] for search, at in searches] == results
    assert not get_projection_file_path(file_backend.path).exists()


@pytest.mark.parametrize(
    "statement", ["UPDATE {} SET payload = x'00'", "DROP TABLE {}", "UPDATE search_indexes SET head = NULL"]
)
def test_search_rebuilds_damaged_or_unfinished_index(file_backend, statement):
    import_cases(file_backend.init_dataset())
    search_cases(file_backend, "deadlock")
    with closing(sqlite3.connect(get_projection_file_path(file_backend.path), isolation_level=None)) as connection:
        (table,) = connection.execute("SELECT name FROM sqlite_schema WHERE name GLOB 'documents_*'").fetchone()
        connection.execute(statement.format(table))

    assert search_cases(file_backend, "deadlock")[0] == ["PR-71"]
    assert search_cases(file_backend, "deadlock") == (["PR-71"], 0)


def test_redaction_deletes_index_and_text_is_not_found_at_any_position(file_backend):
    client = file_backend.init_dataset()
    import_cases(client)
    response = client.cases(search="DEADLOCK")
    assert list(response.matches) == ["PR-71"]

    client.redact("DEADLOCK on the", why="A secret.")

    assert not get_projection_file_path(file_backend.path).exists()
    assert [client.cases(search="deadlock", at=at).matches for at in (None, response.position)] == [{}, {}]


@pytest.mark.parametrize("text", [b"PR-71", b"dea", b"dlo", b"ock"])
def test_search_result_survives_changed_byte_in_index(file_backend, text):
    import_cases(file_backend.init_dataset())
    search_cases(file_backend, "deadlock")
    path = get_projection_file_path(file_backend.path)
    content = path.read_bytes()

    # FTS5 stores a term without the prefix that it shares with the previous one.
    for match in re.finditer(re.escape(text[1:]), content):
        path.write_bytes(content[: match.start()] + b"#" + content[match.start() + 1 :])

        assert search_cases(file_backend, "deadlock")[0] == ["PR-71"]
