"""Inference of a file's kind from all of its values, in bounded memory.

Whole numbers with up to 20 different values are taken as categorical, not ordinal, since classes
are often numbered. On six public sets with three or more numbered classes, `ordinal` got 1.4 to 6.3
percentage points fewer items exactly right. A file with over 2,000 different labels gets the kind
`choice`, or `tags` if the labels are in lists.
"""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from livetally.errors import InputError
from livetally.io.cells.drawings import Drawing
from livetally.io.cells.notations import as_marks, ticked_in
from livetally.io.cells.numerals import readings
from livetally.io.cells.values import Choices, Ranked, Timeline, literal
from livetally.io.readers.clues import Clue
from livetally.kinds.categorical.probabilities import are_probabilities
from livetally.kinds.labelled import MAX_CLASSES
from livetally.kinds.spelling import label_key
from livetally.memo import Memo
from livetally.records.fields import is_missing
from livetally.records.yes_no import yes_or_no

MOST_CODES = 20  # any more different whole numbers are measurements, not classes

_KEPT, _MANY = 10_000, 100
_CHARACTERS_KEPT = 200  # of a label
_TOO_MANY = f"there are over {MAX_CLASSES:,} different labels"
_NUMBERS_AS_LABELS = (
    "the values are many different numbers, and were taken as labels; "
    'pass kind="number" if they are amounts, or kind="categorical" if they are labels'
)
_ENTRIES = {
    "spans": "spans",
    "labelled-boxes": "boxes with labels",
    "points": "points",
    "keypoints": "points",
}
_PATH = re.compile(r"[^\W\d][^/:.]+(/[^\W\d][^/.]+)+")


class Guess(NamedTuple):
    kind: str
    why: str
    rival: str = ""  # another kind that the values leave open, and the condition for it
    has_values: bool = True
    warning: str = ""  # for a Python caller, if the guess may well be wrong


def guess_kind(
    values: Callable[[], "ValueCounts"],
    classes: Sequence[object] | None,
    positive: str | None,
    *,
    are_typed: bool = False,
) -> Guess:
    """Infer the kind from a file's values, and from any classes or positive class that are given.

    With `are_typed`, values that could be plain labels always give the kind `categorical`. The
    Python API sets this flag, since unlike the command it does not print which kind it guessed.
    """
    if positive is not None:
        return Guess("binary", "there is a positive class")
    guess = _with_classes((counts := values()).guess(), classes)._replace(has_values=bool(counts))
    if are_typed and not counts.is_evident(guess.kind):
        warning = _NUMBERS_AS_LABELS if guess.kind == "number" else ""
        return Guess("categorical", "the values could be labels", warning=warning)
    return guess


def _with_classes(guess: Guess, classes: Sequence[object] | None) -> Guess:
    if classes and guess.kind in ("binary", "categorical", "number", "choice", "text", "pairwise"):
        count = len(classes)
        return Guess("binary" if count == 2 else "categorical", f"{count:,} classes are given")
    if classes and guess.kind not in (
        "spans",
        "segments",
        "labelled-boxes",
        "points",
        "taxonomy",
        "ordinal",
    ):
        return Guess("multilabel", "classes are given")
    return guess


