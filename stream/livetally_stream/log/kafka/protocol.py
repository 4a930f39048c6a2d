"""Requests that aiokafka lacks: topic ids, leader epochs, and changes to single settings."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

from aiokafka.errors import IncompatibleBrokerVersion
from aiokafka.protocol.api import RequestStruct, Response
from aiokafka.protocol.types import (
    Array,
    Boolean,
    CompactArray,
    CompactString,
    Int8,
    Int16,
    Int32,
    Int64,
    Schema,
    String,
    TaggedFields,
)

TOPIC_RESOURCE = 2

_METADATA, _LIST_OFFSETS, _INCREMENTAL_ALTER_CONFIGS = 3, 2, 44
_NO_ID = bytes(16)
_CONSUMER, _READ_UNCOMMITTED, _LATEST, _SET = -1, 0, -1, 0
_TEXT, _COMPACT_TEXT = String("utf-8"), CompactString("utf-8")


class _Uuid:
    @staticmethod
    def encode(value: bytes) -> bytes:
        return value

    @staticmethod
    def decode(data: BytesIO) -> bytes:
        return data.read(16)

    @staticmethod
    def repr(value: bytes) -> str:
        return value.hex()


class Request:
    """The same request in each version that we can send, the best first."""

    def __init__(self, *choices: Any) -> None:
        self._choices = choices

    def prepare(self, versions: Mapping[int, tuple[int, int]]) -> Any:
        for choice in self._choices:
            oldest, newest = versions.get(choice.API_KEY, (0, -1))
            if oldest <= choice.API_VERSION <= newest:
                return choice
        raise IncompatibleBrokerVersion("livetally needs the protocol of Kafka 2.3 or later")


def _fields(**types: Any) -> Any:
    return Schema(*types.items())


def _declare(key: int, version: int, request: Any, response: Any, flexible: bool = False) -> Any:
    name = {"API_KEY": key, "API_VERSION": version}
    answer = type(Response)("Answer", (Response,), name | {"SCHEMA": response})
    own = {"SCHEMA": request, "RESPONSE_TYPE": answer, "FLEXIBLE_VERSION": flexible}
    return type(RequestStruct)("Question", (RequestStruct,), name | own)


def _metadata_response(*, has_ids: bool) -> Any:
    array, text = (CompactArray, _COMPACT_TEXT) if has_ids else (Array, _TEXT)
    tags = {"tags": TaggedFields} if has_ids else {}
    end = {"operations": Int32, **tags} if has_ids else {}
    nodes = {name: array(Int32) for name in ("replicas", "in_sync", "offline")}
    partition = _fields(error=Int16, index=Int32, leader=Int32, epoch=Int32, **nodes, **tags)
    id = {"id": _Uuid} if has_ids else {}
    topic = _fields(
        error=Int16, name=text, **id, is_internal=Boolean, partitions=array(partition), **end
    )
    brokers = array(_fields(node=Int32, host=text, port=Int32, rack=text, **tags))
    return _fields(
        throttle=Int32, brokers=brokers, cluster=text, controller=Int32, topics=array(topic), **end
    )


_Metadata7 = _declare(
    _METADATA,
    7,
    _fields(topics=Array(_TEXT), may_create=Boolean),
    _metadata_response(has_ids=False),
)
_Metadata10 = _declare(
    _METADATA,
    10,
    _fields(
        topics=CompactArray(_fields(id=_Uuid, name=_COMPACT_TEXT, tags=TaggedFields)),
        may_create=Boolean,
        with_cluster_operations=Boolean,
        with_topic_operations=Boolean,
        tags=TaggedFields,
    ),
    _metadata_response(has_ids=True),
    flexible=True,
)


def _by_topic(**partition: Any) -> Any:
    return Array(_fields(name=_TEXT, partitions=Array(_fields(index=Int32, **partition))))


_ListOffsets4 = _declare(
    _LIST_OFFSETS,
    4,
    _fields(replica=Int32, isolation=Int8, topics=_by_topic(epoch=Int32, time=Int64)),
    _fields(throttle=Int32, topics=_by_topic(error=Int16, time=Int64, offset=Int64, epoch=Int32)),
)
_CHANGES = Array(_fields(name=_TEXT, operation=Int8, value=_TEXT))
_AlterSettings0 = _declare(
    _INCREMENTAL_ALTER_CONFIGS,
    0,
    _fields(resources=Array(_fields(type=Int8, name=_TEXT, changes=_CHANGES)), dry_run=Boolean),
    _fields(throttle=Int32, results=Array(_fields(error=Int16, why=_TEXT, type=Int8, name=_TEXT))),
)


def metadata(topics: Sequence[str] | None) -> Request:
    """Ask about these topics, or with None all of them. Unlike aiokafka's, it creates none."""
    named = None if topics is None else [(_NO_ID, name, dict[int, bytes]()) for name in topics]
    return Request(_Metadata10(named, False, False, False, {}), _Metadata7(topics, False))


def topics_in(response: Any) -> list[tuple[int, str, str, Any]]:
    """Return each topic's error, name, id and partitions. The id is "" if the broker has none."""
    if response.API_VERSION == _Metadata7.API_VERSION:
        return [(error, name, "", partitions) for error, name, _, partitions in response.topics]
    return [
        (error, name, "" if id == _NO_ID else id.hex(), partitions)
        for error, name, id, _, partitions, *_ in response.topics
    ]


def end_offsets(topic: str, epochs: Mapping[int, int]) -> Request:
    """Ask for partitions' ends, which only the leader in that epoch will give.

    Ends count open transactions too: what we acknowledged may lie behind one.
    """
    partitions = [(partition, epoch, _LATEST) for partition, epoch in epochs.items()]
    return Request(_ListOffsets4(_CONSUMER, _READ_UNCOMMITTED, [(topic, partitions)]))


def set_settings(topic: str, settings: Mapping[str, str]) -> Request:
    """Set these on a topic, and leave its others alone."""
    changes = [(name, _SET, value) for name, value in settings.items()]
    return Request(_AlterSettings0([(TOPIC_RESOURCE, topic, changes)], False))
