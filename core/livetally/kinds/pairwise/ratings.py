"""Competitors' Bradley-Terry scores, the effects of screen side and style, and their prior."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.kinds.pairwise import Comparisons
from livetally.kinds.pairwise.bradley_terry import FIXED
from livetally.mapreduce import MapReduce, Reduction, total
from livetally.methods.block import Block
from livetally.records.comparisons import MOST_STYLES
from livetally.records.pairs import PairIds

UNRATED = (0.0, 1.0)  # the prior's score and spread
SIDE = ""  # the name of the effect of being on the left, which no style can have

_SIDE_PRECISION, _STYLE_PRECISION = 25.0, 0.25
_ONE_SIDED = 0.98  # of wins: past this, the sides only list the winner and the loser


def pairs_of(block: Block[Comparisons]) -> PairIds:
    return block.kept(PairIds, lambda: PairIds.of(block.ids))


class Ratings(NamedTuple):
    """Competitors' scores, and the effects of screen side and of style, such as a reply's length.

    An instance belongs to one batch of comparisons, and holds the indices of each comparison's two
    competitors. It has a score for every competitor in that batch, and maybe for others.
    """

    names: Sequence[str]
    effects: Sequence[str]  # SIDE, and then any styles
    parameters: Floats  # the scores, and then the effects
    spreads: Floats  # each parameter's standard error, if the others were known
    first: Ints  # per answer, as the next two are: that competitor's index in `names`
    second: Ints
    traits: Floats  # with a column for each effect

    @classmethod
    def of(
        cls,
        block: Block[Comparisons],
        scores: Mapping[str, tuple[float, float]],
        effects: Mapping[str, float],
    ) -> "Ratings":
        """Build ratings for these comparisons from each competitor's (score, standard deviation).

        `effects` has the log odds that the screen side and each measure of style add, which are
        taken as exact.
        """
        pairs, values, effects = pairs_of(block), block.values, {SIDE: 0.0, **effects}
        place_of = dict(zip(scores, range(len(scores)), strict=True))
        places = np.array([place_of.get(name, 0) for name in pairs.names], np.intp)
        known = {SIDE: values.side, **values.styles}
        traits = np.zeros((len(block.item), len(effects)))
        for column, name in enumerate(effects):
            traits[:, column] = known.get(name, 0)
        means, spreads = np.array(
            [*scores.values(), *((it, 0) for it in effects.values())], float
        ).T
        first, second = (places[it][block.item] for it in (pairs.first, pairs.second))
        return cls([*scores], [*effects], means, spreads, first, second, traits)

    @property
    def margins(self) -> Floats:
        return self.parameters[self.first] - self.parameters[self.second]

    @property
    def offsets(self) -> Floats:
        """The log odds that screen side and style (such as reply length) add to each comparison."""
        offsets: Floats = self.traits.dot(self.parameters[len(self.names) :])
        return offsets


def prior_of(block: Block[Comparisons], *, with_style: bool) -> MapReduce[tuple[Ratings, Floats]]:
    """Return the normal prior on all the project's competitors' scores, as (means, precisions).

    It also covers the effects of screen side and, if `with_style`, of style. The means are given as
    `Ratings`.
    """
    own = pairs_of(block).competitors()
    names, known = yield Reduction(_competitors, (own, block.unanswered_gold))
    used = {name: np.count_nonzero(it) for name, it in block.values.styles.items() if with_style}
    uses = +(yield total(Counter(used)))
    styles = sorted(sorted(uses, key=lambda it: (-uses[it], it))[:MOST_STYLES])
    scores = {it: (known[it], 0.0) if it in known else UNRATED for it in names}
    of_side = _SIDE_PRECISION if (yield from has_sides(block)) else FIXED
    of_scores = (FIXED if name in known else 1.0 for name in names)
    precisions = np.array([*of_scores, of_side, *[_STYLE_PRECISION] * len(styles)])
    return Ratings.of(block, scores, dict.fromkeys(styles, 0.0)), precisions


def has_sides(block: Block[Comparisons]) -> MapReduce[bool]:
    """Return whether left and right are real positions, so that a side bias can be fitted.

    If one side has 98% of the wins, the data is taken to list winners and losers instead.
    """
    leads = (block.values.won - 0.5) * block.values.side
    lefts, rights = yield total((np.count_nonzero(leads > 0), np.count_nonzero(leads < 0)))
    return bool(max(lefts, rights) < _ONE_SIDED * (lefts + rights))


def _competitors(
    parts: list[tuple[set[str], dict[str, object]]],
) -> list[tuple[list[str], dict[str, float]]]:
    known = {name: it for _, gold in parts for name, it in gold.items() if isinstance(it, float)}
    return [(sorted({*known}.union(*(names for names, _ in parts))), known)] * len(parts)
