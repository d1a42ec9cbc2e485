"""The sections of the side-by-side benchmark. Each compares goldlog with a baseline, and returns a Markdown table."""

import csv
import itertools
import math
import shutil
import sys
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

import goldlog
from goldlog.service.read_models.projection_file import get_projection_file_path
from tests.benchmarks import in_process, stores, targets
from tests.benchmarks.goldlog_server import (
    DATASET_ROUTE,
    DEMO_PLACEHOLDERS,
    FINDINGS_PER_CASE,
    PLACEHOLDERS,
    CommandCost,
    GoldlogServer,
    build_batch_request,
    build_label_command,
    generate_unlabeled_dataset,
)
from tests.benchmarks.peers import disk, event_sourcing, server_benchmark
from tests.benchmarks.peers.label_studio import LabelStudio
from tests.benchmarks.peers.labels import LABELS_PER_CASE, generate_labels
from tests.benchmarks.peers.measurements import Measurement, Settings, measure_seconds
from tests.benchmarks.peers.mlflow import MLflow
from tests.benchmarks.peers.phoenix import Phoenix
from tests.benchmarks.peers.server import Server
from tests.benchmarks.tables import format_table

PEER_SERVER_TYPES = (MLflow, Phoenix, LabelStudio)
PEER_NAMES = (*(server_type.name for server_type in PEER_SERVER_TYPES), event_sourcing.PACKAGE)
IMPORT_LABEL_COUNT = 100_000
RELABEL_COUNT = 100
QUERIES_PER_ROUND = 3
REPLAY_EFFECTS = frozendict(
    {"window=10": "can affect 70% of cases", "finding_scope=changed_lines": "can affect every case"}
)
"""By rule override. The generated findings are at a bug or at least 8 lines away, so a small window has no effect."""
WHY_QUERY = f"why?run={PLACEHOLDERS['run']}&metric=precision&from=published"
PAGE_PATHS = frozendict(
    {
        page.partition("?")[0] or "overview": f"/d/{stores.DATASET}/{page}".rstrip("/")
        for page in (
            "",
            f"run?run={PLACEHOLDERS['run']}",
            WHY_QUERY,
            "queue",
            "audit",
            "cases",
            f"case?id={quote(PLACEHOLDERS['case'])}",
            f"adjudicate?id={quote(PLACEHOLDERS['case'])}",
            "log",
            "event?position=3",
        )
    }
)
PROJECTED_COMMANDS = (
    "metrics {run}",
    "why {run} precision --from published",
    "queue",
    "runs",
    "gate {run} --require recall>=0 --allow-uncitable",
)
ANALYSIS_COMMANDS = (
    "compare {run} {other}",
    "leaderboard recall",
    "trend recall --runs *",
    "report {run} --from published -o report.html --force",
)
TIMELINE_SCRIPT = f"""
import goldlog
with goldlog.connect("goldlog.db", actor="ana") as client:
    client.timeline({PLACEHOLDERS["run"]!r}, "precision")
"""
"""The timeline has no CLI command, so a new process requests it through the client."""


