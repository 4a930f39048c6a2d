"""How much of the log each project may count in one turn, so that none holds up the others."""

from collections.abc import Iterable

from livetally_stream.log.base import BATCH_BYTES, Slice

_TURN_SECONDS = 1.5
_ANY_BATCH = 4 * BATCH_BYTES  # feeds and reads overshoot by a message or so


class Pace:
    """A byte of masks, or of answers on a deep item, costs many times one of plain labels."""

    def __init__(self) -> None:
        self._allowed: dict[str, int] = {}

    def allowance(self, project: str) -> int:
        return self._allowed.get(project, _ANY_BATCH)

    def learn(self, project: str, counted: Iterable[Slice], seconds: float) -> None:
        size = sum(len(message.value or b"") for read in counted for message in read.messages)
        if seconds > _TURN_SECONDS:
            self._allowed[project] = int(size * _TURN_SECONDS / seconds)
        elif seconds < _TURN_SECONDS / 2 and project in self._allowed:
            self._allowed[project] = min(max(self._allowed[project], 2 * size), _ANY_BATCH)
