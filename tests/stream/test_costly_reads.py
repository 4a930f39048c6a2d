"""Costly reads and jobs take turns, hold up nothing else, and end when their callers go."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import psutil
import pytest

from livetally_stream import limits
from livetally_stream.api import jobs
from livetally_stream.runtime.subprocess_jobs import run_job
from livetally_stream.runtime.turns import Turns
from livetally_stream.store.items.reader import ItemStore
from scripts.local_service import eventually
from tests.driver import Driver
from tests.records import answer

READS = [
    "work?annotator=x",
    "items",
    "items?search=a",
    "items/a?effects=true",
    "annotations",
    "export",
    "backup",
]
JOBS = ["export?exact=true", "agreement", "ban-preview?annotator=x"]


@pytest.fixture
def projects(service):
    drivers = [Driver(service).create() for _ in range(3)]
    for driver in drivers:
        driver.send(answer("a", "x", "cat"))
    return [driver.name for driver in drivers]


@pytest.fixture
def call(api):
    """Send a request whose answer no one reads. Closing the connection hangs up."""
    with ExitStack() as connections:

        def send(project, route):
            address = api.base_url.host, api.base_url.port
            connection = connections.enter_context(socket.create_connection(address))
            head = f"GET /v1/projects/{project}/{route} HTTP/1.1\r\nHost: localhost\r\n\r\n"
            connection.sendall(head.encode())
            return connection

        yield send


@pytest.fixture
def in_line(monkeypatch):
    """Lists the requests that have a turn or wait for one."""
    found, turn = [], Turns.turn

    class Counted:
        def __init__(self, turns, key):
            self.turn = turn(turns, key)

        async def __aenter__(self):
            found.append(self)
            try:
                await self.turn.__aenter__()
            except BaseException:
                found.remove(self)
                raise

        async def __aexit__(self, *error):
            found.remove(self)
            return await self.turn.__aexit__(*error)

    monkeypatch.setattr(Turns, "turn", lambda turns, key: Counted(turns, key))
    return found


@pytest.fixture
def stalled(api, monkeypatch, projects):
    """Stall every read of the first project's items. Lists the reads that have begun."""
    begun, over = [], threading.Event()

    def stalling(read):
        def stall(store, *arguments):
            if projects[0] in store.keys[0].items:
                begun.append(read)
                over.wait(60)
            return read(store, *arguments)

        return stall

    for name in ("chunks", "scan"):
        monkeypatch.setattr(ItemStore, name, stalling(getattr(ItemStore, name)))
    yield begun, over
    over.set()


@pytest.mark.parametrize("route", READS)
def test_many_reads_hold_up_nothing_and_go_with_their_callers(
    api, call, projects, stalled, in_line, route
):
    (busy, other, _), (begun, over) = projects, stalled
    callers = [call(busy, route) for _ in range(45)]  # more than any pool has threads
    eventually(lambda: len(in_line) >= 45 and begun, "the reads to line up", 20)
    assert api.get(f"/v1/projects/{other}/{route}").status_code == 200
    assert api.get(f"/v1/projects/{other}/next?annotator=y").json()["items"]
    assert api.get(f"/v1/projects/{busy}/status").status_code == 200
    posted = api.post(f"/v1/projects/{busy}/annotations", json=answer("b", "x", "cat"))
    assert posted.status_code == 202
    for caller in callers:
        caller.close()
    eventually(lambda: len(in_line) <= 2, "those that waited to leave")
    over.set()
    eventually(lambda: not in_line, "the one that ran to end")
    assert len(begun) == 1


def test_only_so_many_reads_run_at_once(call, projects, stalled, in_line):
    for route in READS:
        call(projects[0], route)
    eventually(lambda: len(in_line) == len(READS) + 2, "the reads, two of them downloads")
    eventually(lambda: len(stalled[0]) >= limits.READS_AT_ONCE, "the first to begin")
    assert len(stalled[0]) == limits.READS_AT_ONCE


def job_processes():
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            found += [child] * (run_job.__module__ in child.cmdline())
    return found


@pytest.mark.parametrize("route", JOBS)
def test_jobs_take_turns_and_end_with_their_callers(call, projects, in_line, monkeypatch, route):
    started = []

    def never_ending(file, what, job):
        started.append(job.args[1])
        return run_job(file, what, partial(time.sleep, 120))

    monkeypatch.setattr(jobs, "run_job", never_ending)
    callers = []
    for project in (projects[0], *projects):
        callers.append(call(project, route))
        eventually(lambda: len(in_line) == len(callers), "the job to line up")
    eventually(lambda: len(job_processes()) == limits.JOBS_AT_ONCE, "jobs to start")
    for caller in (callers[1], callers[3]):
        caller.close()
    eventually(lambda: len(in_line) == 2, "those that waited to leave")
    for caller in callers:
        caller.close()
    eventually(lambda: not job_processes() and not in_line, "the jobs to end")
    assert started == projects[:2]


def test_a_job_ends_when_the_api_is_killed():
    program = f"""
import anyio, functools, sys
from {run_job.__module__} import run_job
job = functools.partial(exec, "import time; print(flush=True); time.sleep(120)")
anyio.run(run_job, sys.stdout.buffer, "the job", job)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"\n"
        parent.kill()
        with ThreadPoolExecutor() as threads:
            assert threads.submit(parent.stdout.read).result(60) == b""  # the job has closed it


def test_a_large_file_is_previewed_by_a_job(api, projects, monkeypatch):
    def preview():
        file = "item,annotator,value\na,x,cat\nb,x,cow\n"
        return api.post(f"/v1/projects/{projects[0]}/preview", content=file).json()

    started, small = [], preview()
    monkeypatch.setattr("livetally_stream.api.routes.files._SMALL_FILE_BYTES", 10)
    monkeypatch.setattr(jobs, "run_job", lambda *given: started.append(1) or run_job(*given))
    assert preview() == small
    assert (small["accepted"], small["rejected"], started) == (1, 1, [1])
