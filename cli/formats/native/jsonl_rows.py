"""Normalization of the rows of the `jsonl` format, as data frame libraries and people write them."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from math import isnan
from typing import Any

from goldlog.cli.formats.native.jsonl_schema import CaseFields, ReviewFields
from goldlog.cli.formats.parsing.fields import rename_keys
from goldlog.cli.formats.source import InputSource

INLINE_BUG_KEYS = ("bug", "path", "line", "end_line", "severity", "summary", "condition")
"""A case with one bug may have these keys at the top level instead of in `bugs`, like a CSV row."""

ROW_KEYS = (*CaseFields.__struct_encode_fields__, *INLINE_BUG_KEYS, *ReviewFields.__struct_encode_fields__)

_BUG_ROW_KEYS = (*INLINE_BUG_KEYS, "fix")
_AMOUNT_KEYS = frozenset({"cost_usd", "seconds"})
"""The keys whose NaN is the result of a faulty computation, and must be rejected rather than read as missing."""
_NUMBER_KEYS = _AMOUNT_KEYS | {"line", "end_line", "tokens", "input_tokens", "output_tokens"}
_NUMBER_PATTERN = re.compile(r"\d{1,15}|0\.\d+|\d{1,15}\.(?!\d{3}$)\d+")
"""A number saved as text. `1.200` is excluded, because its point may be a thousands separator."""


def iter_normalized_rows(source: InputSource) -> Iterator[tuple[str, Any]]:
    """Yield the source location and normalized value of each row. Adjacent rows with one bug of a case are merged."""
    rows = ((location, normalize_row(row, ROW_KEYS, location)) for location, row in source.iter_json_rows())
    for _, group in groupby(rows, lambda item: _get_case_values(item[1]) or object()):
        source_locations, case_rows = zip(*group, strict=True)
        if len(case_rows) > 1 and all(left != right for left, right in pairwise(case_rows)):
            bugs = [{key: row[key] for key in _BUG_ROW_KEYS if key in row} for row in case_rows]
            yield source_locations[0], _get_case_values(case_rows[0]) | {"bugs": bugs}
        else:
            yield from zip(source_locations, case_rows, strict=True)


def normalize_row(row: Any, field_names: tuple[str, ...], source_location: str) -> Any:
    """Return `row` with its keys renamed to `field_names`, without missing values, and with its numbers parsed."""
    if not isinstance(row, dict):
        return row
    row = rename_keys(row, field_names, source_location, use_aliases=True)
    row = {key: value for key, value in row.items() if not _is_missing(key, value)}
    for key in _NUMBER_KEYS.intersection(row):
        if isinstance(row[key], str) and _NUMBER_PATTERN.fullmatch(row[key]):
            row[key] = float(row[key])
    if isinstance(row.get("id"), float) and row["id"].is_integer():
        row["id"] = int(row["id"])
    return row


def _get_case_values(row: Any) -> dict[str, Any]:
    """Return the case-level items of a `row` that has an inline bug, and no items for any other row."""
    if not isinstance(row, dict) or "bugs" in row or row.keys().isdisjoint(INLINE_BUG_KEYS):
        return {}
    return {key: value for key, value in row.items() if key not in _BUG_ROW_KEYS}


def _is_missing(key: str, value: object) -> bool:
    """Return whether `value` is how a table marks an empty cell: null, NaN, or "" for a key of a bug or for `class`."""
    if isinstance(value, float):
        return isnan(value) and key not in _AMOUNT_KEYS
    return value is None or (value == "" and (key in INLINE_BUG_KEYS or key == "class"))
