"""Lists each site's faults, and deals them into rounds."""

import math
import signal
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Literal, NamedTuple

from benchmarks.chaos import erasures, shard_strikes, strikes
from benchmarks.chaos.strikes import CLIENTS, EVERY_PART, Dice

_GROUPS = {"relay": "worker", "replica": "redis", "dask-worker": "dask", "dask-scheduler": "dask"}


class Fault(NamedTuple):
    """A fault, and its share of a long run.

    One that `hides` may cover up earlier damage, so that is looked for first. A replay of the log
    hides wrong counts, and emitting every state again hides that a subscriber was left behind.
    """

    strike: Callable[..., None]
    groups: str  # separated by spaces; faults that share a group do not overlap
    weight: int = 3
    hides: Literal["counts", "events", ""] = ""


def _kills_and_pauses(weights: dict[str, int]) -> dict[str, Fault]:
    return {
        f"{verb} {part.replace('-', ' ')}": Fault(
            partial(act, part), _GROUPS.get(part, part), weight
        )
        for part, weight in weights.items()
        for verb, act in (("kill", strikes.kill), ("pause", strikes.pause))
    }


def _on_redis(server: str, weight: int) -> dict[str, Fault]:
    """Return the faults of a Redis that takes writes, named for what that server is."""
    return {
        f"kill {server}": Fault(partial(strikes.kill, "redis"), "redis", weight, "events"),
        f"pause {server}": Fault(partial(strikes.pause, "redis"), "redis", weight),
        f"flush {server}": Fault(strikes.flush, "redis", 1, "counts"),
        f"fill {server}": Fault(strikes.fill_memory, "redis", 2),
    }


def _partition(part: str, *others: str, weight: int = 3) -> Fault:
    return Fault(partial(strikes.cut, part, others or EVERY_PART), _GROUPS.get(part, part), weight)


_ANYWHERE = {
    **_kills_and_pauses({"worker": 3, "resync": 3, "api": 3}),
    "erase": Fault(erasures.erase, "erasure", 1, "counts"),
    "kill resync in erasure": Fault(
        partial(erasures.erase, kills=True), "erasure resync", 1, "counts"
    ),
    **{
        f"receiver {outage}": Fault(partial(strikes.break_receiver, outage), "receiver", 1)
        for outage in ("fails", "is busy", "hangs")
    },
}
_WITH_KAFKA = {
    **_ANYWHERE,
    **_kills_and_pauses({"relay": 2, "broker": 1}),
    "add worker": Fault(strikes.add_worker, "worker", 2),
    "remove worker": Fault(strikes.remove_worker, "worker", 1),
}
FAULTS = {
    "replicated": {
        **_WITH_KAFKA,
        **_on_redis("redis", 3),
        **_kills_and_pauses({"broker": 3, "replica": 1, "sentinel": 1}),
        **_kills_and_pauses({"dask-worker": 2, "dask-scheduler": 1}),
        "roll redis back": Fault(strikes.roll_back, "redis", 1, "events"),
        "restart broker": Fault(partial(strikes.kill, "broker", how=signal.SIGTERM), "broker", 1),
        "fail redis over": Fault(strikes.fail_over, "redis", 2, "events"),
        "split network": Fault(strikes.split_network, "network"),
        "isolate broker": _partition("broker"),
        "cut broker from brokers": _partition("broker", "broker", weight=4),
        "cut broker from clients": _partition("broker", *CLIENTS),
        "isolate redis": _partition("redis", weight=2),
        "cut redis from sentinels and replicas": _partition("redis", "sentinel", "redis"),
        "cut redis from clients": _partition("redis", *CLIENTS, weight=2),
        "isolate dask worker": _partition("dask-worker", weight=2),
        "cut resync from dask": _partition("resync", "dask", weight=2),
        **{f"isolate {it}": _partition(it, weight=2) for it in ("api", "worker", "resync")},
        **{
            f"cut {part} from {name}": _partition(part, *others, weight=2)
            for part in ("api", "relay", "resync")
            for name, others in (("kafka", ["broker"]), ("redis", ["redis", "sentinel"]))
        },
    },
    "cluster": {
        **_WITH_KAFKA,
        **_on_redis("shard", 2),
        "roll shard back": Fault(strikes.roll_back, "redis", 2, "counts"),
        "move slot": Fault(shard_strikes.move_slot, "redis", 3, "events"),
        "kill worker in commit": Fault(shard_strikes.kill_in_commit, "redis worker", 5),
        "pause worker in commit": Fault(shard_strikes.pause_in_commit, "redis worker", 2),
        "flush shard in commit": Fault(shard_strikes.flush_in_commit, "redis worker", 1, "counts"),
    },
    "single": {
        **_WITH_KAFKA,
        **_on_redis("redis", 3),
        "roll redis back": Fault(strikes.roll_back, "redis", 1, "events"),
        "kill three roles": Fault(strikes.kill_several, "api redis resync worker", 1, "events"),
    },
    "embedded": {
        **_ANYWHERE,
        **_on_redis("redis", 3),
        "truncate snapshot": Fault(strikes.truncate_snapshot, "redis", 1, "counts"),
    },
}
"""The faults of each site, by name."""


def deal(faults: Mapping[str, Fault], overlap: int, dice: Dice) -> Iterator[list[str]]:
    """Yield endless rounds of up to `overlap` faults: each fault once, and then by weight.

    The faults that hide damage are kept to a few rounds, which they share with as many others.
    Spread evenly, they would wipe out what most faults had done before a check could see it.
    """
    deck = [*faults]
    while deck:
        hiding = [name for name in deck if faults[name].hides]
        others = [name for name in dice.sample(deck, len(deck)) if not faults[name].hides]
        rounds: list[list[str]] = []
        for pile in (hiding + others[: len(hiding)], others[len(hiding) :]):
            dice.shuffle(pile)
            count = math.ceil(len(pile) / dice.randint(math.ceil(overlap / 2), overlap))
            rounds += (pile[at::count] for at in range(count))
        yield from dice.sample(rounds, len(rounds))
        deck = [name for name, fault in faults.items() for _ in range(2 * fault.weight)]
