"""Records, for the status and the metrics, an error that trying again is unlikely to mend."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from livetally.errors import LivetallyError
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
        commit = Commit.to(store.keys.checkpoint, format=FORMAT)
        commit.set(failures={place: f"{task} fails with {cause[:_CAUSE_CHARACTERS]}"})
        with suppress(LivetallyError):
            commit.run(store.connection)
        raise


def clear_failures(commit: Commit, checkpoint: Checkpoint, places: Collection[object]) -> None:
    """Have a commit that makes progress clear what was recorded for these places."""
    if checkpoint.failures:
        commit.clear("failures", places)
