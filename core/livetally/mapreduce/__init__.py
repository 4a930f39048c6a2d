"""Map and reduce, for a batch whose items are split into parts.

A *program* is a generator that runs once for each part. At each `yield` it hands over its part's
value, and resumes with the result for all parts, as with MPI's allreduce. So every method, with its
flags and its calibration, is written once for one part or many, in this process or on Dask.

Every part must reach the same yields, so only reduced values may decide whether one is reached. All
of a worker's parts wait at once, so an array that is held across a yield costs memory in every one.

>>> def mean(numbers):
...     amount, count = yield total((sum(numbers), len(numbers)))
...     return amount / count
>>> from livetally.mapreduce.parts import Parts
>>> Parts.in_process([[1, 2], [], [6]]).reduce(mean)
[3.0, 3.0, 3.0]
"""

import operator
from collections.abc import Callable, Generator, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from livetally.arrays import Floats, Ints, renumbered

T = TypeVar("T")


class Reduction(NamedTuple):
    """An allreduce request: one data shard's value, and the function that combines all shards'."""

    function: Callable[[list[Any]], Sequence[Any]]
    value: Any


MapReduce: TypeAlias = Generator[Reduction, Any, T]


def total(value: Any) -> Reduction:
    """Return an allreduce request that sums `value` over all data shards; tuples elementwise."""
    return Reduction(_total, value)


def total_by(keys: Ints, rows: Floats) -> Reduction:
    """Return an allreduce request that sums, over all data shards, the rows that share a key.

    A shard's `keys` must be distinct, and it gets back the sums for those keys only.
    """
    return Reduction(_total_by, (keys, rows))


def gathered(values: Floats | list[Any]) -> Reduction:
    """Return an allreduce request that concatenates the arrays or lists of all data shards."""
    return Reduction(_gathered, values)


def together(*reductions: Reduction) -> Reduction:
    """Combine several allreduce requests into one, which gives a tuple of their results."""
    functions, values = zip(*reductions, strict=True)
    return Reduction(partial(_together, functions), values)


def alone(program: MapReduce[T]) -> T:
    """Run a map-reduce generator to its end on data that is not split, and return its result."""
    result = None
    try:
        while True:
            function, value = program.send(result)
            [result] = function([value])
    except StopIteration as end:
        returned: T = end.value
        return returned


def _total(values: list[Any]) -> list[Any]:
    add_up = partial(reduce, operator.add)
    if isinstance(values[0], tuple):
        return [tuple(map(add_up, zip(*values, strict=True)))] * len(values)
    return [add_up(values)] * len(values)


def _total_by(values: list[tuple[Ints, Floats]]) -> list[Floats]:
    keys, tables = zip(*values, strict=True)
    if len(tables) == 1:
        return [*tables]
    numbers, distinct = renumbered(np.concatenate(keys))
    places = np.split(numbers, np.cumsum([*map(len, keys)])[:-1])
    sums = np.zeros((len(distinct), *tables[0].shape[1:]))
    for own, table in zip(places, tables, strict=True):
        sums[own] += table
    return [sums[own] for own in places]


def _gathered(values: list[Any]) -> list[Any]:
    is_array = isinstance(values[0], np.ndarray)
    return [np.concatenate(values) if is_array else [*chain(*values)]] * len(values)


def _together(functions: Sequence[Callable[..., Any]], values: list[Any]) -> list[Any]:
    columns = zip(functions, zip(*values, strict=True), strict=True)
    return [*zip(*(function([*column]) for function, column in columns), strict=True)]