class ValueCounts:
    """Tallies the types and shapes of a file's values, from which `guess` infers the kind.

    >>> [ValueCounts(it).guess().kind for it in (["a", "b"], ["1", "2", "3"], ["1,5"], ['["a"]'])]
    ['binary', 'categorical', 'number', 'multilabel']
    """

    def __init__(self, values: Iterable[object]) -> None:
        self._seen: Counter[str] = Counter()
        self._labels: set[str] = set()
        self._numbers: set[str] = set()
        self._listed: Counter[str] = Counter()  # the labels in lists, and of marks
        self._lengths: Counter[int] = Counter()
        self._orders: dict[int, int] = {}  # the first order of each set of options, as hashes
        for value in values:
            self.add(value)

    def __bool__(self) -> bool:
        return self._seen["value"] + self._seen["compared"] + self._seen["options"] > 0

    def include(self, others: Self) -> None:
        self._seen += others._seen
        self._lengths += others._lengths
        self._labels |= others._labels
        self._numbers |= others._numbers
        self._listed += others._listed

    def add(self, value: Any, count: int = 1) -> None:
        """Tally a value that occurs `count` times, as evidence of what type of answers a file has.

        Callers pass a count above one only for text and numbers.
        """
        seen = self._seen
        if isinstance(value, Clue):
            seen[value.suggests] += count
            value = value.value
        if (is_text := isinstance(value, str)) and (found := literal(value)) is not None:
            value = found
        if isinstance(value, set | frozenset):
            value = sorted(value, key=str)
        elif isinstance(value, Mapping) and (ticked := ticked_in(value)) is not None:
            value = Choices([*ticked])
        elif isinstance(value, Mapping | list) and not isinstance(value, Timeline):
            with suppress(InputError):
                value = as_marks(value)
        seen["structured"] += (
            count * isinstance(value, list | tuple | Mapping | np.ndarray) * (not is_text)
        )
        seen["float"] += isinstance(value, float | np.floating) and float(value) % 1 > 0
        seen["value"] += count * (not is_missing(value))
        if isinstance(value, Drawing):
            seen["drawing"] += 1
            seen.update("traced" if mark.traced else "placed" for mark in value.marks)
            labels = [mark.label for mark in value.marks]
            self._listed.update(labels)
            are_points = all(len(mark.outline) == 1 for mark in value.marks)
            seen["not round"] += sum(len(it.outline) != 1 and not it.radius for it in value.marks)
            seen["not landmarks"] += not are_points or len({*labels}) < len(labels)
        elif isinstance(value, Choices):
            seen["ticked"] += len(value.labels) != 1
            seen[value.suits] += 1
            for label in value.labels:
                self._add_single(str(label), 1)
        elif isinstance(value, Ranked):
            seen["ranked"] += 1
        elif are_probabilities(value):
            seen["probabilities"] += count
            for label in value:
                self._add_single(str(label), count)
        elif isinstance(value, Mapping) or _is_picture(value):
            seen["mask"] += count
        elif isinstance(value, list | tuple | np.ndarray):
            self._add_list(value if isinstance(value, list) else list(value), count)
        elif not is_missing(value) and not isinstance(value, InputError):
            self._add_single(str(value), count)

    def guess(self) -> Guess:
        """Choose the kind that fits the values best."""
        seen = self._seen
        filled = seen["list"] - self._lengths[0]
        if seen["compared"]:
            return Guess("pairwise", "the records have a left and a right")
        if seen["taxonomy"] and not seen["ticked"]:
            return Guess("taxonomy", "the answers are paths in a tree")
        if (
            2 * (seen["spans"] + seen["segments"]) > filled
            and 10 * seen["segments"] > seen["spans"]
        ):
            return Guess("segments", "the values are lists of stretches of time")
        # Keypoints go by their place in the list, so nearly all answers have equally many.
        if (
            2 * seen["keypoints"] > filled
            and not seen["gaps"]
            and 10 * max(self._lengths.values()) < 9 * seen["list"]
        ):
            return Guess("points", "the values are lists of points, of different lengths")
        for kind, entries in _ENTRIES.items():
            if 2 * seen[kind] > filled > 0:
                return Guess(kind, f"the values are lists of {entries}")
        if seen["drawing"]:
            return self._guess_drawn()
        if seen["ranked"]:
            return Guess("ranking", "the answers are ranked")
        if seen["ticked"] and not seen["text"]:
            return self._guess_sets("some answers have several choices, or none")
        if seen["mask"] > seen["single"] + seen["list"]:
            return Guess("mask", "the values are masks")
        return self._guess_list() if 4 * seen["list"] > seen["single"] else self._guess_single()

    def is_evident(self, kind: str) -> bool:
        """Return whether the values are certainly of this `kind`, and could not be plain labels."""
        has_fractions = kind == "number" and self._seen["float"] > 0
        is_structured = 2 * self._seen["structured"] > self._seen["value"]
        return is_structured or has_fractions or kind in ("pairwise", "choice", "text", "taxonomy")

    def _guess_drawn(self) -> Guess:
        seen = self._seen
        if seen["traced"] > seen["placed"]:
            return Guess("mask", "most marks are outlines or painted")
        if seen["placed"] and not seen["not landmarks"]:
            return Guess("keypoints", "the marks are points, each with a label of its own")
        if seen["placed"] and not seen["not round"]:
            return Guess("points", "the marks are points or circles")
        if len(self._listed) > 1:
            return Guess("labelled-boxes", "the marks have labels")
        return Guess("boxes", "the answers are marks on a picture")

    def _add_single(self, text: str, count: int) -> None:
        key, sort = _KEYS_AND_TYPES[text]
        self._seen["single"] += count
        self._seen[sort] += count
        if len(self._labels) < _KEPT:
            self._labels.add(key)
        if sort == "whole" and len(self._numbers) <= MOST_CODES:
            self._numbers.add(key)

    def _add_list(self, parts: list[Any], count: int) -> None:
        seen = self._seen
        seen["list"] += count
        self._lengths[len(parts)] += count
        if not parts:
            return
        seen[_entries_of(parts)] += count
        seen["gaps"] += any(part is None for part in parts)
        if len(self._listed) < _KEPT:
            for part in (it for it in parts if isinstance(it, str)):
                self._listed[_shortened(label_key(part))] += count
        if isinstance(parts[0], list | tuple | np.ndarray):
            seen["nested"] += count
        elif all(isinstance(part, Real | Decimal) for part in parts):
            seen["numeric"] += count
            seen["cornered"] += count * (
                len(parts) == 4 and parts[0] <= parts[2] and parts[1] <= parts[3]
            )
            seen["measured"] += count * any(isinstance(part, float | np.floating) for part in parts)
        if len(parts) > 1:
            order = tuple(map(str, parts))
            if (members := hash(frozenset(order))) in self._orders:
                seen["same" if self._orders[members] == hash(order) else "reordered"] += count
            elif len(self._orders) < _KEPT and len({*order}) == len(order):
                self._orders[members] = hash(order)
                seen["same"] += count - 1

    def _guess_list(self) -> Guess:
        seen, lengths = self._seen, self._lengths
        lists, filled = seen["list"], seen["list"] - lengths[0]
        if 2 * seen["nested"] > filled:
            return Guess("boxes", "the values are lists of lists")
        is_reordered = 4 * seen["reordered"] > max(seen["same"], lists / 2)
        if is_reordered and not seen["measured"] and 10 * (lengths[0] + lengths[1]) < lists:
            return Guess("ranking", "the values list the same options in different orders")
        is_even = 10 * max(lengths.values()) > 7 * lists
        if 2 * seen["numeric"] <= filled or not (is_even or seen["measured"]):
            return self._guess_sets("the values are lists of labels")
        if 10 * seen["cornered"] > 7 * lists or seen["boxed"]:
            return Guess("box", "the values are four numbers, in the order of a box's corners")
        return Guess("vector", "the values are lists of numbers")

    def _guess_sets(self, why: str) -> Guess:
        """Guess whether lists of labels are `multilabel` (fixed classes) or `tags` (free text)."""
        lists, listed = self._seen["list"], self._listed
        if max(len(self._labels), len(listed)) > MAX_CLASSES:
            return Guess("tags", _TOO_MANY)
        if not 5 * len(listed) > min(lists, _KEPT) > _MANY:
            return Guess("multilabel", why)
        if 2 * sum(uses == 1 for uses in listed.values()) > len(listed):
            why = "most labels in the lists are used only once"
            return Guess("tags", why, "multilabel, if they come from a fixed set")
        return Guess("multilabel", why, "tags, if people make the labels up")

    def _guess_single(self) -> Guess:
        seen, labels = self._seen, self._labels
        if 2 * seen["sided"] > seen["single"]:
            return Guess("pairwise", "the values name the left or the right")
        if seen["options"] > seen["unlisted"]:
            return Guess("choice", "items list their options")
        if seen["ordinal"] and seen["whole"] == seen["single"]:
            return Guess("ordinal", "the answers are ratings")
        if 2 * (seen["whole"] + seen["fraction"]) > seen["single"] and not seen["probabilities"]:
            if seen["fraction"]:
                return Guess("number", "the values are numbers, some with a fraction")
            if len(self._numbers) > MOST_CODES:
                return Guess("number", f"the values are over {MOST_CODES} different numbers")
        is_varied = 5 * len(labels) > min(seen["single"], _KEPT) and len(labels) > MOST_CODES
        if seen["text"] or (is_varied and 2 * sum(map(_is_prose, labels)) > len(labels)):
            return Guess("text", "the answers are typed text")
        if any(map(self._are_joined_by, "|;,")):
            return self._guess_sets("some values join several of the others")
        return self._guess_labels()

    def _guess_labels(self) -> Guess:
        seen, labels = self._seen, self._labels
        if {*map(yes_or_no, labels)} == {True, False}:
            return Guess("binary", "the values all spell yes or no")
        # Classes are often numbered, and taking them in order costs accuracy if they have none.
        are_whole = seen["whole"] == seen["single"] > 0
        rival = "ordinal, if the numbers are in order" * are_whole
        if len(labels) == 2:
            return Guess("binary", "the values are two labels", rival)
        paths = [*filter(_PATH.fullmatch, labels)]
        tops = {path.partition("/")[0] for path in paths}
        is_tree = len(tops) < len(paths) or tops & labels
        if 2 * len(paths) > len(labels) and is_tree and not seen["probabilities"]:
            return Guess("taxonomy", "the labels are paths with parents in common")
        if len(labels) > MAX_CLASSES:
            return Guess("choice", _TOO_MANY)
        why = "the values are labels" if self else "there are no values to go by"
        return Guess("categorical", why, rival)

    def _are_joined_by(self, mark: str) -> bool:
        joined = [frozenset(map(str.strip, it.split(mark))) for it in self._labels if mark in it]
        joined = [parts for parts in joined if not all(map(str.isdigit, parts)) or mark != ","]
        return len({*joined}) < len(joined) or any(parts <= self._labels for parts in joined)


