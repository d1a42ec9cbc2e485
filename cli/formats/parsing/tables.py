"""Reading a table, from a CSV file or a sheet of a workbook, as people and spreadsheet applications save it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from io import StringIO
from itertools import islice
from weakref import WeakKeyDictionary

from msgspec import Struct

from goldlog.cli.formats.names import ATTRIBUTE_PREFIX, FIELD_NAMES_BY_ALIAS, fold_name, resolve_names
from goldlog.cli.formats.parsing.csv_files import ID_COLUMNS, unescape_cell
from goldlog.cli.formats.parsing.workbooks import ConvertedCell, ErrorCell, SheetSource, UncomputedCell, load_sheets
from goldlog.cli.formats.source import MAX_FILE_BYTES, InputSource
from goldlog.projections.errors import Refused
from goldlog.projections.text import format_list, truncate_text

KNOWN_COLUMNS = ID_COLUMNS | {
    "class", "title", "repo", "source", "rationale", "revision", "path", "line", "end_line", "severity", "summary",
    "condition", "concern", "label", "exported", "kind", "answer", "position",
}  # fmt: skip
"""The columns that some format reads."""

MAX_HEADER_ROW = 20
"""The last row number at which the header is searched for."""

_FOLDED_COLUMN_NAMES = frozenset({*map(fold_name, KNOWN_COLUMNS), *FIELD_NAMES_BY_ALIAS})
_CACHED_CELL_COUNT = 1_024
"""Ids repeat from row to row, so the checks on them are cached."""
_FENCE_PREFIXES = ("```", "~~~")
_MARKDOWN_RULE_PATTERN = re.compile(r":?-+:?\s*")
_TOTAL_LABEL_PATTERN = re.compile(r"(?i)\W*(grand |sub-?)?totals?( cases| bugs| rows)?(\W*|:? \(?\d+( \w+)?\)?)")
_TOTAL_VALUE_PATTERN = re.compile(r"[-\d\s.,%]*|\d+ \w+|=[A-Z]+\(.*")
_FLOAT_ID_PATTERN = re.compile(r"\d+\.0+|\d([.,]\d+)?[eE][+-]\d+")
"""An id that pandas or a spreadsheet application has saved as a floating-point number."""
_WHOLE_FLOAT_PATTERN = re.compile(r"(0|[1-9]\d{0,14})\.0")
_FORMULA_ERRORS = frozenset({"#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!"})
_UNCONVERTIBLE_COLUMNS = frozenset({"case", "finding", "bug", "base", "head"})

TableRow = dict[str, str]
"""The nonblank cells of a row, by column name."""


class TableHeader(Struct, frozen=True):
    """The header row of a table. `row_number` is one-based, and `columns` are normalized."""

    row_number: int
    delimiter: str
    columns: list[str]
    is_fenced: bool
    """Whether a Markdown code fence opens before the header."""
    aliased_columns: frozenset[str]
    """The members of `columns` that the file names by an alias, such as `Priority` for `severity`."""

    @property
    def score(self) -> tuple[int, int]:
        """Higher for more known columns, then for fewer unknown ones."""
        columns = set(self.columns) - {""}
        known_count = sum(map(_is_known_column, columns))
        return known_count, known_count - len(columns)


_headers_by_source: WeakKeyDictionary[InputSource, TableHeader | None] = WeakKeyDictionary()


def split_workbook(source: InputSource) -> Sequence[InputSource]:
    """Return the sheets of `source` that have a header, or `source` itself if it is not a workbook."""
    if source.path.is_dir() or not source.is_workbook:
        return [source]
    sheets = load_sheets(source)
    for sheet in sheets:
        if not find_header(sheet):
            source.collector.add_warning("Sheets with no `case` column are ignored", sheet.name)
    if tables := [sheet for sheet in sheets if find_header(sheet)]:
        return tables
    raise Refused("missing_column", f"{source} needs a visible sheet whose header row has a `case` column.")


def find_header(source: InputSource) -> TableHeader | None:
    """Return the row with a `case` column that has the highest `score`, so that a title row is not the header."""
    if source.path.is_dir() or source.head[:100].lstrip().startswith("{"):
        return None
    if source not in _headers_by_source:
        delimiters = "," if isinstance(source, SheetSource) else ",;\t|"
        headers = (header for delimiter in delimiters for header in _iter_candidate_headers(source, delimiter))
        _headers_by_source[source] = max(headers, key=lambda header: header.score, default=None)
    return _headers_by_source[source]


def get_column_names(source: InputSource) -> set[str]:
    """Return the normalized column names of `source`, or an empty set if it has no header with a `case` column."""
    header = find_header(source)
    return set(header.columns) - {""} if header else set()


def warn_about_unknown_columns(source: InputSource, known_columns: Iterable[str]) -> None:
    """Add a warning for each column of `source` that is not in `known_columns`."""
    for column in sorted(get_column_names(source).difference(known_columns)):
        source.collector.add_warning(f"Unknown columns of {source} are ignored", column)


def read_table_rows(source: InputSource, required_columns: Sequence[str] = ("case",)) -> Iterator[tuple[str, TableRow]]:
    """Yield the source location and unescaped cells of each data row. Repeated headers and totals are skipped."""
    header = _require_header(source, required_columns)
    has_only_whole_floats = cache(partial(_has_only_whole_floats, source, header))
    for source_location, row in _iter_data_rows(source, header):
        yield source_location, _parse_cells(row, source_location, has_only_whole_floats)


def _has_only_whole_floats(source: InputSource, header: TableHeader, column: str) -> bool:
    """Return whether every id in `column` is like `41.0`, as pandas writes integers in a column that had a blank."""
    cells = (row[column].strip() for _, row in _iter_data_rows(source, header) if column in row)
    return column not in ("base", "head") and all(map(_WHOLE_FLOAT_PATTERN.fullmatch, cells))


def _iter_data_rows(source: InputSource, header: TableHeader) -> Iterator[tuple[str, TableRow]]:
    columns = header.columns
    for source_location, cells in _iter_body_rows(source, header):
        if len(cells) > len(columns) and any(cell.strip() for cell in cells[len(columns) :]):
            raise Refused(
                "ragged_row",
                f"{source_location}: The row has {len(cells)} cells, but the header has {len(columns)}. "
                f"Quote each cell that contains {header.delimiter!r}.",
            )
        row = {column: cell for column, cell in zip(columns, cells, strict=False) if column and cell.strip()}
        if not row or (header.delimiter == "|" and all(map(_MARKDOWN_RULE_PATTERN.fullmatch, row.values()))):
            continue
        if _is_column_name(row.get("case", "")) and _is_repeated_header(cells, columns):
            columns = _normalize_column_names(cells)
        elif _is_total_row(cells):
            source.collector.add_warning("Rows of totals are skipped", source_location)
        else:
            yield source_location, row


def _iter_records(source: InputSource, delimiter: str, *, head_only: bool = False) -> Iterator[list[str]]:
    """Yield the cells of each row. With `head_only`, read only the start of a CSV file, and allow any quoting."""
    if isinstance(source, SheetSource):
        yield from source.iter_rows()
        return
    csv.field_size_limit(MAX_FILE_BYTES - 1)
    with StringIO(source.head, newline="") if head_only else source.open_text() as lines:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=not head_only)


def _iter_candidate_headers(source: InputSource, delimiter: str) -> Iterator[TableHeader]:
    is_fenced = False
    for row_number, cells in enumerate(islice(_iter_records(source, delimiter, head_only=True), MAX_HEADER_ROW), 1):
        is_fenced ^= _is_fence(cells)
        if "case" in (columns := _normalize_column_names(cells)):
            aliased_columns = (
                column for column, cell in zip(columns, cells, strict=True) if fold_name(cell) in FIELD_NAMES_BY_ALIAS
            )
            yield TableHeader(row_number, delimiter, columns, is_fenced, frozenset(aliased_columns))


def _iter_body_rows(source: InputSource, header: TableHeader) -> Iterator[tuple[str, list[str]]]:
    """Yield the source location and cells of each row after `header`, except Markdown fences and text outside them."""
    row_number, is_outside_fence = 0, False
    try:
        for row_number, cells in enumerate(_iter_records(source, header.delimiter), 1):
            if row_number <= header.row_number:
                continue
            if _is_fence(cells):
                is_outside_fence = header.is_fenced and not is_outside_fence
            elif not is_outside_fence:
                yield f"{source.name}: row {row_number}", cells
            elif any(map(str.strip, cells)):
                warning = f"Text outside the code fences of {source} is skipped"
                source.collector.add_warning(warning, f"row {row_number}")
    except csv.Error as error:
        message = f"{source}: row {row_number + 1}: A quote is unclosed or unescaped ({error})."
        raise Refused("malformed_csv", message) from None


def _require_header(source: InputSource, required_columns: Sequence[str]) -> TableHeader:
    header = find_header(source)
    missing_columns = [column for column in required_columns if header is None or column not in header.columns]
    if header is None or missing_columns:
        message = f"{source} needs a header row with the columns: {format_list(missing_columns)}."
        raise Refused("missing_column", message)
    if duplicates := [column for column, count in Counter(header.columns).items() if column and count > 1]:
        message = f"{source}: row {header.row_number}: The header has the column {duplicates[0]} twice. Remove one."
        raise Refused("repeated_column", message)
    return header


def _normalize_column_names(cells: Sequence[str]) -> list[str]:
    names = resolve_names([cell.strip().strip('"') for cell in cells], KNOWN_COLUMNS)
    return [name if name.startswith(ATTRIBUTE_PREFIX) else re.sub(r"[\s-]+", "_", name.lower()) for name in names]


def _is_known_column(column: str) -> bool:
    return column in KNOWN_COLUMNS or column.startswith(ATTRIBUTE_PREFIX)


@lru_cache(_CACHED_CELL_COUNT)
def _is_column_name(cell: str) -> bool:
    return fold_name(cell) in _FOLDED_COLUMN_NAMES


@lru_cache(_CACHED_CELL_COUNT)
def _is_plain_id(cell: str) -> bool:
    """Return whether `cell` of an id column needs no unescaping, and cannot be a value that was destroyed."""
    return cell == cell.strip() and cell[0] not in "'#" and not _FLOAT_ID_PATTERN.fullmatch(cell)


def _is_fence(cells: Sequence[str]) -> bool:
    return bool(cells) and cells[0].startswith(_FENCE_PREFIXES) and "\n" not in cells[0] and not any(cells[1:])


def _is_repeated_header(cells: Sequence[str], columns: Sequence[str]) -> bool:
    """Return whether `cells` name the same columns as `columns`, in any order."""
    return sorted(filter(None, _normalize_column_names(cells))) == sorted(filter(None, columns))


def _is_total_row(cells: Sequence[str]) -> bool:
    """Return whether the first nonblank cell is a label such as `Total`, and the others are numbers or blank."""
    values = filter(None, map(str.strip, cells))
    label = next(values)
    if "total" not in label.lower():
        return False
    return bool(_TOTAL_LABEL_PATTERN.fullmatch(label)) and all(map(_TOTAL_VALUE_PATTERN.fullmatch, values))


def _parse_cells(row: TableRow, source_location: str, has_only_whole_floats: Callable[[str], bool]) -> TableRow:
    """Unescape the cells of `row` in place. Raise `Refused` for a value that a spreadsheet application destroyed."""
    for column, cell in row.items():
        if type(cell) is str and (_is_plain_id(cell) if column in ID_COLUMNS else cell[0] != "'"):
            continue
        if type(cell) is not str or (column in ID_COLUMNS and cell in _FORMULA_ERRORS):
            _reject_destroyed_cell(column, cell, source_location)
            row[column] = cell = str(cell)
        if column in ID_COLUMNS:
            row[column] = cell = cell.strip()
            if column in _UNCONVERTIBLE_COLUMNS and _FLOAT_ID_PATTERN.fullmatch(cell):
                if not has_only_whole_floats(column):
                    raise _create_rewritten_id_error(column, cell, source_location)
                row[column] = cell.partition(".")[0]
        if cell[0] == "'":
            row[column] = unescape_cell(column, cell)
    return row


def _reject_destroyed_cell(column: str, cell: str, source_location: str) -> None:
    if isinstance(cell, UncomputedCell):
        raise Refused(
            "invalid",
            f"{source_location}: `{column}` has the formula {truncate_text(cell, 60)}, whose value is not in the file. "
            "Recalculate and save the workbook in a spreadsheet application, or enter a value.",
        )
    if (isinstance(cell, ErrorCell) or cell in _FORMULA_ERRORS) and _is_known_column(column):
        raise Refused("invalid", f"{source_location}: `{column}` has the formula error {cell}. Enter a value.")
    if isinstance(cell, ConvertedCell) and column in _UNCONVERTIBLE_COLUMNS:
        raise _create_rewritten_id_error(column, cell, source_location)


def _create_rewritten_id_error(column: str, cell: str, source_location: str) -> Refused:
    return Refused(
        "rewritten_id",
        f"{source_location}: `{column}` is {cell}, an id that was saved as a number or a date. "
        f"Enter it again in a column formatted as text, or if it is correct, write '{cell}",
    )
