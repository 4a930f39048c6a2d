"""All that knows a server. A server's library is imported only if it is used."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from livetally.mapreduce.parts import Executor, InProcess
from livetally_stream.config import Config
from livetally_stream.log.base import Log


def open_log(config: Config) -> Log:
    """Open the one durable record of everything that was said. Redis can be rebuilt from it."""
    if config.kafka:
        from livetally_stream.log.kafka.log import KafkaLog

        return KafkaLog(config)
    from livetally_stream.log.sqlite.log import SqliteLog

    return SqliteLog(config.log_file)


def open_executor(
    dask: str | None, check: Callable[[], object] = lambda: None
) -> AbstractContextManager[Executor]:
    """Open Dask at this address, or else this process. `check` may raise to end a wait for Dask."""
    if dask:
        from livetally_stream.runtime.dask import dask_executor

        return dask_executor(dask, check)
    return nullcontext(InProcess())
