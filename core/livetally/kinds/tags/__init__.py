"""The `tags` kind: each answer is a set of freely typed words or phrases."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain

from msgspec.structs import replace

from livetally.arrays import Ints
from livetally.errors import SettingsError
from livetally.kinds.base import Outcome
from livetally.kinds.classes import MAX_LISTED
from livetally.kinds.labelled import Labelled, check_characters, setting_label
from livetally.kinds.sets import LabelledSets, dice, sizes_of
from livetally.kinds.spelling import label_text
from livetally.kinds.values import as_structure, parse_list
from livetally.settings import Settings

MAX_TAGS = 1000


class Tags(Labelled[LabelledSets]):
    """The kind whose answer is any words or phrases, in lower case, or [] if none applies."""

    name = "tags"
    sort_order = 110
    max_item_bytes = 2**19

    def checked(self, settings: Settings) -> Settings:
        if settings.classes is not None:
            raise SettingsError("the tags kind has no classes; for a fixed list, use multilabel")
        pairs = (settings.aliases or {}).items()
        folded = ([_folded(setting_label(it, "aliases")) for it in pair] for pair in pairs)
        return super().checked(replace(settings, aliases=dict(folded)))

    def parse(self, raw: object) -> list[str]:
        found = as_structure(raw)
        listed = found if isinstance(found, list | dict) else [found]
        given = parse_list(listed, 'a list of tags, such as ["dog", "wet sand"]', MAX_TAGS)
        typed = (label_text(tag) for tag in given if not isinstance(tag, str) or tag.strip())
        tags = self._merged([*map(_folded, typed)])
        check_characters(tags)
        return tags

    def column(self, values: Sequence[list[str]], counts: Ints) -> LabelledSets:
        answers = [*map(self._merged, values)] if self.settings.aliases else values
        return LabelledSets(self, counts, sizes_of(answers), [*chain.from_iterable(answers)])

    def similarity(self, first: list[str], second: list[str]) -> float:
        return dice({*map(self.key_of, first)}, {*map(self.key_of, second)})

    def certain(self, value: list[str]) -> Outcome:
        tags = self._merged(value)
        return Outcome(tags, 1.0, 0, False, dict.fromkeys(tags[:MAX_LISTED], 1.0))

    def labels_in(self, value: list[str]) -> Iterable[str]:
        return value

    def _merged(self, tags: list[str]) -> list[str]:
        return sorted({self.key_of(tag): self.spelled(tag) for tag in sorted(tags)}.values())


def _folded(tag: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", tag).lower().split())


KIND = Tags
