"""Strikes at any site's processes, Redis and network. Each may last a while, and then returns.

Restarting what was killed is left to the site.
"""

import asyncio
import os
import random
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from aiokafka.errors import KafkaError

from benchmarks.chaos.receiver import Outage
from benchmarks.chaos.replicated import PRIMARY, Replicated
from benchmarks.chaos.sites import KEYS, PROJECT, Embedded, Site
from livetally_stream import UnavailableError
from scripts.local_service import eventually

CLIENTS = ("api", "worker", "resync", "dask")
EVERY_PART = ("",)

_GROUP = "livetally"
_SEARCH_SECONDS = 2  # for the process that has the work, before striking any of its part


class Dice(random.Random):
    longest_pause = 12.0  # longer than a lease, a consumer's session and Redis's timeout

    def seconds(self) -> float:
        return self.uniform(0.1, 1) ** 2 * self.longest_pause

    def fork(self) -> "Dice":
        """Return dice for another thread."""
        dice = Dice(self.random())
        dice.longest_pause = self.longest_pause
        return dice


def _target(site: Site, dice: Dice, part: str) -> int:
    """Choose a process of a part: the one that is relaying or resyncing, if that can be found.

    Four times in five it must be past its start, so that it has work to lose.
    """
    draw, may_be_starting, busy = dice.random(), dice.random() < 0.2, ""
    with suppress(TimeoutError, UnavailableError, KafkaError):
        if part == "relay":
            busy = asyncio.run(_relay_pid(site))
        elif part.startswith(("resync", "dask")):
            busy = _start_resync(site)

    def candidates() -> list[int]:
        living = (it for it in site.pids(part.replace("relay", "worker")) if it not in site.killed)
        return [it for it in living if may_be_starting or site.is_past_start(it)]

    pids = site.wait(candidates, f"a {part}")
    if busy in map(str, pids):
        site.note(f"  the {part} at work is {busy}")
        return int(busy)
    return pids[int(draw * len(pids))]


async def _relay_pid(site: Site) -> str:
    """Return the id of the process that has partition 0, which ends its Kafka client's id."""
    # Not confluent-kafka's client, which can abort the process if this request times out.
    admin = AIOKafkaAdminClient(bootstrap_servers=site.kafka)
    try:
        async with asyncio.timeout(_SEARCH_SECONDS):
            await admin.start()
            [answer] = await admin.describe_consumer_groups([_GROUP])
    finally:
        await admin.close()
    for _, client_id, *_, assignment in answer.groups[0][5]:  # the members
        held = (
            ConsumerProtocolMemberAssignment.decode(assignment).partitions() if assignment else ()
        )
        if (f"livetally.{PROJECT}.annotations", 0) in held:
            return str(client_id.rpartition("-")[2])
    return ""


def _start_resync(site: Site) -> str:
    """Ask for a resync, and return the id of the process that takes its lease."""
    with site.client(0, timeout=1) as client:
        client.resync(PROJECT)
    lease = eventually(partial(site.read, "GET", KEYS.resync_lease), "a resync", _SEARCH_SECONDS)
    return lease.decode().split(":")[1]


def _send(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):  # a Dask worker may have exited
        os.kill(pid, number)


@contextmanager
def dead(site: Site, pids: list[int], how: int = signal.SIGKILL) -> Iterator[None]:
    with site.kept_down(pids):
        site.killed.update(pids)
        for pid in pids:
            _send(pid, how)
        time.sleep(0.1)
        yield


@contextmanager
def paused(pid: int) -> Iterator[None]:
    try:
        _send(pid, signal.SIGSTOP)
        yield
    finally:
        _send(pid, signal.SIGCONT)


def kill(part: str, site: Site, dice: Dice, how: int = signal.SIGKILL) -> None:
    """Kill a process. If another can stand in, half the time it stays dead for a while."""
    with dead(site, [_target(site, dice, part)], how):
        time.sleep(dice.seconds() if site.has_stand_in(part) and dice.random() < 0.5 else 0)


