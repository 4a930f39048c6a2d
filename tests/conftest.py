"""The two suites, and the real servers that a run shares. Each test keeps to its own projects.

`make test-system` runs the tests with the mark `system`, and `make test` runs all the others.
A test gets that mark by using one of SYSTEM_FIXTURES, unless it is marked `quick`. Give the mark
by hand to a test that is slow for another reason, such as killing a server or installing a package.
"""

import gc
import json
import math
import os
import threading
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from livetally import SkippedRecordsWarning, Tally, aggregate
from livetally.engine.batch import calibrating
from livetally.kinds.categorical.methods.glad import Glad
from livetally.kinds.categorical.methods.one_coin import OneCoin
from livetally.kinds.categorical.methods.voting import LabelMethod
from livetally_stream import Client, RequestError
from livetally_stream.api.server import listen, run_api, url_of
from livetally_stream.cli import main
from livetally_stream.config import Config
from livetally_stream.errors import StorageError
from livetally_stream.service import connect
from livetally_stream.store.server.embedded import find_server
from scripts import local_kafka
from scripts.local_dask import dask_cluster
from scripts.local_network import why_no_namespaces
from scripts.local_security import issue_certificates, locked_listeners
from scripts.local_service import http_role, redis_server
from scripts.ports import free_port
from tests.driver import Driver
from tests.properties import load_profiles
from tests.records import returning

SHARED_SERVERS = ("kafka", "dask", "browser")
SYSTEM_FIXTURES = {*SHARED_SERVERS, "kafka_installed", "namespaces"}
KAFKA_PASSWORD = "correct-horse"
SHARED = Path(__file__).resolve().parents[2] / "shared"  # real data, kept beside the checkout

load_profiles()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put each test in its suite, and run all that share a server in one process."""
    for item in items:
        fixtures = getattr(item, "fixturenames", ())
        if SYSTEM_FIXTURES.intersection(fixtures) and not item.get_closest_marker("quick"):
            item.add_marker(pytest.mark.system)
        server = next((name for name in SHARED_SERVERS if name in fixtures), None)
        if server and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(server))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from scanning every test and module again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def cannot_run(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def redis_installed():
    try:
        find_server()
    except StorageError as error:
        cannot_run(str(error))


@pytest.fixture(scope="session")
def redis_url(redis_installed, tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return issue_certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def kafka_installed():
    if reason := local_kafka.why_unavailable():
        cannot_run(reason)
    local_kafka.fetch_jars()  # now, since a test in a network of its own could not


@pytest.fixture(scope="session")
def kafka_ports():
    return {listener: free_port() for listener in ("plain", "sasl", "mutual")}


@pytest.fixture(scope="session")
def kafka(kafka_installed, kafka_ports, certificates, tmp_path_factory):
    """The address of its open listener. The locked ones know `operator` and KAFKA_PASSWORD."""
    plain, *others = kafka_ports.values()
    locked = locked_listeners(*certificates, *others, "operator", KAFKA_PASSWORD)
    with local_kafka.broker(tmp_path_factory.mktemp("kafka"), plain, locked):
        yield f"127.0.0.1:{plain}"


@pytest.fixture(scope="session")
def dask(tmp_path_factory):
    """The address of a scheduler with two workers."""
    with dask_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster.address


@pytest.fixture(scope="session")
def namespaces():
    if reason := why_no_namespaces():
        cannot_run(reason)


@pytest.fixture(scope="session")
def url(redis_installed, tmp_path_factory):
    """`livetally serve` in embedded mode."""
    folder = tmp_path_factory.mktemp("serve")
    with http_role(folder / "serve.log", "serve", "--data", folder / "data") as (_, url):
        yield url
    assert "Traceback" not in (folder / "serve.log").read_text()


@pytest.fixture
def client(url, project):
    with Client(url) as client:
        yield client
        with suppress(RequestError):  # every project that stays costs the shared service time
            client.delete_project(project)


@pytest.fixture
def project():
    return f"p{uuid.uuid4().hex[:10]}"


@pytest.fixture
def pets(client, project):
    """A project on the running service, with the classes cat and dog."""
    client.create_project(project, "categorical", classes=["cat", "dog"])
    return project


@pytest.fixture
def service(redis_url, tmp_path, request):
    """A real log and a real Redis, with no role running. The mark `config` changes its settings."""
    mark = request.node.get_closest_marker("config")
    with connect(Config(tmp_path / "data", redis_url, **mark.kwargs if mark else {})) as service:
        yield service


@pytest.fixture
def driver(service):
    return Driver(service)


@pytest.fixture
def api(service):
    with running_api(service) as http:
        yield http


@contextmanager
def running_api(service):
    """An HTTP client of the API on a service, which runs in this process."""
    stop = threading.Event()
    with (
        closing(listen("127.0.0.1", 0)) as listener,
        httpx.Client(base_url=url_of(listener), timeout=30) as http,
        ThreadPoolExecutor() as threads,
    ):
        running = threads.submit(run_api, service, listener, stop)
        try:
            # Its start creates loggers, and pytest fails if that happens while it lists them.
            http.get("/healthz")
            yield http
        finally:
            stop.set()
        running.result()


@pytest.fixture(params=["batch", "tally", "service"])
def run(request):
    """Gives the states by item, and counts what was skipped. Live, records go one at a time."""

    def run_records(records, classes=None, **settings):
        if request.param == "service":
            driver = request.getfixturevalue("driver").create(classes=classes, **settings)
            for record in records:
                driver.append(record)
                driver.catch_up()
            states, run_records.skipped = driver.items(), driver.status()["rejected"]
            assert driver.verify() == []
        else:
            with warnings.catch_warnings(record=True) as notices:
                warnings.simplefilter("always", SkippedRecordsWarning)
                if request.param == "batch":
                    states = aggregate(records, classes=classes, **settings)
                else:
                    tally = Tally(classes=classes, **settings)
                    for record in records:
                        tally.add(record)
                    states = tally.items()
            run_records.skipped = sum(int(str(notice.message).split()[1]) for notice in notices)
        json.dumps(states, allow_nan=False)
        return {state["item"]: state for state in states}

    return run_records


@pytest.fixture
def uncalibrated(monkeypatch):
    """States give the methods' own posteriors."""
    monkeypatch.setattr(LabelMethod, "correlation", returning(0.0))
    for method in (LabelMethod, OneCoin, Glad):
        monkeypatch.setattr(method, "has_posteriors", lambda self, step: False)
    monkeypatch.setattr(calibrating, "FEWEST_KNOWN_ITEMS", math.inf)


@pytest.fixture
def file(tmp_path):
    def write(content, name="answers"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def cli():
    def invoke(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


def real_data(name, variable):
    """Skips only if there is no shared folder at all, so that a misplaced one cannot hide tests."""
    if variable not in os.environ and not SHARED.is_dir():
        pytest.skip(f"{SHARED} is absent; {variable} can name the folder of {name}")
    folder = Path(os.environ.get(variable, SHARED / name))
    assert folder.is_dir(), f"{folder} is absent"
    return folder


@pytest.fixture(scope="session")
def datasets():
    return real_data("datasets", "LIVETALLY_DATASETS")


@pytest.fixture(scope="session")
def exports():
    return real_data("exports", "LIVETALLY_EXPORTS")
