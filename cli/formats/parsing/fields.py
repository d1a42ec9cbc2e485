"""Conversion of the rows and field values that several formats share."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct

from goldlog.cli.formats.names import resolve_names
from goldlog.projections.domain.model import Attributes
from goldlog.projections.errors import GoldlogError, Refused
from goldlog.projections.text import format_list, truncate_text
from goldlog.service.common.serialization import convert_value
from goldlog.service.common.timestamps import parse_timestamp

ExternalId = str | int
"""An id in an input file. It is converted with `str()`, so 7 and "7" are the same id, and "007" is a different one."""

ENUM_KEYS = frozenset(
    {
        "severity",
        "least_severity",
        "class",
        "status",
        "verdict",
        "side",
        "label",
        "locationTolerance",
        "phase",
        "minSeverity",
    }
)
"""The keys whose values are case-insensitive members of an enumeration."""


def convert_row[S: Struct](row: object, struct_type: type[S], source_location: str, *, strict: bool = True) -> S:
    """Convert `row` to `struct_type`. Its keys, and the values of its `ENUM_KEYS`, may be in any letter case.

    A whole float such as 12.0 is an integer. An error quotes the invalid value as `row` has it.
    """
    if not isinstance(row, dict):
        return convert_value(row, struct_type, source_location)
    row = rename_keys(row, struct_type.__struct_encode_fields__, source_location)
    normalized_values = {
        key: _normalize_value(value) for key, value in row.items() if key in ENUM_KEYS or type(value) is float
    }
    try:
        return convert_value(row | normalized_values, struct_type, strict=strict)
    except Refused as error:
        raise _quote_original_value(error, row).with_source_location(source_location) from None


def rename_keys(
    row: Mapping[str, Any], field_names: tuple[str, ...], source_location: str, *, use_aliases: bool = False
) -> dict[str, Any]:
    """Return `row` with each key replaced by the member of `field_names` that it denotes, if there is one."""
    keys = tuple(row)
    if (names := _resolve_keys(keys, field_names, use_aliases=use_aliases)) == keys:
        return dict(row)
    renamed_row = dict(zip(names, row.values(), strict=True))
    if len(renamed_row) < len(row):
        repeated_keys = [repr(key) for key, name in zip(keys, names, strict=True) if names.count(name) > 1]
        message = f"The keys {format_list(repeated_keys, conjunction='and')} name the same field. Remove one."
        raise Refused("repeated_key", message).with_source_location(source_location)
    return renamed_row


def get_extra_attributes(row: Mapping[str, Any], struct_type: type[Struct], prefix: str = "") -> Attributes:
    """Return the non-null items of `row` that are not fields of `struct_type`, with `prefix` before each key."""
    field_names = struct_type.__struct_encode_fields__
    names = _resolve_keys(tuple(row), field_names, use_aliases=False)
    return {
        prefix + key: value
        for name, (key, value) in zip(names, row.items(), strict=True)
        if name not in field_names and value is not None
    }


def parse_optional_timestamp(text: str | None, source_location: str) -> str:
    """Return `text` as a UTC timestamp, or "" if it is empty or None. `source_location` prefixes the error message."""
    try:
        return parse_timestamp(text) if text else ""
    except GoldlogError as error:
        raise error.with_source_location(source_location) from None


def get_shared_fields(struct: Struct, target_type: type[Struct]) -> dict[str, Any]:
    """Return the non-null fields of `struct` that `target_type` also has, by name."""
    names = _list_shared_names(type(struct), target_type)
    return {name: value for name in names if (value := getattr(struct, name)) is not None}


@cache
def _list_shared_names(source_type: type[Struct], target_type: type[Struct]) -> list[str]:
    return [name for name in source_type.__struct_fields__ if name in target_type.__struct_fields__]


@lru_cache(maxsize=1024)
def _resolve_keys(keys: tuple[str, ...], field_names: tuple[str, ...], *, use_aliases: bool) -> tuple[str, ...]:
    """Return the field name of each of `keys`. If a row has the exact name too, the other spelling is an extra key."""
    names = resolve_names([str(key) for key in keys], field_names, use_aliases=use_aliases)
    return tuple(key if name in keys else name for key, name in zip(keys, names, strict=True))


def _normalize_value(value: object) -> object:
    """Return a whole float as an integer, and a member of an enumeration in lower case."""
    if type(value) is float:
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return value.strip().lower() if isinstance(value, str) else value


def _quote_original_value(error: Refused, row: Mapping[str, Any]) -> Refused:
    """Return `error` with the scalar value in `row` that its message is about, instead of the normalized value."""
    key, _, problem = error.message.partition(": ")
    value = row.get(key)
    if not isinstance(value, str | int | float):
        return error
    quoted_value = repr(value) if len(str(value)) <= 60 else repr(truncate_text(str(value), 60))
    problem, count = re.subn(r"^Unknown value .*(?=\. Allowed: )", lambda _: f"Unknown value {quoted_value}", problem)
    return Refused(error.code, f"{key}: {problem}" if count else f"{key}: {problem} The value is {quoted_value}.")
