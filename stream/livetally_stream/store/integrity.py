"""Notices that a shard has lost some of a project's writes."""

from livetally_stream.errors import FencedError
from livetally_stream.store.keys import PartitionKeys
from livetally_stream.store.meta import Meta
from livetally_stream.store.project import ProjectStore


def check_intact(store: ProjectStore, opened: Meta) -> None:
    """Raise FencedError if any of the project's keys were lost or went back since this reading.

    Whatever was read in between was whole if it returns. A loss has the log replayed.
    """
    changed = FencedError(f"project {store.name} is about to be replayed from the log; try again")
    # First, so that the partitions must already have every commit that it covers.
    meta = store.meta()
    if meta.instance != opened.instance or meta.number("commits") < opened.number("commits"):
        raise changed
    keys = (PartitionKeys.of(store.name, at).meta for at in range(meta.partitions))
    found = store.connection.each([("HMGET", key, "instance", "begun", "commits") for key in keys])
    has_leftovers = False
    for at, (instance, begun, commits) in enumerate(found):
        is_ours = instance == meta.instance.encode()
        count = int(commits or 0) if is_ours else 0
        if count < meta.number(f"covered:{at}") or (is_ours and begun != commits):
            store.mark_torn({"instance": meta.instance})
            raise changed
        has_leftovers |= bool(commits) and not is_ours
    if has_leftovers:  # from before a wipe, in a partition that has had no commit since
        store.clear_partitions(meta.partitions, but_instance=meta.instance)
        raise changed
