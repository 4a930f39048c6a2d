"""Runs a batch on Dask. Each Dask worker keeps its parts of the data in an actor between rounds.

Dask never recomputes a lost part. If a worker or the scheduler is lost, the whole batch fails and
must start again.
"""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import distributed

from livetally.errors import LivetallyError
from livetally.mapreduce.parts import Calls, Holder, Parts, run_calls
from livetally_stream.errors import StorageError, UnavailableError

_CONNECT_SECONDS = 10  # for the scheduler, and then for its first worker
_CHECK_SECONDS = 0.5


@contextmanager
def dask_executor(address: str, check: Callable[[], object]) -> Iterator["DaskExecutor"]:
    """Connect to a Dask scheduler, and yield an executor. Leaving frees the batch's data there."""
    with _translated(address):
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    with client:
        yield DaskExecutor(client, address, check)


class DaskExecutor:
    """Runs a batch on the Dask workers that exist when the executor is created.

    `check` is called while waiting for results, and may raise to stop the wait.
    """

    def __init__(self, client: Any, address: str, check: Callable[[], object]) -> None:
        self._client, self._address, self._check = client, address, check
        with _translated(address):
            with suppress(TimeoutError):
                client.wait_for_workers(1, _CONNECT_SECONDS)
            self._workers = sorted(client.nthreads())
        if not self._workers:
            raise UnavailableError(f"Dask at {address} has no workers")
        self.worker_count = len(self._workers)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with _translated(self._address):
            return self._client.submit(function, *arguments, pure=False)

    def results(self, submitted: Sequence[Any]) -> list[Any]:
        with _translated(self._address):
            return [*map(self._result, submitted)]

    def load(self, function: Callable[..., object], each: Iterable[Sequence[Any]]) -> Parts:
        arguments = [*each]
        owners = [self._workers[number % self.worker_count] for number in range(len(arguments))]
        shares = _by_worker(owners, dict(enumerate(arguments)))
        start = partial(self._client.submit, _Holders, version("livetally"), function, actor=True)
        with _translated(self._address):
            futures = [start(own, workers=[worker], pure=False) for worker, own in shares.items()]
            actors = dict(zip(shares, map(self._result, futures), strict=True))
        return Parts(len(owners), partial(self._run, actors, owners, futures))

    def _run(
        self, actors: Mapping[str, Any], owners: Sequence[str], futures: object, calls: Calls
    ) -> dict[int, Any]:
        """Send one round of calls to the workers' actors, and return the replies by part number.

        `futures` is unused. It is passed only so that Dask keeps the actors alive.
        """
        with _translated(self._address), self._client.as_current():
            shares = _by_worker(owners, calls).items()
            sent = [actors[worker].run(pickle.dumps(own)) for worker, own in shares]
            replies = [pickle.loads(self._result(future)) for future in sent]
        return {number: reply for own in replies for number, reply in own.items()}

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(_CHECK_SECONDS)
            except TimeoutError:
                if future.done():  # it has only just finished, or this is its own error
                    return future.result()
            self._check()
            if lost := {*self._workers} - self._client.nthreads().keys():
                raise UnavailableError(f"Dask lost its worker {min(lost)}")


class _Holders:
    """The Dask actor that holds one worker's parts of a batch in memory."""

    def __init__(
        self, release: str, function: Callable[..., object], each: Mapping[int, Sequence[Any]]
    ) -> None:
        if (own := version("livetally")) != release:
            raise StorageError(f"a Dask worker has livetally {own}, but this is {release}")
        self._holders = {number: Holder(function(*it)) for number, it in each.items()}

    def run(self, calls: bytes) -> bytes:
        """Run pickled calls on this worker's parts, and return the pickled replies.

        Dask's own serialisation would turn their tuples into lists.
        """
        return pickle.dumps(run_calls(self._holders, pickle.loads(calls)))


def _by_worker(owners: Sequence[str], of_parts: Mapping[int, Any]) -> dict[str, dict[int, Any]]:
    shares: dict[str, dict[int, Any]] = defaultdict(dict)
    for number, value in of_parts.items():
        shares[owners[number]][number] = value
    return shares


@contextmanager
def _translated(address: str) -> Iterator[None]:
    """Turn Dask's errors, which have no common root, into UnavailableError."""
    try:
        yield
    except LivetallyError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UnavailableError(f"Dask at {address} failed: {cause}") from error
