"""Collusion detection: rings of annotators who give the same wrong labels.

Each annotator has a probability of being in a ring. Items' true labels are estimated from the
annotators who are probably not in one. An annotator who repeats the wrong labels of likely members
then becomes a likelier member. These two steps alternate. No pair of annotators is ever listed, so
the cost is proportional to the number of answers.
"""

from typing import NamedTuple

import numpy as np

from livetally.annotators.guessing import FEWEST_ANSWERS, of_all_known, over_checkable
from livetally.arrays import Floats, Ints, ratio, renumbered, sigmoid, sum_by
from livetally.kinds.categorical.posteriors import Cells, Posteriors
from livetally.mapreduce import MapReduce, total, total_by
from livetally.methods.block import Block

USUAL_SHARE = 0.05  # of annotators who are members, before any evidence
LOYALTY = 0.8  # how often a member repeats another's wrong label
FEWEST_SHARED = 4
LEAST_EXCESS = 1.5  # over chance; experts in a misled crowd share labels that many others give too
EVIDENCE = 5.0  # as a log likelihood ratio, for a flag
_MOST_ROUNDS = 12
_PRIOR_ANSWERS = 1.0


class Sharing(NamedTuple):
    """For each annotator, how often they gave the same wrong label as other suspected colluders."""

    evidence: Floats
    items: Floats
    shared: Floats  # those on which they gave the same label
    by_chance: Floats


def find_rings(
    block: Block[Ints], counts: Floats, winners: Ints, weights: Floats, prevalence: Floats
) -> MapReduce[dict[int, str]]:
    """Find the annotators who collude, and return the reason for each, by annotator's row.

    `weights` are the annotators' log odds of being right. A ring that outnumbers the honest
    annotators on its items wins the vote, and so seems to be right. To catch such rings, a second
    search starts by suspecting the annotators who most often outvote others.
    """
    sides = block.values == winners[block.item]
    dissent = 1 - sum_by(block.item, sides, block.item_count) / block.counts
    [outvoted] = yield from over_checkable(block, sides * dissent[block.item])
    shares = ratio(outvoted, counts, 0.0)
    best = np.quantile((yield from of_all_known(block, counts, shares)), 1 - USUAL_SHARE)
    is_best = (shares >= best) & (counts >= FEWEST_ANSWERS)
    search, reasons = _Search(block, weights, prevalence), {}
    habits = yield from search.habits()
    for start in (
        np.full(len(counts), USUAL_SHARE),
        np.where(is_best, 1 - USUAL_SHARE, USUAL_SHARE),
    ):
        evidence, items, shared, by_chance = yield from search.run(start, habits)
        is_clear = shared >= np.maximum(FEWEST_SHARED, LEAST_EXCESS * by_chance)
        for row in np.flatnonzero((evidence >= EVIDENCE) & is_clear).tolist():
            reasons[row] = (
                f"on {shared[row]:,.0f} of the {items[row]:,.0f} items where another suspect "
                f"was wrong, they gave the same label; chance gives {by_chance[row]:,.0f}"
            )
    return reasons


class _Search:
    def __init__(self, block: Block[Ints], weights: Floats, prevalence: Floats) -> None:
        self._block, self._weights, self._prevalence = block, weights, prevalence
        self._cells = Cells.of(block.item, block.values, len(prevalence))

    def habits(self) -> MapReduce[Floats]:
        """Return, for each answer, how often its annotator gives that label on any item.

        The result is never below the label's share in the whole project.
        """
        block, classes = self._block, len(self._prevalence)
        pair, pairs = renumbered(block.annotator * classes + block.values)
        keys = block.shared.keys[pairs // classes] * classes + pairs % classes
        times = yield total_by(keys, np.bincount(pair, minlength=len(pairs)).astype(float))
        [answers] = yield from block.sums_by_annotator(np.ones(len(pair)))
        shares: Floats = times[pair] / answers[block.annotator]
        return np.maximum(shares, self._prevalence[block.values])

    def run(self, membership: Floats, habits: Floats) -> MapReduce[Sharing]:
        prior = np.log(USUAL_SHARE / (1 - USUAL_SHARE))
        for _ in range(_MOST_ROUNDS):
            sharing = Sharing(*(yield from self._sharing(membership, habits)))
            previous, membership = membership, sigmoid(prior + sharing.evidence)
            if not (yield total(np.count_nonzero(np.abs(membership - previous) > USUAL_SHARE))):
                break
        return sharing

    def _sharing(self, membership: Floats, habits: Floats) -> MapReduce[Floats]:
        block, cells = self._block, self._cells
        inside = membership[block.annotator]
        outside = 1 - inside

        def of_others(amounts: Floats) -> tuple[Floats, Floats]:
            """For each answer, sum `amounts` over the other answers on the same item.

            Returns two sums: over those that give the same label, and over all of them.
            """
            by_cell = cells.sums(amounts)
            return by_cell[cells.of_answer] - amounts, cells.per_item(by_cell)[block.item] - amounts

        votes = cells.sums(self._weights[block.annotator] * outside)
        judged = Posteriors(cells, votes, self._prevalence)
        wrong = 1 - judged.given[cells.of_answer]
        if block.gold is not None:
            wrong[block.gold.rows] = block.gold.pairs[::2] != block.gold.pairs[1::2]
        alike, witnesses = of_others(outside)
        # A wrong label that non-members give too is no evidence of a ring.
        chance = np.maximum(
            habits, (alike + _PRIOR_ANSWERS * habits) / (witnesses + _PRIOR_ANSWERS)
        )
        # A member is taken to follow one of the other members who are present.
        is_witnessed = (witnesses >= 1) | block.is_gold[block.item]
        present = np.maximum(block.counts[block.item] - 1 - witnesses, 1)
        shared, met = (it.clip(0) / present for it in of_others(inside * wrong * is_witnessed))
        evidence = np.log1p(LOYALTY * (shared / chance - met))
        # Returned, not waited for: every part would hold all these arrays meanwhile.
        return block.sums_by_annotator(evidence, met, shared, met * chance)
