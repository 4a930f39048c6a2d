"""Runs the service's steps by hand, so that a test decides how they interleave."""

import json
import uuid

from livetally.settings import Settings
from livetally_stream.adapters.log import lag
from livetally_stream.ingest.messages import decode
from livetally_stream.ingest.submit import submit
from livetally_stream.operations.maintenance import verify
from livetally_stream.resync.run import resync
from livetally_stream.worker.processor import process_from_log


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
        return self

    def declare(self, kind="categorical", classes=("cat", "dog"), **settings):
        self.service.projects.declare(self.name, Settings(kind, classes=classes, **settings))
        self.open()

    def open(self):
        return self.service.open(self.name)

    def append(self, records):
        """Put records in the log as another producer would: unchecked."""
        body = records if isinstance(records, bytes) else json.dumps(records).encode()
        self.service.log.append(self.topic, [(0, body)])

    def catch_up(self):
        ends = self.service.log.ends(self.topic)
        for _ in range(1000):
            if not lag(self.open().meta.positions, ends):
                return
            for partition in ends:
                if self.open().meta.positions.get(partition, 0) < ends[partition]:
                    process_from_log(self.service, self.name, partition)
        raise AssertionError("processing is stuck")

    def send(self, records):
        receipt = submit(self.service, self.name, decode(json.dumps(records).encode()))
        self.catch_up()
        return receipt

    def ban(self, annotator, banned=True):
        self.service.projects.set_ban(self.name, annotator, banned=banned)
        self.open()

    def resync(self):
        return resync(self.service, self.name)

    def verify(self):
        return verify(self.service, self.name)

    def status(self):
        return self.service.status(self.name)

    def items(self):
        states = (s for names in self.store.item_ids() for s in self.store.item_states(names))
        return [state for state in states if state["state"] != "deleted"]

    def annotators(self):
        chunks = map(self.store.annotator_states, self.store.annotator_ids())
        return [state for states in chunks for state in states if state["n"]]
