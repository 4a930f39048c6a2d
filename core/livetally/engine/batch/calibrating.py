"""Calibrates a batch's confidences, which a method overstates by taking errors as independent.

1. Answers are discounted for the correlation of their errors.
2. In *hindsight*: some items are estimated from only a few of their answers, and confidence is
   lowered where those labels became less probable once all the answers were in.
3. Items of known value are estimated *blind*, as if the value were unknown, and confidence is
   corrected by how right those estimates are.
"""

from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from livetally.arrays import Floats, Ints, owners, spans
from livetally.arrays.dictionary import take
from livetally.decisions import calibration
from livetally.decisions.audits import thresholds_for
from livetally.decisions.calibration import KNOTS, USUAL_CORRELATION, Calibration, Content
from livetally.engine.answer_table import AnswerTable
from livetally.engine.batch.content import judged_by_truth, learn_content, measure_predictions
from livetally.engine.outcomes import Outcomes
from livetally.kinds.base import Outcome
from livetally.kinds.categorical.methods.voting import PRIOR_ANSWERS
from livetally.mapreduce import MapReduce, Reduction, gathered, total
from livetally.methods.base import Step
from livetally.methods.block import Contributions, Statistics

FEWEST_KNOWN_ITEMS = 10  # with answers, for an audit or gold to correct confidence
_FOLDS = 5
_ITEMS_IN_HINDSIGHT = 1000


class Checked(NamedTuple):
    """How a gold or audited item was estimated, when the method was not told its true value."""

    confidence: float
    result: float  # the estimate's similarity to the truth
    n: int
    is_audited: bool


class Calibrated(NamedTuple):
    """A batch's calibration, and its estimates of gold items made without their true values."""

    calibration: Calibration
    blind: dict[int, Outcome]  # uncalibrated, of this part's items of known value, by place


def calibrate(table: AnswerTable, step: Step[Any]) -> MapReduce[tuple[Outcomes, Calibrated]]:
    """Fit a calibration of confidence to a batch's final estimates.

    Returns the items' calibrated results, and the calibration.
    """
    method, block, curve = table.model.method, table.block, KNOTS
    correlation = yield from method.correlation(block, step)
    has_posteriors = method.has_posteriors(step)
    if has_posteriors:
        correlation = max(correlation, (yield from _unseen_correlation(table)))
    outcomes = Outcomes(table, step, plain := Calibration(correlation))
    known_count, audit_size = yield total((len(block.known), len(table.audited)))
    has_truth = (known_count or audit_size) and not table.model.kind.compares
    has_features = yield total(len(table.in_force.features))
    if not (has_posteriors or has_truth or has_features):
        return outcomes, Calibrated(plain, {})

    statistics = yield from method.statistics(block, step.contributions)
    if has_posteriors:
        curve = yield from _hindsight(table, step, statistics, outcomes, plain)
    found = Calibration(correlation, _as_stored(curve))
    blind = (yield from _blind_outcomes(table, step, statistics, plain)) if has_truth else {}
    content = None
    if has_features:
        outcomes.calibrate(found)
        content = yield from learn_content(table, step, outcomes, found)
    if content and not content.why_unused and has_truth:
        with_content = replace(plain, content=content)
        rival = yield from _blind_outcomes(table, step, statistics, with_content)
        results = [[_checked(table, *it).result for it in own.items()] for own in (blind, rival)]
        content = yield from judged_by_truth(content, *results)
        blind = blind if content.why_unused else rival
    if content and not content.why_unused:
        curve, found = KNOTS, plain  # `content.of_answers` applies that curve, so not twice
        outcomes = Outcomes(table, step, replace(plain, content=content))
        content = yield from _with_predictions(table, outcomes, content, int(audit_size))
    if has_truth:
        blind |= yield from _refitted_outcomes(table, replace(plain, content=content))
        checked = yield gathered([_checked(table, *it) for it in blind.items()])
        found = _with_truth(table, correlation, curve, sorted(checked), int(audit_size))
    outcomes.calibrate(found := replace(found, content=content))
    return outcomes, Calibrated(found, blind)


