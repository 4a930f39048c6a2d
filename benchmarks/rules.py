"""How many cheats the default rules stop within 30 answers, and how many honest people.

python -m benchmarks.rules [--service]

Without --service, the rules' own judge and the library's flags run on simulated crowds, in memory.
With it, people play through `livetally serve`, which takes much longer.
"""

import math
import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import click
import httpx
import numpy as np

from benchmarks.data import print_table
from livetally import rate_annotators
from livetally.engine.batch.resync import has_outgrown
from livetally_stream import Client
from livetally_stream.control.actions import Actions
from livetally_stream.control.entries import Action, Pass
from livetally_stream.control.games import Play
from livetally_stream.control.rules import DEFAULT_RULES, EntryTest, rule_of
from livetally_stream.games.rounds import gold_rate_for
from livetally_stream.rules.gold import earliest_mix
from livetally_stream.rules.verdicts import Evidence, Flag, Judge
from scripts.local_service import http_role

CHEATS = ("random", "constant", "rusher")
HONEST, OF_EACH_CHEAT, AT_ONCE = 48, 4, 20  # people in one run
ANSWERS, WITHIN, PER_ITEM, GOLD = 200, 30, 5, 80


class Crowd(NamedTuple):
    classes: int
    skills: tuple[float, float]  # an honest person's accuracy is drawn evenly from this range
    common: float = 0.0  # the share of the items that have the first class, beside its even share
    has_test: bool = True

    @property
    def labels(self) -> list[str]:
        return [*"abcdefghij"[: self.classes]]

    def truth(self, rng: random.Random) -> str:
        return "a" if rng.random() < self.common else rng.choice(self.labels)


CROWDS = {
    "2 classes; 75–95% right": Crowd(2, (0.75, 0.95)),
    "2 classes; 65–95% right": Crowd(2, (0.65, 0.95)),
    "2 classes, 4 to 1; 75–95% right": Crowd(2, (0.75, 0.95), common=0.6),
    "4 classes; 60–95% right": Crowd(4, (0.6, 0.95)),
    "10 classes; 50–95% right": Crowd(10, (0.5, 0.95)),
    "2 classes; 75–95% right; no entry test": Crowd(2, (0.75, 0.95), has_test=False),
    "4 classes; 60–95% right; no entry test": Crowd(4, (0.6, 0.95), has_test=False),
}


@dataclass
class Person:
    name: str
    sort: str
    skill: float
    given: int = 0
    tested: int = 0  # answers in the entry test
    stopped_by: str = ""
    rows: list[tuple[float, float, float]] = field(default_factory=list)  # as in `Evidence`

    def answer(self, crowd: Crowd, truth: str, rng: random.Random) -> str:
        self.given += 1
        if self.sort != "honest":
            return "a" if self.sort == "constant" else rng.choice(crowd.labels)
        wrong = rng.choice([it for it in crowd.labels if it != truth])
        return truth if rng.random() < self.skill else wrong

    def seconds(self, rng: random.Random) -> float:
        return rng.lognormvariate(math.log(1 if self.sort == "rusher" else 8), 0.5)


def people_of(crowd: Crowd, rng: random.Random) -> list[Person]:
    sorts = ["honest"] * HONEST + [*CHEATS] * OF_EACH_CHEAT
    rng.shuffle(sorts)
    return [Person(f"p{at}", it, rng.uniform(*crowd.skills)) for at, it in enumerate(sorts)]


def turns(people: list[Person], rng: random.Random) -> Iterator[Person]:
    """Yield who answers next. Whoever finishes or is stopped makes room for a newcomer."""
    while present := [it for it in people if it.given < ANSWERS and not it.stopped_by][:AT_ONCE]:
        yield rng.choice(present)


