"""Runs the service's steps by hand, so that a test decides how they interleave."""

import json
import uuid
from contextlib import contextmanager, suppress

import pytest

from livetally.settings import Settings
from livetally_stream.compaction.purge import purge
from livetally_stream.compaction.run import compact
from livetally_stream.errors import FencedError
from livetally_stream.ingest.messages import decode_body
from livetally_stream.ingest.submit import submit
from livetally_stream.log.base import NewMessage
from livetally_stream.resync.run import resync
from livetally_stream.roles.maintenance import verify
from livetally_stream.worker.direct import DirectCounter
from livetally_stream.worker.owner import Owner


class Driver:
    def __init__(self, service):
        self.service = service

    def create(self, kind="categorical", classes=("cat", "dog"), **settings):
        self.name = f"p{uuid.uuid4().hex[:10]}"
        self.declare(kind, classes, **settings)
        return self.use(self.name)

    def use(self, name):
        self.name = name
        self.store = self.service.store(self.name)
        self.topic = self.service.projects.get(self.name).topic
        self.counter = DirectCounter(self.service, name)
        return self

    def declare(self, kind="categorical", classes=("cat", "dog"), **settings):
        self.service.projects.declare(self.name, Settings(kind, classes=classes, **settings))
        self.open()

    def open(self):
        return self.service.open(self.name)

    def append(self, records, partition=0):
        """Put records in the log as another producer would: unchecked."""
        body = records if isinstance(records, bytes) else json.dumps(records).encode()
        self.service.log.append(self.topic, [NewMessage(partition, body)])

    def catch_up(self):
        assert self.counter.catch_up() == 0, "processing is stuck"

    def send(self, records):
        receipt = submit(self.service, self.name, decode_body(json.dumps(records).encode()))
        self.catch_up()
        return receipt

    def ban(self, annotator, banned=True):
        self.service.projects.set_ban(self.name, annotator, banned=banned)
        self.open()

    def resync(self):
        return resync(self.service, self.name, owner_step=self.counter.step)

    def erase(self, annotators=(), items=()):
        """With no one to erase, it only compacts."""
        self.service.projects.request_erasure(self.name, annotators, items)
        self.finish_erasing()

    def finish_erasing(self):
        while self.service.projects.get(self.name, fresh=True).erasing.requests:
            compact(self.service, self.name, owner_step=self.counter.catch_up)
        assert purge(self.service, wait=60)
        self.catch_up()

    def verify(self):
        return verify(self.service, self.name)

    def status(self):
        return self.service.status(self.name)

    def items(self):
        store = self.open().items
        states = (state for names in store.ids() for state in store.states(names))
        return [state for state in states if state["state"] != "deleted"]

    def annotators(self):
        store = self.open().annotators
        return [state for names in store.ids() for state in store.states(names) if state["n"]]


class SteppedOwner:
    """What a worker does with some partitions, one message from each at a time."""

    def __init__(self, driver, *partitions, rests=False):
        self.driver, self.partitions, self.rests, self.owner = driver, partitions, rests, None

    def step(self):
        driver, owner, self.owner = self.driver, self.owner, None
        with suppress(FencedError):
            owner = owner or Owner(driver.service, driver.name, self.partitions, rests=self.rests)
            owner.refresh()
            ends, slices = driver.service.log.ends(driver.topic), []
            for partition, start in owner.positions.items():
                if start < ends[partition] and owner.wants_messages:
                    read = driver.service.log.read(driver.topic, partition, start)
                    slices.append(read._replace(end=start + 1, messages=read.messages[:1]))
            owner.step(slices)
            self.owner = owner


@contextmanager
def crashing(connection, crashes):
    """Ask `crashes` before and after each commit script whether its sender dies there."""
    run_each = connection.run_each

    def run_or_crash(script, calls):
        if script != "commit":
            return run_each(script, calls)
        replies = []
        for call in calls:
            if crashes():
                raise FencedError
            replies += run_each(script, [call])
        if crashes():
            raise FencedError
        return replies

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "run_each", run_or_crash)
        yield
