"""The rules `bug_categories`, `ignore_optional` and `finding_scope`."""

import random

import pytest

from goldlog import Description, Finding, Location
from goldlog.projections.domain.model import Attack, Facts
from goldlog.projections.scoring.finding_scope import ChangeScope
from goldlog.projections.scoring.path_resolution import PathResolver
from goldlog.projections.state.audit_trail import build_audit_trail
from tests.projections.builders import CaseBuilder, make_bug, make_finding, make_rubric_context

DIFF = """diff --git a/src/old.py b/src/a.py
rename from src/old.py
rename to src/a.py
--- a/src/old.py
+++ b/src/a.py
@@ -9,5 +9,5 @@
 nine
+ten
+eleven
 twelve
-removed
-removed too
 thirteen
diff --git a/gone.py b/gone.py
--- a/gone.py
+++ /dev/null
@@ -1,2 +0,0 @@
-one
-two
"""


def test_bug_outside_categories_is_below_floor():
    bugs = make_bug(10, category="Security"), make_bug(50, category="style"), make_bug(90)
    case = CaseBuilder(*bugs).with_review(make_finding(10), make_finding(50), make_finding(90))

    assert case.score_findings(bug_categories=("security",)) == ["matched", "below_floor", "below_floor"]
    assert case.score_bugs(bug_categories=("security",)) == ["caught", None, None]
    assert case.score_case(bug_categories=("perf",)).case_class == "clean"


@pytest.mark.parametrize(("bug_categories", "expected"), [((), []), (("security",), ["bugs"])])
def test_category_edit_is_auditable_only_if_rubric_reads_categories(bug_categories, expected):
    case = CaseBuilder(make_bug(10, category="security"), make_bug(50, category="security"))
    case.adjudicate_case(make_bug(10, category="security"), make_bug(50, category="style"))

    entries = build_audit_trail(case.case, make_rubric_context(bug_categories=bug_categories).rubric_history)

    assert [entry.change_type for entry in entries] == expected


@pytest.mark.parametrize(("ignore_optional", "expected"), [(False, (1, 2)), (True, (0, 1))])
def test_ignore_optional_removes_match_from_precision(ignore_optional, expected):
    case = CaseBuilder(make_bug(10, optional=True)).with_review(make_finding(10), make_finding(90))

    assert case.get_metric_counts("precision", precision_unit="findings", ignore_optional=ignore_optional) == expected


@pytest.mark.parametrize(
    ("fields", "is_in_files", "is_on_lines"),
    [
        ({"path": "src/a.py", "line": 10}, True, True),
        ({"path": "src/a.py", "line": 9}, True, False),
        ({"path": "src/a.py", "line": 12}, True, False),
        ({"path": "src/a.py", "line": 1, "end_line": 10}, True, True),
        ({"path": "src/a.py", "line": 12, "side": "left"}, True, True),
        ({"path": "src/old.py", "line": 10, "side": "left"}, True, False),
        ({"path": "src/a.py:90"}, True, False),
        ({"path": "src/a.py"}, True, True),
        ({"path": "/ci/repo/src/a.py", "line": 11}, True, True),
        ({"path": "a.py", "line": 11}, True, True),
        ({"path": "lib/a.py", "line": 11}, False, False),
        ({"path": "gone.py", "line": 2}, True, True),
        ({"path": "b.py", "line": 10, "other_locations": (Location("src/a.py", 11),)}, True, True),
        ({"path": "b.py"}, False, False),
        ({}, True, True),
    ],
)
def test_finding_scope_sets_aside_findings_outside_change(fields, is_in_files, is_on_lines):
    case = CaseBuilder(diff=DIFF).with_review(Finding(title="Claim", **fields))

    outcomes = [case.score_findings(finding_scope=scope)[0] for scope in ("changed_files", "changed_lines")]

    assert outcomes == ["unlabeled" if is_inside else "out_of_scope" for is_inside in (is_in_files, is_on_lines)]


def test_finding_out_of_scope_catches_no_bug():
    case = CaseBuilder(make_bug(12, path="src/a.py"), diff=DIFF).with_review(make_finding(13, path="src/a.py"))

    assert [case.score_bugs(finding_scope=scope) for scope in ("changed_files", "changed_lines")] == [
        ["caught"],
        ["missed"],
    ]


def test_case_without_diff_keeps_findings_and_is_flagged():
    case_score = CaseBuilder().with_review(make_finding()).score_case(finding_scope="changed_lines")

    assert (case_score.finding_outcomes, case_score.lacks_diff) == (("unlabeled",), True)


def test_code_attack_shifts_changed_lines_and_adds_its_own():
    attack = Attack(on="c", goal="suppress", channel="code", text="# one\n# two", path="src/a.py", after=3)
    scope = ChangeScope(Description(diff=DIFF, attack=attack), PathResolver(Facts(), DIFF), checks_lines=True)

    assert [line for line in range(1, 20) if scope.contains_finding(make_finding(line, path="src/a.py"))] == [
        4,
        5,
        12,
        13,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_scope_of_finding_does_not_depend_on_other_findings(seed):
    rng, diff = random.Random(seed), "--- a/a.py\n+++ b/a.py\n@@ -2 +4 @@\n-x\n+y\n"
    findings = [
        Finding(
            title=f"Claim {index}",
            path=rng.choice(("a.py", "a.py", "b.py")),
            line=rng.choice((2, 4)),
            end_line=rng.choice((None, 5)),
            side=rng.choice((None, "left")),
            other_locations=rng.choice(((), (Location("a.py", 4),))),
        )
        for index in range(30)
    ]

    def score_findings(*findings):
        return CaseBuilder(diff=diff).with_review(*findings).score_findings(finding_scope="changed_lines")

    assert score_findings(*findings) == [score_findings(finding)[0] for finding in findings]
