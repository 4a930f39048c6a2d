"""A project's history in Redis: a round-robin archive of samples, at three resolutions."""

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
    """A project's figures at the end of a step. `active` and `lag` are the step's highest."""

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
        """Keep a sample, unless the project is no longer this instance."""
        arguments: list[object] = [instance, sample.time - ACTIVE_SECONDS]
        latest = self._connection.each([("ZRANGE", self._keys[name], -1, -1) for name in SPANS])
        for (seconds, step), found in zip(SPANS.values(), latest, strict=True):
            slot, kept = sample.time // step, sample
            if found and (last := _decode(found[0])).time // step == slot:
                kept = replace(
                    sample, active=max(sample.active, last.active), lag=max(sample.lag, last.lag)
                )
            # One more than fit in the span, to say how things stood as it began.
            arguments += [slot, seconds // step + 1, msgspec.json.encode(kept)]
        keys = [self._store.keys.checkpoint, self._store.keys.last_answered, *self._keys.values()]
        self._connection.run("history", keys, arguments)

    def samples(self, span: SpanName) -> list[Sample]:
        """Read them, oldest first. Steps in which nothing changed have none."""
        return [*map(_decode, self._connection.redis.zrange(self._keys[span], 0, -1))]
