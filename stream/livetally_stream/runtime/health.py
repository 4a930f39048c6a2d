"""Liveness and readiness. Servers are checked in the background, so a probe never waits."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection

from livetally.errors import LivetallyError
from livetally_stream.errors import UnavailableError
from livetally_stream.runtime.failures import Failures

logger = logging.getLogger(__name__)

CHECK_SECONDS = 0.5  # so that a revoked token is refused within a second
_DOWN_AFTER_SECONDS = 3.0  # a server that has not answered for this long counts as down
_RESTART_GRACE_SECONDS = 5.0  # longer than a role that cannot start takes to exit again
_STUCK_SECONDS = 300.0  # far longer than any timeout or micro-batch


class Health:
    def __init__(self) -> None:
        self._heartbeats: dict[str, float] = {}
        self._restarts: dict[str, float] = {}
        self._last_ok: dict[str, float | None] = {}  # by server; None after a failed check
        self._silent_since: dict[str, float] = {}

    def beat(self, loop: str, at: float | None = None) -> None:
        """Record a heartbeat of a long-running loop."""
        self._heartbeats[loop] = time.monotonic() if at is None else at

    def note_restart(self, role: str) -> None:
        self._restarts[role] = time.monotonic()

    def watch(self, server: str, check: Callable[[], object], stop: threading.Event) -> None:
        """Call `check` twice a second on a thread, to track whether a server is up, until `stop`.

        The server counts as up until a check says otherwise.
        """
        self._last_ok[server] = time.monotonic()

        def keep_checking() -> None:
            failures = Failures()
            while not stop.wait(CHECK_SECONDS):
                self.beat(f"the check of {server}")
                was_up, began = self._last_ok[server] is not None, time.monotonic()
                self._silent_since.setdefault(server, began)
                try:
                    check()
                except LivetallyError as error:
                    self._last_ok[server] = None
                    if time.monotonic() - began < _DOWN_AFTER_SECONDS:  # a refusal is an answer
                        del self._silent_since[server]
                    if not stop.is_set():
                        failures.log(error, f"{server} cannot be used")
                    continue
                del self._silent_since[server]
                self._last_ok[server] = time.monotonic()
                if not was_up:
                    failures = Failures()
                    logger.info("%s can be used again", server)

        threading.Thread(target=keep_checking, name=f"watch {server}", daemon=True).start()

    def servers(self) -> dict[str, bool]:
        """Return whether each watched server is up."""
        since = time.monotonic() - _DOWN_AFTER_SECONDS
        return {server: at is not None and at > since for server, at in self._last_ok.items()}

    def check_answers(self, server: str) -> None:
        """Raise if a watched server has gone silent, so that requests do not queue up for it."""
        silence = time.monotonic() - self._silent_since.get(server, math.inf)
        if silence > _DOWN_AFTER_SECONDS:
            raise UnavailableError(
                f"{server} has not answered for {_DOWN_AFTER_SECONDS:g} s or more"
            )

    def check_alive(self) -> dict[str, bool]:
        """Raise UnavailableError if one of this process's loops is stuck.

        An outage of Kafka or Redis does not count, since restarting this process cannot fix it.
        """
        since = time.monotonic() - _STUCK_SECONDS
        if stuck := [loop for loop, at in list(self._heartbeats.items()) if at < since]:
            raise UnavailableError(f"stuck: {', '.join(stuck)}")
        return {"healthy": True}

    def check_ready(self, optional: Collection[str] = ()) -> dict[str, bool]:
        """Raise if a loop is stuck, the worker or resync just restarted, or a server is down.

        The servers named in `optional` may be down.
        """
        self.check_alive()
        if down := [it for it, is_up in self.servers().items() if not is_up and it not in optional]:
            raise UnavailableError(f"cannot use {' or '.join(down)}; the service's log says why")
        since = time.monotonic() - _RESTART_GRACE_SECONDS
        if restarted := [role for role, at in list(self._restarts.items()) if at > since]:
            raise UnavailableError(f"restarting: {', '.join(restarted)}")
        return {"ready": True}
