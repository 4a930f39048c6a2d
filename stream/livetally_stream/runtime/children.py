"""Child processes that never outlive their parent."""

import signal
import subprocess
from collections.abc import Sequence
from typing import Any

STOP_SECONDS = 60  # Redis may have a large snapshot to write

_WATCHER = """
read _; kill {pid}; kill -CONT {pid}
left={seconds}
while [ $left -gt 0 ]; do kill -0 {pid} || exit; sleep 1; left=$((left - 1)); done
kill -KILL {pid}
"""


class Child:
    """A child process that is terminated when this process ends, even by SIGKILL.

    A watcher process blocks on a pipe from us, and stops the child when the pipe closes.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        # In sessions of their own, they miss the terminal's Ctrl-C and are stopped in order.
        self.process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, start_new_session=True, **options
        )
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER.format(pid=self.process.pid, seconds=STOP_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> int:
        """Terminate the child, killing it if that takes too long. Return its exit status."""
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)  # in case it was suspended
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
        finally:
            self._watcher.kill()
            self._watcher.communicate()
        return self.process.wait()
