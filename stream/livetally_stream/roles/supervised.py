"""A worker or a resync that `serve` runs as a child, and replaces if it dies or hangs."""

import logging
import os
import sys
from dataclasses import asdict

from livetally_stream.config import Config
from livetally_stream.runtime.children import Child
from livetally_stream.runtime.watchdog import PIPE_VARIABLE, Watchdog

logger = logging.getLogger(__name__)

# One step of a large batch can hold the interpreter's lock for a long time.
SILENT_SECONDS = {"worker": 20.0, "resync": 120.0}
_START_SECONDS = 120.0  # before the first heartbeat


class SupervisedRole:
    def __init__(self, role: str, config: Config) -> None:
        self.role, self._config = role, config
        self._start()

    def keep_alive(self) -> bool:
        """Replace the process if it has exited or hung, and return whether it had."""
        if has_beaten := bool(self._heartbeats.read()):
            self._watchdog = Watchdog(SILENT_SECONDS[self.role])
        if not self._child.running:
            logger.warning("the %s exited with status %d; restarting", self.role, self.stop())
        elif self._watchdog.has_expired(has_beaten):
            logger.warning("the %s hangs; killing and restarting it", self.role)
            self._child.process.kill()
            self.stop()
        else:
            return False
        self._start()
        return True

    def stop(self) -> int:
        with self._heartbeats:
            return self._child.stop()

    def _start(self) -> None:
        ours, theirs = os.pipe()
        os.set_blocking(ours, False)
        self._heartbeats, self._watchdog = os.fdopen(ours, "rb", 0), Watchdog(_START_SECONDS)
        # Through the environment, since a URL may hold a password and arguments are public.
        variables = {
            f"LIVETALLY_{name.upper()}": _as_variable(value)
            for name, value in asdict(self._config).items()
            if name not in ("admin_token", "demo_token", "cors_origin")
        }
        variables["LIVETALLY_PROBE_PORT"] = ""  # they cannot share one
        variables[PIPE_VARIABLE] = str(theirs)
        command = [sys.executable, "-P", "-m", "livetally_stream", self.role]
        try:
            self._child = Child(command, env=os.environ | variables, pass_fds=[theirs])
        finally:
            os.close(theirs)


def _as_variable(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(value)
    return "" if value is None else str(value)
