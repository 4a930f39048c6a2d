"""A batch's steps for the items' features: learning from them, and measuring what they add."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from livetally.arrays import Floats
from livetally.arrays.dictionary import take
from livetally.content.model import fit_content
from livetally.decisions import calibration
from livetally.decisions.calibration import KNOTS, Calibration, Content
from livetally.engine.answer_table import AnswerTable
from livetally.engine.outcomes import Outcomes
from livetally.kinds.base import Outcome
from livetally.mapreduce import MapReduce, gathered, together, total
from livetally.methods.base import Step

MOST_CONTESTED = 1000  # items that are listed for review

_ITEMS_COMPARED = 5000
_NOTICEABLE = 0.1  # the similarity that a number must lose to count as changed


def learn_content(
    table: AnswerTable, step: Step[Any], outcomes: Outcomes, of_answers: Calibration
) -> MapReduce[Content | None]:
    """Fit the model that predicts items from their features, to the crowd's own estimates.

    Returns None if no item has features.
    """
    found = outcomes.of_answers
    found = found._replace(confidences=of_answers.corrected(found.confidences, found.chance))
    kind, features = table.model.kind, table.in_force.features
    content = yield from fit_content(kind, table.block, step, found, features)
    return content and replace(content, of_answers=of_answers)


def judged_by_truth(
    content: Content, without: list[float], using: list[float]
) -> MapReduce[Content]:
    """Record how features affect the items of known value, and turn them off if they do harm.

    `without` and `using` score each such item's held-out estimate, made without and with features.
    Harm is a total loss of over two standard errors.
    """
    gains = np.subtract(using, without)
    count, before, gain, squares = yield total(
        (len(gains), sum(without), gains.sum(), (gains**2).sum())
    )
    if not count:
        return content
    content = replace(content, on_known=(count, before / count, float(before + gain) / count))
    if gain < -2 * np.sqrt(squares):
        why = "they make the estimates of the items of known value worse"
        return replace(content, why_unused=why, weights=b"", digest="")
    return content


def measure_predictions(
    table: AnswerTable, outcomes: Outcomes, content: Content
) -> MapReduce[tuple[Floats, Content]]:
    """Measure how well predictions from features match the final estimates of answered items.

    Returns a curve that lowers predictions' confidence to match, and `content` with its counts of
    changed, predicted and contested items filled in.
    """
    assert outcomes.predictions
    kind, block, predictions = table.model.kind, table.block, outcomes.predictions
    has_both = predictions.exist[table.places] & ~block.is_gold
    share = _ITEMS_COMPARED / max((yield total(int(has_both.sum()))), 1)
    rows = np.flatnonzero(has_both & (block.hashes < 2**32 * share))
    guesses = predictions.outcomes(table.places[rows], Calibration(), as_structs=False)
    confidences = np.array([it.confidence for it in guesses])
    results = np.array(
        [*map(_support, [kind] * len(rows), guesses, outcomes.at(table.places[rows]))]
    )
    nearness = calibration.nearness_to_knots(confidences).reshape(len(KNOTS), -1)

    spread, old, new = (
        outcomes.of_answers.spread,
        outcomes.of_answers.estimates,
        outcomes.estimates(),
    )
    changed = sum(
        before != after and _is_noticeable(kind, before, after, spread)
        for before, after, is_counted in zip(old, new, has_both.tolist(), strict=True)
        if is_counted
    )
    items, losses, changed, predicted = yield total(
        (
            nearness.sum(axis=1),
            nearness @ (confidences - results),
            changed,
            len(predictions.unanswered),
        )
    )
    curve = calibration.curve_from_outcomes(items, losses)
    content = replace(content, changed=int(changed), predicted=int(predicted))
    return curve, (yield from _with_contested(table, outcomes, content))


def _with_contested(table: AnswerTable, outcomes: Outcomes, content: Content) -> MapReduce[Content]:
    rows, confidences = outcomes.contested_rows(), outcomes.confidences()
    own = sorted(zip(confidences[rows].tolist(), take(table.block.ids, rows), strict=True))
    count, listed = yield together(total(len(own)), gathered(own[:MOST_CONTESTED]))
    most = (item for _, item in sorted(listed)[:MOST_CONTESTED])
    return replace(content, contested=count, most_contested=(*most,))


def _support(kind: Any, guess: Outcome, final: Outcome) -> float:
    """Return how well an item's final result confirms its prediction from features, 0 to 1."""
    if final.probabilities and isinstance(guess.estimate, str):
        return final.probabilities[guess.estimate]
    return float(1 - kind.distance(guess, final))


def _is_noticeable(kind: Any, before: Any, after: Any, spread: float) -> bool:
    return not kind.continuous or kind.similarity(before, after, spread) < 1 - _NOTICEABLE
