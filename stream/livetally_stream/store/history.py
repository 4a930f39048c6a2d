"""Stores samples of a project's figures in Redis, for the last hour, day and month."""

from typing import Literal, NamedTuple, TypeAlias

import msgspec
from msgspec.structs import replace

from livetally_stream.store.keys import history_keys
from livetally_stream.store.project import ProjectStore

SpanName: TypeAlias = Literal["hour", "day", "month"]

ACTIVE_SECONDS = 300  # for which an annotator is active after an answer


class Span(NamedTuple):
    seconds: int
    step: int


SPANS: dict[SpanName, Span] = {
    "hour": Span(3600, 10),
    "day": Span(86_400, 600),
    "month": Span(30 * 86_400, 6 * 3600),
}


class Sample(msgspec.Struct, frozen=True):
    """A project's figures at the end of one time step of its history.

    `active` and `lag` are the highest seen during the step.
    """

    time: float
    answers: int
    items: int
    settled: int
    agreement: float | None
    active: int
    flagged: int
    lag: int


_decode = msgspec.json.Decoder(Sample).decode


class History:
    def __init__(self, store: ProjectStore) -> None:
        self._store, self._connection = store, store.connection
        self._keys = history_keys(store.name)

    def add(self, sample: Sample, instance: str) -> None:
        """Store a sample in the hour's, the day's and the month's history.

        Nothing is stored if the project's random id in Redis is no longer `instance`, which means
        that it was deleted or rebuilt meanwhile.
        """
        arguments: list[object] = [instance, sample.time - ACTIVE_SECONDS]
        latest = self._connection.each([("ZRANGE", self._keys[name], -1, -1) for name in SPANS])
        for (seconds, step), found in zip(SPANS.values(), latest, strict=True):
            slot, kept = sample.time // step, sample
            if found and (last := _decode(found[0])).time // step == slot:
                kept = replace(
                    sample, active=max(sample.active, last.active), lag=max(sample.lag, last.lag)
                )
            # Keep one more sample than fits in the span, to give the figures at its start.
            arguments += [slot, seconds // step + 1, msgspec.json.encode(kept)]
        keys = [self._store.keys.checkpoint, self._store.keys.last_answered, *self._keys.values()]
        self._connection.run("history", keys, arguments)

    def samples(self, span: SpanName) -> list[Sample]:
        """Read a span's samples, oldest first. A time step in which nothing changed has none."""
        return [*map(_decode, self._connection.redis.zrange(self._keys[span], 0, -1))]
