"""`apply_edits`: the entry point for updating a project's estimates as records arrive."""

from livetally.engine.live.comparisons import ComparisonBatch
from livetally.engine.live.micro_batch import MicroBatch
from livetally.engine.live.state import ProjectState, Update
from livetally.records.edits import Edits


def apply_edits(state: ProjectState, edits: Edits) -> Update:
    """Apply edits to a project, re-estimate the items they touch, and return what to commit."""
    batch = ComparisonBatch if state.model.kind.compares else MicroBatch
    return batch(state, edits).run()
