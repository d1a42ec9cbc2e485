"""The `Format` struct, and the contexts that its reader and writer receive."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, Protocol, cast

from msgspec import Struct, structs

from goldlog.cli.formats.command_spool import CommandSpool, CommandStage
from goldlog.cli.formats.names import resolve_names
from goldlog.cli.formats.source import InputSource
from goldlog.projections.domain.model import Facts, Review, normalize_path
from goldlog.projections.errors import Refused
from goldlog.projections.listings.cases import CaseRecordView, CaseSummary
from goldlog.projections.text import WarningCollector, format_count
from goldlog.service.commands.batches import ImportCommand
from goldlog.service.commands.imported_cases import CaseManifest, PutCase
from goldlog.service.commands.reviews import RecordReview
from goldlog.service.queries.base import Query
from goldlog.service.queries.cases.listing import GetCases, GetSheets

COMMANDS_PER_PROGRESS_REPORT = 500
CASES_PER_PAGE = 250
MAX_ID_BATCH_BYTES = 4_000
"""The approximate size limit of the ids in one query string."""


class QueryExecutor(Protocol):
    """The read access to a store that a format needs."""

    def ask[R](self, query: Query[R]) -> R: ...


class ReadOptions(Struct, frozen=True, kw_only=True):
    """The import options that supply values which the input files do not contain."""

    format: str = ""
    encoding: str = ""
    """The encoding of every text file, or "" to detect each one's."""
    run: str = ""
    case: str = ""
    root: str = ""
    """A prefix to remove from the path of each finding."""
    under: str = ""
    """A directory to prepend to the path of each finding."""
    login: str = ""
    """The only GitHub account whose comments are imported."""
    silent: Literal["passed", "skipped"] | None = None
    """The review to record for a case on which a bot has no comment."""
    overwrite: bool = False


ImportProgressCallback = Callable[[str], None]
"""Called periodically with a description of the import's current stage."""


class ImportContext(WarningCollector):
    """Collects the commands and warnings that the readers of one import produce."""

    def __init__(
        self, query_executor: QueryExecutor, options: ReadOptions, progress: ImportProgressCallback = lambda _: None
    ) -> None:
        super().__init__()
        self.query_executor = query_executor
        self.options = options
        self.commands = CommandSpool()
        self.is_complete_dataset = False
        """Set by a reader whose source lists every case of the dataset, so that an omitted case is reported."""
        self.log_sources: list[InputSource] = []
        """The event logs among the inputs. They are streamed to the store instead of converted to commands."""
        self._report_progress = progress
        self._skipped_counts: Counter[tuple[str, str]] = Counter()

    @property
    def warnings(self) -> list[str]:
        """The collected warnings, followed by one summary of the skipped items."""
        counts = [format_count(count, *nouns) for nouns, count in self._skipped_counts.items()]
        return super().warnings + ([f"Left out: {', '.join(counts)}."] if counts else [])

    @property
    def case_commands(self) -> Iterator[PutCase]:
        """The `PutCase` commands collected so far, with attacks last."""
        return cast("Iterator[PutCase]", self.commands.iter_commands(CommandStage.CASES, CommandStage.ATTACKS))

    def count_skipped_item(self, noun: str, plural: str = "") -> None:
        """Count one input item that is not imported. `noun` and `plural` name its type in the warning."""
        self._skipped_counts[noun, plural] += 1

    def add_command(self, command: ImportCommand) -> None:
        """Append `command`, applying `options.root` and `options.under` to the findings of a review."""
        if isinstance(command, RecordReview):
            review = self.rewrite_review_paths(command.review)
            earlier_reading = command.earlier_reading and self.rewrite_review_paths(
                command.earlier_reading, warns=False
            )
            command = structs.replace(command, review=review, earlier_reading=earlier_reading)
        elif isinstance(command, PutCase) and command.facts:
            self._warn_about_unscored_attributes(command.case, command.facts)
        self.commands.append(command)
        if len(self.commands) % COMMANDS_PER_PROGRESS_REPORT == 0:
            self._report_progress(f"Read {len(self.commands):,} entries")

    def rewrite_review_paths(self, review: Review, *, warns: bool = True) -> Review:
        """Apply `options.root` and `options.under` to the findings of `review`. `warns` reports absolute paths."""
        findings = []
        for finding in review.findings:
            path = self._rewrite_path(finding.path, warns=warns)
            other_locations = finding.other_locations and tuple(
                structs.replace(location, path=self._rewrite_path(location.path, warns=warns) or location.path)
                for location in finding.other_locations
            )
            findings.append(structs.replace(finding, path=path, other_locations=other_locations))
        return structs.replace(review, findings=tuple(findings))

    def get_case_id(self, source: InputSource) -> str:
        """Return the case id of a single-review file: `options.case`, or else the percent-decoded stem of `source`."""
        return self.options.case or source.stem

    def get_case_records(self, case_ids: Iterable[str]) -> dict[str, CaseRecordView]:
        """Return the current record of each of `case_ids` that is in the store, by case id."""
        return {
            record.id: record
            for batch in batch_ids_by_url_length(case_ids)
            for record in self.query_executor.ask(GetSheets(id=batch)).cases
        }

    def add_manifest(self, *, retire_missing: bool) -> None:
        """After the last reader, list the cases in a `CaseManifest` if the files are a whole dataset."""
        case_ids = tuple(command.case for command in self.case_commands)
        if retire_missing and not case_ids:
            raise Refused("no_cases", "--retire-missing needs a file that lists cases.")
        if retire_missing or self.is_complete_dataset:
            self.commands.append(CaseManifest(cases=case_ids, retire=retire_missing))

    def get_ordered_commands(self, *, retire_missing: bool) -> list[ImportCommand]:
        """Call `add_manifest`, and return all commands in dependency order."""
        self.add_manifest(retire_missing=retire_missing)
        return list(self.commands)

    def _warn_about_unscored_attributes(self, case_id: str, facts: Facts) -> None:
        """Warn of each bug attribute that is named like a severity or location which the bug lacks."""
        for bug in (bug for bug in facts.bugs if bug.attributes):
            values = {"severity": bug.severity, "path": bug.locations, "line": bug.locations and bug.locations[0].line}
            for key, name in zip(bug.attributes, resolve_names(list(bug.attributes), values), strict=True):
                if name in values and not values[name]:
                    self.add_warning(f"A bug's `{key}` is only an attribute, and is not its {name}, in", case_id)

    def _rewrite_path(self, path: str, *, warns: bool) -> str:
        if not path:
            return path
        path, root, parent_directory = normalize_path(path), self.options.root, self.options.under
        if root:
            path = f"{path}/".removeprefix(normalize_path(root).rstrip("/") + "/").removesuffix("/")
        if path.startswith("/") or path[1:3] == ":/":
            if warns:
                self.add_warning("Absolute paths are matched by their ending; --root DIR removes the prefix", path)
        elif parent_directory and path:
            path = f"{normalize_path(parent_directory).rstrip('/')}/{path}"
        return path


