"""Many items unpacked into flat columns, and packed again."""

from collections.abc import Callable, Collection, Sequence
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from livetally.arrays import Bools, Ints, offsets_of, owners
from livetally.arrays.dictionary import DictionaryColumn
from livetally.engine.answers import Answers
from livetally.engine.store.items import (
    COUNTED,
    END,
    FAMILIARITY,
    MUTED,
    RETRACTED,
    ROW_BYTES,
    STATUS,
    Item,
    arrivals_of,
    headers_of,
)
from livetally.kinds.base import Kind, Outcome
from livetally.records import OPTIONS

# An outcome whose other fields, which can be large, are left undecoded.
_SetAside: Any = msgspec.defstruct(
    "SetAside",
    [
        (name, dict[str, str] | None if name == "set_aside" else msgspec.Raw, None)
        for name in Outcome.__struct_fields__
    ],
    array_like=True,
    gc=False,
)
_decode_set_aside = msgspec.msgpack.Decoder(_SetAside).decode


class Dictionary(dict[bytes, int]):
    """Numbers texts in the order in which they are first seen, and decodes each once."""

    def __init__(self, first: bytes, decode: Callable[[bytes], Any]) -> None:
        super().__init__({first: 0})
        self._decode, self._decoded = decode, list[Any]()

    def __missing__(self, text: bytes) -> int:
        self[text] = code = len(self)
        return code

    def codes(self, texts: Sequence[bytes]) -> Ints:
        if not any(texts):  # as when no annotation has an id
            return np.zeros(len(texts), np.intp)
        return np.fromiter(map(self.__getitem__, texts), np.intp, len(texts))

    def decoded(self) -> list[Any]:
        """Return what each code stands for, in a list that later calls extend."""
        if unread := len(self) - len(self._decoded):
            self._decoded += map(self._decode, [*islice(reversed(self), unread)][::-1])
        return self._decoded

    def mask(self, names: Collection[str]) -> Bools:
        """Mark the codes that stand for any of these names."""
        return np.fromiter(map(names.__contains__, self.decoded()), bool, len(self))


class RowDictionaries(NamedTuple):
    """For a row's three texts. Code 0 is the gold's annotator, a retraction's value, and no id."""

    annotators: Dictionary
    values: Dictionary
    ids: Dictionary

    @classmethod
    def new(cls) -> "RowDictionaries":
        return cls(
            Dictionary(b"", bytes.decode),
            Dictionary(b"null", msgspec.json.Decoder().decode),
            Dictionary(b"", bytes.decode),
        )


class Rows(NamedTuple):
    item: Ints  # its place
    annotator: Ints  # a code, like the next two
    value: Ints
    id: Ints
    fixed: NDArray[np.uint8]  # the stamp, status and familiarity

    def take(self, rows: Ints) -> "Rows":
        return Rows._make([column.take(rows, axis=0) for column in self])

    def followed_by(self, others: "Rows") -> "Rows":
        return Rows._make([np.concatenate([self[at], others[at]]) for at in range(len(self))])


