"""Groups and filters items by the fields of their metadata."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

from livetally.errors import InputError, quoted

Where: TypeAlias = Collection[tuple[str, Collection[str]]]
"""Fields of metadata, each with the values that it may have."""


def metadata_text(value: object) -> str:
    """Return a value of metadata as the text by which it is grouped and filtered.

    >>> metadata_text("fr"), metadata_text(7), metadata_text(7.0), metadata_text(True)
    ('fr', '7', '7', 'true')
    """
    if isinstance(value, float) and value.is_integer():  # as a table with gaps has its integers
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, default=str, sort_keys=True)


def parse_where(conditions: Iterable[str]) -> Where:
    """Parse FIELD=VALUE conditions. An item must match one of the values given for each field."""
    where: dict[str, set[str]] = {}
    for condition in conditions:
        field, has_value, value = condition.partition("=")
        if not (field and has_value):
            raise InputError(f"write a condition as FIELD=VALUE, not as {quoted(condition)}")
        where.setdefault(field, set()).add(value)
    return [*where.items()]


def meets(where: Where, metadata: Mapping[str, Any] | None) -> bool:
    own = metadata or {}
    return all(field in own and metadata_text(own[field]) in it for field, it in where)
