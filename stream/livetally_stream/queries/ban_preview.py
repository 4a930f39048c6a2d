"""What a ban would change, found by running the batch with the annotator and without."""

import msgspec

from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.store.snapshot import Snapshot
from livetally.kinds.base import Kind, Outcome
from livetally_stream.config import Config
from livetally_stream.service import connect
from livetally_stream.store.items.reader import IdRange

_LEAST_MOVE = 0.01  # of an estimate that is a measurement


def ban_preview_as_json(config: Config, name: str, annotator: str) -> list[bytes]:
    with connect(config) as service, service.reading(name) as opened:
        snapshot = Snapshot(opened.items.scan(IdRange("", None)), opened.project.bans)
        model = service.projects.get(name, fresh=True).model  # which has every class that was read
    answers, names = snapshot.answers, snapshot.annotators
    theirs = answers.annotator == (names.index(annotator) if annotator in names else len(names))
    before, after = (
        Fit.of(model, BatchPart(it, names)).outcomes for it in (answers, answers.where(~theirs))
    )
    had = {item: it for item, it in before.items() if it.exists}
    both = [(had[item], it) for item, it in after.items() if it.exists and item in had]
    preview = {
        "answers": int(theirs.sum()),
        "changed": sum(_differs(model.kind, old, new) for old, new in both),
        "reopened": sum(old.state == "settled" != new.state for old, new in both),
        "emptied": len(had) - len(both),
    }
    return [msgspec.json.encode(preview)]


def _differs(kind: Kind[object], old: Outcome, new: Outcome) -> bool:
    if kind.continuous:
        return kind.largest_move(old, new) > _LEAST_MOVE
    return bool(kind.normal_form(old.estimate) != kind.normal_form(new.estimate))