class ComparisonRunner:
    """Runs sections against one installation of goldlog. `failures` lists the peers and sections that raised."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rounds = range(settings.round_count)
        self.server = GoldlogServer(settings.work_directory)
        self.server.install_package()
        self.versions = [self.server.environment.describe_versions()]
        self.failures: list[str] = []
        self._label_numbers = itertools.count()

    def run_isolated[T](self, name: str, function: Callable[[], T]) -> T | str:
        """Return `function()`, or "skipped" or "failed", so that one peer or section cannot discard other results."""
        if name in self.settings.skipped_peers:
            return "skipped"
        try:
            return function()
        except Exception as error:
            self.failures.append(name)
            print(f"{name} failed: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
            return "failed"

    def compare_servers(self) -> str:
        """Compare HTTP writes and reads, start time, memory and installed size with the peer servers."""
        if not shutil.which("wrk"):
            raise RuntimeError("wrk is not on PATH. Install it, for example with `apt-get install wrk`.")
        results = {"goldlog": self._measure_goldlog_server()}
        for server_type in PEER_SERVER_TYPES:
            peer = server_type(self.settings.work_directory, self.settings.peer_python)
            results[peer.name] = self.run_isolated(peer.name, partial(self._measure_peer_server, peer))

        def get_cells(key: str) -> list[Measurement | str]:
            return [result if isinstance(result, str) else result[key] for result in results.values()]

        label_count = self.settings.scale_count(server_benchmark.BULK_LABEL_COUNT, server_benchmark.BATCH_SIZE)
        rows = [
            target.format_row(name.format(label_count=label_count), *get_cells(key))
            for key, (name, target) in targets.SERVER_TARGETS.items()
        ]
        rows.append(("Failed writes, 8 clients", *get_cells("failures_8"), "", ""))
        return format_table(("Over HTTP", *results, "Ratio", "Target"), rows)

    def compare_imports(self) -> str:
        """Compare a bulk import in process and a labels CSV import with batched saves in `eventsourcing`."""
        label_count = self.settings.scale_count(IMPORT_LABEL_COUNT, LABELS_PER_CASE)
        source_path = self.server.environment.directory / "unlabeled" / "goldlog.db"
        shutil.rmtree(source_path.parent, ignore_errors=True)
        source_path.parent.mkdir()
        stores.build_store(
            source_path, partial(generate_unlabeled_dataset, math.ceil((label_count + 1) / FINDINGS_PER_CASE))
        )
        save_rates, append_rates, csv_rates = [], [], []
        for _ in self.rounds:
            for job_name, rates in (("save", save_rates), ("append", append_rates)):
                self.server.create_store(source_path)
                rates.append(label_count / in_process.time_job(job_name, self.server.store_path, label_count))
            self.server.create_store(source_path)
            startup_seconds = self._time_csv_import(first_number=label_count, label_count=1)
            csv_rates.append(label_count / (self._time_csv_import(0, label_count) - startup_seconds))
        shutil.rmtree(source_path.parent)
        baseline = self.run_isolated(event_sourcing.PACKAGE, lambda: self._library.measure_save_rate(label_count))
        rows = [targets.IMPORT_TARGET.format_row("In process", Measurement("events/s", save_rates), baseline)]
        name = "`goldlog import` of a labels CSV file, less a one-row import"
        if min(csv_rates) > 0:
            rows.append(targets.IMPORT_TARGET.format_row(name, Measurement("events/s", csv_rates), baseline))
        else:
            rows.append((name, "shorter than the variation in start-up time; increase --scale", baseline, "", ""))
        name = "The limit: hashing and storing alone"
        rows.append(targets.IMPORT_TARGET.format_row(name, Measurement("events/s", append_rates), baseline))
        return format_table((f"Import {label_count:,} labels", "goldlog", "eventsourcing", "Ratio", "Target"), rows)

    def compare_replay(self) -> str:
        """Compare a replay of every run with `eventsourcing`. Only the scores under the effective rubric are cached."""
        self._copy_store("large")
        self.server.measure_command("replay")
        cache_path = get_projection_file_path(self.server.store_path)
        effective_scores = cache_path.read_bytes()

        def time_replay(rule_override: str) -> float:
            cache_path.write_bytes(effective_scores)
            return in_process.time_job("replay", self.server.store_path, rule_override)

        rows = [
            targets.REPLAY_TARGET.format_row(
                f"`{rule_override}`, which {effect}",
                Measurement("s", [time_replay(rule_override) for _ in self.rounds]),
                self._library_replay_time,
            )
            for rule_override, effect in REPLAY_EFFECTS.items()
        ]
        header = (
            f"Replay {self._large_event_count:,} events",
            "goldlog",
            "eventsourcing, no scoring",
            "Ratio",
            "Target",
        )
        return format_table(header, rows)

    def compare_queries(self) -> str:
        """Compare CLI queries after one new label with `goldlog case`, on the large store."""
        self._copy_store("large", with_relabels=True)

        def compare_query(name: str, target: targets.Target, run_query: Callable[[], CommandCost]) -> tuple:
            """Time `goldlog case` beside each query, since the machine's speed drifts within a minute."""
            run_query()
            query_durations, baseline_durations = [], []
            for _ in range(QUERIES_PER_ROUND * len(self.rounds)):
                self._add_label_locally()
                baseline_durations.append(self.server.measure_command("case {case}").seconds)
                query_durations.append(run_query().seconds)
            return target.format_row(name, Measurement("s", query_durations), Measurement("s", baseline_durations))

        rows = [
            compare_query(f"`{template.split()[0]}`", target, partial(self.server.measure_command, template))
            for target, templates in (
                (targets.PROJECTED_QUERY_TARGET, PROJECTED_COMMANDS),
                (targets.ANALYSIS_QUERY_TARGET, ANALYSIS_COMMANDS),
            )
            for template in templates
        ]
        run_timeline = partial(self.server.measure_process, ["python", "-c", TIMELINE_SCRIPT])
        rows.append(compare_query("`Client.timeline`, in a new process", targets.ANALYSIS_QUERY_TARGET, run_timeline))
        return format_table(("CLI after one new label, large store", "Time", "`goldlog case`", "Ratio", "Target"), rows)

    def compare_pages(self) -> str:
        """Compare page times after one new label with the replay time of `eventsourcing`, on the large store."""
        baseline = self._library_replay_time
        self._copy_store("large", with_relabels=True)
        rows = []
        with self.server.start_process():
            for name, path in PAGE_PATHS.items():
                time_page = partial(measure_seconds, self.server.fetch_bytes, path)
                durations = self._time_after_new_label(time_page)
                milliseconds = Measurement("ms", [1000 * seconds for seconds in durations])
                ratio_cells = targets.PAGE_TARGET.format_cells(Measurement("s", durations), baseline)
                rows.append((name, milliseconds, baseline, *ratio_cells))
        header = ("Page after one new label, large store", "Time", "eventsourcing's replay", "Ratio", "Target")
        return format_table(header, rows)

    def compare_label_times(self) -> str:
        """Compare one `goldlog label` without a server on the large store and on the demo store."""
        measurements = []
        for store_name, placeholders in (("large", PLACEHOLDERS), ("demo", DEMO_PLACEHOLDERS)):
            self._copy_store(store_name)
            templates = [
                f"label {{case}} 1 invalid --run {{run}} --why Round-{index}." for index in range(5 * len(self.rounds))
            ]
            costs = [self.server.measure_command(template, placeholders) for template in templates]
            measurements.append(Measurement("ms", [1000 * cost.seconds for cost in costs]))
        row = targets.LABEL_TARGET.format_row("One label", *measurements)
        return format_table(("CLI without a server", "Large store", "Demo store", "Ratio", "Target"), [row])

    def compare_import_memory(self) -> str:
        """Compare the peak memory of a JSONL import of the large store and of the usual one, a tenth of its size."""
        measurements = []
        for store_name in ("large", "usual"):
            self._copy_store(store_name)
            self.server.measure_command(f"export --format jsonl --rubric {stores.RUBRIC} -o rows.jsonl --force")
            self.server.measure_command(f"init {{dataset}} --rubric {stores.RUBRIC} --db imported.db")
            cost = self.server.measure_command("import rows.jsonl --db imported.db")
            measurements.append(Measurement("MB", [cost.peak_megabytes]))
        row = targets.IMPORT_MEMORY_TARGET.format_row("`goldlog import` of a JSONL export", *measurements)
        return format_table(("Peak memory", "Large store", "A tenth of its size", "Ratio", "Target"), [row])

    def measure_disk(self) -> str:
        """Measure durable SQLite inserts without a server, which bound every write rate."""
        rows = [
            (name, disk.measure_insert_rate(self.settings, self.settings.scale_count(row_count), batch_size))
            for name, row_count, batch_size in (
                ("1 row per commit", 3_000, 1),
                ("1,000 rows per commit", 200_000, 1_000),
            )
        ]
        return format_table(("SQLite alone", "Rate"), rows)

    @cached_property
    def _library(self) -> event_sourcing.EventSourcing:
        library = event_sourcing.EventSourcing(self.settings)
        self.versions.append(library.environment.describe_versions())
        return library

    @cached_property
    def _library_replay_time(self) -> Measurement | str:
        return self.run_isolated(
            event_sourcing.PACKAGE, lambda: self._library.measure_replay_time(self._large_event_count)
        )

    @cached_property
    def _large_event_count(self) -> int:
        with goldlog.connect(stores.get_store_path(self.settings, "large")) as client:
            return client.tags().position

    def _copy_store(self, name: str, *, with_relabels: bool = False) -> None:
        self.server.create_store(stores.get_store_path(self.settings, name))
        if with_relabels:
            case_count = min(RELABEL_COUNT, stores.get_case_count(self.settings, name))
            with goldlog.connect(self.server.store_path, actor="ana") as client:
                client.batch(list(stores.generate_relabels(RELABEL_COUNT, case_count)))

    def _measure_peer_server(self, peer: Server) -> dict[str, Measurement]:
        peer.install_package()
        self.versions.append(peer.environment.describe_versions())
        return server_benchmark.measure_server(peer, self.settings)

    def _measure_goldlog_server(self) -> dict[str, Measurement]:
        """Measure as for a peer, but memory after serving each page of the usual store, and start on the large one."""
        results = server_benchmark.measure_server(self.server, self.settings)
        self._copy_store("usual", with_relabels=True)
        queries = (f"metrics?run={PLACEHOLDERS['run']}", WHY_QUERY, "queue?limit=20")
        with self.server.start_process():
            for path in (*(f"{DATASET_ROUTE}/{query}" for query in queries), *PAGE_PATHS.values()):
                self.server.fetch_bytes(path)
                self._add_label_over_http()
                self.server.fetch_bytes(path)
            results["memory"] = server_benchmark.measure_memory(self.server)
        self._copy_store("large")
        results["start"] = server_benchmark.measure_start_time(self.server, self.settings.round_count)
        return results

    def _time_after_new_label(self, time_query: Callable[[], float]) -> list[float]:
        """Call `time_query` once to fill any cache, then once per round after a label over HTTP."""
        time_query()
        durations = []
        for _ in self.rounds:
            self._add_label_over_http()
            durations.append(time_query())
        return durations

    def _generate_new_label(self) -> list[goldlog.Label]:
        """Return a batch of one label, whose value differs from that of the previous call."""
        number = next(self._label_numbers)
        return [list(stores.generate_relabels(2, case_count=1, rationale=f"Label {number}"))[number % 2]]

    def _add_label_locally(self) -> None:
        with goldlog.connect(self.server.store_path, actor="ana") as client:
            client.batch(self._generate_new_label())

    def _add_label_over_http(self) -> None:
        self.server.post_request(build_batch_request(self._generate_new_label()))

    def _time_csv_import(self, first_number: int, label_count: int) -> float:
        """Time `goldlog import` of `label_count` labels, each on a different finding."""
        _write_labels_csv(self.server.store_directory / "labels.csv", first_number, label_count)
        with goldlog.connect(self.server.store_path) as client:
            start_position = client.tags().position
        seconds = self.server.measure_command("import labels.csv").seconds
        with goldlog.connect(self.server.store_path) as client:
            event_count = client.tags().position - start_position
        if event_count != label_count:
            raise RuntimeError(f"The CSV import appended {event_count:,} events; expected {label_count:,}.")
        return seconds


def _write_labels_csv(path: Path, first_number: int, label_count: int) -> None:
    columns = ("case", "run", "finding", "label", "rationale")
    with path.open("w", newline="") as csv_file:
        writer = csv.writer(csv_file)
        writer.writerow(columns)
        for label in generate_labels(first_number, label_count):
            command = build_label_command(label, label.number)
            writer.writerow(getattr(command, column) for column in columns)
