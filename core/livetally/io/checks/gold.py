"""Detects a file that was given as gold or truth, but really holds several annotators' answers."""

from collections.abc import Collection, Iterable, Iterator

from livetally.errors import quoted
from livetally.io.batches import RowBatch
from livetally.records.fields import is_missing


def items_in_conflict(as_gold: Iterable[RowBatch]) -> set[str]:
    first: dict[str, str] = {}
    return {item for item, _, value in _values(as_gold) if first.setdefault(item, value) != value}


def disagreement(as_answers: Iterable[RowBatch], items: Collection[str]) -> str | None:
    """Describe the first disagreement between two annotators on these items, or return None."""
    first: dict[str, tuple[object, str]] = {}
    for item, annotator, value in _values(as_answers):
        if item in items and not is_missing(annotator):
            other, theirs = first.setdefault(item, (annotator, value))
            if annotator != other and value != theirs:
                return f"{quoted(other)} and {quoted(annotator)} disagree on {quoted(item)}"
    return None


def _values(batches: Iterable[RowBatch]) -> Iterator[tuple[str, object, str]]:
    for batch in batches:
        for _, row in batch.rows():
            if isinstance(row, dict) and not is_missing(row.get("value")):
                item = row.get("item", (row.get("left"), row.get("right")))
                yield str(item), row.get("annotator"), str(row["value"]).strip().casefold()
