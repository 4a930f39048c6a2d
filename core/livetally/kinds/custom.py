"""Kinds that other packages supply, as two functions behind an entry point."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.base import Kind

logger = logging.getLogger(__name__)

MAX_BYTES = 500_000  # so that any value fits in a Kafka message


class Values(NamedTuple):
    packed: Sequence[Any]
    counts: Ints


class Custom(Kind[Values]):
    """Calls the user's functions, and sees to it that no value can make them stop a project."""

    continuous = True
    functions: ClassVar[Any]

    def parse(self, raw: object) -> Any:
        try:
            value = _plain(getattr(self.functions, "parse", _from_cell)(raw))
            _plain(self.functions.aggregate([_plain(value)], [1.0]))
            float(self.functions.similarity(_plain(value), _plain(value)))
        except Exception as error:
            cause = f"{type(error).__name__}: {quoted(str(error))}"
            raise InputError(f"{quoted(raw)} is not a valid {self.name} ({cause})") from None
        return value

    def column(self, values: Sequence[Any], counts: Ints) -> Values:
        return Values(values, counts)

    def aggregate(self, values: Sequence[Any], weights: Sequence[float]) -> Any:
        """Eq. 3.5 of Bernaschina (2014). The values go in an order of their own, as copies."""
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
        """Eq. 3.13."""
        try:
            alike = float(self.functions.similarity(*msgspec.to_builtins([first, second])))
            if math.isnan(alike):
                raise ValueError("it returned NaN")
        except Exception as error:
            self._report("similarity", error, "the two count as unlike")
            return 0.0
        return min(max(alike, 0.0), 1.0)

    def _report(self, function: str, error: Exception, remedy: str) -> None:
        """Once for each type of fault: a batch meets the same values in every sweep."""
        fault = (self.name, function, type(error))
        if fault not in _reported:
            _reported.add(fault)
            logger.warning("the %s kind's %s failed, so %s: %r", self.name, function, remedy, error)


_reported: set[tuple[str, str, type]] = set()


def custom_kind(name: str, functions: object) -> type[Custom]:
    """From a module, an object or a class that has `aggregate` and `similarity`."""
    functions = functions() if isinstance(functions, type) else functions
    for needed in ("aggregate", "similarity"):
        if not callable(getattr(functions, needed, None)):
            raise SettingsError(f"it has no function {needed}")
    return type(name, (Custom,), {"name": name, "functions": functions})


def _from_cell(raw: object) -> object:
    """Text that spells a JSON number, list or object stands for it."""
    if isinstance(raw, str):
        with suppress(ValueError):
            return msgspec.json.decode(raw, type=int | float | list[Any] | dict[str, Any])
    return raw


def _plain(value: object) -> Any:
    """A copy as JSON data, which msgpack and every client can hold unchanged."""
    text = json.dumps(value, allow_nan=False, sort_keys=True, default=_from_numpy)
    if len(text) > MAX_BYTES or value is None:
        raise ValueError(f"it must be JSON other than null, of up to {MAX_BYTES:,} bytes")
    return msgspec.msgpack.decode(msgspec.msgpack.encode(msgspec.json.decode(text)))


def _from_numpy(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not JSON data")
