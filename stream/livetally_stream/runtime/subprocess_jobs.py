"""Runs a long job in a process of its own, so that the API keeps its memory and its speed."""

import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO

import anyio

from livetally.errors import InputError, LivetallyError, SettingsError
from livetally_stream.errors import ConflictError, UnavailableError
from livetally_stream.runtime.tuning import tune_process

_REFUSED, _CONFLICT = 3, 4  # exit statuses


async def run_job(file: IO[bytes], what: str, job: Callable[[], Iterable[bytes]]) -> None:
    """Run `job` in a new process, and write the bytes that it returns to `file`.

    `job` must be picklable, and `what` names it in errors. The job's process exits when its
    standard input closes, so it ends if this call is cancelled or this process is killed.
    """
    command = [sys.executable, "-P", "-m", __name__]
    async with await anyio.open_process(command, stdout=file) as process:
        assert process.stdin
        assert process.stderr
        with suppress(anyio.BrokenResourceError):  # it has died, and its status says so
            await process.stdin.send(pickle.dumps(job))
        errors = b"".join([it async for it in process.stderr])
        status = await process.wait()
    if status:
        said = errors.decode(errors="replace").strip().rpartition("\n")[2]
        if status == _REFUSED:
            raise SettingsError(said)
        if status == _CONFLICT:
            raise ConflictError(said)
        raise UnavailableError(f"{what} failed: {said or 'its process was killed'}")


def _exit_with_parent() -> None:
    """Exit this process when standard input closes, which means that the parent has gone."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    os.nice(10)
    tune_process()
    try:
        given = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        sys.stdout.buffer.writelines(given())
    except LivetallyError as error:
        print(error, file=sys.stderr)
        if isinstance(error, ConflictError):
            sys.exit(_CONFLICT)
        sys.exit(_REFUSED if isinstance(error, InputError | SettingsError) else 1)
