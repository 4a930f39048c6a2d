"""Imports Faust with environment variables such as `FAUST_*` hidden, so they cannot affect it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["WorkerThread", "driver", "faust", "hidden_variables"]

_PREFIXES = ("FAUST_", "F_", "DJANGO_SETTINGS_MODULE", "DEVLOG", "NO_CYTHON", "TYPEXPR_DEBUG")


@contextmanager
def hidden_variables() -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in [*os.environ] if name.startswith(_PREFIXES)}
    try:
        yield
    finally:
        os.environ.update(hidden)


with hidden_variables():
    import faust
    import faust.app  # the package loads its modules only as they are used
    import faust.transport.drivers.aiokafka as driver
    from mode.threads import WorkerThread
