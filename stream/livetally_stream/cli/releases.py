"""Writes the description that goes beside an export, and has the command `diff`."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from livetally.errors import InputError
from livetally.io.formats import FileContainer
from livetally.io.options import Notes, ReadOptions
from livetally.records.yes_no import yes_or_no
from livetally_stream.cli.outputs import Output, output_options, take_output
from livetally_stream.cli.terminal import notice

_COLUMNS = ("item", "change", "old_estimate", "new_estimate", "old_state", "new_state")
_EXPORT = click.Path(exists=True, dir_okay=False, path_type=Path)

Row = Mapping[str, Any]


def describe_export(output: Output, description: Row, *, is_exact: bool) -> None:
    """Print an export's release: the name of the moment in the log from which it can be remade.

    If the export is a file, also write its description to FILE.release.json.
    """
    release, path = description["release"], Path(output.path)
    again = "makes it again" if is_exact else "gives the exact results as of its start"
    notice(f"release {release}, by livetally {description['livetally']}; --at {release} {again}")
    if output.path != "-" and path.is_file():
        text = json.dumps({**description, "exact": is_exact}, indent=2, ensure_ascii=False)
        Output(str(_description_of(path))).write_bytes([f"{text}\n".encode()])


@click.command()
@click.argument("old", type=_EXPORT)
@click.argument("new", type=_EXPORT)
@output_options
def diff(old: Path, new: Path, **arguments: Any) -> None:
    """List the items that differ between two exports.

    OLD and NEW may be CSV, JSON Lines or Parquet. Each row of the output has an item's old and new
    estimate and state, and its `change`, which is `added`, `removed`, `estimate` or `state`.
    Confidence is not compared. See docs/reference/audits.md.
    """
    before, after = _items_in(old), _items_in(new)
    changes = [*_changes(before, after)]
    take_output(arguments).write(changes, _COLUMNS)
    counts = Counter(it["change"] for it in changes)
    listed = ", ".join(f"{count:,} {change}" for change, count in sorted(counts.items()))
    total = len(before.keys() | after.keys())
    notice(f"{len(changes):,} of {total:,} items differ" + f": {listed}" * bool(changes))
    with suppress(OSError, ValueError):  # an export need not have its description
        was, now = (json.loads(_description_of(it).read_bytes()) for it in (old, new))
        was, now = ({**it, **it["settings"]} for it in (was, now))
        for name in (it for it in now if it not in ("settings", "ends") and was.get(it) != now[it]):
            notice(f"{name}: {json.dumps(was.get(name))}, and then {json.dumps(now[name])}")


def _description_of(export: Path) -> Path:
    return export.with_name(f"{export.name}.release.json")


def _items_in(path: Path) -> dict[str, tuple[Any, str | None]]:
    """Return each item's estimate and state. The state of an item with gold is "gold"."""
    found: dict[str, tuple[Any, str | None]] = {}
    try:
        with FileContainer(path, ReadOptions(), lambda names: "item" in names).open(
            Notes()
        ) as table:
            for place, row in table.rows:
                if not isinstance(row, dict) or not {"item", "estimate"} <= row.keys():
                    cause = row if isinstance(row, InputError) else "it has no item and estimate"
                    raise InputError(f"{table.unit} {place}: {cause}")
                is_gold = yes_or_no(row.get("is_gold", row.get("gold")))
                found[str(row["item"])] = row["estimate"], "gold" if is_gold else row.get("state")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return found


def _changes(
    before: Mapping[str, tuple[Any, str | None]], after: Mapping[str, tuple[Any, str | None]]
) -> Iterator[Row]:
    for item in sorted(before.keys() | after.keys()):
        (old, old_state), (new, new_state) = (it.get(item, (None, None)) for it in (before, after))
        if item not in before or item not in after:
            change = "added" if item in after else "removed"
        elif old != new and not _are_same(_decoded(old), _decoded(new)):
            change = "estimate"
        elif old_state and new_state and old_state != new_state:
            change = "state"
        else:
            continue
        yield dict(zip(_COLUMNS, (item, change, old, new, old_state, new_state), strict=True))


def _decoded(cell: Any) -> Any:
    """Return the number or structure that a table's cell spells, or else the cell."""
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(cell)
    return cell


def _are_same(old: Any, new: Any) -> bool:
    """Compare two estimates, apart from the rounding of their numbers."""
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, abs_tol=1e-12)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_are_same, old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_are_same(it, new[key]) for key, it in old.items())
    return bool(old == new)
