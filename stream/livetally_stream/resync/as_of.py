"""Exact results as of a position in the log, for a project that never stands still."""

from collections.abc import Iterator
from contextlib import closing

import msgspec

from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.store.items import state_of
from livetally.engine.store.merge import collect
from livetally.engine.store.snapshot import Snapshot
from livetally.io.writers import in_chunks
from livetally_stream.config import Config
from livetally_stream.control.projects import Projects
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.log import open_log
from livetally_stream.log.base import Positions
from livetally_stream.queries.exports import Export
from livetally_stream.queries.paging import State


def exact_export(config: Config, name: str, ends: Positions, export: Export) -> Iterator[bytes]:
    """Export the batch's results on the records that lie before these positions."""
    with closing(open_log(config)) as log:
        project = Projects(log).get(name)
        slices = log.scan(project.topic, project.starts, ends)
        items = collect(edit for read in slices for edit in decode_slices(project, [read])[0])
    snapshot = Snapshot.of(items, project.bans)
    metadata = {item: it.metadata for item, it in items.items() if it.registration}
    del items
    fit = Fit.of(project.model, BatchPart(snapshot.answers, snapshot.annotators))

    def item_states() -> Iterator[State]:
        for item, outcome in fit.outcomes.items():  # with no version or epoch: they are not stored
            yield msgspec.to_builtins(state_of(item, outcome, -1, -1, metadata.get(item)))

    rows = item_states() if export.of == "items" else fit.annotator_rows()
    return export.encode(in_chunks(rows), project.model.kind.name)
