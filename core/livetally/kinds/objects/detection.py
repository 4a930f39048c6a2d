"""`detection`: learns how often each annotator misses an object, and how often they invent one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, fixed_point, sigmoid, sum_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.objects.column import Marks, Objects
from livetally.kinds.objects.voting import Existence, ObjectCoherence, marks_by_answer
from livetally.methods.base import Options, Step, on_other_items
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

# A decoy is anything that could be mistaken for an object.
_DECOYS = 2  # an item is assumed to have _DECOYS * (real objects + 1) decoys
_PRIOR = np.array([4.0, 5.0, 0.25, 10.0])  # a project's first counts, in the order of `_COUNTS`
_PRIOR_OBJECTS = 10  # that an annotator is taken to have seen, at the project's usual rates
_MOST_INVENTED = 0.9

# An answer contributes coherence's two numbers, and then these four: real objects marked and seen,
# and decoys marked and seen.
_COUNTS = slice(2, 6)


@dataclass(slots=True)
class _DetectionStep(Step[float]):
    chances: Floats | None = None  # per object: that it is real


class Detection(ObjectCoherence):
    """Decides which marked objects are real, by Dawid and Skene's model applied to each object.

    A *decoy* is anything that could be mistaken for an object. Annotator j marks a real object with
    probability r, and a decoy with probability f. An object's log odds of being real gain log(r /
    f) for each annotator who marked it, and log((1 − r) / (1 − f)) for each who did not. So a mark
    counts for most from someone who invents little, and silence from someone who misses little.

    Both rates come from the annotator's other items, smoothed with ten imagined objects at the
    project's usual rates. Decoys that nobody marks leave no trace, so an item is assumed to have
    two for each real object, and two more. Objects' positions and labels, and annotators'
    `quality`, come from the weighted vote of `ObjectCoherence`.
    """

    name = "detection"
    options_type: ClassVar[type[Options]] = Options
    widths = Widths(item=0, annotation=6, annotator=6, project=6)
    tolerance = 1e-4

    def update(
        self, block: Block[Marks], statistics: Statistics, old: Contributions
    ) -> Step[float]:
        step = super().update(block, statistics, old)
        objects, own = block.values.matched(step.belief), on_other_items(block, statistics, old)
        chances = _chances(objects, own[:, _COUNTS].clip(0), statistics.project[_COUNTS] + _PRIOR)
        found, real, invented = marks_by_answer(block, step.belief, chances)
        counts = fixed_point(np.column_stack([found, real, invented, _DECOYS * (real + 1)]))
        rows = np.hstack(
            [step.contributions.annotations, counts * block.checkable[block.item, None]]
        )
        return _DetectionStep(
            step.belief, Contributions(old.items, rows), step.weights, None, chances
        )

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        """Convert annotators' qualities, given in advance, to counts of objects found and invented.

        A quality counts as some number of imagined answers, each on an item with one real object.
        """
        rows, (right, worth) = (
            super().starting_rows(starting, project),
            (starting.right, starting.worth),
        )
        rows[:, _COUNTS] = np.column_stack(
            [
                right,
                worth,
                2 * _DECOYS * (worth - right) ** 2 / np.maximum(worth, 1e-9),
                2 * _DECOYS * worth,
            ]
        )
        return rows

    def existence(self, objects: Objects, step: Step[float]) -> Existence:
        assert isinstance(step, _DetectionStep)
        assert step.chances is not None
        lead = step.chances - 0.5
        return Existence(lead >= -TIE_MARGIN, np.abs(lead) <= TIE_MARGIN, step.chances)


def _chances(objects: Objects, own: Floats, usual: Floats) -> Floats:
    """Return each object's probability of being real, from who marked it and who did not.

    `own` has a row for each answer, with its annotator's counts of real objects marked, real
    objects seen, decoys marked and decoys seen. A decoy is anything that could be mistaken for an
    object. `usual` has the same counts for the project.
    """
    rates = (own[:, ::2] + _PRIOR_OBJECTS * usual[::2] / usual[1::2]) / (
        own[:, 1::2] + _PRIOR_OBJECTS
    )
    finds, invents = rates[:, 0].clip(1e-6, 1 - 1e-6), rates[:, 1].clip(1e-6, _MOST_INVENTED)
    if_marked, if_not = np.log(finds / invents), np.log((1 - finds) / (1 - invents))
    of_none = sum_by(objects.item, if_not, len(objects.counts))[objects.object_item]
    of_marks = sum_by(objects.grid.item, (if_marked - if_not)[objects.answer], len(of_none))
    chances = sigmoid(np.log(usual[1] / usual[3]) + of_none + of_marks)
    # With no second answer to go by, the one answer stands.
    return np.where(
        objects.counts[objects.object_item] > 1, chances, chances.clip(0.5 + 2 * TIE_MARGIN)
    )
