"""Lines up the words of an item's answers, by aligning each with the most central one."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import TypeAlias

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Floats, Ints, offsets_of, owners, spans
from livetally.arrays.dictionary import take
from livetally.arrays.sorting import numbered
from livetally.kinds.sets import AnswerSets, ranks, sizes_of
from livetally.kinds.text.words import split_words

_Keys: TypeAlias = tuple[str, ...]

_MOST_CANDIDATES = 8  # for the central answer and for a slot's word, which keeps the cost linear
_SLOTS_A_WORD = 2**15  # words inserted before a central word, then that word itself


class Alignment(AnswerSets):
    """Text answers aligned word by word, for a vote at each position.

    A *slot* is one position in an item's aligned texts. An *element*, which answers vote for, is
    one word in one slot.
    """

    def __init__(self, texts: Sequence[str], counts: Ints) -> None:
        self.texts = list(texts)
        # Each distinct text is split once, into its words' keys and their typed forms.
        split = {text: (*zip(*split_words(text), strict=True),) for text in {*self.texts}}
        keys: list[_Keys] = [split[text][0] for text in self.texts]
        self.typed: list[str] = [*chain.from_iterable(split[text][1] for text in self.texts)]
        slots = list[int]()
        for start, end in pairwise(offsets_of(counts).tolist()):
            repeats = Counter(keys[start:end])
            centre = _most_central(repeats)
            aligned = {own: _slots(centre, own) for own in repeats}
            slots += chain.from_iterable(map(aligned.__getitem__, keys[start:end]))
        places = np.array(slots, np.intp)
        self._keys: list[str] = [*chain.from_iterable(keys)]
        super().__init__(counts, sizes_of(keys), places, ranks(self._keys))
        self.slot, _ = numbered(self.element_item, places[self.example])  # per element

    @cached_property
    def near_misses(self) -> tuple[Ints, Ints, Floats]:
        """Pairs of words that compete for one position in aligned texts, and their similarity.

        The first two arrays have the words' indices. The third says how alike their spellings are,
        from 0 to 1.
        """
        from rapidfuzz.distance import Indel
        from rapidfuzz.process import cpdist

        order = np.lexsort((-np.bincount(self.element), self.slot))
        sizes = np.bincount(self.slot)
        rivals = np.minimum(sizes, _MOST_CANDIDATES)[self.slot]
        ours, theirs = order[spans(offsets_of(sizes)[self.slot], rivals)], owners(rivals)
        ours, theirs = ours[ours != theirs], theirs[ours != theirs]
        words = (take(self._keys, self.example[side]) for side in (ours, theirs))
        return ours, theirs, cpdist(*words, scorer=Indel.normalized_similarity, dtype=np.float64)


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    from rapidfuzz.distance import Levenshtein  # only text pays for the import

    return Levenshtein.distance(first, second)


def _most_central(repeats: Counter[_Keys]) -> _Keys:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    distinct = sorted(repeats, key=lambda keys: (-repeats[keys], keys))
    if 2 * repeats[distinct[0]] >= repeats.total():
        return distinct[0]
    candidates = distinct
    if len(distinct) > _MOST_CANDIDATES:
        usual = np.median([*map(len, repeats.elements())])
        candidates = sorted(distinct, key=lambda keys: (-repeats[keys], abs(len(keys) - usual)))
    distances = cdist(candidates[:_MOST_CANDIDATES], distinct, scorer=Levenshtein.distance)
    return candidates[int((distances @ np.array([repeats[keys] for keys in distinct])).argmin())]


def _slots(centre: _Keys, keys: _Keys) -> list[int]:
    from rapidfuzz.distance import Levenshtein

    slots = list[int]()
    for edit, start, end, own_start, own_end in Levenshtein.opcodes(centre, keys).as_list():
        first = start * _SLOTS_A_WORD
        if edit == "insert":
            slots += range(first, first + own_end - own_start)
        elif edit != "delete":
            slots += range(first + _SLOTS_A_WORD - 1, end * _SLOTS_A_WORD, _SLOTS_A_WORD)
    return slots
