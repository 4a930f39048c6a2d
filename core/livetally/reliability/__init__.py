"""Inter-annotator agreement: how far a project's answers agree, beyond what chance would give."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livetally.arrays.dictionary import DictionaryColumn
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import Answers
from livetally.engine.model import Model
from livetally.errors import SettingsError
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.choice import Choice
from livetally.kinds.classes import LabelKind
from livetally.kinds.multilabel import Multilabel
from livetally.kinds.number import Number
from livetally.kinds.pairwise import Pairwise
from livetally.kinds.taxonomy import Taxonomy
from livetally.methods.block import Block
from livetally.reliability import alpha, kappa, scales
from livetally.reliability.coefficient import UNDEFINED, Coefficient

MEASURES = ("krippendorff_alpha", "fleiss_kappa")
MEASURE_COLUMNS = ("measure", "value", "low", "high")
CLASS_COLUMNS = ("class", "n", "value", "low", "high")
PAIR_COLUMNS = ("first", "second", "n", "value", "low", "high")
FEWEST_SHARED = 10

_MOST_PAIRED_VALUES = 2000


def measure_agreement(
    declared: Model,
    answers: Answers,
    annotators: Sequence[str],
    level: str | None = None,
    min_overlap: int = FEWEST_SHARED,
    most_pairs: int | None = None,
) -> dict[str, Any]:
    """Return Krippendorff's alpha and Fleiss's and Cohen's kappas for a project's answers.

    Only items with two or more answers count, and gold plays no part.
    """
    level = level or scales.usual_level(declared.kind)
    scales.check_level(declared.kind, level)
    if min_overlap < 1:
        raise SettingsError(f"min_overlap must be 1 or more, not {min_overlap}")
    model = declared.learn(answers.values)
    table = AnswerTable(model, answers, annotators)
    if (table.in_force.counts == 1).any():
        shared = table.in_force.on(np.flatnonzero(table.in_force.counts > 1))
        table = AnswerTable(model, shared, annotators)
    block = table.block
    found: dict[str, Any] = {"level": level, "items": block.item_count, "answers": len(block.item)}
    found |= {name: UNDEFINED.copy() for name in MEASURES} | {"classes": [], "pairs": []}
    if not block.item_count:
        return found
    kind = model.kind
    found["krippendorff_alpha"] = _alpha(kind, block, level, declared.settings.classes)
    if isinstance(kind, LabelKind | Number | Choice | Taxonomy | Pairwise):
        values = scales.as_codes(kind, block)
        found["fleiss_kappa"] = kappa.fleiss_kappa(block.counts, values.codes)
        found["classes"] = _classes(kind, block)
        if most_pairs != 0 and len(values.distinct) <= _MOST_PAIRED_VALUES:
            found["pairs"] = _pairs(block, values, annotators, min_overlap, most_pairs)
    return found


def _alpha(
    kind: Kind[Any], block: Block[Any], level: str, classes: tuple[str, ...] | None
) -> Coefficient:
    if level == "interval":
        return alpha.interval_alpha(block.counts, scales.as_vectors(kind, block))
    values = scales.as_codes(kind, block)
    if level == "nominal":
        return alpha.nominal_alpha(block.counts, values.codes)
    if level == "ordinal":
        return alpha.ordinal_alpha(block.counts, scales.as_ranks(values, classes))

    apart = kind.dissimilarity(block.values)

    def distance(first: int, second: int) -> float:
        return apart(values.distinct[first], values.distinct[second])

    return alpha.alpha_by_distance(block.counts, values.codes, distance)


def _classes(kind: Kind[Any], block: Block[Any]) -> list[dict[str, Any]]:
    if isinstance(kind, Categorical):
        items, labels = block.item, block.values
    elif isinstance(kind, Multilabel):
        items, labels = block.item[block.values.answer], block.values.label
    else:
        return []
    kappas = kappa.class_kappas(block.counts, items, labels, len(kind.ranked))
    found = dict(zip(kind.ranked, kappas, strict=True))
    return [{"class": label, "n": found[label][0], **found[label][1]} for label in kind.classes]


def _pairs(
    block: Block[Any], values: DictionaryColumn, names: Sequence[str], fewest: int, most: int | None
) -> list[dict[str, Any]]:
    order = sorted(range(len(names)), key=names.__getitem__)  # so that ties go by name
    pairs = kappa.cohen_kappas(
        block.counts, np.argsort(order)[block.annotator], values.codes, fewest, most
    )
    return [
        {"first": names[order[first]], "second": names[order[second]], "n": shared, **found}
        for first, second, shared, found in pairs
    ]
