"""Works out what banning an annotator would change, without banning them."""

import msgspec

from livetally.engine.explain.ban import effect_of_ban
from livetally.engine.store.snapshot import ItemFacts, Snapshot
from livetally_stream.config import Config
from livetally_stream.service import connect
from livetally_stream.store.items.reader import IdRange


def ban_preview_as_json(config: Config, name: str, annotator: str) -> list[bytes]:
    with connect(config) as service, service.reading(name) as opened:
        items, facts = opened.items.scan(IdRange("", None)), ItemFacts()
        snapshot = Snapshot(items, opened.project.bans, facts)
        model = service.projects.get(name, fresh=True).model  # which has every class that was read
    effect = effect_of_ban(model, snapshot.answers, snapshot.annotators, annotator, facts.settled)
    return [msgspec.json.encode(effect)]
