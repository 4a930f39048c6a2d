"""Rankings as a grid of ranks, with a column for each option."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, positions, ratio, sum_by
from livetally.kinds.number.grid import Grid

MAX_OPTIONS = 1000  # in an answer; and on an item, which keeps those that are named most
_DECIMALS = 9  # scores that agree this far are tied


class Ranks:
    """An item's options are all that its answers name. Those an answer omits share last place."""

    def __init__(self, rankings: Sequence[Sequence[str]], counts: Ints) -> None:
        self.options: list[list[str]] = []
        rows = []
        for start, end in pairwise(offsets_of(counts).tolist()):
            named = Counter(chain.from_iterable(rankings[start:end]))
            options = sorted(sorted(named, key=lambda name: (-named[name], name))[:MAX_OPTIONS])
            self.options.append(options)
            kept = set(options)
            for ranking in rankings[start:end]:
                place_of = {name: at for at, name in enumerate(filter(kept.__contains__, ranking))}
                last = (len(place_of) + len(options) - 1) / 2
                rows.append([place_of.get(option, last) for option in options])
        self.grid = Grid.of(rows, counts)

    def spearman(self, scores: Floats) -> Floats:
        """Return each answer's rank correlation with the scores: per entry, lowest best."""
        grid = self.grid
        middle = (grid.row_widths[grid.row] - 1) / 2
        own, theirs = grid.entries - middle, _ranked(scores, grid.row_widths) - middle
        both, first, second = (
            sum_by(grid.row, product, len(grid.item))
            for product in (own * theirs, own * own, theirs * theirs)
        )
        return ratio(both, np.sqrt(first * second), (grid.row_widths == 1) * 1.0)

    def ordered(self, scores: Floats) -> tuple[list[list[str]], list[bool]]:
        """Sort each item's options by score, then by id. Also return whether scores tied."""
        rows = self.grid.by_item(scores.round(_DECIMALS))
        rankings = [
            [option for _, option in sorted(zip(row, options, strict=True))]
            for row, options in zip(rows, self.options, strict=True)
        ]
        return rankings, [len(set(row)) < len(row) for row in rows]


def _ranked(scores: Floats, lengths: Ints) -> Floats:
    """Rank the scores within each span. Tied scores share the mean of their ranks."""
    scores, place = scores.round(_DECIMALS), positions(lengths)
    order = np.lexsort((scores, owners(lengths)))
    tied = ((np.diff(scores[order], prepend=-1.0) != 0) | (place == 0)).cumsum() - 1
    ranks = np.empty_like(scores)
    ranks[order] = (np.bincount(tied, place) / np.bincount(tied))[tied]
    return ranks
