"""A ban's preview, against a comparison of every item's outcome with the ban and without."""

import pytest

from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.explain import ban
from livetally.engine.live.deciding import decide
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.engine.store.snapshot import Snapshot
from livetally.records.parsing import parse_record
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.records import answer, gold


@pytest.mark.parametrize("kind", ["categorical", "number", "tags", "pairwise"])
def test_it_misses_no_item_that_the_ban_changes(kind, monkeypatch):
    monkeypatch.setattr(ban, "_ITEMS_AT_ONCE", 7)
    crowd = simulate(kind, items=60, annotators=5, answers=3, noise=0.4)
    first = crowd.annotations[0]
    records, banned = [*crowd.annotations], "player-1"
    if kind == "pairwise":
        records.append(first | {"annotator": banned, "left": "lone", "value": "lone"})
    else:
        records += [answer("lone", banned, first["value"]), gold(first["item"], first["value"])]
    model = Model(Settings(kind, settle={"confidence": 0.5, "min_answers": 3}))
    items = collect(parse_record(it, model.kind, (at, 0, 0, 0)) for at, it in enumerate(records))
    whole, without = Snapshot.of(items), Snapshot.of(items, [banned])
    before, after = (
        Fit.of(model, BatchPart(it.answers, it.annotators)).outcomes for it in (whole, without)
    )
    pairs = [(before[item], new) for item, new in after.items()]
    decisions = ((item, decide(model, it, None).decision) for item, it in before.items())
    settled = {item: it for item, it in decisions if it and it.state == "settled"}
    now = [decide(model, after[item], it).outcome for item, it in settled.items() if item in after]

    effect = ban.effect_of_ban(model, whole.answers, whole.annotators, banned, settled)
    assert effect == ban.BanEffect(
        answers=len(whole.answers.annotator) - len(without.answers.annotator),
        changed=sum(ban._differs(model.kind, old, new) for old, new in pairs),
        reopened=sum(it.state != "settled" for it in now),
        emptied=1,
    )
    assert effect.changed + effect.reopened > 0
    assert ban.effect_of_ban(model, whole.answers, whole.annotators, "no one", {}) == ban.BanEffect(
        0
    )
