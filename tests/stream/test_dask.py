"""The batch on a real Dask: the same results, and what happens when it fails."""

import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from signal import SIGCONT, SIGSTOP

import httpx
import pyarrow as pa
import pytest
import redis
from pyarrow import parquet

from livetally import aggregate, rate_annotators, weigh_annotations
from livetally.engine.batch.fit import Fit
from livetally.kinds import KINDS
from livetally.simulation import simulate
from livetally_stream import Client
from livetally_stream.errors import UnavailableError
from livetally_stream.resync import parts as parts_module
from livetally_stream.resync import run as resync_module
from livetally_stream.runtime import dask as dask_module
from scripts.local_dask import dask_cluster, share_key
from scripts.local_service import eventually, http_role, redis_server
from scripts.ports import free_port
from tests.core.test_content import as_records, crowd
from tests.core.test_copying import CROWD as WITH_COPIERS
from tests.records import answer, assert_same_results, gold, rows_of

pytestmark = pytest.mark.system

PETS = ("cat", "dog")
RECORDS = simulate("categorical", items=300, annotators=20, classes=PETS).annotations


def use_dask(driver, address):
    driver.service.config = replace(driver.service.config, dask=address)
    return driver


def assert_exact(driver, records, kind="categorical", classes=PETS):
    assert driver.status()["exact"]
    assert_same_results(driver.items(), aggregate(records, kind, classes=classes), 1e-6)
    assert driver.verify() == []


@pytest.fixture
def own_dask(tmp_path):
    with dask_cluster(tmp_path / "dask") as cluster:
        yield cluster


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "answers").mkdir()
    for number in range(3):
        rows = pa.Table.from_pylist(RECORDS[number::3])
        parquet.write_table(rows, tmp_path / "answers" / f"part.{number}.parquet")
    return tmp_path / "answers"


