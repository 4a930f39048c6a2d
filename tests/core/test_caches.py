"""No cache keeps more than its bytes, whatever the size of what it is given."""

import gc
import random
import sys

from livetally.io.column_names import column_key
from livetally.io.readers.inference import ValueCounts
from livetally.kinds.text.words import split_words
from livetally.memo import Memo


def test_a_memo_computes_once_until_it_is_full():
    computed = []
    memo = Memo(lambda text: computed.append(text) or text.upper(), 10_000)
    assert (memo["a"], memo["a"], computed) == ("A", "A", ["a"])
    for number in range(100):
        assert memo[f"{number:x>1000}"] == f"{number:X>1000}"
        assert sum(map(sys.getsizeof, [*memo, *memo.values()])) <= 10_000


def test_long_answers_with_no_spaces_leave_few_objects_behind():
    rng, characters = random.Random(0), [*map(chr, range(0x4E00, 0x5600))]
    first = "".join(rng.choices(characters, k=2000))
    references, _, _ = sys.getrefcount(first), split_words(first), gc.collect()
    before = sys.getallocatedblocks()
    for _ in range(100):
        assert len(split_words("".join(rng.choices(characters, k=2000)))) == 2000
    assert sys.getallocatedblocks() - before < 50_000  # of 200,000 words
    assert sys.getrefcount(first) == references


def test_reading_a_file_keeps_none_of_its_huge_cells():
    cell = "x" * 2**22
    references = sys.getrefcount(cell)
    assert (column_key(cell), ValueCounts([cell]).guess().kind) == (cell, "categorical")
    assert sys.getrefcount(cell) == references
