"""Which column of a table holds which field of a record."""

from collections.abc import Sequence

from livetally.errors import InputError, quoted

REQUIRED = ("item", "annotator", "value")
OPTIONAL = ("retract", "time", "id", "familiarity")


def locate_columns(header: Sequence[str]) -> dict[str, int]:
    """Each known field's place in the header. Other columns are ignored."""
    names = [name.strip().lower() for name in header]
    missing = [field for field in REQUIRED if field not in names]
    if missing:
        raise InputError(
            f"no column named {' or '.join(missing)} among {quoted([*header])}; "
            "the header must name item, annotator and value"
        )
    for field in REQUIRED + OPTIONAL:
        if names.count(field) > 1:
            raise InputError(f"{names.count(field)} columns are named {field}; keep one")
    return {field: names.index(field) for field in REQUIRED + OPTIONAL if field in names}
