"""A finished set of annotations, fed to the incremental engine as if it were live."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from livetally.engine.batch.fit import Fit
from livetally.engine.batch.resync import ResyncPart
from livetally.engine.explain.weighing import weigh_answers
from livetally.engine.leaderboard.batch import Overview
from livetally.engine.memory import MemoryProject, standing_values
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.kinds.base import Outcome
from livetally.methods.base import Choice
from livetally.records import GOLD, Annotation, Edit
from livetally.records.comparisons import with_sides
from livetally.records.edits import Edits
from livetally.records.pairs import with_competitors


@dataclass(frozen=True)
class Replay:
    """The live engine's results after a replay, with the same accessors as a batch's `Fit`."""

    project: MemoryProject
    agreement: float  # with the batch on every annotation, from 0 to 1
    dropped: int  # answers that came for items that were no longer open

    @property
    def outcomes(self) -> dict[str, Outcome]:
        stored = sorted(self.project.stored.items())
        outcomes = {name: item.outcome for name, item in stored if item.exists}
        return {name: outcome for name, outcome in outcomes.items() if outcome.exists}

    @property
    def model(self) -> Model:
        return self.project.model

    @property
    def choice(self) -> Choice | None:
        return self.project.choice

    @property
    def overview(self) -> Overview | None:
        return self.project.overview

    @property
    def has_gold(self) -> bool:
        return any(outcome.gold for outcome in self.outcomes.values())

    def set_aside(self) -> dict[str, dict[str, str]]:
        return {name: it.set_aside for name, it in self.outcomes.items() if it.set_aside}

    def item_rows(self) -> list[dict[str, Any]]:
        return [state for state in self.project.item_states() if state["estimate"] is not None]

    def annotator_rows(self) -> list[dict[str, Any]]:
        return self.project.annotator_states(self.project.answer_counts)

    def answer_rows(self) -> list[dict[str, Any]]:
        return [*map(with_sides, weigh_answers(self.project, self.project.stored))]


def replay(
    declared: Model,
    edits: Sequence[Edit],
    *,
    shuffle: int | None = None,
    auto_resync: bool = True,
    batch_size: int = 1,
    advance: Callable[[int], object] = lambda count: None,
) -> Replay:
    """Feed the edits to the live engine, and compare its results with the batch.

    `shuffle` is a seed for randomising the order of arrival. Edits keep their timestamps, so if an
    annotator answered an item twice, the same answer wins in any order.
    """
    # Like a project in the service, the replay knows its classes from the start.
    project = MemoryProject(
        declared.learn(standing_values(collect(edits))), auto_resync=auto_resync
    )
    arrivals = [_fitted_to(project.model, edit) for edit in edits]
    if shuffle is not None:
        random.Random(shuffle).shuffle(arrivals)
    dropped = 0
    for start in range(0, len(arrivals), batch_size):
        batch = arrivals[start : start + batch_size]
        wanted = [edit for edit in batch if not _is_needless(project, edit)]
        if wanted:
            project.apply(Edits.of(wanted))
        dropped += len(batch) - len(wanted)
        advance(len(batch))
    # The batch gets the dropped answers too, and is compared with the estimates made without them.
    whole = collect(arrivals) if dropped else {}
    everything = project.stored | {
        name: replace(item, packed_outcome=live.packed_outcome)
        for (name, item), live in zip(whole.items(), project.items(0, [*whole]), strict=True)
    }
    [drift] = Fit.of(project.model, ResyncPart([everything])).parts.reduce(ResyncPart.drift)
    return Replay(project, 1 - drift, dropped)


def _is_needless(project: MemoryProject, edit: Edit) -> bool:
    """Return whether this is an annotator's first answer on an item that needs no more answers.

    A live project would not have asked for it. Answers on gold items are always wanted.
    """
    if not isinstance(edit, Annotation) or edit.value is None or edit.annotator == GOLD:
        return False
    if not project.model.rule:
        return False
    item, *competitors = project.items(0, [*with_competitors([edit.item])])
    if item.outcome.gold or item.knows(edit.annotator):
        return False
    return all(it.outcome.state != "open" for it in competitors or [item])


def _fitted_to(model: Model, edit: Edit) -> Edit:
    """Return the edit, or a retraction in its place if its label is not one of the classes.

    As a retraction, it still replaces the annotator's earlier answer.
    """
    if (
        isinstance(edit, Annotation)
        and edit.value is not None
        and not model.kind.covers(edit.value)
    ):
        return replace(edit, value=None)
    return edit
