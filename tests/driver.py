"""Runs the service's steps by hand, so that a test decides how they interleave."""

import json
import uuid
from contextlib import suppress

from livetally.settings import Settings
from livetally_stream.errors import FencedError
from livetally_stream.ingest.messages import decode
from livetally_stream.ingest.submit import submit
from livetally_stream.log.base import NewMessage
from livetally_stream.resync.run import resync
from livetally_stream.roles.maintenance import verify
from livetally_stream.worker.direct import DirectCounter
from livetally_stream.worker.processor import Processor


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
        receipt = submit(self.service, self.name, decode(json.dumps(records).encode()))
        self.catch_up()
        return receipt

    def ban(self, annotator, banned=True):
        self.service.projects.set_ban(self.name, annotator, banned=banned)
        self.open()

    def resync(self):
        return resync(self.service, self.name, owner_step=self.counter.step)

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


class Owner:
    """What a worker does with some partitions, one message from each at a time."""

    def __init__(self, driver, *partitions):
        self.driver, self.partitions, self.processor = driver, partitions, None

    def step(self):
        driver, processor, self.processor = self.driver, self.processor, None
        with suppress(FencedError):
            processor = processor or Processor(driver.service, driver.name, self.partitions)
            processor.refresh()
            ends, slices = driver.service.log.ends(driver.topic), []
            for partition, start in processor.positions.items():
                if start < ends[partition] and processor.wants_messages:
                    read = driver.service.log.read(driver.topic, partition, start)
                    slices.append(read._replace(end=start + 1, messages=read.messages[:1]))
            processor.step(slices)
            self.processor = processor
