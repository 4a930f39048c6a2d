"""What can happen to a real Redis Cluster: a shard loses data, or a slot moves."""

from contextlib import suppress
from pathlib import Path

import redis

from livetally_stream.store.server.embedded import find_server
from scripts.local_redis import is_cluster_ready, moving_slot, shard_holding
from scripts.local_service import eventually, running


class Shards:
    def __init__(self, cluster, stack):
        self.url, self._stack = cluster.url, stack
        self.clients = [shard.client for shard in cluster.shards]
        self._children = {shard.client: shard.child for shard in cluster.shards}

    def holding(self, key):
        return shard_holding(self.clients, key)

    def flush(self, client):
        client.flushall()

    def roll_back(self, client):
        """Kill a shard, and start it from the snapshot that it last saved."""
        folder = Path(client.config_get("dir")["dir"])
        self._children[client].process.kill()
        self._children[client].process.wait()
        restarted = running([find_server(), "redis.conf"], folder / "redis.log", cwd=folder)
        self._children[client] = self._stack.enter_context(restarted)

        def is_up():
            with suppress(redis.ConnectionError):
                return is_cluster_ready(client)

        eventually(is_up, "the shard to restart")

    def moving(self, key):
        return moving_slot(self.clients, key)
