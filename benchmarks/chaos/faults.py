"""Each fault strikes, may last a while, and returns. Restarting is left to the site."""

import os
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Literal, NamedTuple

from benchmarks.chaos.replicated import PRIMARY, Replicated
from benchmarks.chaos.sites import PROJECT, Embedded, Site
from livetally_stream import UnavailableError
from livetally_stream.store.keys import ProjectKeys
from scripts.local_service import eventually

_KEYS = ProjectKeys.of(PROJECT)
_LEASES = {"relay": _KEYS.relay_lease, "resync": _KEYS.resync_lease}
_GROUPS = {"relay": "worker", "replica": "redis", "dask-worker": "dask", "dask-scheduler": "dask"}
_CLIENTS = ("api", "worker", "resync", "dask")
_EVERY_PART = ("",)


class Dice(random.Random):
    longest_pause = 12.0  # longer than a lease, a consumer's session and Redis's timeout

    def seconds(self) -> float:
        return self.uniform(0.1, 1) ** 2 * self.longest_pause

    def fork(self) -> "Dice":
        """Return dice for another thread."""
        dice = Dice(self.random())
        dice.longest_pause = self.longest_pause
        return dice


class Fault(NamedTuple):
    """A fault, and its share of a long run.

    One that `hides` may cover up earlier damage, so that is looked for first. A replay of the log
    hides wrong counts, and emitting every state again hides that a subscriber was left behind.
    """

    strike: Callable[..., None]
    group: str  # faults in one group do not overlap
    weight: int = 3
    hides: Literal["counts", "events", ""] = ""


def _target(site: Site, dice: Dice, part: str) -> int:
    """Choose a process: the holder of the relay's or the resync's lease, if there is one."""
    draw, holder = dice.random(), b""
    with suppress(TimeoutError, UnavailableError), site.client(0, timeout=1) as client:
        if part.startswith(("resync", "dask")):
            client.resync(PROJECT)
        if lease := _LEASES.get("resync" if part.startswith("dask") else part):
            holder = eventually(lambda: site.redis("GET", lease), "a lease", seconds=2)

    def living() -> list[int]:
        return [it for it in site.pids(part.replace("relay", "worker")) if it not in site.killed]

    pids = eventually(living, f"a {part}")
    pids = [pid for pid in pids if b":%d:" % pid in holder] or pids
    return pids[int(draw * len(pids))]


def _send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):  # a Dask worker may have exited
        os.kill(pid, number)


@contextmanager
def _dead(site: Site, pids: list[int], how: int = signal.SIGKILL) -> Iterator[None]:
    with site.kept_down(pids):
        site.killed.update(pids)
        for pid in pids:
            _send(pid, how)
        time.sleep(0.1)
        yield


def _kill(part: str, site: Site, dice: Dice, how: int = signal.SIGKILL) -> None:
    """Kill a process. One that has a stand-in stays dead for a while."""
    with _dead(site, [_target(site, dice, part)], how):
        time.sleep(dice.seconds() if isinstance(site, Replicated) else 0)


def _pause(part: str, site: Site, dice: Dice) -> None:
    pid = _target(site, dice, part)
    try:
        _send(pid, signal.SIGSTOP)
        time.sleep(dice.seconds())
    finally:
        _send(pid, signal.SIGCONT)


def _cut(part: str, others: Sequence[str], site: Replicated, dice: Dice) -> None:
    """Cut a process off from other parts. One time in four, only what it sends is lost."""
    host = site.host(site.name_of(_target(site, dice, part)))
    hosts = site.hosts(*others) + [site.network.here] * (others in (_CLIENTS, _EVERY_PART))
    with site.network.partition([host], hosts, one_way=dice.random() < 0.25):
        time.sleep(dice.seconds())


def _split_network(site: Replicated, dice: Dice) -> None:
    hosts = site.hosts(*_EVERY_PART)
    dice.shuffle(hosts)
    with site.network.partition(hosts[::2], hosts[1::2]):
        time.sleep(dice.seconds())


def _add_worker(site: Site, dice: Dice) -> None:
    names = site.names("worker")
    if len(names) > 2:
        _stop_cleanly(site, names.pop())
    site.start_role(next(it for n in (1, 2, 3) if (it := f"worker-{n}") not in names), "worker")
    time.sleep(4)  # for it to start, and cause its rebalance


def _remove_worker(site: Site, dice: Dice) -> None:
    if len(site.names("worker")) == 1:
        _add_worker(site, dice)
    _stop_cleanly(site, dice.choice(site.names("worker")))


def _stop_cleanly(site: Site, name: str) -> None:
    eventually(lambda: site.killed.isdisjoint(site.pids(name)), f"{name} to be restarted")
    # A worker that is still importing has no handler yet, and nothing to finish.
    if (status := site.stop(name)) not in (0, -signal.SIGTERM):
        raise AssertionError(f"{name} exited with status {status} on SIGTERM")


def _truncate_aof(site: Site, dice: Dice) -> None:
    pid = _target(site, dice, "redis")
    name = site.name_of(pid) if isinstance(site, Replicated) else "redis"
    with _dead(site, [pid]):
        file = max(site.folder.glob(f"{name}/appendonlydir/*.incr.aof"), key=os.path.getmtime)
        os.truncate(file, max(file.stat().st_size - dice.randrange(1, 2**20), 0))


