"""Makes, through aiokafka, the Kafka requests that librdkafka lacks or cannot make safely.

librdkafka cannot ask every broker which brokers are alive, remove a member from a consumer group,
or reassign replicas. Its requests to partitions' leaders corrupt the process's memory if they time
out while it is looking for those leaders (as of 2.16).
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar

from aiokafka import errors
from aiokafka.client import CoordinationType
from aiokafka.conn import collect_hosts
from aiokafka.protocol.admin import AlterPartitionReassignmentsRequest, DeleteRecordsRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.group import LeaveGroupRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest
from anyio.from_thread import start_blocking_portal
from confluent_kafka import KafkaError

from livetally_stream.errors import RefusedError, StorageError, UnavailableError
from livetally_stream.log.base import Positions
from livetally_stream.log.kafka.connections import Address, Connections, named
from livetally_stream.log.kafka.login import refusal

T = TypeVar("T")

ATTEMPT_SECONDS = 2.0
CHANGE_SECONDS = 8.0  # for a request that the controller must agree to

LATEST, EARLIEST = -1, -2  # in a request for offsets, in place of a time

_CLIENT = -1  # in a request for offsets, in place of the id of a broker
_READ_UNCOMMITTED = 0  # our messages may lie behind another producer's open transaction

# These end once a broker has started or a leader has settled, though aiokafka takes them as final.
_PASSING = {
    KafkaError.BROKER_NOT_AVAILABLE,
    KafkaError.REPLICA_NOT_AVAILABLE,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.LISTENER_NOT_FOUND,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.INCONSISTENT_TOPIC_ID,
}


class _View(NamedTuple):
    """The cluster as one broker sees it."""

    alive: dict[int, Address]
    leaders: list[int]  # of the partitions that it was asked about, in order


class Brokers:
    """Tracks which Kafka brokers are alive and which lead, trusting only what most of them say.

    A broker that has lost the controller goes on answering as the leader that it was, and a client
    that asks only that broker never finds out. The other brokers stop listing it as alive once its
    partitions have new leaders. The cut-off broker may be listed as alive again before it learns of
    the new leaders, so `ends` also checks that most brokers name the same leaders.

    The methods block the calling thread.
    """

    def __init__(self, servers: str, login: Mapping[str, Any]) -> None:
        self._bootstrap = [(host, port) for host, port, _ in collect_hosts(servers)]
        self._connections, self._login = Connections(login), login
        self._to_ask: Collection[Address] = self._bootstrap
        self._asking: set[asyncio.Task[Any]] = set()
        self._controller = -1
        self.alive: dict[int, Address] = {}
        self.answering: list[Address] = []  # those that agreed at the last roll call
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.callback(self._portal.call, self._connections.close)
            try:
                self.call_roll(CHANGE_SECONDS)
            except UnavailableError as error:  # a refused login looks the same as no broker
                advice = "check the address, and the options for TLS and SASL"
                if cause := self._portal.call(refusal, self._bootstrap, login):
                    raise RefusedError(f"Kafka refused the login: {cause}; {advice}") from None
                raise UnavailableError(f"Kafka at {servers} failed: {error}; {advice}") from None
            self._stack = stack.pop_all()

    @property
    def servers(self) -> str:
        """Bootstrap addresses for a new client: the brokers that last agreed on who is alive."""
        return ",".join(map(named, self.answering))

    def call_roll(self, seconds: float = ATTEMPT_SECONDS) -> None:
        """Ask all the brokers which of them are alive, and update `alive`.

        Raises UnavailableError unless most of the brokers agree.
        """
        self._call(self._call_roll, seconds)

    def ends(self, topic: str, leaders: Sequence[int], which: int = LATEST) -> Positions:
        """Ask a topic's leaders for each partition's end offset, or with EARLIEST its first."""

        def request(own: list[tuple[int, int]]) -> OffsetRequest:
            return OffsetRequest(_CLIENT, _READ_UNCOMMITTED, [(topic, own)])

        if len(self.alive) > 1:
            agreed = self._call(lambda: self._call_roll([topic]), ATTEMPT_SECONDS)
            if agreed.leaders != [*leaders]:
                raise UnavailableError(f"the leaders of {topic} are changing")
        ends, wanted = {}, dict.fromkeys(range(len(leaders)), which)
        for index, code, _, end, *_ in self._ask_leaders(leaders, wanted, request, ATTEMPT_SECONDS):
            if code:
                raise failure(f"find the end of {topic}", code, errors.for_code(code).message)
            ends[index] = end
        return dict(sorted(ends.items()))

    def delete_records(self, topic: str, leaders: Sequence[int], ends: Positions) -> bool:
        """Delete a topic's messages up to these ends. Returns False if the topic is compacted."""

        def request(own: list[tuple[int, int]]) -> DeleteRecordsRequest:
            return DeleteRecordsRequest([(topic, own)], int(1000 * CHANGE_SECONDS))

        codes = {it[2] for it in self._ask_leaders(leaders, ends, request, CHANGE_SECONDS)}
        for code in codes - {0, KafkaError.POLICY_VIOLATION}:
            raise failure(f"empty the topic {topic}", code, errors.for_code(code).message)
        return KafkaError.POLICY_VIOLATION not in codes

    def remove_member(self, group: str, member: str) -> bool:
        """Remove a member from a consumer group.

        Returns False if Kafka refuses, as it does when the member has already left.
        """

        async def remove() -> bool:
            finding = FindCoordinatorRequest(group, CoordinationType.GROUP)
            found = await self._connections.send(self.answering[0], finding)
            if found.error_code:
                raise errors.for_code(found.error_code)()
            leaving = LeaveGroupRequest(group, member)
            return not (await self._connections.send((found.host, found.port), leaving)).error_code

        return self._call(remove, ATTEMPT_SECONDS)

    def reassign(self, task: str, topic: str, replicas: Mapping[int, list[int]]) -> None:
        """Give some of a topic's partitions these replicas."""
        moves = [(index, nodes, dict[int, bytes]()) for index, nodes in replicas.items()]
        milliseconds = int(1000 * CHANGE_SECONDS)
        request = AlterPartitionReassignmentsRequest(milliseconds, [(topic, moves, {})], {})
        address = self.alive.get(self._controller, self.answering[0])
        answer = self._call(lambda: self._connections.send(address, request), CHANGE_SECONDS)
        outcomes = [it[1:3] for _, partitions, _ in answer.responses for it in partitions]
        for code, why in [(answer.error_code, answer.error_message), *outcomes]:
            if code:
                raise failure(task, code, why or errors.for_code(code).message)

    def close(self) -> None:
        self._stack.close()

    def _ask_leaders(
        self,
        leaders: Sequence[int],
        numbers: Mapping[int, int],
        request: Callable[[list[tuple[int, int]]], Any],
        seconds: float,
    ) -> list[Any]:
        """Send each leader one request about its partitions, and return a row for each partition.

        `numbers` has the value to send for each partition, such as an offset. `request` builds a
        request from one leader's (partition, value) pairs.
        """
        by_leader, alive = defaultdict(list), self.alive
        for index, number in numbers.items():
            if leaders[index] not in alive:
                raise UnavailableError(f"partition {index} has no leader")
            by_leader[alive[leaders[index]]].append((index, number))

        async def ask() -> list[Any]:
            sending = (self._connections.send(to, request(own)) for to, own in by_leader.items())
            return await asyncio.gather(*sending)

        answers = self._call(ask, seconds)
        return [row for answer in answers for _, rows, *_ in answer.topics for row in rows]

    def _call(self, function: Callable[[], Awaitable[T]], seconds: float) -> T:
        async def bounded() -> T:
            async with asyncio.timeout(seconds):
                return await function()

        try:
            return self._portal.call(bounded)
        except (TimeoutError, RuntimeError) as error:  # the second covers KafkaError, and a close
            raise UnavailableError(str(error) or "no answer in time") from None

    async def _call_roll(self, topics: Sequence[str] = ()) -> _View:
        """Ask every broker for the cluster's metadata, and return the first that a majority gives.

        The majority is of the brokers that this metadata lists as alive.
        """
        # If this roll call fails, the next one also asks the bootstrap servers.
        listed, self._to_ask = self._to_ask, {*self._to_ask, *self._bootstrap}
        asked: dict[asyncio.Task[Any], Address] = {}
        views: dict[Address, _View] = {}
        pending: set[asyncio.Task[Any]] = set()
        cause: BaseException = errors.KafkaConnectionError("too few of the brokers agree")
        while True:
            new = {self._ask(it, topics): it for it in {*listed} - {*asked.values()}}
            asked |= new
            if not (pending := pending | new.keys()):
                raise cause
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                if error := task.exception():
                    cause = error
                    continue
                view = views[asked[task]] = _view_in(task.result())
                alive = view.alive
                agreeing = [it for it in alive.values() if views.get(it) == view]
                if 2 * len(agreeing) > len(alive):
                    self.answering, self.alive, self._to_ask = agreeing, alive, alive.values()
                    self._controller = task.result().controller_id
                    return view
                listed = [*listed, *alive.values()]

    def _ask(self, address: Address, topics: Sequence[str]) -> "asyncio.Task[Any]":
        """Start asking one broker for metadata. The request finishes even if no one awaits it."""
        request = MetadataRequest([*topics], allow_auto_topic_creation=False)
        task = asyncio.create_task(self._connections.send(address, request))
        self._asking.add(task)
        task.add_done_callback(self._asking.discard)
        task.add_done_callback(lambda it: it.cancelled() or it.exception())
        return task


def _view_in(metadata: Any) -> _View:
    partitions = (it for *_, own in metadata.topics for it in own)
    leader_of = {index: leader for _, index, leader, *_ in partitions}
    alive = {it[0]: it[1:3] for it in metadata.brokers}
    return _View(alive, [leader_of[it] for it in sorted(leader_of)])


def may_pass(code: int) -> bool:
    """Return whether a Kafka error code is temporary, so that a retry may succeed.

    Negative codes are librdkafka's own, and all count as temporary.
    """
    return code < 0 or code in _PASSING or errors.for_code(code).retriable


def failure(task: str, code: int, why: str) -> UnavailableError | StorageError:
    if may_pass(code):
        return UnavailableError(f"it could not {task}: {why}")
    return StorageError(f"Kafka would not {task}: {why}")
