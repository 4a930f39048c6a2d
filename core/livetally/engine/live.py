"""One micro-batch: edit some items and refresh them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from livetally.engine.change import Change, Refresh, State
from livetally.engine.items import GONE, Answers, Item, record_edits
from livetally.engine.sheet import Sheet, number_annotators
from livetally.methods.block import Statistics
from livetally.records import GOLD, Annotation, Edit, RetractionById


def apply_edits(state: State, edits: Sequence[Edit]) -> Change:
    """The cost follows the answers on the items that the edits touch, and nothing else."""
    ids = (getattr(edit, "id", None) for edit in edits)
    references = state.references({name for name in ids if name is not None})
    touched = dict.fromkeys(edit.item for edit in edits if not isinstance(edit, RetractionById))
    for edit in edits:
        if isinstance(edit, RetractionById):
            touched.update(dict.fromkeys(references[edit.id].items))
    items = state.items(touched)
    before = {name: item.standing() for name, item in items.items()}
    metadata = {name: item.metadata for name, item in items.items()}
    changed = record_edits(edits, items, references)
    changed |= {name for name, item in items.items() if item.mute(state.banned)}
    # Whatever is new is announced even if it is already gone: a rebuild may be replaying its life.
    stale = [name for name, item in items.items() if name in changed or not item.version]
    authors = dict.fromkeys(edit.annotator for edit in edits if isinstance(edit, Annotation))
    authors.pop(GOLD, None)
    refresh = Refresh(
        state,
        items,
        before={name: before[name] for name in stale},
        after={name: items[name].standing() for name in stale},
        also=authors,
    )

    model, sheet = state.model, refresh.sheet
    statistics = state.statistics(refresh.annotators)
    # What an item contributed as gold would go on vouching for that value once it is withdrawn.
    unpinned = {name: before[name] for name in stale if _has_lost_gold(items[name])}
    kept = items | {name: Item() for name in unpinned}
    old = sheet.read_contributions(kept, state.generation)
    step = model.method.update(
        sheet.block, _without(state, items, unpinned, refresh, statistics), old
    )

    outcomes = sheet.outcomes(step, state.calibration)
    # The tolerance is for resyncs. An estimate that a record has moved is always news.
    news = {
        name
        for name, item in items.items()
        if item.metadata != metadata[name]
        or outcomes.get(name, GONE).estimate != item.outcome.estimate
    }
    change = refresh.finish(step.contributions, outcomes, news)
    change.references, change.approximate, change.rescored = references, bool(changed), authors
    change.rate(model, Statistics(*map(np.add, statistics, change.statistics_added)))
    return change


def _has_lost_gold(item: Item) -> bool:
    return item.outcome.gold and GOLD not in dict(item.standing())


def _without(
    state: State,
    items: Mapping[str, Item],
    answers: Mapping[str, Answers],
    refresh: Refresh,
    statistics: Statistics,
) -> Statistics:
    """The statistics, less what these answers contribute."""
    if not answers:
        return statistics
    sheet = Sheet(state.model, answers, number_annotators(also=refresh.annotators))
    own = state.model.method.total(sheet.block, sheet.read_contributions(items, state.generation))
    return Statistics(*map(np.subtract, statistics, own))


def weigh_answers(state: State, items: Mapping[str, Item]) -> list[dict[str, Any]]:
    """The answers in force on these items, with their weights and agreements as they are now."""
    answers = {name: item.standing() for name, item in items.items()}
    rows = number_annotators(answers.values())
    sheet, method = Sheet(state.model, answers, rows), state.model.method
    statistics = state.statistics(list(rows))
    step = method.update(sheet.block, statistics, sheet.read_contributions(items, state.generation))
    return sheet.answer_rows(statistics, step)


def with_answers(state: State, name: str, item: Item) -> dict[str, Any]:
    """An item's state, and its answers with their weights and agreements."""
    rows = weigh_answers(state, {name: item})
    answers = [{field: row[field] for field in row if field != "item"} for row in rows]
    return item.state(name) | {"answers": answers}
