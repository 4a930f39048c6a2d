"""The `taxonomy` kind: each answer is a path in a tree of labels."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain

from msgspec.structs import replace
from propcache.api import cached_property

from livetally.arrays import Ints, positions
from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.base import Outcome
from livetally.kinds.labelled import Labelled
from livetally.kinds.sets import LabelledSets, dice, sizes_of
from livetally.kinds.spelling import label_key, label_text
from livetally.kinds.values import as_structure
from livetally.records.decoding import decode_json
from livetally.settings import Settings

MAX_DEPTH = 20

_SEPARATOR = re.compile(r"(?<!\\)/")
_QUOTED_START = re.compile(r"""\s*[\[{]\s*["']""")


class Taxonomy(Labelled[LabelledSets]):
    """The kind whose answer is a path in a tree of labels, such as Animal/Bird.

    A path starts at the root, and may stop at any level.
    """

    name = "taxonomy"
    sort_order = 26
    max_item_bytes = 2**19

    def checked(self, settings: Settings) -> Settings:
        pairs = (settings.aliases or {}).items()
        try:
            aliases = {_respelled(alias): _respelled(path) for alias, path in pairs}
        except InputError as error:
            raise SettingsError(f"aliases: {error}") from None
        return super().checked(replace(settings, aliases=aliases))

    def parse(self, raw: object) -> str:
        if isinstance(raw, str) and self.is_verbatim:
            return label_text(raw)
        found = raw if isinstance(raw, str) and not _is_json(raw) else as_structure(raw)
        return self.parse_label(path_of(found) if isinstance(found, list) else _respelled(found))

    def possible_labels(self) -> Iterable[str]:
        return self._declared_nodes.values()

    @property
    def may_set_aside(self) -> bool:
        return True

    def why_unfit(self, value: str) -> str | None:
        return super().why_unfit(value) if _names(value) else f"{quoted(value)} is not a path"

    def column(self, values: Sequence[str], counts: Ints) -> LabelledSets:
        """Lay out each answer as the set of nodes on its path. An item's nodes sort by depth."""
        nodes = {path: self.nodes(path) for path in {*values}}
        paths = [nodes[path] for path in values]
        sizes = sizes_of(paths)
        return LabelledSets(self, counts, sizes, [*chain.from_iterable(paths)], positions(sizes))

    def nodes(self, path: str) -> list[str]:
        """Return the paths of a node's ancestors, from the top, and then its own."""
        return [*accumulate(_names(self.spelled(path)), "{}/{}".format)]

    def similarity(self, first: str, second: str) -> float:
        """Return the Dice index of the nodes on two paths."""
        return dice(*({*map(self.key_of, self.nodes(path))} for path in (first, second)))

    def normal_form(self, estimate: str) -> str:
        return self.key_of(estimate)

    def certain(self, value: str) -> Outcome:
        nodes = self.nodes(value)
        return Outcome(nodes[-1], 1.0, 0, False, dict.fromkeys(nodes, 1.0))

    def _class_of(self, text: str) -> str | None:
        if not self._declared:
            return None
        return self._declared_nodes.get(label_key("/".join(_names(text))))

    @cached_property
    def _declared_nodes(self) -> dict[str, str]:
        nodes = (accumulate(_names(path), "{}/{}".format) for path in self.classes)
        return {label_key(node): node for node in chain.from_iterable(nodes)}


def path_of(names: Sequence[object]) -> str:
    r"""Join the names on a path. A slash within one is escaped.

    >>> print(path_of(["Media", " Audio/Video "]))
    Media/Audio\/Video
    """
    _check_depth(names)
    return "/".join(_SEPARATOR.sub(r"\\/", label_text(name)) for name in names)


def _check_depth(names: Sequence[object]) -> None:
    if not 1 <= len(names) <= MAX_DEPTH:
        raise InputError(f"a path must have 1 to {MAX_DEPTH} levels, not {quoted(names)}")


def _is_json(text: str) -> bool:
    """Return whether text is meant as JSON, even if broken, and is not a path like [Other]/b.

    >>> [_is_json(it) for it in ('["Animal", "Bird"]', '["Animal"', "[1, 2]", "[Other]/b")]
    [True, True, True, False]
    """
    if not text.lstrip().startswith(("[", "{")):
        return False
    return bool(_QUOTED_START.match(text)) or not isinstance(decode_json(text), InputError)


def _respelled(path: object) -> str:
    """Return a path with no empty names, and no spaces beside its slashes."""
    if not (names := _names(path)):
        raise InputError(f"the path {quoted(path)} has no names")
    _check_depth(names)
    return "/".join(names)


def _names(path: object) -> list[str]:
    text = label_text(path)
    names = _SEPARATOR.split(text) if "\\" in text else text.split("/")
    return [*filter(None, map(str.strip, names))]


KIND = Taxonomy