def simulate(crowd: Crowd, seed: int) -> list[Person]:
    """Play one run in memory. Flags are raised as often as growth would start a resync."""
    rng, actions = random.Random(seed), Actions()
    people, test = people_of(crowd, rng), rule_of(DEFAULT_RULES, EntryTest)
    assert test
    gold = [(f"gold{n}", crowd.truth(rng)) for n in range(GOLD)]
    of_test = earliest_mix([(0, *it) for it in gold], test.answers if crowd.has_test else 0)
    records: list[dict[str, Any]] = [{"item": it, "gold": True, "value": v} for it, v in gold]
    fresh = ((f"item{n}", crowd.truth(rng)) for n in count())
    working, answered = list[tuple[str, str]](), Counter[str]()
    seen: dict[str, set[str]] = {it.name: set() for it in people}
    scores: dict[str, list[float]] = {it.name: [] for it in people}
    flags, resynced = dict[str, Flag](), 0
    for now, person in enumerate(turns(people, rng), 1):
        who, judge = person.name, Judge("p", DEFAULT_RULES, actions, 1 / crowd.classes, True, now)
        is_tested = crowd.has_test and not actions.of(who)
        is_gold = is_tested or rng.random() < gold_rate_for(Play(), person.given)
        if is_gold:
            pool = (it for it in gold if (it[0] in of_test) == is_tested)
            item, truth = rng.choice([it for it in pool if it[0] not in seen[who]])
        else:
            working = [it for it in working if answered[it[0]] < PER_ITEM]
            if not (unseen := [it for it in working if it[0] not in seen[who]]):
                working += (unseen := [next(fresh)])
            item, truth = unseen[0]
        value, seconds = person.answer(crowd, truth, rng), person.seconds(rng)
        seen[who].add(item)
        answered[item] += 1
        records.append({"item": item, "annotator": who, "value": value, "seconds": seconds})
        person.rows.append(
            (now, value == truth if is_gold and not is_tested else math.nan, seconds)
        )
        if has_outgrown(now, resynced):
            flags, resynced = _flags(crowd, records, now), now
        due: list[Action] = judge.due(who, Evidence(np.array(person.rows)), flags.get(who))
        if is_tested:
            scores[who].append(value == truth)
            person.tested += 1
            result = judge.test_result(test, who, scores[who], test.answers - person.tested)
            due += [result] if result else []
        for action in due:
            actions.add(action, now, now)
            if not isinstance(action, Pass):
                person.stopped_by = action.rule
    return people


def _flags(crowd: Crowd, records: list[dict[str, Any]], now: float) -> dict[str, Flag]:
    rated = rate_annotators(records, "categorical", classes=crowd.labels)
    return {it["annotator"]: Flag(it["flag"], it["reason"], now) for it in rated if it["flag"]}


def play(url: str, crowd: Crowd, seed: int) -> list[Person]:
    """Play one run through the service. No one waits, so a rusher is only a guesser here."""
    rng = random.Random(seed)
    people, truth = people_of(crowd, rng), {f"i{n}": crowd.truth(rng) for n in range(8000)}
    with Client(url) as client, httpx.Client(base_url=f"{url}/v1/projects/game/play") as http:
        settings: dict[str, Any] = {"settle": {"confidence": 0.95}, "play": {"rate_limit": 0}}
        client.create_project(
            "game", "categorical", classes=crowd.labels, rules="default", **settings
        )
        client.register("game", [*truth])
        gold = [{"item": it, "gold": True, "value": truth[it]} for it in [*truth][:GOLD]]
        client.send("game", gold, wait=True)
        tokens = {it.name: client.player_token("game", it.name)["token"] for it in people}
        for person in turns(people, rng):
            http.headers["Authorization"] = f"Bearer {tokens[person.name]}"
            if stopped := (reply := http.get("next", timeout=60).json()).get("stopped"):
                person.stopped_by = stopped["rule"]
                continue
            item = reply["items"][0]["item"]
            person.tested += "stage" in reply
            answer = {"item": item, "value": person.answer(crowd, truth[item], rng)}
            http.post("answers", json=answer, timeout=60)
        client.delete_project("game")
    return people


def summary(name: str, people: list[Person]) -> dict[str, object]:
    def stopped(*sorts: str) -> str:
        own = [it for it in people if it.sort in sorts]
        return f"{fmean(bool(it.stopped_by) and it.given <= WITHIN for it in own):.1%}"

    honest = [it for it in people if it.sort == "honest"]
    by_rule = Counter(it.stopped_by for it in honest if it.stopped_by)
    return {
        "crowd": name,
        f"cheats stopped within {WITHIN}": stopped(*CHEATS),
        **{sort: stopped(sort) for sort in CHEATS},
        f"honest stopped within {ANSWERS}": f"{by_rule.total() / len(honest):.1%}",
        "by": ", ".join(f"{rule} {n}" for rule, n in by_rule.most_common()),
        "their test's mean length": f"{fmean(it.tested for it in honest):.0f}",
    }


@click.command(help=__doc__)
@click.option("--runs", default=40, show_default=True, help="Of each crowd.")
@click.option("--seed", default=0, show_default=True, help="Of the first run.")
@click.option("--service", is_flag=True, help="Play the first crowd through the service.")
def main(runs: int, seed: int, service: bool) -> None:
    seeds = range(seed, seed + runs)
    if service:
        name, crowd = next(iter(CROWDS.items()))
        with (
            tempfile.TemporaryDirectory() as data,
            http_role(Path(data, "log"), "serve", "--data", data) as (_, url),
        ):
            rows = [summary(name, [*chain(*(play(url, crowd, it) for it in seeds))])]
    else:
        rows = [
            summary(name, [*chain(*(simulate(crowd, it) for it in seeds))])
            for name, crowd in CROWDS.items()
        ]
    sizes = f"{runs * HONEST:,} honest people and {runs * OF_EACH_CHEAT * len(CHEATS):,} cheats"
    print_table(f"The default rules on {sizes} in each crowd", rows)


if __name__ == "__main__":
    main()
