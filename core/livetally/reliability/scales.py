"""Answers as the codes, ranks and numbers that each level of measurement compares."""

from typing import Any

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, owners, positions
from livetally.arrays.dictionary import DictionaryColumn
from livetally.errors import InputError, SettingsError, quoted
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.choice import Choice
from livetally.kinds.number import Number
from livetally.kinds.ordinal import Ordinal
from livetally.kinds.pairwise import Pairwise
from livetally.kinds.values import parse_number
from livetally.kinds.vector import Vector
from livetally.methods.block import Block


def usual_level(kind: Kind[Any]) -> str:
    if isinstance(kind, Ordinal):
        return "ordinal"
    if isinstance(kind, Categorical | Choice | Pairwise):
        return "nominal"
    return "interval" if isinstance(kind, Number | Vector) else "distance"


def check_level(kind: Kind[Any], level: str) -> None:
    ordered = ["ordinal", "interval"] * isinstance(kind, Categorical | Number)
    if level not in (levels := [*dict.fromkeys([usual_level(kind), "nominal", *ordered])]):
        raise SettingsError(
            f"the {kind.name} kind has no level {quoted(level)}; choose from {', '.join(levels)}"
        )


def as_codes(kind: Kind[Any], block: Block[Any]) -> DictionaryColumn:
    """Number the answers, so that equal values get equal codes. Numbers are coded in order."""
    if isinstance(kind, Categorical):
        return DictionaryColumn(kind.ranked, block.values).compact()
    if isinstance(kind, Number):
        numbers, codes = np.unique(block.values.entries, return_inverse=True)
        return DictionaryColumn(numbers.tolist(), codes)
    packed = block.packed
    if not isinstance(packed, DictionaryColumn):
        packed = DictionaryColumn(packed, np.arange(len(packed)))
    packed = packed.compact()
    values = [kind.certain(value).estimate for value in packed.distinct]  # with labels respelled
    keys = [*map(msgspec.msgpack.encode, map(kind.normal_form, values))]
    distinct = dict(sorted(dict(zip(keys, values, strict=True)).items()))
    code_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return DictionaryColumn([*distinct.values()], np.array([*map(code_of.get, keys)])[packed.codes])


def as_ranks(values: DictionaryColumn, declared: tuple[str, ...] | None) -> Ints:
    """Rank numbers by size, and other labels in the order in which they were declared."""
    try:
        keys = _numbers(values)
    except InputError:
        if declared is None:
            raise SettingsError(
                "the ordinal level needs labels that are numbers, or the classes listed in order"
            ) from None
        keys = np.array([*map(declared.index, values.distinct)], float)
    return np.unique(keys, return_inverse=True)[1][values.codes]


def as_vectors(kind: Kind[Any], block: Block[Any]) -> Floats:
    """Return a row of numbers for each answer. Short vectors are padded with zeros."""
    if isinstance(kind, Categorical):
        values = as_codes(kind, block)
        try:
            return _numbers(values)[values.codes, None]
        except InputError as error:
            raise SettingsError(f"the interval level needs numbers as labels: {error}") from None
    widths = block.values.row_widths
    rows = np.zeros((len(widths), widths.max()))
    rows[owners(widths), positions(widths)] = block.values.entries
    return rows


def _numbers(values: DictionaryColumn) -> Floats:
    return np.array([*map(parse_number, values.distinct)])
