"""A sparse layout of rankings, whose cost depends only on the options that answers name."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, count, pairwise, repeat

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, positions, ratio, sum_by
from livetally.arrays.sorting import numbered
from livetally.kinds.sets import sizes_of, split_by

MAX_OPTIONS = 1000  # in an answer; and on an item, which keeps those that are named most
DECIMALS = 9  # scores that agree this far are tied


class Ranks:
    """Some items' rankings, as a sparse table of each answer's position for each option.

    An item's options are all those that its answers name, and the options that an answer omits
    share its last place. An answer is a *row*, and an option a *column*; both are numbered through
    all the items. An *entry* is one option named in one answer.
    """

    def __init__(self, rankings: Sequence[Sequence[str]], counts: Ints) -> None:
        rankings, columns, first = list(rankings), list[int](), 0
        self.options: list[list[str]] = []
        for start, end in pairwise(offsets_of(counts).tolist()):
            named = [*chain.from_iterable(rankings[start:end])]
            self.options.append(options := _options_among(named))
            columns += map(dict(zip(options, count(first))).get, named, repeat(-1))
            first += len(options)
        column = np.array(columns, np.intp)
        self.row, self.column = owners(sizes_of(rankings))[column >= 0], column[column >= 0]
        self.counts, self.widths = counts, sizes_of(self.options)
        self.item = owners(counts)  # per row, as the next three are
        self.lengths = np.bincount(self.row, minlength=len(rankings))
        self.row_widths = self.widths[self.item]
        self.last = (self.lengths + self.row_widths - 1) / 2  # where omitted options rank
        self.column_item, self.column_offsets = owners(self.widths), offsets_of(self.widths)
        self.ahead = self.last[self.row] - positions(self.lengths)  # its lead over `last`

    def means(self, weights: Floats) -> Floats:
        """Return each option's weighted mean position, less a constant for each item."""
        return -sum_by(self.column, self._pulls(weights), len(self.column_item))

    def spearman_with_others(self, weights: Floats) -> Floats:
        """Return each answer's Spearman correlation with the others' weighted mean ranking."""
        means = self.means(weights)
        # Taking an answer out moves all the options that it omits alike, which keeps their order.
        return self.spearman(means, means[self.column] + self._pulls(weights))

    def spearman(self, scores: Floats, of_entries: Floats | None = None) -> Floats:
        """Return each answer's Spearman correlation with the order of the options' `scores`.

        The lowest score is best. `of_entries`, if given, has a score for each option named in each
        answer, which replaces the shared score for that answer alone.
        """
        own = scores[self.column] if of_entries is None else of_entries
        levels, codes = np.unique(np.append(scores, own).round(DECIMALS), return_inverse=True)
        of_columns, new = codes[: len(scores)], codes[len(scores) :]
        step, entries = max(len(levels), 1), len(new)
        of_items = np.sort(self.column_item * step + of_columns)
        keys, sizes = np.unique(of_items, return_counts=True)
        ties = sum_by(keys // step, _cubed(sizes), len(self.widths))[self.item]

        # A row's scores are its item's, except that each entry moves from one level to another.
        moves = np.append(self.row * step + of_columns[self.column], self.row * step + new)
        move, example = numbered(moves)
        gained = sum_by(move, np.repeat([-1.0, 1.0], entries), len(example))
        row, level = np.divmod(moves[example], step)
        sought = self.item[row] * step + level
        start = of_items.searchsorted(sought)
        tied = of_items.searchsorted(sought, "right") - start
        below = start - self.column_offsets[self.item[row]] + gained.cumsum() - gained
        ranks = (below + (tied + gained - 1) / 2)[move[entries:]]
        ties += sum_by(row, _cubed(tied + gained) - _cubed(tied), len(self.item))
        return self.correlations(ranks, (_cubed(self.row_widths) - ties) / 12)

    def correlations(self, ranks: Floats, variations: Floats) -> Floats:
        """Return each answer's Spearman correlation with a reference ranking of its item.

        `ranks` has the reference's rank for each option that each answer names. `variations` has,
        for each answer, the sum of the reference ranks' squared distances from the middle rank.
        """
        middle = (self.row_widths[self.row] - 1) / 2
        both = sum_by(self.row, self.ahead * (middle - ranks), len(self.item))
        own = (_cubed(self.row_widths) - _cubed(self.row_widths - self.lengths)) / 12
        return ratio(both, np.sqrt(own * variations), (self.row_widths == 1) * 1.0)

    def ordered(self, scores: Floats) -> tuple[list[list[str]], list[bool]]:
        """Sort each item's options by score, then by id. Also return whether scores tied."""
        scores = scores.round(DECIMALS)
        order, item = np.lexsort((scores, self.column_item)), self.column_item
        options, scores = [*chain.from_iterable(self.options)], scores[order]
        is_tied = (scores[1:] == scores[:-1]) & (item[1:] == item[:-1])
        rankings = split_by(item, [options[at] for at in order.tolist()], len(self.widths))
        return rankings, (sum_by(item[1:], is_tied, len(self.widths)) > 0).tolist()

    def _pulls(self, weights: Floats) -> Floats:
        """For each option in each answer, return how far that answer lifts the option's mean rank.

        The lift is measured against the answer leaving the option out, which would tie it for last.
        """
        shares = weights / sum_by(self.item, weights, len(self.widths))[self.item]
        pulls: Floats = shares[self.row] * self.ahead
        return pulls


def places(*rankings: Sequence[str]) -> Floats:
    """Return a table of the position, from 0, that each ranking gives to each option.

    There is a row for each ranking, and a column for each option in order of id. The options that a
    ranking omits tie for its last positions, and get the mean of those.

    >>> places(["c"], ["b", "a", "c"]).tolist()
    [[1.5, 1.5, 0.0], [1.0, 0.0, 2.0]]
    """
    options, rows = dict.fromkeys(_options_among([*chain(*rankings)])), []
    for ranking in rankings:
        place_of = dict(zip(filter(options.__contains__, ranking), count()))
        last = (len(place_of) + len(options) - 1) / 2
        rows.append([place_of.get(option, last) for option in options])
    return np.array(rows, np.float64)


def _options_among(named: list[str]) -> list[str]:
    """Return the distinct options, sorted. Past `MAX_OPTIONS`, keep only the most often named."""
    options = sorted({*named})
    if len(options) <= MAX_OPTIONS:
        return options
    return sorted(sorted(options, key=Counter(named).__getitem__, reverse=True)[:MAX_OPTIONS])


def _cubed(sizes: Ints | Floats) -> Floats:
    """Return n³ − n, the term of Spearman's correlation that corrects for a tie of n options."""
    return (np.square(sizes, dtype=np.float64) - 1) * sizes
