"""Holds the subsets (*parts*) of a batch's items, here or on Dask, and runs map-reduce on them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, islice, starmap
from operator import methodcaller
from typing import Any, Protocol, Self, TypeAlias, TypeVar

from livetally.mapreduce import MapReduce, Reduction

T = TypeVar("T")

_VALUES_AT_ONCE = 5000


class Holder:
    """Holds one subset of a batch's items, and the map-reduce generator that is paused on it."""

    def __init__(self, part: object) -> None:
        self._part = part
        self._streams: dict[int, Iterator[Any]] = {}

    def call(self, function: Callable[..., T], arguments: Sequence[Any]) -> T:
        return function(self._part, *arguments)

    def start(self, program: Callable[..., MapReduce[Any]], arguments: Sequence[Any]) -> Any:
        self._running = self.call(program, arguments)
        return self.resume(None)

    def resume(self, result: object) -> Any:
        """Send `result` to the paused generator. Returns its next allreduce request or result."""
        try:
            return self._running.send(result)
        except StopIteration as end:
            return end.value

    def take(self, stream: int, function: Callable[..., Iterator[T]]) -> list[T]:
        """Return the next chunk of values from the iterator `function(part)`, on the held data.

        The iterator is kept between calls, under the number `stream`.
        """
        if stream not in self._streams:
            self._streams[stream] = function(self._part)
        return [*islice(self._streams[stream], _VALUES_AT_ONCE)]


Calls: TypeAlias = Mapping[int, Callable[[Holder], Any]]
"""What to do with the holders of some parts, by their numbers."""


def run_calls(holders: Mapping[int, Holder], calls: Calls) -> dict[int, Any]:
    return {number: call(holders[number]) for number, call in calls.items()}


class Parts:
    """The subsets (*parts*) of a batch's items, here or on a cluster, and ways to run code on each.

    Functions, arguments and results must be picklable.
    """

    def __init__(self, size: int, run: Callable[[Calls], Mapping[int, Any]]) -> None:
        self.numbers, self._run = range(size), run
        self._stream_numbers = count()

    @classmethod
    def in_process(cls, parts: Iterable[object]) -> Self:
        holders = dict(enumerate(map(Holder, parts)))
        return cls(len(holders), partial(run_calls, holders))

    def map(self, function: Callable[..., T], *arguments: Any) -> list[T]:
        """Call `function(part, *arguments)` on each subset of the batch, and return the results."""
        return [*self.call(function, dict.fromkeys(self.numbers, arguments)).values()]

    def call(self, function: Callable[..., T], each: Mapping[int, Sequence[Any]]) -> dict[int, T]:
        """Call a function on some data shards. `each` maps a shard's number to its arguments."""
        results = self._run({at: methodcaller("call", function, it) for at, it in each.items()})
        return {number: results[number] for number in each}

    def streams(self, function: Callable[[Any], Iterator[T]]) -> list[Iterator[T]]:
        """Return a lazy iterator for each data shard, over what `function(shard)` yields."""
        take = methodcaller("take", next(self._stream_numbers), function)

        def stream(number: int) -> Iterator[T]:
            while values := self._run({number: take})[number]:
                yield from values

        return [*map(stream, self.numbers)]

    def reduce(self, program: Callable[..., MapReduce[T]], *arguments: Any) -> list[T]:
        """Run a map-reduce generator on every data shard, in lockstep, and return their results."""
        calls = [methodcaller("start", program, arguments)] * len(self.numbers)
        while True:
            replies = self._run(dict(enumerate(calls)))
            del calls  # a round's tables are large, so only one is held at a time
            replied = [replies[number] for number in self.numbers]
            if not any(isinstance(reply, Reduction) for reply in replied):
                return replied
            results = replied[0].function([reply.value for reply in replied])
            calls = [methodcaller("resume", result) for result in results]
            del replies, replied, results


class Executor(Protocol):
    """Runs a batch's tasks and holds its subsets of items: in this process, or on Dask."""

    worker_count: int

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Start a call, and return a future that later calls can take as an argument."""

    def results(self, submitted: Sequence[Any]) -> list[Any]:
        """Wait for these calls, and fetch their results."""

    def load(self, function: Callable[..., object], each: Iterable[Sequence[Any]]) -> Parts:
        """Build the subsets (parts) of a batch's items, calling `function` once for each.

        `each` has the arguments of each call. On a cluster, each call runs on the worker that will
        hold that part.
        """


class InProcess:
    worker_count = 1

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def results(self, submitted: Sequence[Any]) -> list[Any]:
        return [*submitted]

    def load(self, function: Callable[..., object], each: Iterable[Sequence[Any]]) -> Parts:
        return Parts.in_process(starmap(function, each))
