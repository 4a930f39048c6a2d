"""Redis Cluster, Sentinel, TLS and passwords, on real servers."""

import re
import subprocess
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest
import redis
from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from redis.crc import key_slot

import livetally_stream
from livetally import aggregate
from livetally.simulation import simulate
from livetally_stream import Client
from livetally_stream.config import Config
from livetally_stream.errors import RefusedError, StorageError, UnavailableError
from livetally_stream.log import open_log
from livetally_stream.roles.maintenance import rebuild
from livetally_stream.service import connect
from livetally_stream.store.server.connection import Connection
from scripts.local_redis import cluster_settings, form_cluster
from scripts.local_service import LIVETALLY, eventually, http_role, redis_process
from scripts.ports import free_port
from tests.conftest import KAFKA_PASSWORD
from tests.driver import Driver
from tests.records import assert_same_results

pytestmark = pytest.mark.usefixtures("redis_installed")

CROWD = simulate("categorical", items=60, annotators=12, classes=["cat", "dog"]).annotations
PASSWORD, ENCODED = "p@ss/word", "p%40ss%2Fword"
PROJECTS = ("a", "b")  # one in each half of a Cluster's slots

SOURCE = Path(livetally_stream.__file__).parent
MANUAL = (Path(__file__).parents[2] / "docs" / "operations" / "redis.md").read_text()
LEAST = re.search(r">PASSWORD (.*?)```", MANUAL, re.S)[1].split()
FOR_A_CLUSTER = re.search(r"`(.*)` \| A Cluster\. \|", MANUAL)[1].replace("\\", "").split()
NOT_DANGEROUS = ["~livetally:*", "&livetally:*", "+@all", "-@dangerous"]


@pytest.fixture
def nodes(tmp_path, certificates):
    """Starts a server that needs TLS and a password. Gives its port, process and client."""
    ca, identity = certificates
    locked = [
        *("port 0", "tls-auth-clients no", "tls-replication yes", f"tls-ca-cert-file {ca}"),
        *(f"tls-cert-file {identity}", f"tls-key-file {identity}", f"requirepass {PASSWORD}"),
    ]
    with ExitStack() as stack:

        def start(*settings, sentinel=False):
            port = free_port()
            of_data = [f"masterauth {PASSWORD}", "repl-diskless-sync-delay 0"]
            of_data.append(f"user tally on >{PASSWORD} {' '.join(LEAST + FOR_A_CLUSTER)}")
            lines = [*locked, f"tls-port {port}", *of_data * (not sentinel), *settings]
            child = stack.enter_context(
                redis_process(tmp_path / str(port), port, *lines, sentinel=sentinel)
            )
            client = redis.Redis(
                "127.0.0.1", port, password=PASSWORD, ssl=True, ssl_ca_certs=ca, protocol=2
            )
            return port, child, stack.enter_context(closing(client))

        start.query = f"?ssl_ca_certs={ca}"
        yield start


def is_replicating(client):
    return client.info("replication").get("master_link_status") == "up"


def refusals(client):
    return {entry["object"] for entry in client.acl_log(100)}


def check_a_failover(tmp_path, redis_url, primary, replica, *options):
    """The replica is cut off first, so the failover loses writes."""
    log, half = tmp_path / "serve.log", len(CROWD) // 2
    options += ("--data", tmp_path / "data", "--redis", redis_url, "--resync-interval", 0.2)
    with http_role(log, "serve", *options) as (_, url), Client(url) as client:
        for name in PROJECTS:
            client.create_project(name, "categorical", classes=["cat", "dog"])
            client.send(name, CROWD[:50], wait=True)
        epoch, heard = client.status("b")["epoch"], {}
        with client.subscribe("b", snapshot=True) as events:
            replica[2].config_set("masterauth", "wrong")
            primary[2].client_kill_filter(_type="replica")
            for name in PROJECTS:
                client.send(name, CROWD[50:half], wait=True)
            primary[1].process.kill()
            for name in PROJECTS:
                client.send(name, CROWD[half:])
            for name in PROJECTS:
                eventually(lambda name=name: client.status(name)["exact"], "the recovery")
                assert_same_results(client.items(name), aggregate(CROWD), tolerance=0)
            assert client.status("b")["epoch"] > epoch
            stored = {it["item"]: (it["epoch"], it["version"]) for it in client.items("b")}
            while heard != stored:
                if (event := next(events)).type == "estimate":
                    heard[event.data["item"]] = event.data["epoch"], event.data["version"]
    assert refusals(replica[2]) <= {"info", "client|setinfo"}
    assert [word for word in ("Traceback", PASSWORD, ENCODED) if word in log.read_text()] == []


