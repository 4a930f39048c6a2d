"""Asks the brokers where topics are and where they end, never on the word of one alone."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from aiokafka import errors
from aiokafka.conn import collect_hosts

from livetally_stream.errors import StorageError
from livetally_stream.log.base import Positions
from livetally_stream.log.kafka import protocol
from livetally_stream.log.kafka.connections import Address, Connections, named
from livetally_stream.log.kafka.view import Layout, View

T = TypeVar("T")

RETRY_SECONDS = 0.05

_FEWEST_ASKED = 3
_GRACE_SECONDS = 0.5  # for more answers, when those so far will do but leave a doubt


class Cluster:
    """It lives on one event loop. Its retries never end, so callers set a timeout."""

    def __init__(self, servers: str, login: Mapping[str, Any]) -> None:
        self._bootstrap = [(host, port) for host, port, _ in collect_hosts(servers)]
        self._connections = Connections(login)
        self._asking: set[asyncio.Task[Any]] = set()
        self._witnesses: Sequence[int] = ()
        self._controller = -1
        self.brokers: dict[int, Address] = {}  # those that the controller counts as alive
        self.layouts: dict[str, Layout] = {}  # as last confirmed
        self.on_new_brokers: list[Callable[[], object]] = []

    @property
    def answering(self) -> list[str]:
        """The addresses of brokers that have just answered, for other clients to start from."""
        found = [self.brokers[node] for node in self._witnesses if node in self.brokers]
        return [*map(named, found or self._bootstrap)]

    async def describe(self, topics: Sequence[str] | None) -> View:
        """Ask about these topics, or with None all of them. A missing one has no layout."""
        if not self.brokers:
            starts = dict(enumerate(self._bootstrap))
            self.brokers = (await self._poll(starts, [], enough=1)).brokers
        asked = self._to_ask(topics or ())
        try:
            view = await self._poll(asked, topics, enough=len(asked) // 2 + 1)
        except errors.KafkaError:
            self.brokers = {}  # they may all have moved
            raise
        self._witnesses, self._controller = view.witnesses, view.controller
        for topic in topics or ():
            if (layout := view.layouts.get(topic)) is None:
                self.layouts.pop(topic, None)
            elif layout.is_confirmed:
                self.layouts[topic] = layout
        if view.brokers != self.brokers:
            self.brokers = view.brokers
            self._connections.keep_only(view.brokers.values())
            for listener in self.on_new_brokers:
                listener()
        return view

    async def layout(self, topic: str) -> Layout | None:
        """Return the topic's layout once it is confirmed, or None if there is no such topic."""
        while True:
            with suppress(errors.KafkaConnectionError):
                view = await self.describe([topic])
                if topic in view.forbidden:
                    raise StorageError(f"Kafka's ACLs do not let this user describe {topic}")
                if (layout := view.layouts.get(topic)) is None or layout.is_confirmed:
                    return layout
                if view.brokers.keys() - view.witnesses:  # perhaps we asked the wrong ones
                    self.layouts.setdefault(topic, layout)
            await asyncio.sleep(RETRY_SECONDS)

    async def ends(self, topic: str) -> tuple[Layout, Positions] | None:
        """Return ends that cover all that was acknowledged before this call.

        The last known leaders are asked while the brokers confirm that they still lead.
        """
        while True:
            known = self.layouts.get(topic)
            asking = known and self._start(self._ask_leaders(topic, known))
            if (layout := await self.layout(topic)) is None:
                return None
            if known and asking and _leaders(layout) == _leaders(known):
                if (ends := await asyncio.shield(asking)) is not None:
                    return layout, ends
                await asyncio.sleep(RETRY_SECONDS)

    async def ask(self, nodes: Collection[int], request: Any) -> Any:
        """Send a quick request to the first of these brokers that is alive."""
        return await self._connections.send(self._address(nodes), request)

    async def administer(self, request: Any, node: int | None = None) -> Any:
        """Send a request that may take a while, by default for the controller."""
        nodes = [self._controller, *self._witnesses] if node is None else [node]
        return await self._connections.send_alone(self._address(nodes), request)

    async def close(self) -> None:
        await self._connections.close()

    def _address(self, nodes: Collection[int]) -> Address:
        for node in nodes:
            if node in self.brokers:
                return self.brokers[node]
        raise errors.KafkaConnectionError(f"broker {' or '.join(map(str, nodes))} is down")

    def _to_ask(self, topics: Sequence[str]) -> dict[int, Address]:
        """Choose the topics' replicas, and enough others to outvote one that is cut off."""
        layouts = [layout for topic in topics if (layout := self.layouts.get(topic))]
        replicas = {node for it in layouts for at in it.partitions.values() for node in at.replicas}
        nodes = sorted(self.brokers, key=lambda node: node not in replicas)
        count = max(len(replicas & self.brokers.keys()), _FEWEST_ASKED)
        return {node: self.brokers[node] for node in nodes[:count]}

    async def _poll(
        self, brokers: Mapping[int, Address], topics: Sequence[str] | None, enough: int
    ) -> View:
        """Ask the brokers at once, and wait for no more answers than are needed."""
        request = protocol.metadata(topics)
        asking = {
            self._start(self._connections.send(address, request)): node
            for node, address in brokers.items()
        }
        answers: dict[int, Any] = {}
        view: View | None = None
        failure: BaseException = errors.KafkaConnectionError("no broker is ready")
        while asking:
            patience = _GRACE_SECONDS if view and view.is_confirmed else None
            done, _ = await asyncio.wait(asking, timeout=patience, return_when="FIRST_COMPLETED")
            for task in done:
                node = asking.pop(task)
                if error := task.exception():
                    failure = error
                elif task.result().brokers:
                    answers[node] = task.result()
            view = View(answers) if answers else None
            is_sure = view and view.is_confirmed and view.is_unanimous and len(answers) >= enough
            if not done or (view and is_sure and view.layouts.keys() >= {*(topics or ())}):
                break
        if view is None:
            raise failure
        return view

    async def _ask_leaders(self, topic: str, layout: Layout) -> Positions | None:
        """Return the ends, or None if any of the leaders cannot give them now."""
        epochs: dict[int, dict[int, int]] = defaultdict(dict)
        for index, partition in layout.partitions.items():
            epochs[partition.leader][index] = partition.epoch
        asking = [self.ask([node], protocol.end_offsets(topic, it)) for node, it in epochs.items()]
        try:
            answers = await asyncio.gather(*asking)
        except errors.KafkaConnectionError:
            return None
        found = [it for answer in answers for _, partitions in answer.topics for it in partitions]
        if any(error for _, error, *_ in found):
            return None
        return {index: offset for index, _, _, offset, _ in sorted(found)}

    def _start(self, call: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        """Run a call to its end, even if no one waits for it."""
        task = asyncio.create_task(call)
        self._asking.add(task)
        task.add_done_callback(self._asking.discard)
        task.add_done_callback(lambda it: it.cancelled() or it.exception())
        return task


def _leaders(layout: Layout) -> object:
    return layout.id, {index: (it.leader, it.epoch) for index, it in layout.partitions.items()}