def kill_several(site: Site, dice: Dice) -> None:
    parts = dice.sample(["api", "worker", "resync", "redis"], 3)
    with dead(site, [pid for part in parts for pid in site.pids(part)]):
        pass


def pause(part: str, site: Site, dice: Dice) -> None:
    with paused(_target(site, dice, part)):
        time.sleep(dice.seconds())


def cut(part: str, others: Sequence[str], site: Replicated, dice: Dice) -> None:
    """Cut a process off from other parts. One time in four, only what it sends is lost."""
    host = site.host(site.name_of(_target(site, dice, part)))
    hosts = site.hosts(*others) + [site.network.here] * (others in (CLIENTS, EVERY_PART))
    with site.network.partition([host], hosts, one_way=dice.random() < 0.25):
        time.sleep(dice.seconds())


def split_network(site: Replicated, dice: Dice) -> None:
    hosts = site.hosts(*EVERY_PART)
    dice.shuffle(hosts)
    with site.network.partition(hosts[::2], hosts[1::2]):
        time.sleep(dice.seconds())


def add_worker(site: Site, dice: Dice) -> None:
    names = site.names("worker")
    if len(names) > 2:
        _stop_cleanly(site, names.pop())
    name = next(it for number in (1, 2, 3) if (it := f"worker-{number}") not in names)
    site.start_worker(name)
    site.wait(partial(site.is_past_start, *site.pids(name)), name)
    time.sleep(1)  # for it to cause its rebalance


def remove_worker(site: Site, dice: Dice) -> None:
    if len(site.names("worker")) == 1:
        add_worker(site, dice)
    _stop_cleanly(site, dice.choice(site.names("worker")))


def _stop_cleanly(site: Site, name: str) -> None:
    site.wait(lambda: site.killed.isdisjoint(site.pids(name)), f"{name} to be restarted")
    # A worker that is still importing has no handler yet, and nothing to finish.
    if (status := site.stop(name)) not in (0, -signal.SIGTERM):
        raise AssertionError(f"{name} exited with status {status} on SIGTERM")


def roll_back(site: Site, dice: Dice) -> None:
    """Kill a Redis, and cut up to 1 MiB from the end of its append-only file."""
    pid = _target(site, dice, "redis")
    files = f"{site.name_of(pid)}/appendonlydir/*.incr.aof"
    with dead(site, [pid]):
        file = max(site.folder.glob(files), key=os.path.getmtime)
        os.truncate(file, max(file.stat().st_size - dice.randrange(1, 2**20), 0))


def truncate_snapshot(site: Embedded, dice: Dice) -> None:
    _tell_primary(site, dice, "SAVE")
    file = site.folder / "data" / "redis" / "dump.rdb"
    os.truncate(file, int(file.stat().st_size * dice.random()))
    kill("redis", site, dice)


def _tell_primary(site: Site, dice: Dice, *command: object) -> str:
    """Run a command once there is a primary or a shard to take it, and return that one's URL."""
    draw = dice.random()

    def tell() -> str:
        urls = site.primary_urls
        site.redis(url := urls[int(draw * len(urls))], *command)
        return url

    return site.wait(tell, f"Redis to take {command[0]}")


def flush(site: Site, dice: Dice) -> None:
    _tell_primary(site, dice, "FLUSHALL")


def fill_memory(site: Site, dice: Dice) -> None:
    url = _tell_primary(site, dice, "CONFIG", "SET", "maxmemory", 1)
    time.sleep(dice.seconds())
    site.wait(partial(site.redis, url, "CONFIG", "SET", "maxmemory", 0), "Redis")


def fail_over(site: Replicated, dice: Dice) -> None:
    def ask() -> object:  # it is refused while one is under way, or no replica is fit
        return site.redis(dice.choice(site.sentinel_urls), "SENTINEL", "FAILOVER", PRIMARY)

    site.wait(ask, "a sentinel to begin a failover")


def break_receiver(outage: Outage, site: Site, dice: Dice) -> None:
    with site.receiver.failing(outage):
        time.sleep(dice.seconds())
