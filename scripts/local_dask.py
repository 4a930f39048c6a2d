"""A real Dask scheduler and its workers, as child processes on loopback.

They have the configuration that Compose and Kubernetes use, and so refuse anyone who lacks the key.
"""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import dask.config

from livetally_stream.runtime.children import Child
from scripts.local_service import running, wait_for_log
from scripts.ports import free_port

_DEPLOY = Path(__file__).parent.parent / "deploy"
# Even with no dashboard Dask serves HTTP, by default on every interface.
_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@cache
def share_key() -> Path:
    """Give this process and its later children a key to Dask, and return the configuration's path.

    Both files are in a folder that only this user can open, which is removed at exit.
    """
    folder = Path(tempfile.mkdtemp(prefix="livetally-dask-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    make_key = ["sh", str(_DEPLOY / "make-dask-key.sh"), str(folder / "dask.pem")]
    subprocess.run(make_key, check=True, capture_output=True)
    shipped = (_DEPLOY / "kubernetes" / "dask" / "dask.yaml").read_text()
    file = folder / "dask.yaml"
    # Dask imports from its scratch folder, which by default has a name that anyone could take.
    file.write_text(shipped.replace("/keys/", f"{folder}/") + f"temporary-directory: {folder}\n")
    os.environ["DASK_CONFIG"] = str(file)
    dask.config.update(dask.config.config, dask.config.collect([str(file)], env={}))
    return file


@contextmanager
def dask_cluster(
    folder: Path, workers: int = 2, memory_limit: str | None = None
) -> Iterator["DaskCluster"]:
    """Run a scheduler and workers of one thread each, with their logs in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    share_key()
    with ExitStack() as stack:
        cluster = DaskCluster(folder, stack, memory_limit)
        cluster.start_scheduler()
        cluster.start_workers(workers)
        yield cluster


class DaskCluster:
    """A scheduler and workers, any of which a test may kill or start again.

    With a memory limit, a worker's child is Dask's nanny, which enforces the limit and restarts
    the worker. With none, the child is the worker itself, and stays dead.
    """

    scheduler: Child

    def __init__(self, folder: Path, stack: ExitStack, memory_limit: str | None) -> None:
        self._folder, self._stack, self._memory_limit = folder, stack, memory_limit
        self._port = free_port()
        self.address = f"tls://127.0.0.1:{self._port}"
        self.workers: list[Child] = []

    def start_scheduler(self) -> None:
        """Start the scheduler, always at the same address. Workers exit when theirs dies."""
        log = self._folder / "scheduler.log"
        self.scheduler = self._start(
            log, "scheduler", "--protocol", "tls", "--port", str(self._port)
        )
        wait_for_log(self.scheduler, log, "Scheduler at:", "Dask's scheduler")

    def start_workers(self, count: int) -> None:
        """Start more workers, and wait until the scheduler has them."""
        options = ["--nthreads", "1", "--local-directory", str(self._folder)]
        options += ["--memory-limit", self._memory_limit or "0"]
        options += ["--nanny" if self._memory_limit else "--no-nanny"]
        logs = [self._folder / f"worker-{len(self.workers) + at + 1}.log" for at in range(count)]
        started = [self._start(log, "worker", self.address, *options) for log in logs]
        self.workers += started
        for child, log in zip(started, logs, strict=True):
            wait_for_log(child, log, "Registered to:", "Dask's worker")

    def count_clients(self) -> int:
        """Count the clients that have connected since the scheduler started."""
        return (self._folder / "scheduler.log").read_text().count("Receive client connection")

    def _start(self, log: Path, *arguments: str) -> Child:
        log.unlink(missing_ok=True)
        command = [sys.executable, "-m", "dask", *arguments, *_ON_LOOPBACK]
        return self._stack.enter_context(running(command, log))