def test_no_part_is_read_from_a_primary_that_has_been_replaced(dask, driver, tmp_path, monkeypatch):
    use_dask(driver, dask).create().send(RECORDS[:-100])
    keys = [*driver.service.connection.redis.scan_iter(f"*{driver.name}*")]
    with redis_server(tmp_path) as old_url, redis.Redis.from_url(old_url) as old:
        for key in keys:
            if dumped := driver.service.connection.redis.dump(key):
                old.restore(key, 0, dumped)
        driver.send(RECORDS[-100:])
        load = resync_module.load_parts

        def load_from_the_old_primary(*arguments):
            with monkeypatch.context() as patch:
                patch.setattr(driver.service.connection, "url", old_url)  # which the workers open
                return load(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(resync_module, "load_parts", load_from_the_old_primary)
            assert driver.resync() is None
    assert not driver.status()["exact"]
    driver.resync()
    assert_exact(driver, RECORDS)


def test_features_are_learned_from_in_parts(cli, dask, driver, tmp_path):
    answers, features, _ = crowd("categorical")
    records = [*answers, *as_records(features)]
    use_dask(driver, dask).create(classes=[*"abc"]).send(records)
    driver.resync()
    assert driver.status()["content"]["predicted"] == 100
    assert_exact(driver, records, classes=[*"abc"])
    for name, rows in (("answers", answers), ("features", as_records(features))):
        parquet.write_table(pa.Table.from_pylist(rows), tmp_path / name)
    command = ("aggregate", tmp_path / "answers", "--features", tmp_path / "features")
    on_dask, here = (rows_of(cli(*command, *it).stdout) for it in (("--dask", dask), ()))
    assert [it["estimate"] for it in on_dask] == [it["estimate"] for it in here]


def test_copiers_are_found_in_parts(dask, driver, monkeypatch):
    monkeypatch.setattr(parts_module, "_ITEMS_A_PART", 150)
    use_dask(driver, dask).create(classes=["c0", "c1"]).send(WITH_COPIERS.annotations)
    assert driver.resync()["annotations"] == 2000
    assert_exact(driver, WITH_COPIERS.annotations, classes=["c0", "c1"])


def once_before(monkeypatch, module, name, action):
    """Act before the next call of a module's function."""
    function = getattr(module, name)

    def act_then_call(*arguments):
        monkeypatch.setattr(module, name, function)
        action()
        return function(*arguments)

    monkeypatch.setattr(module, name, act_then_call)


@pytest.mark.parametrize("kind", KINDS)
def test_a_resync_on_dask_gives_the_batchs_results(driver, dask, kind, monkeypatch):
    monkeypatch.setattr(parts_module, "_ITEMS_A_PART", 15)
    classes = PETS if kind in ("binary", "categorical", "ordinal", "multilabel") else None
    crowd = simulate(kind, items=50, annotators=12, classes=classes)
    records = [*crowd.annotations, *(gold(*pair) for pair in [*crowd.truth.items()][:11])]
    use_dask(driver, dask).create(kind, classes).send(records)
    summary = driver.resync()
    assert summary["annotations"] == len(weigh_annotations(records, kind, classes=classes)) > 240
    assert 0 < summary["batch_seconds"] <= summary["seconds"]
    assert_exact(driver, records, kind, classes)
    wanted = rate_annotators(records, kind, classes=classes)
    for found, row in zip(driver.annotators(), wanted, strict=True):
        assert {name: found[name] for name in row} == pytest.approx(row, abs=1e-6)


def is_answered(address, key):
    """Whether Dask greets a caller who shows this key, or none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if key:
        context.load_cert_chain(key)
    host, port = address.removeprefix("tls://").split(":")
    try:
        with socket.create_connection((host, port), 60) as plain, context.wrap_socket(plain) as tls:
            return bool(tls.recv(1))
    except (ssl.SSLError, ConnectionError):
        return False


def test_no_part_of_dask_answers_a_caller_who_lacks_its_key(tmp_path):
    key, other = share_key().with_name("dask.pem"), tmp_path / "other.pem"
    make_key = Path(__file__).parents[2] / "deploy" / "make-dask-key.sh"
    subprocess.run(["sh", make_key, other], check=True)
    assert [it.stat().st_mode & 0o077 for it in (key, key.parent)] == [0, 0]
    with (
        dask_cluster(tmp_path / "dask", workers=1, memory_limit="1GB") as cluster,
        dask_module.distributed.Client(cluster.address, set_as_default=False) as client,
    ):
        scheduler = client.scheduler_info()
        [(address, worker)] = scheduler["workers"].items()
        for part in (cluster.address, address, worker["nanny"]):
            assert [is_answered(part, it) for it in (key, other, None)] == [True, False, False]
        for part in (scheduler, worker):
            url = f"http://127.0.0.1:{part['services']['dashboard']}"
            paths = ("/health", "/info/main/logs.html", "/json/identity.json", "/metrics")
            assert [it for it in paths if httpx.get(url + it).status_code != 404] == ["/health"]


def test_a_project_with_fewer_items_than_workers_is_resynced(driver, dask):
    use_dask(driver, dask).create()
    assert driver.resync()["annotations"] == 0
    driver.send([answer("a", "u", "cat")])
    driver.resync()
    assert_exact(driver, [answer("a", "u", "cat")])


def test_the_resyncs_own_process_reads_no_item_and_dask_keeps_none(driver, dask, monkeypatch):
    use_dask(driver, dask).create().send(RECORDS)
    with monkeypatch.context() as patched:
        patched.setattr("livetally.engine.batch.resync.Snapshot", None)
        driver.resync()
    assert_exact(driver, RECORDS)
    with dask_module.distributed.Client(dask, set_as_default=False) as client:

        def held():
            return client.run(lambda dask_worker: len(dask_worker.state.actors)).values()

        eventually(lambda: not any(held()), "the actors to be freed")


@pytest.mark.parametrize("step", ["Fit", "post_results"])
def test_a_lost_worker_costs_a_retry(driver, own_dask, monkeypatch, step):
    use_dask(driver, own_dask.address).create().send(RECORDS)
    once_before(monkeypatch, resync_module, step, own_dask.workers[0].process.kill)
    with pytest.raises(UnavailableError, match="Dask"):
        driver.resync()
    assert not driver.status()["exact"]
    driver.resync()
    assert_exact(driver, RECORDS)


def test_intake_goes_on_while_the_scheduler_is_lost(driver, own_dask, monkeypatch):
    use_dask(driver, own_dask.address).create().send(RECORDS[:1000])
    with monkeypatch.context() as patched:
        patched.setattr(dask_module, "_CONNECT_SECONDS", 1)
        once_before(patched, resync_module, "Fit", own_dask.scheduler.process.kill)
        with pytest.raises(UnavailableError, match="Dask"):
            driver.resync()
        driver.send(RECORDS[1000:])
        with pytest.raises(UnavailableError, match=f"Dask at {own_dask.address}"):
            driver.resync()
        status = driver.status()
        assert (status["annotations"], status["exact"]) == (len(RECORDS), False)
    own_dask.start_scheduler()
    own_dask.start_workers(1)
    driver.resync()
    assert_exact(driver, RECORDS)


def test_a_frozen_worker_does_not_hold_up_a_stop(driver, own_dask, monkeypatch):
    use_dask(driver, own_dask.address).create().send(RECORDS)
    stop, worker = threading.Event(), own_dask.workers[0].process
    once_before(
        monkeypatch, resync_module, "Fit", lambda: (worker.send_signal(SIGSTOP), stop.set())
    )
    with ThreadPoolExecutor() as threads:
        running = threads.submit(resync_module.resync, driver.service, driver.name, stop=stop)
        try:
            assert running.result(60) is None
        finally:
            worker.send_signal(SIGCONT)


def test_serve_resyncs_on_dask_once_it_has_a_worker(redis_installed, tmp_path, project):
    with (
        dask_cluster(tmp_path / "dask", workers=0) as cluster,
        http_role(
            tmp_path / "serve.log", "serve", "--data", tmp_path / "data", "--dask", cluster.address
        ) as (_, url),
        Client(url) as client,
    ):
        client.create_project(project, "categorical", classes=PETS)
        client.send(project, RECORDS, wait=True)
        client.resync(project)
        assert client.status(project)["last_resync"] is None
        cluster.start_workers(1)
        eventually(lambda: client.status(project)["exact"], "the resync")


def test_aggregate_on_dask_writes_what_it_does_alone(cli, dask, folder, file):
    known = file("item,value\n" + "".join(f"{it['item']},cat\n" for it in RECORDS[:75:5]), "gold")

    def outputs(*arguments):
        tables = ("--annotators", folder.parent / "a.csv", "--weights", folder.parent / "w.csv")
        result = cli("aggregate", folder, "--gold", known, *tables, *arguments)
        return result.stdout, result.stderr, tables[1].read_text(), tables[3].read_text()

    assert outputs("--dask", dask) == outputs()


def test_a_workers_error_is_reported_as_it_would_be_here(cli, dask, folder):
    (folder / "part.3.parquet").write_bytes(b"PAR1 cut")
    result = cli("aggregate", folder, "--dask", dask, status=1)
    assert result.stderr == f"Error: {folder}/part.3.parquet: the Parquet file is cut short\n"


def test_aggregate_starts_again_if_a_worker_is_lost(cli, own_dask, folder, monkeypatch):
    wanted = cli("aggregate", folder).stdout
    once_before(monkeypatch, Fit, "table_rows", own_dask.workers[1].process.kill)
    result = cli("aggregate", folder, "--dask", own_dask.address)
    assert "starting again" in result.stderr
    assert result.stdout == wanted
    assert len(rows_of(wanted)) == 300


def test_aggregate_gives_up_on_a_scheduler_that_is_not_there(cli, folder, monkeypatch):
    monkeypatch.setattr(dask_module, "_CONNECT_SECONDS", 0.2)
    address = f"tcp://127.0.0.1:{free_port()}"
    result = cli("aggregate", folder, "--dask", address, "-o", folder / "out.csv", status=1)
    assert f"Error: Dask at {address} failed" in result.stderr
    assert not (folder / "out.csv").exists()


@pytest.mark.parametrize(
    ("file", "address", "cause"),
    [(".", "scheduler", "tcp://HOST:8786"), ("-", "127.0.0.1:1", "cannot read a pipe")],
)
def test_what_dask_cannot_use_is_refused_at_once(cli, file, address, cause):
    assert cause in cli("aggregate", file, "--dask", address, status=2).stderr
