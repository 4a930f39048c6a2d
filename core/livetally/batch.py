"""The exact batch, with no server."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from livetally import tables
from livetally.engine.exact import Fit
from livetally.engine.memory import collect, values_in_force
from livetally.intake import Intake, Skipped
from livetally.model import Model
from livetally.records import Edit
from livetally.settings import Settings

ITEM_COLUMNS = ("item", "estimate", "confidence", "n", "tie")
ANNOTATOR_COLUMNS = ("annotator", "quality", "n")


def aggregate(
    data: Any,
    kind: str = "categorical",
    method: str | None = None,
    *,
    classes: Sequence[object] | None = None,
    positive: object = None,
    options: Mapping[str, object] | None = None,
    strict: bool = False,
) -> Any:
    """Estimate every item. Records give a list of dicts; a table gives a table of its own type.

    Unusable records are skipped with a `SkippedRecordsWarning`, or raise `InputError` if `strict`.

    >>> [state] = aggregate([
    ...     {"item": "img-7", "annotator": "p1", "value": "cat"},
    ...     {"item": "img-7", "annotator": "p2", "value": "dog"},
    ...     {"item": "img-7", "annotator": "p3", "value": "cat"},
    ... ])
    >>> state["item"], state["estimate"], state["n"]
    ('img-7', 'cat', 3)
    """
    fit = _fit_data(data, Settings.of(kind, method, classes, positive, options), strict)
    return tables.like(data, fit.item_rows(), ITEM_COLUMNS)


def rate_annotators(
    data: Any,
    kind: str = "categorical",
    method: str | None = None,
    *,
    classes: Sequence[object] | None = None,
    positive: object = None,
    options: Mapping[str, object] | None = None,
    strict: bool = False,
) -> Any:
    """Run the same batch as `aggregate`, and give each annotator's quality and count instead."""
    fit = _fit_data(data, Settings.of(kind, method, classes, positive, options), strict)
    return tables.like(data, fit.annotator_rows(), ANNOTATOR_COLUMNS)


def fit_edits(declared: Model, edits: Iterable[Edit]) -> Fit:
    items = collect(edits)
    return Fit(declared.learn(values_in_force(items)), items)


def without_annotators(edits: Iterable[Edit], banned: Collection[str]) -> Iterable[Edit]:
    return (edit for edit in edits if getattr(edit, "annotator", None) not in banned)


def _fit_data(data: Any, settings: Settings, strict: bool) -> Fit:
    model, skipped = Model(settings), Skipped("record", strict=strict)
    fit = fit_edits(model, Intake(model.kind).edits(enumerate(tables.records(data)), skipped))
    skipped.warn(stacklevel=3)
    return fit