def _with_predictions(
    table: AnswerTable, outcomes: Outcomes, content: Content, audit_size: int
) -> MapReduce[Content]:
    """Calibrate the confidence of items that are predicted from their features alone.

    The confidences are first corrected by how well predictions match the crowd's estimates on the
    answered items, and then by how well they match any gold or audited values.
    """
    assert outcomes.predictions
    curve, content = yield from measure_predictions(table, outcomes, content)
    places = np.array([at for at in sorted(table.gold) if outcomes.predictions.exist[at]], np.intp)
    guesses = outcomes.predictions.outcomes(places, Calibration(), as_structs=False)
    checked = yield gathered([*map(partial(_checked, table), places.tolist(), guesses)])
    audited = sum(it.is_audited for it in checked) and audit_size
    found = _with_truth(table, USUAL_CORRELATION, curve, sorted(checked), audited, fewest=0)
    return replace(content, of_predictions=found)


def _unseen_correlation(table: AnswerTable) -> MapReduce[float]:
    block = table.block
    [checked] = yield from block.sums_by_annotator(block.checkable[block.item])
    new = table.answers_per_annotator() @ (PRIOR_ANSWERS / (checked + PRIOR_ANSWERS))
    counts = block.counts
    answers, *sums = yield total((counts.sum(), (counts**2).sum(), counts[counts < 3].sum(), new))
    return calibration.unseen_correlation(*(float(it / answers) for it in sums)) if answers else 0


