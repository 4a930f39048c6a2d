"""Records errors that a retry is unlikely to mend, so that the status and metrics show them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from livetally.errors import LivetallyError
from livetally_stream.errors import StorageError, TooLargeError
from livetally_stream.store.checkpoint import Checkpoint
from livetally_stream.store.commit import Commit
from livetally_stream.store.keys import FORMAT
from livetally_stream.store.project import ProjectStore

_CAUSE_CHARACTERS = 200


@contextmanager
def recording_failure(store: ProjectStore, task: str, place: object) -> Iterator[None]:
    """Record in Redis any unexpected error from the `with` block, and raise it again.

    A `MemoryError` is an example. A `LivetallyError` is raised without being recorded. `place` is
    the error's key among the project's recorded `failures`, which its status shows.
    """
    try:
        yield
    except LivetallyError:
        raise
    except Exception as error:
        cause = "lack of memory" if isinstance(error, MemoryError) else ascii(error)
        _record(store, place, f"{task} fails with {cause[:_CAUSE_CHARACTERS]}")
        raise


@contextmanager
def showing_failure(store: ProjectStore, task: str, place: object) -> Iterator[None]:
    """Record the `with` block's error for the project's status, or clear the record on success.

    Unlike `recording_failure`, this also records `StorageError` and `TooLargeError`. An outage is
    not recorded. Every error is raised again.
    """
    try:
        with recording_failure(store, task, place):
            yield
    except (StorageError, TooLargeError) as error:
        _record(store, place, f"{task} fails: {error}")
        raise
    _record(store, place, None)


def clear_failures(commit: Commit, checkpoint: Checkpoint, places: Collection[object]) -> None:
    """Add a command to `commit` that clears a project's errors recorded under these keys."""
    if checkpoint.failures:
        commit.clear("failures", places)


def _record(store: ProjectStore, place: object, failure: str | None) -> None:
    commit = Commit.to(store.keys.checkpoint, format=FORMAT)
    if failure:
        commit.set(failures={place: failure})
    else:
        commit.clear("failures", [place])
    with suppress(LivetallyError):
        commit.run(store.connection)