def _key_and_type(text: str) -> tuple[str, str]:
    """Return a value's normalised text, and its type: "label", "whole" or "fraction".

    A code with a leading zero, such as 007, is a label.
    """
    text = text.strip()
    numbers = list(readings(text).values())
    if not numbers or (text[0] == "0" and text[1:2].isdigit()):
        return _shortened(label_key(text)), "label"
    is_whole = all(float(number).is_integer() for number in numbers)
    return label_key(numbers[0]), "whole" if is_whole else "fraction"


_KEYS_AND_TYPES = Memo(_key_and_type)


def _shortened(key: str) -> str:
    if len(key) <= _CHARACTERS_KEPT:
        return key
    return f"{key[:_CHARACTERS_KEPT]}{zlib.crc32(key.encode(errors='replace'))}"


def _entries_of(parts: list[Any]) -> str:
    """Return the kind that a list's entries suggest, such as "spans", or else an empty string."""
    entry = next((part for part in parts if part is not None), (0, 0))
    if isinstance(entry, Mapping):
        if "start" not in entry:
            return (
                "points"
                if "point" in entry or {"x", "y"} == entry.keys() - {"label", "radius"}
                else "labelled-boxes" * ("box" in entry)
            )
        ends = (
            it.get(edge) for it in parts if isinstance(it, Mapping) for edge in ("start", "end")
        )
        is_timed = isinstance(parts, Timeline) or any(
            isinstance(it, float) and it % 1 for it in ends
        )
        return "segments" if is_timed or "label" not in entry else "spans"
    return "keypoints" * (isinstance(entry, list | tuple | np.ndarray) and len(entry) == 2)


def _is_prose(text: str) -> bool:
    return len(text.split()) > 3 or (len(text) > 8 and not text.isascii() and " " not in text)


def _is_picture(value: object) -> bool:
    """Return whether a value is a 2-D array of pixels, as crowd-kit gives a segmentation.

    An array two or four wide may list points or boxes, so it counts only if it is all 0s and 1s.
    """
    if not isinstance(value, np.ndarray) or value.ndim != 2 or not value.size:
        return False
    return value.shape[1] not in (2, 4) or bool(np.isin(value, (0, 1)).all())
