"""The columns of the tables of results."""

from collections.abc import Mapping, Sequence
from typing import Any

from livetally.io.writers import BACKUP_COLUMNS, columns_for

ITEM_COLUMNS = ("item", "estimate", "confidence", "n", "tie")
ANNOTATOR_COLUMNS = (
    *("annotator", "quality", "n", "quality_low", "quality_high"),
    *("flag", "reason", "gold_n", "gold_accuracy"),
    *("audit_n", "audit_accuracy", "audit_low", "audit_high"),
)
WEIGHT_COLUMNS = ("item", "annotator", "value", "weight", "agreement")


def item_columns(
    kind: str, *, probabilities: bool, state: bool, content: bool = False
) -> list[str]:
    """Name the columns of items. `content` says whether the estimates use the items' features."""
    usual = columns_for([*ITEM_COLUMNS, *["probabilities"] * probabilities], kind)
    return usual + ["predicted", "contested"] * content + ["state"] * state


def export_columns(of: str, kind: str, *, probabilities: bool) -> Sequence[str]:
    """Return the columns of a live project's table of items, annotators or annotations."""
    if of != "items":
        return ANNOTATOR_COLUMNS if of == "annotators" else BACKUP_COLUMNS
    return [*item_columns(kind, probabilities=probabilities, state=True), "is_gold"]


def has_result(state: Mapping[str, Any]) -> bool:
    """Return whether an item or an annotator has an answer that counts, gold, or a prediction."""
    return bool(state["n"] or state.get("gold") or state.get("predicted"))
