"""A project held in this process."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from livetally.annotators import Confusion, Review, annotator_row
from livetally.arrays.dictionary import distinct_in
from livetally.decisions.calibration import Calibration
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.resync import ResyncPart, apply_results, has_outgrown
from livetally.engine.leaderboard.batch import Overview
from livetally.engine.live.apply import apply_edits
from livetally.engine.live.shares import ShareSum
from livetally.engine.live.state import Update
from livetally.engine.model import Model
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.items import BLANK, Item, decode_item
from livetally.methods.base import Choice
from livetally.methods.block import Statistics
from livetally.records import AUDITED
from livetally.records.edits import Edits


def standing_values(items: Mapping[str, Item]) -> Sequence[Any]:
    return ItemColumns([*items], [*items.values()]).answers().values


class MemoryProject:
    """A project held in dictionaries, as a single partition: the storage behind `Tally`."""

    credits, holds_decisions = None, False

    def __init__(self, declared: Model, *, auto_resync: bool) -> None:
        self.declared = declared
        self.generation, self.epoch = 0, 1
        self.banned: Collection[str] = ()
        self.partitions: Collection[int] = (0,)
        self.calibration = Calibration()
        self.choice: Choice | None = None
        self.overview: Overview | None = None
        self.reviews: dict[str, tuple[Review, Confusion]] = {}
        self.stored: dict[str, Item] = {}
        self.answer_counts: Counter[str] = Counter()
        self.exact = True
        self._auto_resync = auto_resync
        self._uses: dict[str, set[str]] = defaultdict(set)  # items, by annotation id
        self._withdrawn: set[str] = set()
        self._annotations = self._annotations_at_resync = 0
        self._start_generation(declared)

    def by_home(self, ids: Iterable[str]) -> dict[int, list[str]]:
        return {0: [*ids]}

    def items(self, partition: int, ids: Sequence[str]) -> list[Item]:
        return [self.stored.get(name, BLANK) for name in ids]

    def withdrawn(self, partition: int, ids: Collection[str]) -> Collection[str]:
        return self._withdrawn.intersection(ids)

    def items_using(self, partition: int, ids: Collection[str]) -> Iterable[str]:
        return sorted(item for name in ids for item in self._uses.get(name, ()))

    def statistics(self, annotators: Sequence[str]) -> Statistics:
        return self._sums.statistics(annotators)

    def item_states(self) -> list[dict[str, Any]]:
        return [item.state(name) for name, item in sorted(self.stored.items()) if item.exists]

    def annotator_states(self, annotators: Iterable[str]) -> list[dict[str, Any]]:
        names = sorted(name for name in annotators if self.answer_counts[name])
        qualities, checked = self.model.rate(names, self.statistics(names))
        scores = zip(qualities.tolist(), checked.tolist(), strict=True)
        return [
            annotator_row(name, *score, self.answer_counts[name], self.review_of(name)[0])
            for name, score in zip(names, scores, strict=True)
        ]

    def review_of(self, annotator: str) -> tuple[Review, Confusion]:
        return self.reviews.get(annotator) or (Review(), {})

    def apply(self, edits: Edits) -> list[dict[str, Any]]:
        """Apply edits, refit the project if that is due, and return the changed item states."""
        announced: list[str] = []
        if not all(it is None or self.model.kind.covers(it) for it in distinct_in(edits.value)):
            values = (it for it in edits.value if it is not None)
            self._learn([*standing_values(self.stored), *values])
            announced += self._run_batch()
        announced += self._commit(apply_edits(self, edits))
        # An audit affects what settles from its first record on, so that record brings a resync.
        begins_audit = not self.calibration.audited and AUDITED in distinct_in(edits.familiarity)
        is_due = begins_audit or has_outgrown(self._annotations, self._annotations_at_resync)
        if self._auto_resync and is_due:
            announced += self._resync()
        return self._states(announced)

    def resync(self) -> list[dict[str, Any]]:
        return self._states(self._resync())

    def _states(self, names: Iterable[str]) -> list[dict[str, Any]]:
        return [self.stored[name].state(name) for name in dict.fromkeys(names)]

    def _resync(self) -> list[str]:
        self._learn(standing_values(self.stored))
        announced = self._run_batch()
        self.exact = True
        return announced

    def _learn(self, values: Iterable[Any]) -> None:
        model = self.declared.learn(values)
        if model.settings != self.model.settings:
            self._start_generation(model)

    def _start_generation(self, model: Model) -> None:
        self.model, self.exact = model, not self.stored
        self.generation += 1
        self._sums = ShareSum(self.generation, model.method.widths)

    def _run_batch(self) -> list[str]:
        self._annotations_at_resync = self._annotations
        part = ResyncPart([self.stored])
        fit = Fit.of(self.model, part)
        self.calibration, self.choice, self.overview = fit.calibration, fit.choice, fit.overview
        self.reviews = {name: fit.review_of(name, self.banned) for name in self.answer_counts}
        results = part.results(part.moved(self.epoch, self.generation))
        return self._commit(apply_results(self, {0: [results]}))

    def _commit(self, update: Update) -> list[str]:
        change = update.changes[0]
        self.stored.update(zip(change.ids, map(decode_item, change.records), strict=True))
        self._withdrawn.update(change.references.withdrawn)
        for annotation_id, item in change.references.uses:
            self._uses[annotation_id].add(item)
        self._sums.add(share := update.share)
        for annotator, more in zip(share.annotators, share.answers, strict=True):
            self.answer_counts[annotator] += more
        self._annotations += sum(share.answers)
        self.exact = self.exact and not update.approximate
        return update.announced
