"""The Redis server that embedded mode runs for itself, on a Unix socket under the data folder.

After a clean stop, the file `saved-run` names the run that saved everything. The next start then
knows that no write was lost, so subscribers are not sent every state again.
"""

import fcntl
import logging
import os
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self, TextIO
from urllib.parse import quote

from livetally_stream.errors import StorageError, UnavailableError
from livetally_stream.runtime.children import STOP_SECONDS, Child
from livetally_stream.runtime.watchdog import Watchdog
from livetally_stream.store.server.connection import OLDEST_VERSION, Connection

logger = logging.getLogger(__name__)

SILENT_SECONDS = 30.0

_LONGEST_SOCKET_PATH = 100  # kernels allow about 104 bytes
_LOCK_WAIT = 10.0  # the Redis of a killed service may still be saving
_START_WAIT = 300.0
_CGROUPS = Path("/sys/fs/cgroup")


def find_server() -> str:
    for name in ("valkey-server", "redis-server"):
        if path := shutil.which(name):
            said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
            if (version := re.search(r"v=(\d+)", said)) and int(version[1]) >= OLDEST_VERSION:
                return path
    raise StorageError(
        f"no valkey-server or redis-server ({OLDEST_VERSION} or later) is on PATH; "
        f"install one with `{_install_command()}`, or pass --redis URL"
    )


def max_memory() -> int:
    """Return the bytes that Redis may fill: two fifths of the machine's or container's memory.

    The limit is under half because forking to save a snapshot may double Redis's memory. At the
    limit, Redis refuses writes and the workers wait, so Redis is not killed for lack of memory.
    """
    files = [_CGROUPS / "memory" / "memory.limit_in_bytes"]  # the first version of cgroups
    with suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().rpartition(":/")[2].strip())
        files += [_CGROUPS / group / "memory.max" for group in (own, *own.parents)]
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in files:
        with suppress(OSError, ValueError):  # with no limit, it holds "max"
            limits.append(int(file.read_text()))
    return min(limits) * 2 // 5


def url_if_running(folder: Path) -> str | None:
    with suppress(OSError, UnavailableError, StorageError):
        url = (folder / "lock").read_text()
        with closing(Connection(url)) as connection:
            connection.ping()
        return url
    return None


class EmbeddedRedis:
    """Runs a Redis server as a child process.

    The server saves only snapshots, since anything newer can be replayed from the log.
    """

    def __init__(self, folder: Path) -> None:
        self._server = find_server()
        self._data, self._folder = folder.parent, folder.resolve()
        self._saved_run = self._folder / "saved-run"
        self._stack, self._watchdog = ExitStack(), Watchdog(SILENT_SECONDS)
        self.intact_run = ""  # the previous run, if it saved everything before it stopped

    def __enter__(self) -> Self:
        with self._writing(), ExitStack() as stack:
            # The log holds signing keys, and the snapshot holds the gold.
            self._data.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            self._lock = stack.enter_context((self._folder / "lock").open("a"))
            self._acquire(self._lock)
            self._socket = self._folder / "socket"
            if len(bytes(self._socket)) > _LONGEST_SOCKET_PATH:
                self._socket = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "socket"
            self.url = f"unix://{quote(str(self._socket))}"
            self._lock.truncate(0)
            print(self.url, end="", file=self._lock, flush=True)
            if self._saved_run.exists():
                self.intact_run = self._saved_run.read_text()
                self._saved_run.unlink()
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._stack:
            has_saved = self._child.running and self._save_and_exit()
            if self._child.stop() == 0 and has_saved:
                with suppress(OSError):  # the next start then begins a new epoch
                    self._saved_run.write_text(self._run)

    def keep_alive(self, *, answers: bool) -> None:
        """Restart Redis if it has exited, or has been silent for 30 s.

        `answers` says whether Redis answered the latest health check.
        """
        if not self._child.running:
            logger.warning("Redis exited with status %d; restarting it", self._child.stop())
        elif self._watchdog.has_expired(answers):
            logger.warning("Redis hangs; killing and restarting it")
            self._child.process.kill()
            self._child.stop()
        else:
            return
        self._watchdog = Watchdog(SILENT_SECONDS)
        with self._writing():
            self._start()

    def _save_and_exit(self) -> bool:
        """Send Redis `SHUTDOWN SAVE`, and return whether it saved.

        With SIGTERM, there would be no way to tell whether it had saved.
        """
        self._child.process.send_signal(signal.SIGCONT)
        try:
            with closing(Connection(self.url)) as connection:
                connection.ping()
            with closing(Connection(f"{self.url}?socket_timeout={STOP_SECONDS}")) as connection:
                connection.redis.shutdown(save=True)
        except UnavailableError as error:
            logger.warning("no snapshot was saved, so the log will be replayed: %s", error)
            return False
        return True

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"cannot write to {self._data}: {error.strerror}") from None

    def _acquire(self, lock: TextIO) -> None:
        deadline = time.monotonic() + _LOCK_WAIT
        while True:
            with suppress(BlockingIOError):
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.monotonic() > deadline:
                raise StorageError(f"another livetally is using {self._data}; pass another --data")
            time.sleep(0.05)

    def _start(self) -> None:
        snapshot = self._folder / "dump.rdb"
        if self._launch():
            return
        if snapshot.exists():
            logger.warning("Redis cannot load its snapshot; setting it aside and replaying the log")
            snapshot.replace(snapshot.with_suffix(".unreadable"))
            if self._launch():
                return
        raise StorageError(f"{self._server} did not start; see {self._folder / 'server.log'}")

    def _launch(self) -> bool:
        options = {
            "port": "0",
            "unixsocket": str(self._socket),
            "unixsocketperm": "600",
            "save": "60 1",
            "maxmemory": str(max_memory()),
            "shutdown-on-sigterm": "force",  # even if it cannot save
            "stop-writes-on-bgsave-error": "no",
        }
        command = [part for name, value in options.items() for part in (f"--{name}", value)]
        # Redis inherits the lock, so the folder stays ours until both of us are gone.
        with (self._folder / "server.log").open("w") as log:
            self._child = Child(
                [self._server, *command],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                pass_fds=[self._lock.fileno()],
            )
        deadline = time.monotonic() + _START_WAIT
        while self._child.running and time.monotonic() < deadline:
            with suppress(UnavailableError), closing(Connection(self.url)) as connection:
                connection.ping()
                self._run = connection.run_id()
                return True
            time.sleep(0.02)
        self._child.stop()
        return False


def _install_command() -> str:
    if platform.system() == "Darwin":
        return "brew install valkey"
    if shutil.which("dnf"):
        return "sudo dnf install valkey"
    if Path("/etc/debian_version").exists():
        return "sudo apt-get install redis-server"
    return "conda install -c conda-forge valkey-server"
