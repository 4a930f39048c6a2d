"""What can happen to a real Redis Cluster: a shard loses data, or a slot moves."""

from contextlib import contextmanager, suppress
from pathlib import Path

import redis
from redis.crc import key_slot

from livetally_stream.store.server.embedded import find_server
from scripts.local_service import eventually, running


class Shards:
    def __init__(self, cluster, stack):
        self.url, self._stack = cluster.url, stack
        self.clients = [shard.client for shard in cluster.shards]
        self._children = {shard.client: shard.child for shard in cluster.shards}

    def holding(self, key):
        """Return the client of the shard that owns a key's slot."""
        slot = key_slot(key.encode())
        ranges = self.clients[0].execute_command("CLUSTER", "SLOTS")
        [port] = [node[1] for first, last, node, *_ in ranges if first <= slot <= last]
        return next(it for it in self.clients if _port(it) == port)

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
                return b"cluster_state:ok" in client.execute_command("CLUSTER", "INFO")

        eventually(is_up, "the shard to restart")

    @contextmanager
    def moving(self, key):
        """Move a key's slot to the next shard. Within the block, only that key has gone."""
        slot, source = key_slot(key.encode()), self.holding(key)
        target = self.clients[self.clients.index(source) - 1]
        ids = {it: it.execute_command("CLUSTER", "MYID") for it in (source, target)}
        target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", ids[source])
        source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", ids[target])
        source.migrate("127.0.0.1", _port(target), [key], 0, 30_000)
        try:
            yield
        finally:
            while keys := source.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 100):
                source.migrate("127.0.0.1", _port(target), keys, 0, 30_000)
            for client in dict.fromkeys([target, source, *self.clients]):
                client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", ids[target])


def _port(client):
    return client.get_connection_kwargs()["port"]