def _truncate_snapshot(site: Embedded, dice: Dice) -> None:
    site.redis("SAVE")
    file = site.folder / "data" / "redis" / "dump.rdb"
    os.truncate(file, int(file.stat().st_size * dice.random()))
    _kill("redis", site, dice)


def _tell_primary(site: Site, *command: object) -> str:
    """Run a command once there is a Redis to take it, and return that one's URL."""

    def tell() -> str:
        site.redis(*command, url=(url := site.redis_url))
        return url

    return eventually(tell, f"Redis to take {command[0]}")


def _wipe(site: Site, dice: Dice) -> None:
    _tell_primary(site, "FLUSHALL")


def _fill_memory(site: Site, dice: Dice) -> None:
    url = _tell_primary(site, "CONFIG", "SET", "maxmemory", 1)
    time.sleep(dice.seconds())
    eventually(partial(site.redis, "CONFIG", "SET", "maxmemory", 0, url=url), "Redis")


def _fail_over(site: Replicated, dice: Dice) -> None:
    def ask() -> object:  # it is refused while one is under way, or no replica is fit
        return site.redis("SENTINEL", "FAILOVER", PRIMARY, url=dice.choice(site.sentinel_urls))

    eventually(ask, "a sentinel to begin a failover", 120)


def _kill_several(site: Site, dice: Dice) -> None:
    parts = dice.sample(["api", "worker", "resync", "redis"], 3)
    with _dead(site, [pid for part in parts for pid in site.pids(part)]):
        pass


def _kills_and_pauses(weights: dict[str, int]) -> dict[str, Fault]:
    return {
        f"{verb} {part.replace('-', ' ')}": Fault(
            partial(act, part),
            _GROUPS.get(part, part),
            weight,
            "events" if (verb, part) == ("kill", "redis") else "",
        )
        for part, weight in weights.items()
        for verb, act in (("kill", _kill), ("pause", _pause))
    }


def _partition(part: str, *others: str, weight: int = 3) -> Fault:
    return Fault(partial(_cut, part, others or _EVERY_PART), _GROUPS.get(part, part), weight)


_ANYWHERE = {
    **_kills_and_pauses({"worker": 3, "resync": 3, "api": 3, "redis": 3}),
    "wipe redis": Fault(_wipe, "redis", 1, "counts"),
    "fill redis": Fault(_fill_memory, "redis", 2),
}
_WITH_KAFKA = {
    **_ANYWHERE,
    **_kills_and_pauses({"relay": 2, "broker": 3}),
    "add worker": Fault(_add_worker, "worker", 2),
    "remove worker": Fault(_remove_worker, "worker", 1),
    "truncate aof": Fault(_truncate_aof, "redis", 1, "events"),
}
FAULTS = {
    "embedded": {**_ANYWHERE, "truncate snapshot": Fault(_truncate_snapshot, "redis", 1, "counts")},
    "single": {**_WITH_KAFKA, "kill three roles": Fault(_kill_several, "redis", 1, "events")},
    "replicated": {
        **_WITH_KAFKA,
        **_kills_and_pauses({"replica": 1, "sentinel": 1, "dask-worker": 2, "dask-scheduler": 1}),
        "restart broker": Fault(partial(_kill, "broker", how=signal.SIGTERM), "broker", 1),
        "fail redis over": Fault(_fail_over, "redis", 2, "events"),
        "split network": Fault(_split_network, "network"),
        "isolate broker": _partition("broker"),
        "cut broker from brokers": _partition("broker", "broker", weight=4),
        "cut broker from clients": _partition("broker", *_CLIENTS),
        "isolate redis": _partition("redis", weight=2),
        "cut redis from sentinels and replicas": _partition("redis", "sentinel", "redis"),
        "cut redis from clients": _partition("redis", *_CLIENTS, weight=2),
        "isolate dask worker": _partition("dask-worker", weight=2),
        "cut resync from dask": _partition("resync", "dask", weight=2),
        **{f"isolate {it}": _partition(it, weight=2) for it in ("api", "worker", "resync")},
        **{
            f"cut {part} from {name}": _partition(part, *others, weight=2)
            for part in ("api", "relay", "resync")
            for name, others in (("kafka", ["broker"]), ("redis", ["redis", "sentinel"]))
        },
    },
}
"""The faults of each site, by name."""


def deal(faults: dict[str, Fault], count: int, overlap: int, dice: Dice) -> Iterator[list[str]]:
    """Yield rounds of up to `overlap` faults: each once before any comes twice, then by weight."""
    if not faults:
        raise ValueError("none of those faults applies to this site")
    deck = dice.sample([*faults], len(faults))
    while len(deck) < count:
        weighted = [name for name, fault in faults.items() for _ in range(fault.weight)]
        deck += dice.sample(weighted, len(weighted))
    deck = dice.sample(deck[:count], count)
    while deck:
        size = dice.randint(1, overlap)
        yield deck[:size]
        del deck[:size]