class ItemColumns:
    """Some items' rows, by item and then by annotator, and their other fields by place."""

    def __init__(
        self, ids: list[str], items: Sequence[Item], dictionaries: RowDictionaries | None = None
    ) -> None:
        self.ids, self.stored = ids, items
        self.dictionaries = annotators, values, annotation_ids = (
            dictionaries or RowDictionaries.new()
        )
        self.headers = headers_of(items)
        texts = b"".join([item.texts for item in items]).split(END)[:-1]
        self.rows = self._stored_rows = Rows(
            owners(self.headers["rows"]),
            annotators.codes(texts[::3]),
            values.codes(texts[1::3]),
            annotation_ids.codes(texts[2::3]),
            np.frombuffer(b"".join([item.rows for item in items]), np.uint8).reshape(-1, ROW_BYTES),
        )
        self.outcomes: list[Any] = [item.packed_outcome for item in items]
        self.contribution = [item.contribution for item in items]
        self.contributions = [item.contributions for item in items]
        rare = [
            (at, it)
            for at, it in enumerate(items)
            if it.registration or it.deleted_at or it.opponents
        ]
        self.opponents = {at: item.opponents for at, item in rare if item.opponents}
        self.registrations = {at: item.registration for at, item in rare if item.registration}
        self.deletions = {at: item.deleted_at for at, item in rare if item.deleted_at}

    @property
    def annotators(self) -> list[str]:
        """The names for the rows that `answers` gives its annotators."""
        return self.dictionaries.annotators.decoded()[1:]

    def metadata(self, place: int) -> dict[str, Any] | None:
        return self.registrations[place][1] if place in self.registrations else None

    def answers(self, *, timed: bool = False) -> Answers:
        """Return the gold, and the answers that are neither retracted nor muted."""
        rows = self.rows
        if rows.fixed[:, STATUS].any():
            rows = rows.take(np.flatnonzero(rows.fixed[:, STATUS] == COUNTED))
        familiarity = rows.fixed[:, FAMILIARITY]
        return Answers(
            self.ids,
            np.bincount(rows.item, minlength=len(self.ids)),
            rows.annotator - 1,
            DictionaryColumn(self.dictionaries.values.decoded(), rows.value),
            familiarity.astype(np.intp) if familiarity.any() else None,
            arrivals_of(rows.fixed) if timed else None,
            {
                self.ids[place]: metadata[OPTIONS]
                for place, (_, metadata) in self.registrations.items()
                if OPTIONS in metadata
            },
        )

    def last_counted(self, kind: Kind[Any], *, timed: bool = False) -> Answers:
        """Return the answers with what each item's last refresh set aside. Call it before editing.

        Judging them again could give another result, since the settings may have changed. What
        they contributed could then not be taken out exactly.
        """
        answers = self.answers(timed=timed)
        if not kind.may_set_aside:
            return answers
        reasons = (_decode_set_aside(item.packed_outcome).set_aside for item in self.stored)
        pairs = zip(self.ids, reasons, strict=True)
        return answers._replace(set_aside={name: own for name, own in pairs if own})

    def mute(self, banned: Collection[str]) -> Ints:
        """Mute the answers of the banned, and no others. Returns the places that this changes."""
        rows = self.rows
        status = rows.fixed[:, STATUS]
        if not banned and not status.any():
            return rows.item[:0]
        wanted = np.where(self.dictionaries.annotators.mask(banned)[rows.annotator], MUTED, COUNTED)
        wrong = (status != wanted) & (status != RETRACTED)
        if wrong.any():
            self.rows = rows._replace(fixed=rows.fixed.copy())
            self.rows.fixed[wrong, STATUS] = wanted[wrong]
        return rows.item.compress(wrong)

    def muted(self) -> dict[str, list[str]]:
        """Return the annotators whose answers are muted, by item."""
        rows = self.rows.take(np.flatnonzero(self.rows.fixed[:, STATUS] == MUTED))
        names, found = self.dictionaries.annotators.decoded(), dict[str, list[str]]()
        for place, code in zip(rows.item.tolist(), rows.annotator.tolist(), strict=True):
            found.setdefault(self.ids[place], []).append(names[code])
        return found

    def items(self) -> list[Item]:
        """Pack the items as they now are. One with a new outcome is only fit to encode."""
        places = range(len(self.ids))
        if self.rows is self._stored_rows:
            rows, texts = [it.rows for it in self.stored], [it.texts for it in self.stored]
        else:
            rows, texts = self._packed_rows()
        return list(
            map(
                Item,
                self.headers.view(f"V{self.headers.itemsize}").tolist(),
                rows,
                texts,
                self.outcomes,
                self.contribution,
                self.contributions,
                map(self.registrations.get, places) if self.registrations else repeat(None),
                map(self.deletions.get, places) if self.deletions else repeat(None),
                map(self.opponents.get, places) if self.opponents else repeat(None),
            )
        )

    def _packed_rows(self) -> tuple[list[bytes], list[bytes]]:
        rows = self.rows
        self.headers["rows"] = counts = np.bincount(rows.item, minlength=len(self.ids))
        offsets, texts = offsets_of(counts), np.empty((len(rows.item), 3), object)
        for at, (dictionary, codes) in enumerate(zip(self.dictionaries, rows[1:4], strict=True)):
            # Joined as text: bytes.join would take 80 bytes of memory for each piece.
            texts[:, at] = np.fromiter([(it + END).decode("latin-1") for it in dictionary], object)[
                codes
            ]
        joined = "".join(texts.ravel().tolist()).encode("latin-1")
        row_ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == END[0])[2::3] + 1
        text_offsets = np.concatenate([[0], row_ends])[offsets]
        return split(rows.fixed.tobytes(), offsets * ROW_BYTES), split(joined, text_offsets)


def split(joined: bytes, offsets: Ints) -> list[bytes]:
    return [joined[start:end] for start, end in pairwise(offsets.tolist())]
