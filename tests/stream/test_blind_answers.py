"""An answer that does not depend on its item earns about nothing, in every kind."""

import random
from types import SimpleNamespace

import pytest

from livetally.kinds import KINDS
from livetally.kinds.custom import custom_kind
from livetally.simulation import TASKS
from livetally_stream.roles.maintenance import rebuild
from tests.records import answer, gold, retraction

HONEST = ["honest-1", "honest-2", "honest-3"]
EVERYWHERE = [0, 0, 1000, 1000]
# A kind of a user's own, whose values show nothing of their likeness: greys, written in hex.
GREYS = SimpleNamespace(
    parse=str,
    aggregate=lambda values, weights: sorted(values)[len(values) // 2],
    similarity=lambda first, second: 1 - abs(int(first, 16) - int(second, 16)) / 255,
)


class GreysTask(TASKS["number"]):
    def truth(self):
        return f"{self.rng.randrange(256):02x}"

    def noisy(self, truth):
        return f"{min(max(int(truth, 16) + self.rng.randint(-5, 5), 0), 255):02x}"


def constants(kind, common, classes):
    """The constants worth trying in a kind, besides the commonest truth."""
    match kind:
        case "taxonomy":
            return {"root": common.split("/")[0], "branch": common.rpartition("/")[0]}
        case "multilabel":
            return {"empty": [], "full": [*classes]}
        case "number" | "own":
            return {"mean": 50 if kind == "number" else "80"}
        case "vector":
            return {"mean": [50] * len(common)}
        case "keypoints":
            return {"empty": [None] * len(common)}
        case "box":
            return {"huge": EVERYWHERE}
        case "boxes":
            return {"empty": [], "huge": [EVERYWHERE]}
        case "labelled-boxes":
            return {"empty": [], "huge": [{"box": EVERYWHERE, "label": classes[0]}]}
        case "mask":
            return {"empty": [[0] * 64] * 64, "full": [[1] * 64] * 64}
        case "tags":
            return {"empty": [], "part": common[1:]}
        case "segments":
            return {"empty": [], "huge": [[0, 70, classes[0]]]}
        case "spans" | "points":
            return {"empty": []}
        case "text":
            return {"part": common.rpartition(" ")[0] or common}
        case "ranking":
            return {"sorted": sorted(common)}
    return {}


def play(driver, kind, answers, *, is_gold, skew=0.6):
    """Have each blind player answer so many items beside the honest. Returns points an answer."""
    rng, tasks = random.Random(1), TASKS.get(kind, GreysTask)
    task = tasks(rng, tasks.default_noise, classes := tasks.default_classes)
    common = next(it for it in iter(task.truth, None) if it)
    fixed = {"commonest": common} | constants(kind, common, classes)
    blind = {name: lambda it=it: it for name, it in fixed.items()}
    blind |= {"jittered": lambda: task.noisy(common), "random": task.truth}
    honest, records = {name: task.honest() for name in HONEST}, []
    items = answers if is_gold else answers * len(blind)
    for item in range(items):
        truth = common if rng.random() < skew else task.truth()
        others = [*blind] if is_gold else [[*blind][item % len(blind)]]
        records += [gold(item, truth)] * is_gold
        records += [answer(item, name, look(truth)) for name, look in honest.items()]
        records += [answer(item, name, blind[name]()) for name in others]
    driver.create(kind, classes or None, settle={"confidence": 0})
    for start in range(0, len(records), size := len(records) // 4):
        assert not driver.send(records[start : start + size]).rejected
    driver.resync()
    earned = dict(driver.open().points.leaders())
    return {name: earned[name] / (items if name in honest else answers) for name in honest | blind}


@pytest.fixture(autouse=True)
def own_kind(monkeypatch):
    monkeypatch.setitem(KINDS, "own", custom_kind("own", GREYS))


@pytest.mark.parametrize("is_gold", [True, False], ids=["gold", "settled"])
@pytest.mark.parametrize("kind", [*sorted(TASKS.keys() - {"pairwise"}), "own"])
def test_blind_answers_earn_about_nothing_where_one_truth_is_common(driver, kind, is_gold):
    answers = 40 if is_gold else 25
    earned = play(driver, kind, answers, is_gold=is_gold, skew=0.5)
    honest = sorted(earned.pop(name) for name in HONEST)[1]
    assert max(earned.values()) < min(honest / 2, 100 / answers)  # luck, and no more with more
    assert driver.verify() == []


def test_points_for_numbers_follow_retractions_bans_and_a_rebuild(driver):
    play(driver, "number", 10, is_gold=False)
    rng = random.Random(0)
    for _ in range(15):
        names = [(rng.randrange(45), rng.choice(HONEST)) for _ in range(rng.choice([1, 2, 20]))]
        driver.send(
            [rng.choice([retraction(*it), answer(*it, 50), gold(it[0], 7)]) for it in names]
        )
    assert driver.verify() == []
    driver.ban(HONEST[0])
    driver.resync()
    assert driver.verify() == []
    before = driver.open().points.leaders()
    rebuild(driver.service, driver.name)
    assert driver.open().points.leaders() == before
    driver.send([{"item": item, "delete": True} for item in range(45)])
    assert not driver.service.connection.redis.exists(driver.store.keys.cards)


@pytest.mark.parametrize("kind", ["pairwise", "choice", "ranking"])
def test_a_constant_place_earns_about_nothing(driver, kind):
    """The first of an item's own two options is mostly right, or for rankings half of the time."""
    rng, records = random.Random(0), []
    for n in range(200):
        options = rng.sample([f"a{n}", f"b{n}"], 2)
        truth = options[:: 1 if rng.random() < (0.5 if kind == "ranking" else 0.8) else -1]
        asked = dict(zip(("left", "right"), options, strict=True))
        if kind != "pairwise":
            asked = {"item": n}
            records.append({"item": n, "metadata": {"options": options}})
        for who, order in (("gold", truth), ("honest", truth), ("first", options)):
            by = {"gold": True} if who == "gold" else {"annotator": who}
            records.append(asked | by | {"value": order if kind == "ranking" else order[0]})
    driver.create(kind, None).send(records)
    earned = dict(driver.open().points.leaders())
    assert earned["first"] < 100 < 1000 < earned["honest"]
