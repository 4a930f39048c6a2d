"""Strikes that only a Redis Cluster allows: at a slot, and between the phases of a commit."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import psutil
from redis import Redis

from benchmarks.chaos.following import PARTITIONS
from benchmarks.chaos.sites import KEYS, PROJECT, OnCluster
from benchmarks.chaos.strikes import Dice, dead, paused
from livetally_stream.store.keys import PartitionKeys
from scripts.local_redis import moving_slot, shard_holding
from scripts.local_service import eventually

_HOME_KEYS = [PartitionKeys.of(PROJECT, at).checkpoint for at in range(PARTITIONS)]
_PATIENCE_SECONDS = 300
_TRAP_SECONDS = 1.5  # under the time after which workers take a silent one for dead


def move_slot(site: OnCluster, dice: Dice) -> None:
    """Move a home's slot or the shared keys' to another shard, and dwell when it is half moved."""
    key = dice.choice([KEYS.checkpoint, dice.choice(_HOME_KEYS)])
    with moving_slot(site.healthy_shards(), key):
        time.sleep(dice.seconds() / 4)


def kill_in_commit(site: OnCluster, dice: Dice) -> None:
    """Kill a worker whose commit is prepared: before one home has it, or once they all do."""
    with _worker_in_commit(site, dice) as (worker, _, release), paused(worker):
        if dice.random() < 0.5:
            release()
            time.sleep(0.1)
        with dead(site, [worker]):
            pass


def pause_in_commit(site: OnCluster, dice: Dice) -> None:
    """Pause a worker whose commit is prepared. It may wake to find that another has finished it."""
    with _worker_in_commit(site, dice) as (worker, _, release), paused(worker):
        release()
        time.sleep(dice.seconds())


def flush_in_commit(site: OnCluster, dice: Dice) -> None:
    """Empty a home's shard while a commit that needs that home is prepared."""
    with _worker_in_commit(site, dice) as (worker, shard, release), paused(worker):
        release()
        shard.flushall()


@contextmanager
def _worker_in_commit(
    site: OnCluster, dice: Dice
) -> Iterator[tuple[int, Redis, Callable[[], object]]]:
    """Catch a worker between the phases of a commit, by holding back the writes to a home's shard.

    Yields the worker's process, that shard, and a function that lets the writes through.
    """
    shards, deadline = site.healthy_shards(), time.monotonic() + _PATIENCE_SECONDS
    while len({shard_holding(shards, it) for it in (KEYS.prepared, *_HOME_KEYS)}) == 1:
        move_slot(site, dice)
    shared = shard_holding(shards, KEYS.prepared)
    homes = [shard for it in _HOME_KEYS if (shard := shard_holding(shards, it)) is not shared]
    shard = dice.choice(homes)

    def caught() -> int | None:
        return _waiting_worker(site, shard) if shared.hlen(KEYS.prepared) else None

    while time.monotonic() < deadline and not site.has_failed:
        with ExitStack() as pause:
            shard.client_pause(1000 * _PATIENCE_SECONDS, all=False)
            pause.callback(shard.client_unpause)
            worker = None
            with suppress(TimeoutError):
                worker = eventually(caught, "a commit", _TRAP_SECONDS)
            if worker:
                yield worker, shard, pause.close
                return
        time.sleep(_TRAP_SECONDS)  # so that a site which is recovering can get on
    raise TimeoutError("no worker was caught between the phases of a commit")


def _waiting_worker(site: OnCluster, shard: Redis) -> int | None:
    """Return a worker that has a script held back on this shard."""
    waiting = (it for it in shard.client_list() if "b" in it["flags"] and it["cmd"] == "evalsha")
    ports = {int(client["addr"].rpartition(":")[2]) for client in waiting}
    for pid in site.pids("worker") if ports else ():
        with suppress(psutil.Error):  # it has just been killed
            if any(it.laddr.port in ports for it in psutil.Process(pid).net_connections("tcp4")):
                return pid
    return None
