"""Finds annotators who give the same answer whatever the item."""

import zlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from livetally.annotators.guessing import FEWEST_ANSWERS
from livetally.arrays import Ints
from livetally.errors import quoted
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.mapreduce import MapReduce, gathered
from livetally.methods.block import Block

CONSTANT_SHARE = 0.9
FEWEST_MISSES = 5  # items on which a constant answer was not the estimate


def find_constant(
    kind: Kind[Any], block: Block[Any], estimates: Sequence[Any]
) -> MapReduce[dict[int, str]]:
    """Find the annotators who nearly always give one value, even against the estimate.

    Returns the reason for each, by annotator's row.
    """
    keys, key_of_estimate, bits = _keys(kind, block, estimates)
    favourite = (yield from _majority_keys(block, keys, bits))[block.annotator]
    is_favourite, elsewhere = keys == favourite, key_of_estimate[block.item] != favourite
    answers, given, chances, misses = yield from block.sums_by_annotator(
        np.ones(len(keys)), is_favourite, elsewhere, is_favourite & elsewhere
    )
    is_constant = (answers >= FEWEST_ANSWERS) & (given >= CONSTANT_SHARE * answers)
    is_constant &= misses >= np.maximum(CONSTANT_SHARE * chances, FEWEST_MISSES)
    # An annotator's answers in this part may all be their few other ones.
    rows = np.flatnonzero(is_constant[block.annotator] & is_favourite)
    example_of = dict(zip(block.annotator[rows].tolist(), rows.tolist(), strict=True))
    ids = block.shared.keys
    own = [(ids[who], kind.certain(block.packed[row]).estimate) for who, row in example_of.items()]
    values = dict((yield gathered(own)))

    def reason(who: int) -> str:
        return f"{given[who]:,.0f} of {answers[who]:,.0f} answers are {quoted(values[ids[who]])}"

    return {who: reason(who) for who in np.flatnonzero(is_constant).tolist()}


def _keys(kind: Kind[Any], block: Block[Any], estimates: Sequence[Any]) -> tuple[Ints, Ints, int]:
    """Return integer keys for the answers and for the estimates, and the keys' width in bits.

    Equal values get equal keys, even in different subsets of the batch's items.
    """
    if isinstance(kind, Categorical):
        bits = (kind.class_count - 1).bit_length()
        return block.values, kind.column(estimates, block.counts), bits
    given, found = (
        np.fromiter(map(zlib.crc32, map(msgspec.msgpack.encode, values)), np.intp)
        for values in (block.packed, estimates)
    )
    return given, found, 32


def _majority_keys(block: Block[Any], keys: Ints, bits: int) -> MapReduce[Ints]:
    """Return, for each annotator, the key that over half their answers have; arbitrary if none.

    Each bit of the key is found by a majority vote, so that a batch that is split among workers
    need only exchange sums.
    """
    majority = np.zeros(block.annotator_count, np.intp)
    for bit in range(bits):
        [lead] = yield from block.sums_by_annotator((keys >> bit & 1) - 0.5)
        majority[lead > 0] |= 1 << bit
    return majority
