"""Chooses where a batch runs. Dask is imported only if it is used."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from livetally.mapreduce.parts import Executor, InProcess


def open_executor(
    dask: str | None, check: Callable[[], object] = lambda: None
) -> AbstractContextManager[Executor]:
    """Open an executor for a batch: on the Dask scheduler at `dask`, or else in this process.

    `check` is called while waiting for Dask, and may raise to stop the wait.
    """
    if dask:
        from livetally_stream.runtime.dask import dask_executor

        return dask_executor(dask, check)
    return nullcontext(InProcess())
