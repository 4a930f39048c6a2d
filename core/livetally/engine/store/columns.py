"""Unpacks many stored items into flat columns for editing, and packs them again.

Flat arrays take half as long to process as an object for each item and answer, where most of the
time goes on cache misses. Large sums go through NumPy and SciPy's sparse products, so no Python
loop is slow enough to be worth a JIT compiler's start-up time.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate, pairwise, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from livetally.arrays import Bools, Ints, owners
from livetally.arrays.dictionary import DictionaryColumn, split
from livetally.engine.answers import Answers
from livetally.engine.store.items import (
    COUNTED,
    END,
    FAMILIARITY,
    HEADER,
    MUTED,
    RETRACTED,
    ROW_BYTES,
    STATUS,
    Item,
    ItemHeaders,
    arrivals_of,
)
from livetally.engine.store.last_write import Descriptions
from livetally.kinds.base import Kind, Outcome
from livetally.records import OPTIONS, Decision


def outcome_decoder(*fields: str) -> Callable[[msgspec.Raw], Any]:
    """Return a decoder of only these fields of an item's stored result, as others can be large."""
    declared = [
        (
            it.name,
            it.type if it.name in fields else msgspec.Raw,
            None if it.required else it.default,
        )
        for it in msgspec.structs.fields(Outcome)
    ]
    partial = msgspec.defstruct("PartialOutcome", declared, array_like=True, gc=False)
    return msgspec.msgpack.Decoder(partial).decode


_decode_set_aside = outcome_decoder("set_aside")
_decode_value = msgspec.json.Decoder().decode
_rows_of, _texts_of = attrgetter("rows"), attrgetter("texts")
_circumstances_of = attrgetter("circumstances")


class Dictionary(dict[bytes, int]):
    """Numbers texts in the order in which they are first seen, and decodes each once."""

    __slots__ = ("_decode", "_decoded", "_undecoded")

    def __init__(self, first: bytes, decode: Callable[[bytes], Any]) -> None:
        self[first], self._decode, self._undecoded = 0, decode, [first]
        self._decoded: list[Any] = []

    def __missing__(self, text: bytes) -> int:
        self[text] = code = len(self)
        self._undecoded.append(text)
        return code

    def codes(self, texts: Sequence[bytes]) -> Ints:
        if not any(texts):  # as when no annotation has an id
            return np.zeros(len(texts), np.intp)
        return np.fromiter(map(self.__getitem__, texts), np.intp, len(texts))

    def decoded(self) -> list[Any]:
        """Return the decoded text of each code. The list is shared, and later calls extend it."""
        self._decoded += map(self._decode, self._undecoded)
        self._undecoded.clear()
        return self._decoded

    def mask(self, names: Collection[str]) -> Bools:
        """Mark the codes that stand for any of these names."""
        return np.fromiter(map(names.__contains__, self.decoded()), bool, len(self))


class RowDictionaries(NamedTuple):
    """Maps annotator ids, values, annotation ids, seconds and suggestions to integers.

    Code 0 is reserved. As an annotator it means gold, as a value a retraction, and otherwise that
    the field is absent.
    """

    annotators: Dictionary
    values: Dictionary
    ids: Dictionary
    seconds: Dictionary
    suggestions: Dictionary

    @classmethod
    def new(cls) -> "RowDictionaries":
        return cls(
            Dictionary(b"", bytes.decode),
            Dictionary(b"null", _decode_value),
            Dictionary(b"", bytes.decode),
            Dictionary(b"", _decode_if_any),
            Dictionary(b"", _decode_if_any),
        )


def _decode_if_any(text: bytes) -> Any:
    return _decode_value(text) if text else None


class Rows(NamedTuple):
    """Some items' stored answers, as columns: a row for each annotator, and one for any gold."""

    item: Ints  # the item's place
    annotator: Ints  # a code in `RowDictionaries`, like the next two
    value: Ints
    id: Ints
    fixed: NDArray[np.uint8]  # the stamp, status and familiarity
    circumstances: Ints | None = None  # two codes: of the seconds, and of the suggestion

    def take(self, rows: Ints) -> "Rows":
        return Rows._make([None if column is None else column.take(rows, 0) for column in self])

    def followed_by(self, others: "Rows") -> "Rows":
        pairs: Any = [*zip(self[:-1], others[:-1], strict=True)]
        if self.circumstances is not None or others.circumstances is not None:
            pairs.append((self.circumstances_or_zeros(), others.circumstances_or_zeros()))
        return Rows(*map(np.concatenate, pairs))

    def circumstances_or_zeros(self) -> Ints:
        if self.circumstances is None:
            return np.zeros((len(self.item), 2), np.intp)
        return self.circumstances


