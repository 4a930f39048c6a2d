"""The registry of kinds. Every folder here is a kind, and is found by being here.

    __init__.py     KIND, a `Kind`: its values and their similarity
    methods.py      METHODS, in the order that users see; a package if there are many
    simulation.py   TASK, a `Task`: how a simulated crowd answers
    measures.py     `measure`, which scores estimates against the truth; maybe LOWER_IS_BETTER

A kind that lacks one of the last three uses its parent class's. Two folders are not kinds:
`objects` is the parent of several, and `custom` makes kinds from other packages' functions.
"""

from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoints, entry_points
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType
from typing import Any

from livetally.errors import SettingsError, quoted
from livetally.kinds.base import Kind
from livetally.kinds.custom import custom_kind
from livetally.methods.base import Method

ENTRY_POINT_GROUP = "livetally.kinds"

_FOLDERS = [f"{__name__}.{module.name}" for module in iter_modules(__path__) if module.ispkg]
_BUILT_IN = [
    import_module(folder).KIND
    for folder in _FOLDERS
    if not folder.endswith((".custom", ".objects"))
]

KINDS: dict[str, type[Kind[Any]]] = {
    kind.name: kind for kind in sorted(_BUILT_IN, key=lambda kind: kind.sort_order)
}


@cache
def kind_module(kind: type[Kind[Any]], name: str) -> ModuleType:
    """Import the kind's module `name`, such as "methods", or its nearest parent class's."""
    for parent in kind.__mro__:
        if parent.__module__ in _FOLDERS and find_spec(f"{parent.__module__}.{name}"):
            return import_module(f"{parent.__module__}.{name}")
    raise ModuleNotFoundError(f"{kind.__module__} needs a module {name}.py")


def find_kind(name: str) -> type[Kind[Any]]:
    """Return the kind with this name: a built-in one, or one from an installed package.

    If both exist, the package's wins, so that a new built-in kind never takes over a user's
    projects.
    """
    if name in KINDS and name not in _installed().names:
        return KINDS[name]
    return _installed_kind(name)


def methods_for(kind: type[Kind[Any]]) -> dict[str, type[Method[Any, Any]]]:
    """Return the kind's methods by name, in the order that users see."""
    return {method.name: method for method in kind_module(kind, "methods").METHODS}


def find_method(name: str, kind: Kind[Any]) -> type[Method[Any, Any]]:
    suitable = methods_for(type(kind))
    if name not in suitable:
        others = ", ".join(other for other in KINDS if name in methods_for(KINDS[other]))
        raise SettingsError(
            f"the {kind.name} kind has no method {quoted(name)}; choose from {', '.join(suitable)}"
            + (f" ({name} suits {others})" if others else "")
        )
    return suitable[name]


@cache
def _installed() -> EntryPoints:
    return entry_points(group=ENTRY_POINT_GROUP)


@cache
def _installed_kind(name: str) -> type[Kind[Any]]:
    _installed.cache_clear()  # it may have been installed since
    installed = _installed()
    if name not in installed.names:
        choices = ", ".join([*KINDS, *sorted(installed.names - KINDS.keys())])
        raise SettingsError(f"unknown kind {quoted(name)}; choose from {choices}")
    try:
        return custom_kind(name, installed[name].load())
    except Exception as error:
        source = installed[name].value
        raise SettingsError(f"the kind {name} cannot be loaded from {source}: {error}") from error
