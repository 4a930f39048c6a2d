"""The registry of methods."""

from typing import Any

from livetally.errors import SettingsError, quoted
from livetally.kinds.base import Kind
from livetally.methods.base import Method
from livetally.methods.coherence import LabelCoherence
from livetally.methods.dawid_skene import DawidSkene
from livetally.methods.majority import Majority

# Methods may share a name if they suit different kinds.
METHODS: tuple[type[Method[Any, Any]], ...] = (DawidSkene, LabelCoherence, Majority)


def methods_for(kind: type[Kind[Any, Any]]) -> dict[str, type[Method[Any, Any]]]:
    return {method.name: method for method in METHODS if issubclass(kind, method.suits)}


def find_method(name: str, kind: Kind[Any, Any]) -> type[Method[Any, Any]]:
    suitable = methods_for(type(kind))
    if name not in suitable:
        raise SettingsError(
            f"the {kind.name} kind has no method {quoted(name)}; choose from {', '.join(suitable)}"
        )
    return suitable[name]
