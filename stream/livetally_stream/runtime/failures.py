"""Logs the failures of work that will be tried again."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from livetally.errors import LivetallyError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
_REPEAT_SECONDS = 30.0


class Failures:
    """Logs each task's error when it is new, and then twice a minute while it lasts."""

    def __init__(self, outcome: str = "retrying") -> None:
        self._outcome = outcome
        self._last: dict[str, tuple[str, float]] = {}

    @contextmanager
    def logged(self, task: str, project: str | None = None) -> Iterator[None]:
        """Log an exception in place of raising it."""
        try:
            yield
        except Exception as error:
            self.log(error, task, project)

    def log(self, error: BaseException | None, task: str, project: str | None = None) -> None:
        task = f"{task} of {project}" if project else task
        now, (said, at) = time.monotonic(), self._last.get(task, ("", 0.0))
        if repr(error) != said or now - at > _REPEAT_SECONDS:
            self._last[task] = repr(error), now
            trace = None if isinstance(error, LivetallyError) else error
            logger.error(
                "%s: %s; %s", task, error, self._outcome, exc_info=trace, extra={"project": project}
            )