class PagedResponse(Protocol):
    @property
    def next(self) -> str | None: ...


class ExportContext(WarningCollector):
    """The parameters and warnings of one export. Pass `viewpoint` to every query, so that all read one position."""

    def __init__(self, query_executor: QueryExecutor, viewpoint: Mapping[str, Any], run: str = "") -> None:
        super().__init__()
        self.query_executor = query_executor
        self.viewpoint = viewpoint
        self.run = run
        """The only run to export, or "" for all runs."""

    def iter_pages[R: PagedResponse](self, query: Query[R], limit: int = CASES_PER_PAGE) -> Iterator[R]:
        """Yield each page of the response to `query`, which has `limit` and `cursor` fields."""
        cursor: str | None = ""
        while cursor is not None:
            page = self.query_executor.ask(structs.replace(query, limit=limit, cursor=cursor))
            yield page
            cursor = page.next

    def iter_case_records(self) -> Iterator[CaseRecordView]:
        """Yield the record of every case at `viewpoint`, including retired cases."""
        for page in self.iter_pages(GetSheets(**self.viewpoint)):
            yield from page.cases


class ExportDirectory(Struct, frozen=True):
    """The name and content of each file of an export. None marks a file that must not be in the directory."""

    files: Iterable[tuple[str, bytes | None]]


ExportOutput = Iterable[bytes] | ExportDirectory
"""The chunks of one file, or the files of a directory."""


class Format(Struct, frozen=True):
    """A file format and the functions that detect, read and write it. Register each in `registry.FORMATS`."""

    name: str
    description: str
    detector: Callable[[InputSource], bool] | None = None
    reader: Callable[[InputSource, ImportContext], None] | None = None
    writer: Callable[[ExportContext], ExportOutput] | None = None
    batch_reader: Callable[[list[InputSource], ImportContext], None] | None = None
    """An alternative to `reader` that receives all files of this format at once, after every `reader` has run."""
    is_private: bool = False
    """Whether an export is a copy of the store's content, and so gets the mode of a new store."""


def list_all_cases(query_executor: QueryExecutor) -> list[CaseSummary]:
    """Return the summary of every case, including retired cases."""
    return [case for retired in (False, True) for case in query_executor.ask(GetCases(retired=retired)).cases]


def batch_ids_by_url_length(case_ids: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """Yield `case_ids` in batches of about `MAX_ID_BATCH_BYTES`, so that each batch fits in a URL."""
    batch: list[str] = []
    batch_bytes = 0
    for case_id in case_ids:
        if batch and batch_bytes + len(case_id) > MAX_ID_BATCH_BYTES:
            yield tuple(batch)
            batch, batch_bytes = [], 0
        batch.append(case_id)
        batch_bytes += len(case_id.encode(errors="replace")) + len("&id=")
    if batch:
        yield tuple(batch)
