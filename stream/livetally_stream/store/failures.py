"""Records, for the status and the metrics, an error that trying again is unlikely to mend."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from livetally.errors import LivetallyError
from livetally_stream.store.commit import Commit, run_commits
from livetally_stream.store.keys import FORMAT
from livetally_stream.store.meta import Meta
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
        commit = Commit(store.keys, {"format": FORMAT})
        commit.set({f"failure:{place}": f"{task} fails with {cause[:_CAUSE_CHARACTERS]}"})
        with suppress(LivetallyError):
            run_commits(store.connection, [commit])
        raise


def clear_failures(
    commit: Commit, store: ProjectStore, meta: Meta, places: Collection[object]
) -> None:
    """Have a commit that makes progress clear what was recorded for these places."""
    fields = (f"failure:{place}" for place in places)
    commit.add("HDEL", store.keys.meta, [field for field in fields if field in meta.fields])
