"""Which column of a table holds which field of a record."""

from collections.abc import Sequence

from livetally.errors import InputError, quoted

ANSWER_COLUMNS = ("item", "annotator", "value")
GOLD_COLUMNS = ("item", "value")
_OPTIONAL = ("retract", "time", "id", "familiarity", "metadata")


def locate_columns(header: Sequence[str], required: Sequence[str]) -> dict[str, int]:
    """Each known field's place in the header. Other columns are ignored."""
    names, fields = [name.strip().lower() for name in header], (*required, *_OPTIONAL)
    missing = [field for field in required if field not in names]
    if missing:
        raise InputError(
            f"no column named {' or '.join(missing)} among {quoted([*header])}; "
            f"the header must name {', '.join(required[:-1])} and {required[-1]}"
        )
    for field in fields:
        if names.count(field) > 1:
            raise InputError(f"{names.count(field)} columns are named {field}; keep one")
    return {field: names.index(field) for field in fields if field in names}
