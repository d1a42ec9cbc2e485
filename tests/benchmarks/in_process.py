"""Jobs that run in a new process, so that each starts cold: `JOB STORE ARGUMENT` prints the duration in seconds."""

import subprocess
import sys
from contextlib import closing
from itertools import batched
from operator import attrgetter
from pathlib import Path

from goldlog import Client, connect
from goldlog.projections.domain.events import Event, FindingLabeled
from goldlog.service.common.timestamps import get_current_timestamp
from goldlog.service.storage.database import Database
from goldlog.service.storage.event_log import EventLog
from tests.benchmarks.goldlog_server import FINDINGS_PER_CASE, PROJECT_ROOT, RUN_COUNT, build_label_command
from tests.benchmarks.peers.labels import LABELS_PER_CASE, LABELS_PER_SAVE, Label, generate_labels
from tests.benchmarks.peers.measurements import measure_seconds
from tests.benchmarks.stores import DATASET, format_case_id


def time_job(job_name: str, store_path: Path, argument: int | str) -> float:
    """Run the job "save" or "append" (`argument` is the label count) or "replay" (a rule override) in a subprocess."""
    command = [sys.executable, "-m", __spec__.name, job_name, store_path, str(argument)]
    return float(subprocess.check_output(command, cwd=PROJECT_ROOT))


def time_save(store_path: Path, label_count: int) -> float:
    """Save the labels that `eventsourcing` saves, as many per case and commit.

    For both, the time includes building the objects, and excludes opening and closing the store.
    """
    labels = generate_labels(0, label_count)

    def submit_labels(client: Client) -> None:
        for batch in batched(labels, LABELS_PER_SAVE, strict=False):
            commands = [
                build_label_command(
                    label, label.number // LABELS_PER_CASE * FINDINGS_PER_CASE + label.number % FINDINGS_PER_CASE
                )
                for label in batch
            ]
            if (event_count := client.batch(commands).appended) != len(batch):
                raise RuntimeError(f"The batch appended {event_count:,} events; expected {len(batch):,}.")

    with connect(store_path, actor="ana") as client:
        return measure_seconds(submit_labels, client)


def time_append(store_path: Path, label_count: int) -> float:
    """Encode, hash, insert and sync the events of `time_save`, without reading a case or checking a rule."""
    labels = generate_labels(0, label_count)

    def build_event(label: Label) -> Event:
        case_id, title = format_case_id(label.number // LABELS_PER_CASE), "The bound on line 30 may be wrong"
        body = FindingLabeled(
            run="run-00", finding="1", fingerprint="0" * 16, title=title, label=label.value, rationale=label.rationale
        )
        return Event(0, case_id, "ana", "person", "ana", False, False, "", None, body)

    def append_batches(database: Database) -> None:
        for batch in batched(labels, LABELS_PER_SAVE, strict=False):
            with database.open_write_transaction() as connection:
                log = EventLog(connection, DATASET)
                log.append_events(map(build_event, batch), log.get_head(), get_current_timestamp())

    with closing(Database(store_path)) as database:
        return measure_seconds(append_batches, database)


def time_replay(store_path: Path, rule_override: str) -> float:
    """Score every run under the effective rubric, and under that rubric with `rule_override`, which must matter."""
    get_figures = attrgetter("k", "n", "bound")

    def replay_runs() -> None:
        with connect(store_path, actor="ana") as client:
            runs = client.replay(set=[rule_override]).runs
        changed_count = sum(
            any(get_figures(rate) != get_figures(run.before[name]) for name, rate in run.after.items()) for run in runs
        )
        if changed_count != RUN_COUNT:
            raise RuntimeError(f"{rule_override} changed the figures of {changed_count} runs; expected {RUN_COUNT}.")

    return measure_seconds(replay_runs)


if __name__ == "__main__":
    job_name, path, argument = sys.argv[1:]
    if job_name == "replay":
        print(time_replay(Path(path), argument))
    else:
        print({"save": time_save, "append": time_append}[job_name](Path(path), int(argument)))
