"""Keeping long-running work alive through failures."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from livetally.errors import LivetallyError
from livetally_stream.errors import NotFoundError
from livetally_stream.service import Service

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
_REPEAT_SECONDS = 30.0


class Failures:
    """Logs failures in place of raising them, without repeating itself twice a second."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[str, float]] = {}

    @contextmanager
    def logged(self, task: str, project: str | None = None) -> Iterator[None]:
        task = f"{task} of {project}" if project else task
        try:
            yield
        except Exception as error:
            now, (said, at) = time.monotonic(), self._last.get(task, ("", 0.0))
            if repr(error) != said or now - at > _REPEAT_SECONDS:
                self._last[task] = repr(error), now
                unexpected = not isinstance(error, LivetallyError)
                logger.error(
                    "%s: %s; retrying", task, error, exc_info=unexpected, extra={"project": project}
                )


def for_each_project(
    service: Service, stop: threading.Event, task: str, work: Callable[[str], None]
) -> None:
    """Keep `work` running for every project, present or future, each on its own thread."""
    failures = Failures()
    threads: dict[str, threading.Thread] = {}

    def persist(name: str) -> None:
        while not stop.is_set():
            with failures.logged(task, name):
                try:
                    work(name)
                except NotFoundError:  # it has been deleted
                    return
            stop.wait(RETRY_SECONDS)

    while not stop.is_set():
        service.health.beat(task)
        threads = {name: thread for name, thread in threads.items() if thread.is_alive()}
        with failures.logged(task):
            for name in {project.name for project in service.projects.refresh()} - threads.keys():
                threads[name] = threading.Thread(target=persist, args=[name], name=f"{task} {name}")
                threads[name].start()
        stop.wait(RETRY_SECONDS)
    for thread in threads.values():
        thread.join()
