"""A real Kafka cluster, on loopback or on the hosts of a `scripts.local_network`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from livetally_stream.runtime.children import Child
from scripts import local_kafka
from scripts.local_network import LOOPBACK, Host
from scripts.ports import free_port

SMALL_BROKER = {"log.cleaner.dedupe.buffer.size": 2**23, "log.index.size.max.bytes": 2**20}


@contextmanager
def kafka_cluster(
    folder: Path,
    hosts: Sequence[Host] = (LOOPBACK,) * 3,
    settings: Mapping[str, object] | None = None,
) -> Iterator["KafkaCluster"]:
    """Run a node on each host, with these settings besides. They are killed afterwards."""
    cluster = KafkaCluster(folder, hosts, settings)
    try:
        cluster.start(*cluster.hosts)
        yield cluster
    finally:
        cluster.kill(*cluster.running)


class KafkaCluster:
    """Nodes, numbered from 1, that are each a broker and a controller. Most must be up."""

    def __init__(
        self, folder: Path, hosts: Sequence[Host], settings: Mapping[str, object] | None = None
    ) -> None:
        self._folder, self._id = folder, local_kafka.new_cluster_id()
        self._settings = {**SMALL_BROKER, **(settings or {})}
        self._controllers = [f"{host.address}:{free_port()}" for host in hosts]
        self._stacks: dict[int, ExitStack] = {}
        self.hosts = dict(enumerate(hosts, 1))
        self.addresses = {node: f"{it.address}:{free_port()}" for node, it in self.hosts.items()}
        self.servers = ",".join(self.addresses.values())
        self.running: dict[int, Child] = {}

    def folder(self, node: int) -> Path:
        return self._folder / f"broker-{node}"

    def launched(self, node: int) -> AbstractContextManager[Child]:
        """Run a node for a caller that supervises it, without waiting for its start."""
        own = local_kafka.node_settings(node, self.addresses[node], self._controllers)
        return local_kafka.launched(
            self.folder(node), own | self._settings, self._id, self.hosts[node], heap="384m"
        )

    def start(self, *nodes: int) -> None:
        """Start these nodes, with any data that they had, and wait for them."""
        for node in nodes:
            self._stacks[node] = ExitStack()
            self.running[node] = self._stacks[node].enter_context(self.launched(node))
        for node in nodes:
            local_kafka.wait_for_start(self.running[node], self.folder(node))

    def stop(self, *nodes: int) -> None:
        """Stop these nodes cleanly, which is quick only while most controllers are up."""
        for node in nodes:
            del self.running[node]
            self._stacks.pop(node).close()

    def kill(self, *nodes: int) -> None:
        for node in nodes:
            self.running[node].process.kill()
        self.stop(*nodes)
