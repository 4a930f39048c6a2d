"""A pool of threads for each sort of request, so that no sort can use up another's."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeAlias, TypeVar, get_args

from anyio import CapacityLimiter, from_thread, to_thread
from anyio.lowlevel import RunVar

from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.runtime.failures import Failures

T = TypeVar("T")
Task: TypeAlias = Literal["intake", "play", "waiting", "reads", "metrics"]

_THREADS = 40  # for each task, as many as FastAPI has for all other routes
_limiters: dict[str, RunVar[CapacityLimiter]] = {task: RunVar(task) for task in get_args(Task)}
_failures = Failures(outcome="answering 503")


async def run_reserved(
    task: Task,
    function: Callable[..., T],
    *arguments: object,
    abandon_on_cancel: bool = False,
) -> T:
    """Call a function on one of the task's own threads, and log it if a server fails."""
    if (limiter := _limiters[task].get(None)) is None:
        _limiters[task].set(limiter := CapacityLimiter(_THREADS))
    try:
        return await to_thread.run_sync(
            function, *arguments, abandon_on_cancel=abandon_on_cancel, limiter=limiter
        )
    except (StorageError, UnavailableError) as error:
        _failures.log(error, task)
        raise


def check_wanted() -> None:
    """Raise, on a thread of `run_reserved`, if the call that started it has been cancelled."""
    with suppress(RuntimeError):  # raised if this is not such a thread
        from_thread.check_cancelled()
