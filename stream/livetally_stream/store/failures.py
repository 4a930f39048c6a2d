"""Records, for the status and the metrics, an error that trying again is unlikely to mend."""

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
    """Record any error but livetally's own, such as a lack of memory, and raise it."""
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
    """Record any error but an outage, and raise it. A success clears what was recorded."""
    try:
        with recording_failure(store, task, place):
            yield
    except (StorageError, TooLargeError) as error:
        _record(store, place, f"{task} fails: {error}")
        raise
    _record(store, place, None)


def clear_failures(commit: Commit, checkpoint: Checkpoint, places: Collection[object]) -> None:
    """Have a commit that makes progress clear what was recorded for these places."""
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
