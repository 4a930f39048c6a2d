"""Kinds that other packages supply, as two functions behind an entry point."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import msgspec

from livetally.arrays import Ints
from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.base import Kind, Outcome
from livetally.records.decoding import plain_json

logger = logging.getLogger(__name__)

MAX_BYTES = 500_000  # so that any value fits in a Kafka message

_JsonInText = int | float | list[Any] | dict[str, Any]


class Values(NamedTuple):
    packed: Sequence[Any]
    counts: Ints


class Custom(Kind[Values]):
    """A kind made of a user's functions, wrapped so that their exceptions cannot stop a project."""

    continuous = True
    functions: ClassVar[Any]

    def parse(self, raw: object) -> Any:
        """Parse a value with the user's `parse`. If they gave none, try to read text as JSON."""
        try:
            given = _plain(raw)
            if self.is_verbatim:
                return self._tested(given)
            if hasattr(self.functions, "parse"):
                return self._tested(_plain(self.functions.parse(given)))
            if isinstance(given, str):
                with suppress(Exception):
                    return self._tested(_plain(msgspec.json.decode(given, type=_JsonInText)))
            return self._tested(given)
        except Exception as error:
            cause = f"{type(error).__name__}: {quoted(str(error))}"
            raise InputError(f"{quoted(raw)} is not a valid {self.name} ({cause})") from None

    def for_log(self, raw: object, packed: Any) -> Any:
        return packed if self.is_verbatim else _plain(raw)  # `parse` need not take its own results

    def column(self, values: Sequence[Any], counts: Ints) -> Values:
        return Values(values, counts)

    def aggregate(self, values: Sequence[Any], weights: Sequence[float]) -> Any:
        """Call the user's `aggregate` on copies of the values, in a canonical order.

        If it raises, the value with the most weight stands in.
        """
        pairs = sorted(zip(weights, map(msgspec.json.encode, values), strict=True), reverse=True)
        if len(pairs) > 1:
            try:
                copies = [msgspec.json.decode(text) for _, text in pairs]
                return _plain(self.functions.aggregate(copies, [weight for weight, _ in pairs]))
            except Exception as error:
                self._report("aggregate", error, "the value with most weight stands in")
        support: dict[bytes, float] = defaultdict(float)
        for weight, text in pairs:
            support[text] += weight
        return msgspec.json.decode(max(support, key=support.__getitem__))

    def similarity(self, first: Any, second: Any) -> float:
        """Call the user's `similarity`, and clip the result to 0 to 1. A failure counts as 0."""
        try:
            alike = float(self.functions.similarity(*msgspec.to_builtins([first, second])))
            if math.isnan(alike):
                raise ValueError("it returned NaN")
        except Exception as error:
            self._report("similarity", error, "the two count as unlike")
            return 0.0
        return min(max(alike, 0.0), 1.0)

    def largest_move(self, old: Outcome, new: Outcome) -> float:
        """Return how far an estimate has moved, from 0 to 1.

        If only its numbers changed, the user's `similarity` judges. Any other change gives 1.
        """
        is_alike = _without_numbers(old.estimate) == _without_numbers(new.estimate)
        return self.distance(old, new) if is_alike else 1.0

    def _tested(self, value: Any) -> Any:
        """Try the user's two functions on a value, and return the value if neither raises."""
        _plain(self.functions.aggregate([_plain(value)], [1.0]))
        float(self.functions.similarity(_plain(value), _plain(value)))
        return value

    def _report(self, function: str, error: Exception, remedy: str) -> None:
        """Log each type of failure once, since a batch meets the same values in every sweep."""
        fault = (self.name, function, type(error))
        if fault not in _reported:
            _reported.add(fault)
            logger.warning("the %s kind's %s failed, so %s: %r", self.name, function, remedy, error)


_reported: set[tuple[str, str, type]] = set()


def custom_kind(name: str, functions: object) -> type[Custom]:
    """Make a kind from a module, an object or a class that has `aggregate` and `similarity`."""
    functions = functions() if isinstance(functions, type) else functions
    for needed in ("aggregate", "similarity"):
        if not callable(getattr(functions, needed, None)):
            raise SettingsError(f"it has no function {needed}")
    return type(name, (Custom,), {"name": name, "functions": functions})


def _without_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_numbers(it) for key, it in value.items()}
    if isinstance(value, list):
        return [*map(_without_numbers, value)]
    return ... if type(value) in (int, float) else value


def _plain(value: object) -> Any:
    if value is None:
        raise ValueError("a value cannot be null")
    if type(value) is float and math.isfinite(value):  # it needs neither a copy nor a check
        return value
    return plain_json(value, MAX_BYTES)
