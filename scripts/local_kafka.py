"""Run one real Apache Kafka broker on loopback, from jars that Maven fetches."""

import base64
import fcntl
import hashlib
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from livetally_stream.runtime.children import Child
from scripts.local_network import LOOPBACK, Host
from scripts.ports import free_port

TOOLS = Path(__file__).parent.parent / ".tools"
KAFKA_PORT = 9092

_POM = Path(__file__).with_name("kafka-pom.xml")
_JARS = TOOLS / f"kafka-jars-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}"
_OLDEST_JAVA = 17
_START_SECONDS = 120


def why_unavailable() -> str | None:
    if not shutil.which("java"):
        return f"Kafka needs Java {_OLDEST_JAVA} or later, and java is not on PATH"
    said = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', said)
    if not version or int(version[1]) < _OLDEST_JAVA:
        return f"Kafka needs Java {_OLDEST_JAVA} or later, and the java on PATH is not"
    if not _JARS.exists() and not shutil.which("mvn"):
        return "Kafka's jars are fetched with Maven, and mvn is not on PATH"
    return None


def fetch_jars() -> None:
    """Fetch the jars if they are missing. Of processes that ask at once, only one fetches."""
    with _POM.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _JARS.exists():
            return
        click.echo("fetching Kafka's jars with Maven", err=True)
        partial = _JARS.with_suffix(".partial").resolve()
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", "--file", _POM, *goal], check=True)
        partial.rename(_JARS)


@contextmanager
def broker(folder: Path, port: int, locked: Mapping[str, object] | None = None) -> Iterator[Child]:
    """Start a broker that keeps its data in the folder, and stop it afterwards.

    `locked` has the settings of `scripts.local_security.locked_listeners`.
    """
    controller = f"127.0.0.1:{free_port()}"
    settings = node_settings(1, f"127.0.0.1:{port}", [controller])
    if locked:
        settings |= {**locked, "listeners": f"{settings['listeners']},{locked['listeners']}"}
    with launched(folder, settings, new_cluster_id()) as child:
        wait_for_start(child, folder)
        yield child


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def node_settings(node: int, address: str, controllers: Sequence[str]) -> dict[str, object]:
    """Return the settings of a node that is both broker and controller. Nodes count from 1."""
    copies = len(controllers)
    return {
        "process.roles": "broker,controller",
        "node.id": node,
        "listeners": f"PLAINTEXT://{address},CONTROLLER://{controllers[node - 1]}",
        "listener.security.protocol.map": ",".join(
            ["CONTROLLER:PLAINTEXT", *(f"{it}:{it}" for it in ("PLAINTEXT", "SASL_SSL", "SSL"))]
        ),
        "controller.listener.names": "CONTROLLER",
        # A static quorum is not stored, so the controller may have another port next time.
        "controller.quorum.voters": ",".join(f"{at}@{it}" for at, it in enumerate(controllers, 1)),
        "offsets.topic.replication.factor": copies,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": copies,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        # A broker that was killed would otherwise wait 9 s for its old self to be given up.
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 3000,
        "group.initial.rebalance.delay.ms": 0,
    }


@contextmanager
def launched(
    folder: Path,
    settings: Mapping[str, object],
    cluster_id: str,
    host: Host = LOOPBACK,
    heap: str = "1g",
) -> Iterator[Child]:
    """Run a node, without waiting for its start. Only a new folder takes the cluster's id."""
    fetch_jars()
    folder.mkdir(parents=True, exist_ok=True)
    settings = {**settings, "log.dirs": folder.resolve() / "data"}
    properties = folder / "server.properties"
    properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    java = [*host.prefix, "java", f"-Xmx{heap}", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    java += ["-cp", f"{_JARS}/*"]
    with (folder / "server.log").open("w") as output:
        if not (folder / "data" / "meta.properties").exists():
            storage = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
            subprocess.run([*java, *storage, "-c", properties], stdout=output, check=True)
        child = Child(
            [*java, "-Dlog4j2.level=INFO", "kafka.Kafka", str(properties)],
            stdout=output,
            stderr=output,
        )
    try:
        yield child
    finally:
        child.stop()


def has_started(folder: Path) -> bool:
    return b"Kafka Server started" in (folder / "server.log").read_bytes()


def wait_for_start(child: Child, folder: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not has_started(folder):
        if not child.running or time.monotonic() > deadline:
            raise click.ClickException(f"Kafka did not start; see {folder / 'server.log'}")
        time.sleep(0.1)


@click.command(help=__doc__)
@click.option("--port", default=KAFKA_PORT, show_default=True)
@click.option("--data", type=click.Path(path_type=Path), default=TOOLS / "kafka-data")
def main(port: int, data: Path) -> None:
    if reason := why_unavailable():
        raise click.ClickException(reason)
    with suppress(KeyboardInterrupt), broker(data, port) as child:
        click.echo(f"Kafka is ready. Try: livetally serve --kafka 127.0.0.1:{port}")
        child.process.wait()


if __name__ == "__main__":
    main()
