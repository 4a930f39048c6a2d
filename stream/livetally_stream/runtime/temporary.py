"""Temporary files and folders that do not outlast their process, even if it is killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The remover's input closes without a line only if this process has died.
_REMOVER = 'read _ || sleep "$2"; rm -rf -- "$1"'


@contextmanager
def temporary_file() -> Iterator[Path]:
    """Yield the path of an empty file, which this process and its children can open many times.

    On Linux the file is already unlinked, and the path is under /proc, so the kernel frees it
    however the process ends.
    """
    with tempfile.TemporaryFile() as file:
        if (path := Path(f"/proc/{os.getpid()}/fd/{file.fileno()}")).exists():
            yield path
            return
    with temporary_folder() as folder:
        (path := folder / "file").touch()
        yield path


@contextmanager
def temporary_folder(grace_seconds: int = 0) -> Iterator[Path]:
    """Yield an empty folder that is removed after the `with` block, even if we are killed.

    After a kill, removal waits `grace_seconds`, so that child processes can finish with the folder.
    """
    with removed_afterwards(Path(tempfile.mkdtemp()), grace_seconds) as folder:
        yield folder


@contextmanager
def removed_afterwards(path: Path, grace_seconds: int = 0) -> Iterator[Path]:
    """Have a watcher process remove a file or folder when the `with` block or this process ends."""
    remover = subprocess.Popen(
        ["/bin/sh", "-c", _REMOVER, "remover", path, str(grace_seconds)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that it misses a signal to our process group
    )
    try:
        yield path
    finally:
        remover.communicate(b"\n")