class ItemColumns(Descriptions[int]):
    """Some items, unpacked so that they can be edited together.

    An item's *place* is its index in `ids`. Each answer is a row, and the rows are in order of
    place, and then of annotator id. `stored`, `stored_headers` and `stored_rows` keep the items as
    they were before any edit.
    """

    def __init__(
        self, ids: list[str], items: Sequence[Item], dictionaries: RowDictionaries | None = None
    ) -> None:
        super().__init__()
        self.ids, self.stored = ids, items
        self.dictionaries = dictionaries or RowDictionaries.new()
        annotators, values, annotation_ids = self.dictionaries[:3]
        self.outcomes: list[Any] = []
        self.contribution: list[bytes] = []
        self.contributions: list[bytes] = []
        self.decisions: list[Decision | None] = []
        headers, fixed, joined = bytearray(), bytearray(), bytearray()
        has_circumstances = False
        # In one pass, since with many items each further pass misses the processor's cache.
        for place, item in enumerate(items):
            headers += item.header
            fixed += item.rows
            joined += item.texts
            self.outcomes.append(item.packed_outcome)
            self.contribution.append(item.contribution)
            self.contributions.append(item.contributions)
            self.decisions.append(item.decision)
            if item.registration:
                self.registrations[place] = item.registration
                if item.features:
                    self.features[place] = item.features
            if item.deleted_at:
                self.deletions[place] = item.deleted_at
            if item.circumstances:
                has_circumstances = True
        self.headers: ItemHeaders = np.frombuffer(headers, HEADER)
        self.stored_headers: ItemHeaders = np.frombuffer(bytes(headers), HEADER)
        texts = bytes(joined).split(END)
        self.rows = self.stored_rows = Rows(
            owners(self.headers["rows"]),
            annotators.codes(texts[:-1:3]),
            values.codes(texts[1::3]),
            annotation_ids.codes(texts[2::3]),
            np.frombuffer(bytes(fixed), np.uint8).reshape(-1, ROW_BYTES),
            self._stored_circumstances() if has_circumstances else None,
        )

    def _stored_circumstances(self) -> Ints:
        of_items = (it.circumstances or END * (2 * it.row_count) for it in self.stored)
        texts = b"".join(of_items).split(END)
        seconds, suggestions = self.dictionaries[3:]
        return np.column_stack([seconds.codes(texts[:-1:2]), suggestions.codes(texts[1::2])])

    @property
    def annotators(self) -> list[str]:
        """The annotators' ids, in the order in which `answers` numbers them."""
        return self.dictionaries.annotators.decoded()[1:]

    def metadata(self, place: int) -> dict[str, Any] | None:
        return self.registrations[place][1] if place in self.registrations else None

    def answers(self, *, timed: bool = False) -> Answers:
        """Return the items' gold, and their answers that are not retracted or muted by a ban."""
        rows, familiarity = self.rows, None
        if np.count_nonzero(rows.fixed[:, STATUS:]):  # seldom is either of these two bytes set
            rows = rows.take((rows.fixed[:, STATUS] == COUNTED).nonzero()[0])
            if np.count_nonzero(levels := rows.fixed[:, FAMILIARITY]):
                familiarity = levels.astype(np.intp)
        seconds = suggested = None
        if rows.circumstances is not None:
            seconds, suggested = (
                DictionaryColumn(dictionary.decoded(), codes) if codes.any() else None
                for dictionary, codes in zip(
                    self.dictionaries[3:], rows.circumstances.T, strict=True
                )
            )
        return Answers(
            self.ids,
            np.bincount(rows.item, None, len(self.ids)),
            rows.annotator - 1,
            DictionaryColumn(self.dictionaries.values.decoded(), rows.value),
            familiarity,
            arrivals_of(rows.fixed) if timed else None,
            {
                self.ids[place]: metadata[OPTIONS]
                for place, (_, metadata) in self.registrations.items()
                if OPTIONS in metadata
            },
            features={self.ids[place]: it for place, (_, it) in self.features.items() if it},
            seconds=seconds,
            suggested=suggested,
        )

    def last_counted(self, kind: Kind[Any], *, timed: bool = False) -> Answers:
        """Return the answers, with the same ones set aside (not counted) as at the last estimate.

        Call it before editing. The result is used to subtract the items' old contributions from the
        statistics, so it must match what was added, even if the settings that decide which answers
        count have changed since.
        """
        answers = self.answers(timed=timed)
        if not kind.may_set_aside and answers.suggested is None:
            return answers
        reasons = (_decode_set_aside(item.packed_outcome).set_aside for item in self.stored)
        pairs = zip(self.ids, reasons, strict=True)
        return answers._replace(set_aside={name: own for name, own in pairs if own})

    def mute(self, banned: Collection[str]) -> Ints:
        """Mute banned annotators' answers, and unmute the rest. Returns the items that change.

        The items are given by index, once for each answer that changes.
        """
        rows = self.rows
        status = rows.fixed[:, STATUS]
        if not banned and not np.count_nonzero(status):
            return rows.item[:0]
        wanted = np.where(self.dictionaries.annotators.mask(banned)[rows.annotator], MUTED, COUNTED)
        wrong = (status != wanted) & (status != RETRACTED)
        if wrong.any():
            self.rows = rows._replace(fixed=rows.fixed.copy())
            self.rows.fixed[wrong, STATUS] = wanted[wrong]
        return rows.item.compress(wrong)

    def muted(self) -> dict[str, list[str]]:
        """Return, by item, the annotators whose answers are muted because of a ban."""
        rows = self.rows.take(np.flatnonzero(self.rows.fixed[:, STATUS] == MUTED))
        names, found = self.dictionaries.annotators.decoded(), dict[str, list[str]]()
        for place, code in zip(rows.item.tolist(), rows.annotator.tolist(), strict=True):
            found.setdefault(self.ids[place], []).append(names[code])
        return found

    def items(self) -> Iterator[Item]:
        """Pack the edited columns back into `Item`s.

        An item with a new result can only be serialised, not read, since that result is not yet
        packed. Items are made on demand, so that a caller who encodes them never holds them all.
        """
        places = range(len(self.ids))
        rows, texts, circumstances = self._packed_rows()
        return map(
            Item,
            split(self.headers.tobytes(), repeat(HEADER.itemsize, len(places))),
            rows,
            texts,
            self.outcomes,
            self.contribution,
            self.contributions,
            self.decisions,
            map(self.registrations.get, places) if self.registrations else repeat(None),
            map(self.deletions.get, places) if self.deletions else repeat(None),
            map(self.features.get, places) if self.features else repeat(None),
            circumstances,
        )

    def _packed_rows(self) -> tuple[Iterator[bytes], Iterator[bytes], Iterator[bytes]]:
        """Return iterators over the items' packed fields `rows`, `texts` and `circumstances`."""
        if (rows := self.rows) is self.stored_rows:
            stored = self.stored
            return map(_rows_of, stored), map(_texts_of, stored), map(_circumstances_of, stored)
        self.headers["rows"] = found = np.bincount(rows.item, None, len(self.ids))
        counts = found.tolist()
        fixed = split(rows.fixed.tobytes(), [count * ROW_BYTES for count in counts])
        texts = _joined_texts(self.dictionaries[:3], rows[1:4], counts)
        if rows.circumstances is None:
            return fixed, texts, repeat(b"")
        more = _joined_texts(self.dictionaries[3:], [*rows.circumstances.T], counts)
        return fixed, texts, (it if it.strip(END) else b"" for it in more)


def _joined_texts(
    dictionaries: Sequence[Dictionary], columns: Sequence[Ints], counts: list[int]
) -> Iterator[bytes]:
    """Decode columns of codes to their texts, and join each item's into one byte string."""
    width = len(columns)
    texts = [END] * (width * len(columns[0]))
    for at, dictionary in enumerate(dictionaries):
        if any(dictionary):  # most often no annotation has an id
            ended = [text + END for text in dictionary]
            texts[at::width] = map(ended.__getitem__, columns[at].tolist())
    spans = pairwise(accumulate([width * count for count in counts], initial=0))
    return (b"".join(texts[start:end]) for start, end in spans)
