"""The registry of methods."""

from typing import Any

from livetally.errors import SettingsError, quoted
from livetally.kinds import KINDS
from livetally.kinds.base import Kind
from livetally.methods.base import Method


def methods_for(kind: type[Kind[Any]]) -> dict[str, type[Method[Any, Any]]]:
    from livetally.methods.built_in import METHODS  # the methods import this package

    return {method.name: method for method in METHODS if issubclass(kind, method.suits)}


def find_method(name: str, kind: Kind[Any]) -> type[Method[Any, Any]]:
    suitable = methods_for(type(kind))
    if name not in suitable:
        others = ", ".join(other for other in KINDS if name in methods_for(KINDS[other]))
        raise SettingsError(
            f"the {kind.name} kind has no method {quoted(name)}; choose from {', '.join(suitable)}"
            + (f" ({name} suits {others})" if others else "")
        )
    return suitable[name]
