"""The rule `finding_scope`: whether a finding is in the files or on the lines that a case's diff changes."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import groupby

from goldlog.projections.domain.diffs import FileDiff, parse_diff
from goldlog.projections.domain.model import Attack, Description, Finding, Location, Side, normalize_path
from goldlog.projections.scoring.matching import LocationIndex
from goldlog.projections.scoring.path_resolution import PathResolver


class ChangeScope:
    """The changed files of `description`, or with `checks_lines` its changed lines."""

    def __init__(self, description: Description, path_resolver: PathResolver, *, checks_lines: bool) -> None:
        self._files, self._line_ranges = _list_changed_locations(description.diff, description.attack)
        self._path_resolver = path_resolver
        self._checks_lines = checks_lines
        self._results: dict[Hashable, bool] = {}

    @property
    def has_diff(self) -> bool:
        return bool(self._files)

    def contains_finding(self, finding: Finding) -> bool:
        """Return False only if every location of `finding` is known to be outside the change.

        A finding with no file, with an ambiguous path or on a case with no diff is therefore inside.
        """
        key = (finding.path, finding.line, finding.end_line, finding.side, finding.other_locations)
        if (is_inside := self._results.get(key)) is None:
            is_inside = self._results[key] = self._contains_any_location(finding)
        return is_inside

    def _contains_any_location(self, finding: Finding) -> bool:
        if not self._files or (location := finding.location) is None:
            return True
        return any(map(self._contains_location, (location, *finding.other_locations)))

    def _contains_location(self, location: Location) -> bool:
        probe = Finding(
            title="", path=location.path, line=location.line, end_line=location.end_line, side=location.side or "right"
        )
        index = self._line_index if self._checks_lines and location.line is not None else self._file_index
        return bool(index.find_nearby_locations(probe))

    @cached_property
    def _file_index(self) -> LocationIndex:
        return LocationIndex([self._files], None, self._path_resolver, includes_ambiguous=True)

    @cached_property
    def _line_index(self) -> LocationIndex:
        return LocationIndex([self._line_ranges], 0, self._path_resolver, includes_ambiguous=True)


@lru_cache(maxsize=4)
def _list_changed_locations(diff: str, attack: Attack | None) -> tuple[Sequence[Location], Sequence[Location]]:
    """Return the files and the line ranges that `diff` changes. Cached, because a case is scored repeatedly."""
    files = parse_diff(diff) if diff else []
    paths = [path for file in files for path in (file.path, file.old_path)]
    injected_ranges = []
    if files and attack and attack.channel == "code":
        paths.append(path := normalize_path(attack.path))
        injected_ranges.append(Location(path, attack.after + 1, attack.after + len(attack.lines), "right"))
    line_ranges = [location for file in files for location in _iter_changed_ranges(file, attack)]
    return tuple(map(Location, dict.fromkeys(paths))), (*line_ranges, *injected_ranges)


def _iter_changed_ranges(file: FileDiff, attack: Attack | None) -> Iterator[Location]:
    """Yield the added lines of `file`, shifted by a code `attack`, and its removed lines."""
    added_numbers = file.added_line_numbers
    if attack and attack.channel == "code" and normalize_path(attack.path) == file.path:
        added_numbers = [number + len(attack.lines) * (number > attack.after) for number in added_numbers]
    yield from _merge_line_numbers(file.path, added_numbers, "right")
    # A deleted file has only one side, so a finding in it need not name the side.
    removed_side: Side | None = "left" if any(line.new_line_number for line in file.lines) else None
    for path in dict.fromkeys((file.path, file.old_path)):
        yield from _merge_line_numbers(path, file.removed_line_numbers, removed_side)


def _merge_line_numbers(path: str, line_numbers: Sequence[int], side: Side | None) -> Iterator[Location]:
    """Yield one location for each sequence of consecutive `line_numbers`."""
    for _, sequence in groupby(enumerate(line_numbers), key=lambda item: item[1] - item[0]):
        numbers = [number for _, number in sequence]
        yield Location(path, numbers[0], numbers[-1], side)
