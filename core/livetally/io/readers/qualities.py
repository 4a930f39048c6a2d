"""Reads a file of annotators' qualities that are known in advance, to be used as priors.

The command's `--annotators` option writes such a file.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from livetally.errors import InputError, SettingsError, quoted
from livetally.io.column_names import column_key
from livetally.io.formats import FileContainer
from livetally.io.options import Notes, ReadOptions
from livetally.io.record_batch import as_id
from livetally.settings.starting import by_annotator


def read_starting_qualities(path: Path) -> dict[str, Any]:
    """Read each annotator's starting quality from a table. Any bad row raises InputError.

    The columns are `annotator` and `quality`, with `worth` or `n` for how many answers the quality
    counts as.
    """
    found: dict[str, Any] = {}
    with FileContainer(path, ReadOptions(), _is_header).open(Notes()) as table:
        if table.header and not _is_header(table.header):
            raise InputError(
                f"it needs the columns annotator and quality, not {quoted(table.header)}"
            )
        for place, row in table.rows:
            try:
                if not isinstance(row, dict):
                    raise InputError(str(row))
                if row:
                    fields = {column_key(it): row[it] for it in row}
                    found |= by_annotator([fields | {"annotator": as_id(fields.get("annotator"))}])
            except (InputError, SettingsError) as error:
                raise InputError(f"{table.unit} {place}: {error}") from None
    return found


def _is_header(names: Sequence[str]) -> bool:
    return {"annotator", "quality"} <= {*map(column_key, names)}
