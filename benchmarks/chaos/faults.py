"""Each fault strikes, may last a while, and returns. Restarting is left to the site."""

import os
import random
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from benchmarks.chaos.sites import PROJECT, Embedded, OnKafka, Site
from livetally_stream import Client, UnavailableError
from livetally_stream.adapters.redis.keys import ProjectKeys
from scripts.local_service import eventually

_KEYS = ProjectKeys.of(PROJECT)


class Dice(random.Random):
    longest_pause = 12.0  # longer than a lease, a consumer's session and Redis's timeout

    def seconds(self) -> float:
        return self.uniform(0.1, 1) ** 2 * self.longest_pause


class Fault(NamedTuple):
    strike: Callable[..., None]
    weight: int = 3  # its share of a long run


def _targets(site: Site, dice: Dice, name: str) -> list[int]:
    """For the relay and the resync, the process that holds the lease, if any does."""
    draw, pids = dice.random(), site.pids("worker" if name == "relay" else name)
    if lease := {"relay": _KEYS.relay_lease, "resync": _KEYS.resync_lease}.get(name):
        with suppress(TimeoutError, UnavailableError), Client(site.urls[0]) as client:
            if name == "resync":
                client.resync(PROJECT)
            holder = eventually(lambda: site.redis("GET", lease), "a lease", seconds=2)
            pids = [pid for pid in pids if f":{pid}:" in holder.decode()] or pids
    return [pids[int(draw * len(pids))]]


def _kill_now(site: Site, pids: list[int]) -> None:
    site.killed.update(pids)
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    time.sleep(0.1)


def _kill(name: str, site: Site, dice: Dice) -> None:
    _kill_now(site, _targets(site, dice, name))


def _pause(name: str, site: Site, dice: Dice) -> None:
    seconds, pids = dice.seconds(), _targets(site, dice, name)
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(seconds)
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def _add_worker(site: OnKafka, dice: Dice) -> None:
    names = site.names("worker")
    if len(names) > 2:
        _stop_cleanly(site, names.pop())
    site.start_role(next(it for n in (1, 2, 3) if (it := f"worker-{n}") not in names), "worker")
    time.sleep(4)  # for it to start, and cause its rebalance


def _remove_worker(site: OnKafka, dice: Dice) -> None:
    if len(site.names("worker")) == 1:
        _add_worker(site, dice)
    _stop_cleanly(site, dice.choice(site.names("worker")))


def _stop_cleanly(site: Site, name: str) -> None:
    # A worker that is still importing has no handler yet, and nothing to finish.
    if (status := site.stop(name)) not in (0, -signal.SIGTERM):
        raise AssertionError(f"{name} exited with status {status} on SIGTERM")


def _truncate_aof(site: OnKafka, dice: Dice) -> None:
    _kill("redis", site, dice)
    file = max(site.folder.glob("redis/appendonlydir/*.incr.aof"), key=os.path.getmtime)
    os.truncate(file, max(file.stat().st_size - dice.randrange(1, 2**20), 0))


def _truncate_snapshot(site: Embedded, dice: Dice) -> None:
    site.redis("SAVE")
    file = site.folder / "data" / "redis" / "dump.rdb"
    os.truncate(file, int(file.stat().st_size * dice.random()))
    _kill("redis", site, dice)


def _wipe(site: Site, dice: Dice) -> None:
    site.redis("FLUSHALL")


def _fill_memory(site: Site, dice: Dice) -> None:
    site.redis("CONFIG", "SET", "maxmemory", site.redis("INFO")["used_memory"] + 2**20)
    try:
        with suppress(UnavailableError):
            for _ in range(200):
                site.redis("APPEND", "ballast", b"x" * 2**20)
            raise AssertionError("Redis's memory did not fill")
        time.sleep(dice.seconds())
    finally:
        site.redis("DEL", "ballast")
        site.redis("CONFIG", "SET", "maxmemory", 0)


def _kill_several(site: Site, dice: Dice) -> None:
    names = dice.sample(["api", "worker", "resync", "redis"], 3)
    _kill_now(site, [pid for name in names for pid in site.pids(name)])


def _kills_and_pauses(**weights: int) -> dict[str, Fault]:
    return {
        f"{verb} {name}": Fault(partial(act, name), weight if verb == "kill" else 3)
        for name, weight in weights.items()
        for verb, act in (("kill", _kill), ("pause", _pause))
    }


_ANYWHERE = {
    **_kills_and_pauses(worker=5, resync=4, api=4, redis=2),
    "wipe redis": Fault(_wipe, 1),
    "fill redis": Fault(_fill_memory),
}
EMBEDDED = {**_ANYWHERE, "truncate snapshot": Fault(_truncate_snapshot, 1)}
ON_KAFKA = {
    **_ANYWHERE,
    **_kills_and_pauses(relay=3, broker=2),
    "add worker": Fault(_add_worker),
    "remove worker": Fault(_remove_worker),
    "truncate aof": Fault(_truncate_aof, 2),
    "kill three roles": Fault(_kill_several, 1),
}


WIPES = ("wipe redis", "truncate snapshot")
"""These replay the log, which would hide whatever earlier faults had done to Redis."""
RESTARTS = ("kill redis", "truncate aof", "kill three roles")
"""These emit every state again, which would hide that a subscriber had been left behind."""


def deal(faults: dict[str, Fault], count: int, dice: Dice) -> list[str]:
    """Every fault once before any comes twice; then by weight."""
    if not faults:
        raise ValueError("none of those faults applies to this mode")
    deck = dice.sample([*faults], len(faults))
    while len(deck) < count:
        weighted = [name for name, fault in faults.items() for _ in range(fault.weight)]
        deck += dice.sample(weighted, len(weighted))
    return dice.sample(deck[:count], count)
