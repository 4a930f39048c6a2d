"""Separate thread pools for each type of request, so that one type cannot starve another.

There are pools for intake, play, waiting requests, costly reads and metrics. The other routes use
FastAPI's own pool.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal, TypeAlias, TypeVar, get_args

from anyio import CapacityLimiter, from_thread, to_thread
from anyio.lowlevel import RunVar

from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.runtime.failures import Failures

T = TypeVar("T")
Pool: TypeAlias = Literal["intake", "play", "waiting", "reads", "metrics"]

_THREADS = 40  # in each pool, as many as FastAPI has for all other routes
_limiters: dict[str, RunVar[CapacityLimiter]] = {pool: RunVar(pool) for pool in get_args(Pool)}
_failures = Failures(outcome="answering 503")


async def run_reserved(
    pool: Pool,
    function: Callable[..., T],
    *arguments: object,
    abandon_on_cancel: bool = False,
) -> T:
    """Call a function on a thread of the named pool, and log any failure of Kafka or Redis."""
    if (limiter := _limiters[pool].get(None)) is None:
        _limiters[pool].set(limiter := CapacityLimiter(_THREADS))
    call = to_thread.run_sync(
        function, *arguments, abandon_on_cancel=abandon_on_cancel, limiter=limiter
    )
    return await logging_outage(pool, call)


async def logging_outage(pool: Pool, call: Awaitable[T]) -> T:
    """Await a call, and log any failure of Kafka or Redis before raising it again.

    The error becomes a 503 response, and would otherwise not be logged.
    """
    try:
        return await call
    except (StorageError, UnavailableError) as error:
        _failures.log(error, pool)
        raise


def check_wanted() -> None:
    """Raise if the request that this thread is working for has been cancelled.

    Long reads call it now and then. Outside a thread of `run_reserved`, it does nothing.
    """
    with suppress(RuntimeError):  # raised if this is not such a thread
        from_thread.check_cancelled()