def _hindsight(
    table: AnswerTable, step: Step[Any], statistics: Statistics, final: Outcomes, plain: Calibration
) -> MapReduce[Floats]:
    """Return a curve that lowers confidence where estimates from few answers were overconfident.

    Up to about 1,000 items are estimated from just two to four of their answers. Each such label's
    confidence is compared with its probability once all the answers are in.
    """
    block, method = table.block, table.model.method
    has_later = (block.counts > 2) & ~block.is_gold
    share = _ITEMS_IN_HINDSIGHT / max((yield total(np.count_nonzero(has_later))), 1)
    sampled = np.flatnonzero(has_later & (block.hashes < 2**32 * share))
    items, losses = np.zeros((2, len(KNOTS)))
    if len(sampled):
        # Hashes choose the answers, since the results must not depend on the order of arrival.
        counts, hashes = block.counts[sampled], block.hashes[sampled]
        wanted, owner = 2 + hashes % np.minimum(counts - 2, 3), owners(counts)
        is_early = (spans(hashes // 3, counts) % counts[owner]) < wanted[owner]
        places = table.places[sampled]
        early = AnswerTable(
            table.model, table.in_force.on(places).where(is_early), table.annotators
        )
        of_items, of_answers = table.part_of(step.contributions, places)
        old = Contributions(of_items, of_answers[is_early])
        then = Outcomes(early, method.update(early.block, statistics, old), plain)
        pairs = zip(final.probabilities(sampled), then.estimates(), strict=True)
        ended = np.array([probabilities.get(label, 0.0) for probabilities, label in pairs])
        nearness = calibration.nearness_to_knots(then.confidences())
        items, losses = nearness.sum(axis=1), nearness @ (then.confidences() - ended)
    return calibration.curve_from_hindsight(*(yield total((items, losses))))


def blind_results(table: AnswerTable, step: Step[Any]) -> MapReduce[Floats]:
    """Estimate the items of known value without those values, and score each against its value."""
    statistics = yield from table.model.method.statistics(table.block, step.contributions)
    blind = yield from _blind_outcomes(table, step, statistics, Calibration())
    return np.array([_checked(table, place, blind[place]).result for place in sorted(blind)])


def _blind_outcomes(
    table: AnswerTable, step: Step[Any], statistics: Statistics, plain: Calibration
) -> MapReduce[dict[int, Outcome]]:
    """Estimate the gold items without their true values, for checking confidence against them.

    A fifth of them at a time is estimated from statistics that leave that fifth out.
    """
    model, method, found = table.model, table.model.method, dict[int, Outcome]()
    for fold in (yield from _folds(table, table.places[table.block.is_gold])):
        held_out = AnswerTable(model, table.in_force.on(fold), table.annotators)
        block = held_out.block
        block.shared = table.block.shared
        own = yield from method.total_of_parts(block, table.part_of(step.contributions, fold))
        others = Statistics(*map(np.subtract, statistics, own))
        # Update twice, so that these items' answers count in their annotators' ratings too.
        first = method.update(block, others, method.nothing(block)).contributions
        own = yield from method.total_of_parts(block, first)
        second = method.update(block, Statistics(*map(np.add, others, own)), first)
        guesses = Outcomes(held_out, second, plain).at(np.arange(len(fold)))
        found.update(zip(fold.tolist(), guesses, strict=True))
    return found


def _refitted_outcomes(table: AnswerTable, plain: Calibration) -> MapReduce[dict[int, Outcome]]:
    """Estimate the audited items without their true values, by refitting the whole batch.

    A fifth of them is hidden at a time. That costs five more batch runs, but the accuracy that an
    audit reports must be unbiased. The quicker `_blind_outcomes` leaves a trace of each true value
    in the annotators' ratings, which makes the estimates look too accurate.
    """
    places, found = np.intersect1d(table.places, [*table.audited]).astype(int), dict[int, Outcome]()
    for fold in (yield from _folds(table, places)) if (yield total(len(places))) else ():
        blind = AnswerTable(table.model, table.in_force, table.annotators)
        hidden, block = {*table.rows[fold].tolist()}, blind.block
        block.shared = table.block.shared
        block.known = {row: it for row, it in table.block.known.items() if row not in hidden}
        solution = yield from table.model.method.fit(block)
        found.update(
            zip(fold.tolist(), Outcomes(blind, solution.step, plain).at(fold), strict=True)
        )
    return found


def _folds(table: AnswerTable, places: Ints) -> MapReduce[list[Ints]]:
    """Deal these item indices into five folds, in the same way however the batch is split."""
    ranks = yield Reduction(_ranks, take(table.items, places))
    return [places[ranks % _FOLDS == number] for number in range(_FOLDS)]


def _checked(table: AnswerTable, place: int, guess: Outcome) -> Checked:
    kind = table.model.kind
    result = 1 - kind.distance(kind.certain(table.gold[place]), guess)
    return Checked(guess.confidence, result, guess.n, place in table.audited)


def _with_truth(
    table: AnswerTable,
    correlation: float,
    curve: Floats,
    checked: list[Checked],
    audit_size: int,
    fewest: int | None = None,
) -> Calibration:
    """Return a calibration whose confidence curve is corrected by items of known value.

    It uses the audited (randomly drawn) items if at least ten have answers, and otherwise all gold
    items if there are at least ten. With an audit, it also finds the confidence thresholds at which
    items may settle. `fewest` overrides the settle rule's `min_answers`.
    """
    confidences, results, counts, marks = (np.array([it[at] for it in checked]) for at in range(4))
    is_audited = marks > 0
    if is_audited.sum() >= FEWEST_KNOWN_ITEMS:
        curve = calibration.curve_from_audit(curve, confidences[is_audited], results[is_audited])
    elif len(checked) >= FEWEST_KNOWN_ITEMS:
        curve = calibration.curve_from_gold(curve, confidences, results)
    corrected, thresholds = np.interp(confidences, KNOTS, curve), dict[float, float]()
    if audit_size and (settling := table.model.settling):
        fewest = settling.rules[None].min_answers if fewest is None else fewest
        could_settle = is_audited & (counts >= fewest)
        thresholds = thresholds_for(
            settling, corrected[could_settle], results[could_settle], audit_size
        )
    return Calibration(correlation, _as_stored(curve), audit_size, (*thresholds.items(),))


def _as_stored(curve: Floats) -> tuple[float, ...] | None:
    """Return a curve as a tuple, or None if it changes nothing, so that updates can skip it."""
    return None if np.allclose(curve, KNOTS, atol=1e-9) else (*curve.tolist(),)


def _ranks(parts: list[list[str]]) -> list[Ints]:
    """Return, for each list of item ids, their ranks among the sorted ids of all the lists."""
    ranks = {item: rank for rank, item in enumerate(sorted(chain(*parts)))}
    return [np.array([ranks[item] for item in items], np.intp) for items in parts]
