"""How `serve` notices that one of its children hangs: each sends heartbeats down a pipe."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from livetally_stream.errors import UnavailableError

BEAT_SECONDS = 0.5
PIPE_VARIABLE = "LIVETALLY_HEARTBEAT_FD"


class Watchdog:
    """Tells when a child process has failed its checks for `seconds` in a row.

    It counts checks, and not elapsed time, so that suspending the whole machine is not taken for a
    hang.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._missed = seconds, 0

    def has_expired(self, is_alive: bool) -> bool:
        """Record one check, and return whether the child now counts as hung.

        Call it every BEAT_SECONDS.
        """
        self._missed = 0 if is_alive else self._missed + 1
        return self._missed * BEAT_SECONDS >= self._seconds


def send_heartbeats(check_alive: Callable[[], object]) -> None:
    """If `serve` started this process, send it heartbeats for as long as `check_alive` passes."""

    def beat(pipe: int) -> None:
        with suppress(BrokenPipeError):
            while True:
                with suppress(UnavailableError):
                    check_alive()
                    os.write(pipe, b".")
                time.sleep(BEAT_SECONDS)

    if number := os.environ.pop(PIPE_VARIABLE, ""):
        threading.Thread(target=beat, args=[int(number)], name="heartbeat", daemon=True).start()
