"""One micro-batch: edit some items and refresh them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from livetally.engine.answer_table import Sheet
from livetally.engine.answers import Answers, Roster
from livetally.engine.change import Change, Refresh, State
from livetally.engine.items import Item, record_edits
from livetally.engine.outcomes import Verdicts
from livetally.methods.block import Statistics
from livetally.records import GOLD, Annotation, Edit, RetractionById


def apply_edits(state: State, edits: Sequence[Edit]) -> Change:
    """The cost follows the answers on the items that the edits touch, and nothing else."""
    annotations = [edit for edit in edits if isinstance(edit, Annotation)]
    withdrawn = [edit.id for edit in edits if isinstance(edit, RetractionById)]
    references = state.references({*withdrawn, *(it.id for it in annotations if it.id is not None)})
    touched = [edit.item for edit in edits if not isinstance(edit, RetractionById)]
    touched += (name for annotation_id in withdrawn for name in references[annotation_id].items)
    items = state.items(dict.fromkeys(touched))

    authors = dict.fromkeys(edit.annotator for edit in annotations)
    authors.pop(GOLD, None)
    roster = Roster(authors)
    before = Answers.of(items, roster)
    metadata = {name: item.metadata for name, item in items.items() if item.registration}
    changed = record_edits(edits, items, references)
    changed |= {
        name for name, it in items.items() if (state.banned or it.muted) and it.mute(state.banned)
    }
    # Whatever is new is announced even if it is already gone: a rebuild may be replaying its life.
    stale = {name: item for name, item in items.items() if name in changed or not item.version}
    if len(stale) < len(items):
        before = before.on(np.flatnonzero([name in stale for name in items]))
    refresh = Refresh(state, stale, before, Answers.of(stale, roster), roster.names)

    statistics = state.statistics(refresh.sheet.annotators)
    step = state.model.method.update(refresh.sheet.block, *refresh.starting_point(statistics))
    outcomes = Verdicts(refresh.sheet, step, state.calibration).at(np.arange(len(stale)))
    # The tolerance is for resyncs. An estimate that a record has moved is always news.
    news = {
        name
        for (name, item), outcome in zip(stale.items(), outcomes, strict=True)
        if outcome.n != item.outcome.n
        or outcome.estimate != item.outcome.estimate
        or item.metadata != metadata.get(name)
    }
    change = refresh.finish(step.contributions, outcomes, news)
    change.items, change.references = items, references
    change.approximate, change.rescored = bool(changed), authors
    change.rate(state.model, Statistics(*map(np.add, statistics, change.statistics_added)))
    return change


def weigh_answers(state: State, items: Mapping[str, Item]) -> list[dict[str, Any]]:
    """The answers in force on these items, with their weights and agreements as they are now."""
    roster = Roster()
    sheet = Sheet(state.model, Answers.of(items, roster), roster.names)
    statistics, old = (
        state.statistics(roster.names),
        sheet.read_contributions(items, state.generation),
    )
    return sheet.answer_rows(statistics, state.model.method.update(sheet.block, statistics, old))


def with_answers(state: State, name: str, item: Item) -> dict[str, Any]:
    """An item's state, and its answers with their weights and agreements."""
    rows = weigh_answers(state, {name: item})
    answers = [{field: row[field] for field in row if field != "item"} for row in rows]
    return item.state(name) | {"answers": answers}
