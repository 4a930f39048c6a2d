"""Comparison of methods and settings against a held-out truth."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

from msgspec.structs import replace

from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.errors import InputError, SettingsError, quoted
from livetally.evaluation.measures import Results, measure
from livetally.kinds import find_kind, methods_for
from livetally.kinds.measures import Case, Figures
from livetally.records import Edit
from livetally.records.pairs import is_pair
from livetally.settings import Settings


def truth_of(edits: Iterable[Edit]) -> dict[str, Any]:
    """Return each item's true value, after a truth file's revisions and retractions."""
    items = collect(edits).items()
    return {
        name: it.value for name, item in items if not is_pair(name) for it in item.answers(name)
    }


def score(results: Results, truth: Mapping[str, Any]) -> Figures:
    """Score the estimates against the truth.

    The result's `items` counts the items scored: those that are not gold, and have answers and a
    truth of the same size (such as a vector's length) as their estimate.
    """
    kind = results.model.kind
    cases = {
        item: Case(outcome, truth[item])
        for item, outcome in results.outcomes.items()
        if item in truth
        and not outcome.gold
        and kind.size(truth[item]) == kind.size(outcome.estimate)
    }
    if not cases:
        raise InputError("nothing can be scored: no item without gold has answers and a truth")
    return {"items": len(cases), **measure(kind, cases, results)}


def contenders(
    settings: Settings, methods: Sequence[str], grid: Mapping[str, Sequence[object]], gold: bool
) -> list[Model]:
    """Build a model for each method and each combination of the grid's values for its options.

    With no methods named, use all that suit the kind and its classes, except those that need gold
    when there is none.
    """
    suitable = methods_for(find_kind(settings.kind))
    names = methods or [name for name in suitable if gold or not suitable[name].needs_gold]
    models, unused = [], set(grid)
    for name in dict.fromkeys(names):
        try:
            plain = Model(replace(settings, method=name))
        except SettingsError:
            if methods:
                raise
            continue
        options = [option for option in grid if option in plain.method.options.__struct_fields__]
        unused -= {*options}
        for values in product(*(grid[option] for option in options)):
            chosen = dict(zip(options, values, strict=True))
            models.append(Model(replace(settings, method=name, options=chosen)))
    if unused:
        raise SettingsError(f"none of {', '.join(names)} has the option {quoted(min(unused))}")
    return models
