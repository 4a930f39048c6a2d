"""Merges several brokers' metadata. One that is cut off from the rest goes on giving old news."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiokafka.errors import TopicAuthorizationFailedError

from livetally_stream.log.kafka import protocol
from livetally_stream.log.kafka.connections import Address


class Partition(NamedTuple):
    epoch: int  # rises with each new leader
    leader: int
    replicas: Sequence[int]
    in_sync: Sequence[int]


@dataclass(frozen=True)
class Layout:
    """Where a topic's partitions are."""

    id: str  # a topic that is deleted and created again has another
    partitions: Mapping[int, Partition]
    witnesses: frozenset[int] = field(compare=False)  # the brokers that described it

    @property
    def copies(self) -> int:
        return min(len(it.replicas) for it in self.partitions.values())

    @property
    def is_confirmed(self) -> bool:
        """Whether no later leader can have acknowledged a write that no witness knows of.

        Such a write is on two of three replicas, and its leader was one of those in sync.
        """
        return all(
            2 * len(self.witnesses.intersection(it.replicas)) > len(it.replicas)
            or self.witnesses.issuperset(it.in_sync)
            for it in self.partitions.values()
        )


class View:
    def __init__(self, answers: Mapping[int, Any]) -> None:
        """Takes the metadata that each of one or more brokers gave."""
        listed = Counter(it[:3] for answer in answers.values() for it in answer.brokers)
        self.brokers: dict[int, Address] = {
            node: (host, port)
            for (node, host, port), count in listed.items()
            if 2 * count >= len(answers)
        }
        self.witnesses = [node for node in answers if node in self.brokers] or [*answers]
        self.controller: int = answers[self.witnesses[0]].controller
        self.forbidden: set[str] = set()
        described: dict[str, dict[int, tuple[str, Any]]] = defaultdict(dict)
        for node, answer in answers.items():
            for error, name, id, partitions in protocol.topics_in(answer):
                if error == TopicAuthorizationFailedError.errno:
                    self.forbidden.add(name)
                elif partitions:
                    described[name][node] = id, partitions
        self.layouts = {name: _merge(own) for name, own in described.items()}
        self.is_confirmed = all(it.is_confirmed for it in self.layouts.values())
        self.is_unanimous = {*listed.values()} <= {len(answers)}


def _merge(described: Mapping[int, tuple[str, Any]]) -> Layout:
    [(likeliest, _)] = Counter(id for id, _ in described.values()).most_common(1)
    witnesses = {node: own for node, (id, own) in described.items() if id == likeliest}
    latest: dict[int, Partition] = {}
    for own in witnesses.values():
        for _, index, leader, epoch, replicas, in_sync, *_ in own:
            if index not in latest or epoch > latest[index].epoch:
                latest[index] = Partition(epoch, leader, replicas, in_sync)
    return Layout(likeliest, latest, frozenset(witnesses))
