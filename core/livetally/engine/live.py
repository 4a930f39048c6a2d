"""One micro-batch: edit some items and refresh them."""

from collections.abc import Sequence

from livetally.engine.change import Change, Refresh, State
from livetally.engine.items import record_edits
from livetally.records import Annotation, Edit, RetractionById


def apply_edits(state: State, edits: Sequence[Edit]) -> Change:
    """The cost follows the answers on the items that the edits touch, and nothing else."""
    references = state.references({edit.id for edit in edits if edit.id is not None})
    touched = dict.fromkeys(edit.item for edit in edits if isinstance(edit, Annotation))
    for edit in edits:
        if isinstance(edit, RetractionById):
            touched.update(dict.fromkeys(references[edit.id].items))
    items = state.items(touched)
    before = {name: item.in_force() for name, item in items.items()}
    changed = record_edits(edits, items, references)
    # Whatever is new is announced even if it is already gone: a rebuild may be replaying its life.
    stale = [name for name, item in items.items() if name in changed or not item.version]
    authors = dict.fromkeys(edit.annotator for edit in edits if isinstance(edit, Annotation))
    refresh = Refresh(
        state,
        items,
        before={name: before[name] for name in stale},
        after={name: items[name].in_force() for name in stale},
        also=authors,
    )

    model, sheet = state.model, refresh.sheet
    statistics = state.statistics(refresh.annotators)
    old = sheet.read_contributions(items, state.generation)
    step = model.method.update(sheet.block, statistics, old)
    outcomes = model.kind.outcomes(step.estimates, sheet.block.counts)

    change = refresh.finish(step.contributions, outcomes)
    change.references, change.approximate, change.rescored = references, bool(changed), authors
    change.qualities = model.method.quality(
        statistics.annotators + change.statistics_added.annotators
    )
    return change
