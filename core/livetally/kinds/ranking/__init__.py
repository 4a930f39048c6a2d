"""The `ranking` kind: each answer puts some options in order, best first."""

import math
from collections import Counter
from collections.abc import Sequence

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.kinds.base import Kind
from livetally.kinds.ranking.ranks import MAX_OPTIONS, Ranks, places
from livetally.kinds.values import parse_list
from livetally.records.fields import parse_id

MAX_CHARACTERS = 100_000  # so that any ranking fits in a Kafka message


class Ranking(Kind[Ranks]):
    """The kind whose answer is a list of option ids, best first."""

    name = "ranking"
    sort_order = 90

    def parse(self, raw: object) -> list[str]:
        listed = parse_list(raw, 'a list of option ids, such as ["b", "a"]', MAX_OPTIONS)
        options = [parse_id(option, "an option") for option in listed]
        if not options:
            raise InputError("a ranking needs at least one option")
        if len(set(options)) < len(options):
            [(repeated, _)] = Counter(options).most_common(1)
            raise InputError(f"the option {quoted(repeated)} is ranked more than once")
        if sum(map(len, options)) > MAX_CHARACTERS:
            raise InputError(f"a ranking's ids may have {MAX_CHARACTERS:,} characters in all")
        return options

    def column(self, values: Sequence[list[str]], counts: Ints) -> Ranks:
        return Ranks(values, counts)

    def similarity(self, first: list[str], second: list[str]) -> float:
        """Return Spearman's correlation, clipped at 0: Bernaschina (2014), eq. 3.37."""
        return max(spearman(first, second), 0.0)


def spearman(first: list[str], second: list[str]) -> float:
    """Return Spearman's correlation of two rankings. Omitted options share last place."""
    table = places(first, second)
    table -= (table.shape[1] - 1) / 2
    (ours, both), (_, theirs) = (table @ table.T).tolist()
    return float(both / math.sqrt(ours * theirs) if ours and theirs else table.shape[1] == 1)


KIND = Ranking
