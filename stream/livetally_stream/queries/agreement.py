"""Inter-annotator agreement, measured on the answers that Redis holds."""

import msgspec

from livetally.engine.store.snapshot import Snapshot
from livetally.reliability import measure_agreement
from livetally_stream.config import Config
from livetally_stream.service import connect
from livetally_stream.store.items.reader import IdRange


def agreement_as_json(
    config: Config, name: str, level: str | None, min_overlap: int, most_pairs: int
) -> list[bytes]:
    with connect(config) as service, service.reading(name) as opened:
        snapshot = Snapshot(opened.items.scan(IdRange("", None)), opened.project.bans)
        model = service.projects.get(name, fresh=True).model  # which has every class that was read
    answers = snapshot.answers, snapshot.annotators
    return [msgspec.json.encode(measure_agreement(model, *answers, level, min_overlap, most_pairs))]
