"""The registry of kinds."""

from functools import cache
from typing import Any

from livetally.errors import SettingsError, quoted
from livetally.kinds.base import Kind
from livetally.kinds.boxes import Box, Boxes
from livetally.kinds.categorical import Binary, Categorical
from livetally.kinds.custom import custom_kind
from livetally.kinds.mask import Mask, rle
from livetally.kinds.multilabel import Multilabel
from livetally.kinds.number import Number, Vector
from livetally.kinds.ranking import Ranking

__all__ = ["KINDS", "find_kind", "rle"]

ENTRY_POINT_GROUP = "livetally.kinds"

_BUILT_IN = (Binary, Categorical, Multilabel, Number, Vector, Box, Boxes, Mask, Ranking)
KINDS: dict[str, type[Kind[Any]]] = {kind.name: kind for kind in _BUILT_IN}


def find_kind(name: str) -> type[Kind[Any]]:
    return KINDS.get(name) or _installed_kind(name)


@cache
def _installed_kind(name: str) -> type[Kind[Any]]:
    from importlib.metadata import entry_points  # only a custom kind pays for the search

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        choices = ", ".join([*KINDS, *sorted(installed.names - KINDS.keys())])
        raise SettingsError(f"unknown kind {quoted(name)}; choose from {choices}")
    try:
        return custom_kind(name, installed[name].load())
    except Exception as error:
        source = installed[name].value
        raise SettingsError(f"the kind {name} cannot be loaded from {source}: {error}") from error
