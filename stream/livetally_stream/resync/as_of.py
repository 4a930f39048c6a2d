"""Exports exact results as of one position in the log, even while records keep arriving.

A resync reads each item at a different moment, so while records arrive its results belong to no one
position. This export runs the batch on the log instead, in a process of its own.
"""

from collections.abc import Iterator
from contextlib import closing

import msgspec

from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.live.deciding import decide
from livetally.engine.store.items import state_of
from livetally.engine.store.merge import collect
from livetally.engine.store.snapshot import Snapshot
from livetally.io.writers import in_chunks
from livetally_stream.config import Config
from livetally_stream.control.projects import Projects
from livetally_stream.ingest.validation import decode_slices
from livetally_stream.log import open_log
from livetally_stream.log.base import Release
from livetally_stream.log.decisions import last_decisions
from livetally_stream.queries.exports import Export
from livetally_stream.queries.paging import State
from livetally_stream.queries.releases import project_at


def exact_export(config: Config, name: str, release: Release, export: Export) -> Iterator[bytes]:
    """Recompute the results from the project's log up to `release`, and yield the export's bytes.

    `release` holds the log offsets at which to stop.
    """
    with closing(open_log(config)) as log:
        project = project_at(log, Projects(log).get(name), release)
        project.check_restored()
        slices = log.scan(project.topic, project.starts, release.annotations)
        items = collect(edit for read in slices for edit in decode_slices(project, [read])[0])
        starts = project.decisions_from(release.decisions)
        decided = last_decisions(log.scan(project.decisions_topic, starts, release.decisions))
    snapshot = Snapshot.of(items, project.bans)
    metadata = {item: it.metadata for item, it in items.items() if it.registration}
    del items
    fit = Fit.of(project.model, BatchPart(snapshot.answers, snapshot.annotators))

    def item_states() -> Iterator[State]:
        for item, exact in fit.outcomes.items():  # with no version or epoch: they are not stored
            outcome = decide(project.model, exact, last := decided.get(item)).outcome
            yield msgspec.to_builtins(state_of(item, outcome, -1, -1, metadata.get(item), last))

    rows = item_states() if export.of == "items" else fit.annotator_rows()
    return export.encode(in_chunks(rows), project.model.kind.name)