def test_sentinel(nodes, kafka, tmp_path):
    primary = nodes()
    replica = nodes(f"replicaof 127.0.0.1 {primary[0]}")
    eventually(lambda: is_replicating(replica[2]), "replication")
    settings = [f"monitor main 127.0.0.1 {primary[0]} 1", f"auth-pass main {PASSWORD}"]
    settings.append("down-after-milliseconds main 2000")
    port, _, sentinel = nodes(*(f"sentinel {line}" for line in settings), sentinel=True)
    eventually(lambda: sentinel.sentinel_slaves("main"), "the sentinel to find the replica")
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{port}"  # the first is down
    url = f"rediss+sentinel://tally:{ENCODED}@{hosts}/main{nodes.query}"
    url += f"&sentinel_password={ENCODED}"
    check_a_failover(tmp_path, url, primary, replica, "--kafka", kafka, "--partitions", 4)


@pytest.mark.system
def test_cluster(nodes, tmp_path):
    clustered = ["tls-cluster yes", "cluster-node-timeout 1500"]
    *primaries, replica = started = [nodes(*cluster_settings(), *clustered) for _ in range(4)]
    assert [key_slot(name.encode()) // 5461 for name in PROJECTS] == [2, 0]
    form_cluster([client for _, _, client in primaries], spares=[replica[2]])

    def all_say(command, wanted):
        return all(wanted in client.execute_command("CLUSTER", command) for _, _, client in started)

    replica[2].execute_command(
        "CLUSTER", "REPLICATE", primaries[0][2].execute_command("CLUSTER", "MYID")
    )
    eventually(lambda: is_replicating(replica[2]) and all_say("NODES", b"slave"), "replication")
    login = f"tally:{ENCODED}@127.0.0.1:{primaries[0][0]}"
    with (
        closing(Connection(f"rediss://{login}{nodes.query}")) as alone,
        pytest.raises(StorageError, match=r"redis\+cluster"),
    ):
        alone.check_server()
    check_a_failover(tmp_path, f"rediss+cluster://{login}{nodes.query}", primaries[0], replica)


def test_the_documented_user_may_run_every_command_in_the_source(redis_url):
    folders, suffixes = ("store", "worker", "resync", "queries", "publish"), (".py", ".lua")
    files = (file for it in folders for file in (SOURCE / it).rglob("*") if file.suffix in suffixes)
    text = "".join(file.read_text() for file in files)
    words = re.findall(r"""["']([A-Z]+)["']|redis\.(\w+)\(""", text)
    with redis.from_url(redis_url) as server:
        commands = {name.decode() for name in server.command_list()}
    used = {"".join(word).lower() for word in words} & commands
    used -= {"incr", "pubsub"}  # an option of ZADD, and a method of the client
    always_allowed, only_embedded = {"hello"}, {"shutdown"}
    optional = {"bgsave", "bgrewriteaof"}
    assert used - {rule[1:] for rule in LEAST} == always_allowed | only_embedded | optional


@pytest.mark.parametrize("rules", [LEAST, NOT_DANGEROUS], ids=["least", "not dangerous"])
def test_a_user_without_info_does_everything_and_notices_a_restart(tmp_path, rules):
    port, user = free_port(), f"user tally on >pw {' '.join(rules)}"
    config = Config(tmp_path / "data", f"redis://tally:pw@127.0.0.1:{port}")
    with ExitStack() as stack, redis.Redis("127.0.0.1", port, protocol=2) as admin:
        with redis_process(tmp_path, port, user):
            driver = Driver(stack.enter_context(connect(config))).create()
            driver.send(CROWD)
            driver.resync()
            epoch = driver.status()["epoch"]
            for url in (config.redis, f"redis://127.0.0.1:{port}"):  # with INFO too
                with connect(replace(config, redis=url)) as other:
                    assert other.status(driver.name)["epoch"] == epoch
            assert (driver.verify(), driver.status()["epoch"]) == ([], epoch)
            assert refusals(admin) <= {"info", "client|setinfo"}
            admin.save()
        with redis_process(tmp_path, port, user):
            renewed = driver.status()
            assert (renewed["epoch"] > epoch, renewed["annotations"]) == (True, len(CROWD))
            assert driver.status()["epoch"] == renewed["epoch"]
            rebuild(driver.service, driver.name)
            driver.erase([CROWD[0]["annotator"]])
            driver.service.delete(driver.name)
            assert refusals(admin) <= {"info", "client|setinfo", "config|get"}


def test_no_script_calls_info():
    scripts = {file.name: file.read_text() for file in SOURCE.rglob("*.lua")}
    assert scripts
    assert [name for name, text in scripts.items() if "'INFO'" in text.upper()] == []


@pytest.mark.system
def test_a_user_with_no_channels_still_gets_results(tmp_path):
    port, log = free_port(), tmp_path / "serve.log"
    options = ["--data", tmp_path / "data", "--redis", f"redis://tally:pw@127.0.0.1:{port}"]
    with (
        redis_process(tmp_path, port, "user tally on >pw ~livetally:* resetchannels +@all"),
        http_role(log, "serve", *options) as (_, url),
        Client(url) as client,
    ):
        client.create_project("a", "categorical", classes=["cat", "dog"])
        assert len(client.send("a", CROWD, wait=True)["items"]) == 60
        assert client.resync("a", wait=True)["exact"]
    assert "listening for commits" in log.read_text()


@pytest.mark.system
def test_redis_refuses_a_wrong_password_or_authority_in_one_line(nodes):
    port, _, _ = nodes()
    for url, cause in (
        (f"rediss://:hunter2@127.0.0.1:{port}{nodes.query}", "password"),
        (f"rediss://:hunter2@127.0.0.1:{port}", "certificate"),
        (f"rediss://:hunter2/x@127.0.0.1:{port}", "percent-encoded"),
    ):
        run = subprocess.run([*LIVETALLY, "worker", "--redis", url], capture_output=True, text=True)
        [line] = run.stderr.splitlines()
        assert (run.returncode, cause in line, "hunter2" in line) == (1, True, False)


def test_a_sentinel_that_is_down_is_named_by_its_address():
    address = f"127.0.0.1:{free_port()}"
    with (
        pytest.raises(UnavailableError, match=f"'main' : {address} - ") as raised,
        closing(Connection(f"redis+sentinel://{address}/main")) as connection,
    ):
        connection.check_server()
    assert len(str(raised.value)) < 250


def test_what_waiting_cannot_mend_is_told_from_an_outage(nodes, redis_url):
    port, _, _ = nodes()
    wrong = f":hunter2@127.0.0.1:{port}"
    for url in (
        f"rediss+cluster://{wrong}{nodes.query}",
        f"rediss+cluster://:{ENCODED}@127.0.0.1:{port}{nodes.query}",
        f"rediss+sentinel://{wrong}/main{nodes.query}&sentinel_password=hunter2",
        f"rediss://{wrong}?ssl_ca_certs=absent.pem",
        f"{redis_url}/99",
    ):
        with pytest.raises((RefusedError, StorageError)), closing(Connection(url)) as connection:
            connection.check_server()


def test_kafka_with_tls_and_scram(kafka, kafka_ports, certificates, redis_url, tmp_path, project):
    scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    admin = AdminClient({"bootstrap.servers": kafka})
    user = UserScramCredentialUpsertion("operator", scram, KAFKA_PASSWORD.encode())
    admin.alter_user_scram_credentials([user])["operator"].result()
    options = ["--kafka", f"127.0.0.1:{kafka_ports['sasl']}", "--kafka-ca", certificates[0]]
    options += ["--kafka-user", "operator", "--kafka-password", KAFKA_PASSWORD]
    options += ["--kafka-sasl", "SCRAM-SHA-512", "--redis", redis_url, "--log-level", "debug"]
    options += ["--kafka-setting", "client.id=a, b", "--kafka-setting", "debug=conf,security"]
    log = tmp_path / "serve.log"
    with http_role(log, "serve", *options) as (_, url), Client(url) as client:
        client.create_project(project, "categorical", classes=["cat", "dog"])
        assert len(client.send(project, CROWD, wait=True)["items"]) == 60

        def members():
            group = admin.describe_consumer_groups(["livetally"])["livetally"]
            return not group.exception() and group.result().members

        assert any(it.client_id.startswith("a, b-") for it in eventually(members, "Faust"))
    assert [word for word in ("Traceback", KAFKA_PASSWORD) if word in log.read_text()] == []


def test_kafka_lets_in_only_a_password_or_a_certificate(kafka, kafka_ports, certificates):
    ca, identity = certificates

    def log_in(listener, **login):
        open_log(Config(kafka=f"127.0.0.1:{kafka_ports[listener]}", **login)).close()

    right = {"kafka_user": "operator", "kafka_password": KAFKA_PASSWORD}
    log_in("sasl", kafka_ca=ca, **right)
    log_in("mutual", kafka_ca=ca, kafka_cert=identity)
    for listener, login in (
        ("sasl", {"kafka_ca": ca, **right, "kafka_password": "wrong"}),
        ("sasl", {"kafka_tls": True, **right}),
        ("sasl", {"kafka_ca": ca}),
        ("sasl", right),
        ("mutual", {"kafka_ca": ca}),
    ):
        with pytest.raises(RefusedError, match="TLS and SASL"):
            log_in(listener, **login)
