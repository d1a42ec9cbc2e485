"""Imports of files that are larger than what the readers and the command spool hold in memory."""

import tracemalloc

import pytest

from goldlog.cli.formats.source import InputSource
from goldlog.projections.errors import Refused
from tests.cli.formats.files import format_json_lines, write_file
from tests.support.rows import import_rows, make_clean_case, make_finding_row, make_review_row

LONG_TEXT = "x" * 50_000


def make_long_reviews(case_ids, run):
    return [make_review_row(case_id, make_finding_row() | {"body": LONG_TEXT}) | {"run": run} for case_id in case_ids]


def write_labels(*rows):
    return write_file("labels.csv", "".join(f"{row}\n" for row in ("case,run,finding,label,rationale", *rows)))


@pytest.fixture
def labeled_client(file_backend):
    """A client on a dataset in which run `r` has one finding on case `a`."""
    client = file_backend.init_dataset()
    import_rows(client, make_clean_case("a"), make_review_row("a", make_finding_row()))
    return client


def test_spooled_import_records_cases_before_their_reviews(backend):
    client, case_ids = backend.init_dataset(), [f"c{number}" for number in range(60)]
    rows = [*make_long_reviews(case_ids, "r"), *map(make_clean_case, case_ids)]
    path = write_file("rows.jsonl", format_json_lines(*rows))

    preview, receipt = client.preview_import(path), client.import_files(path)

    assert receipt.events["review_recorded"] == receipt.events["case_described"] == 60
    assert preview.events == receipt.events
    assert client.import_files(path).appended == 0


def test_invalid_last_row_of_spooled_import_records_nothing(backend):
    client, case_ids = backend.init_dataset(), [f"c{number}" for number in range(60)]
    reviews = make_long_reviews(case_ids, "r")
    path = write_file("rows.jsonl", format_json_lines(*map(make_clean_case, case_ids), *reviews, reviews[0]))

    with pytest.raises(Refused, match=r"rows.jsonl:121: .* listed twice: here, and at rows.jsonl:61\."):
        client.import_files(path)

    assert client.cases().cases == []


@pytest.mark.slow
def test_import_holds_less_than_its_file_in_memory(labeled_client):
    rows = (row for index in range(1_500) for row in make_long_reviews(["a"], f"run-{index}"))
    path = write_file("rows.jsonl", format_json_lines(*rows))

    tracemalloc.start()
    try:
        receipt = labeled_client.import_files(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert receipt.events["review_recorded"] == 1_500
    assert peak_bytes < path.stat().st_size / 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_large_file_is_decoded_by_its_last_line(tmp_path, encoding):
    lines = [*[LONG_TEXT] * 50, "Café"]
    source = InputSource(write_file(tmp_path / "large.txt", "\r\n".join(lines), encoding))

    assert list(source.iter_nonblank_lines()) == list(enumerate(lines, 1))


def test_invalid_byte_in_large_file_is_reported_with_its_line(tmp_path):
    path = write_file(tmp_path / "large.txt", f"{LONG_TEXT}\n" * 50 + "Café au lait", "cp1252")

    with pytest.raises(Refused, match="line 51 has the byte 0xe9"):
        next(InputSource(path, encoding="utf-8").iter_nonblank_lines())


def test_equal_label_rows_record_one_label(labeled_client):
    path = write_labels("a,r,1,valid,Checked.", "a,r,2,,", "a,r,1,Valid,Checked.")

    receipt = labeled_client.import_files(path)

    assert (receipt.appended, receipt.warnings) == (1, ["Left out: 1 row with no label."])


def test_different_label_rows_of_one_finding_are_rejected(labeled_client):
    with pytest.raises(Refused, match=r"row 3: Finding '1' has a different label or rationale at labels.csv: row 2"):
        labeled_client.import_files(write_labels("a,r,1,valid,Checked.", "a,r,1,invalid,Checked."))


def test_annotations_are_recorded_by_case_in_row_order(backend):
    client, runs = backend.init_dataset(), ("r1", "r2", "r3")
    reviews = [make_review_row(case_id, make_finding_row()) | {"run": run} for run in runs for case_id in "ab"]
    import_rows(client, make_clean_case("a"), make_clean_case("b"), *reviews)
    rows = ["b,r2", "b,r1", "a,r1", "b,r3", "a,r3", "a,r2"]

    client.import_files(write_labels(*(f"{row},1,valid,{LONG_TEXT * 4}" for row in rows)))

    labels = [event.decode_event() for event in client.events() if event.type == "finding_labeled"]
    assert [f"{event.case},{event.body.run}" for event in labels] == ["b,r2", "b,r1", "b,r3", "a,r1", "a,r3", "a,r2"]
