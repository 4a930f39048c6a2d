"""How much of the log each project may count in one turn, so that none holds up the others."""

from collections.abc import Iterable

from livetally_stream.adapters.log import BATCH_BYTES, Slice

_TURN_SECONDS = 1.0
_LEAST_BYTES = 16 * 1024  # some costs are per turn, and smaller turns would only add to them
_ANY_BATCH = 4 * BATCH_BYTES  # feeds and reads overshoot by a message or so


class Pace:
    """A byte of masks, or of answers on a deep item, costs many times one of plain labels."""

    def __init__(self) -> None:
        self._allowed: dict[str, int] = {}

    def allowance(self, project: str) -> int:
        return self._allowed.get(project, _ANY_BATCH)

    def learn(self, project: str, counted: Iterable[Slice], seconds: float) -> None:
        """The seconds are those of work, not of waiting for Redis or for a lease."""
        size = sum(len(message.value or b"") for read in counted for message in read.messages)
        if size and seconds:
            fitting = max(int(size * _TURN_SECONDS / seconds), _LEAST_BYTES)
            # A quick turn may only have been a small one.
            allowed = fitting if seconds > _TURN_SECONDS else max(fitting, self.allowance(project))
            self._allowed[project] = min(allowed, _ANY_BATCH)
