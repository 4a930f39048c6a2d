"""Totals from a batch and its audit: the estimates' accuracy, and class shares or the mean."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, Ints, sum_by
from livetally.arrays.dictionary import take
from livetally.decisions import totals
from livetally.decisions.audits import NO_AUDIT, check_can_audit
from livetally.decisions.totals import Mean, Sample
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.measures import Measures
from livetally.engine.batch.part import BatchPart
from livetally.errors import InputError, SettingsError, quoted
from livetally.mapreduce import MapReduce, Reduction, gathered, total
from livetally.records.fields import EPOCH
from livetally.records.metadata import metadata_text

COLUMNS = ("measure", "group", "value", "low", "high", "n")
WEEK = "week"

_NO_GROUP = "(none)"
_MOST_GROUPS = 1000
# Of n random items, the newest has on average 1 / n of all items after it. Ten times that many
# would happen by chance once in 20,000 audits.
_NEWER_BY_CHANCE = 10
_CELLS_AT_ONCE = 200_000


class Question(NamedTuple):
    """A request for totals: how to group the items, which groups to compare, and so on."""

    by: str | None = None  # a field of the items' metadata, or WEEK
    compare: Sequence[str] = ()  # two groups
    width: float | None = None  # for which to say how many more items must be audited
    size: int = 0  # of the audit that was drawn; until it is all answered, intervals are wider

    @property
    def columns(self) -> tuple[str, ...]:
        return (*COLUMNS, "more") if self.width else COLUMNS


class Totals(NamedTuple):
    rows: list[dict[str, Any]]
    notes: list[str]


class _Audited(NamedTuple):
    """An audited item, with its predicted and true contribution to each total, like accuracy."""

    item: str
    group: str
    predictions: Floats
    truths: Floats
    state: str  # by the rule, without its truth: see `_states`


class _Sums(NamedTuple):
    """The sums over all items from which a project's accuracy, class shares or mean are estimated.

    `predicted` and `settled` have a row for each of the `groups`.
    """

    groups: list[str]
    predicted: Floats  # the count of items, and then a column for each measure
    settled: Floats  # the count of the settled items, and the sum of their confidences
    # Among the items that are sure enough to stay settled but not to settle, the settled share.
    share_kept: float
    audited: list[_Audited]
    given: int  # audited items, even those with no answers
    left_out: int  # items that are newer than the audit


def totals_of(
    fit: Fit,
    question: Question,
    metadata: Mapping[str, Mapping[str, Any]] = {},
    settled: Collection[str] | None = None,
) -> Totals:
    """Estimate a batch's accuracy, class shares or mean, with 95% intervals from its audit.

    A live project passes the ids of its `settled` items. Otherwise the settle rule says which are.
    """
    _check(fit, question)
    groups = None
    if by := question.by:
        groups = {item: metadata_text(it[by]) for item, it in metadata.items() if by in it}
        if not groups and by != WEEK:
            known = sorted({field for own in metadata.values() for field in own})
            raise InputError(f"no item has {quoted(by)}; group by one of {quoted([*known, WEEK])}")
    sums = fit.parts.reduce(_add_up, groups, settled)[0]
    if unknown := [group for group in question.compare if group not in sums.groups]:
        raise InputError(f"there is no group {quoted(unknown[0])}, but only {quoted(sums.groups)}")
    measures = Measures(fit.model.kind)
    return Totals([*_rows(sums, measures, question)], [*_notes(sums, question)])


def _check(fit: Fit, question: Question) -> None:
    check_can_audit(compares=fit.model.kind.compares)
    if question.compare and not (question.by and len({*question.compare}) == 2):
        raise SettingsError("to compare, name two groups and the field that they are by")
    if question.width is not None and not 0 < question.width < math.inf:
        raise SettingsError(f"a width must be above 0, not {question.width}")


def _add_up(
    part: BatchPart, groups: Mapping[str, str] | None, settled: Collection[str] | None
) -> MapReduce[_Sums]:
    """Sum every item's predictions by group, and gather the audited items' results.

    `groups` maps items to groups. None means a single group, and an empty mapping means ISO weeks.
    """
    table, block, measures = part.table, part.table.block, Measures(part.table.model.kind)
    is_audited, first_answers = np.isin(table.places, [*table.audited]), _first_answers(part)
    is_covered, left_out = yield from _covered(first_answers, is_audited)
    if groups is None:
        own = [""] * block.item_count
    elif groups:
        own = [groups.get(item, _NO_GROUP) for item in block.ids]
    else:
        own = _weeks(first_answers[:, 0])
    names = sorted((yield total(Counter(compress(own, is_covered)))))
    if len(names) > _MOST_GROUPS:
        raise InputError(f"that makes {len(names):,} groups, and totals can have {_MOST_GROUPS:,}")
    numbers = dict(zip(names, range(len(names)), strict=True))
    group = np.array([numbers.get(name, 0) for name in own], np.intp)

    # An audit would leak into the predictions through the calibration, so they go without that.
    has_audit = part.calibrated.calibration.audited > 0
    outcomes = part.outcomes.uncalibrated() if has_audit else part.outcomes
    blind = {int(table.rows[at]): it for at, it in part.calibrated.blind.items()}
    predicted, confidences = np.zeros((len(names), 1 + len(measures.names))), outcomes.confidences()
    rows, at_once = np.flatnonzero(is_covered), max(_CELLS_AT_ONCE // len(measures.names), 1)
    for some in np.split(rows, range(at_once, len(rows), at_once)) if len(rows) else ():
        found = zip(some.tolist(), outcomes.at(table.places[some]), strict=True)
        predictions = measures.predictions([blind.get(row, it) for row, it in found])
        counted = np.column_stack([np.ones(len(some)), predictions])
        predicted += sum_by(group[some], counted, len(names))

    states = _states(part, blind)
    is_settled = states == "settled"
    if settled is not None:
        is_settled = np.fromiter(map(settled.__contains__, block.ids), bool, block.item_count)
    is_crowds = is_covered & ~block.is_gold
    is_settled, may_be_kept = is_settled & is_crowds, (states == "kept") & is_crowds
    of_settled = [sum_by(group, is_settled * it, len(names)) for it in (1.0, confidences)]
    audited = [
        _Audited(
            block.ids[row],
            own[row],
            measures.predictions([blind[row]])[0],
            measures.truths(block.known[row], blind[row]),
            states[row],
        )
        for row in np.flatnonzero(is_audited).tolist()
    ]
    counts = (may_be_kept & is_settled).sum(), may_be_kept.sum(), len(table.audited)
    predicted, by_group, kept, keepable, given = yield total(
        (predicted, np.column_stack(of_settled)[: len(names)], *counts)
    )
    audited = sorted((yield gathered(audited)), key=lambda it: it.item)
    return _Sums(names, predicted, by_group, kept / max(keepable, 1), audited, given, left_out)


def _first_answers(part: BatchPart) -> Ints:
    """Return the time and the place in the log of each item's first answer."""
    block = part.table.block
    if block.arrival is None or not block.item_count:
        return np.zeros((block.item_count, 2), np.intp)
    order = np.lexsort((*block.arrival.T[::-1], block.item))
    first: Ints = block.arrival[order[block.offsets[:-1]]]
    return first


def _covered(first_answers: Ints, is_audited: Bools) -> MapReduce[tuple[Bools, int]]:
    """Mark the items that the audit is a random sample of, and count the rest.

    Items that got their first answer later than every audited item probably arrived after the audit
    was drawn. They are left unmarked, unless they are so few that a random draw could have missed
    them all.
    """
    everything = np.ones(len(is_audited), bool)
    newest = yield Reduction(_latest, first_answers[is_audited].tolist())
    if newest is None:
        return everything, 0
    (times, places), (time, place) = first_answers.T, newest
    is_newer = (times > time) | ((times == time) & (places > place))
    newer, audited, items = yield total((is_newer.sum(), is_audited.sum(), len(is_audited)))
    return (
        (~is_newer, int(newer)) if newer * audited > _NEWER_BY_CHANCE * items else (everything, 0)
    )


def _latest(parts: list[list[list[int]]]) -> list[list[int] | None]:
    return [max((stamp for own in parts for stamp in own), default=None)] * len(parts)


def _weeks(times: Ints) -> list[str]:
    """Name the ISO week, in UTC, of each time in microseconds."""
    days, which = np.unique(times // (86_400 * 10**6), return_inverse=True)
    names = [f"{EPOCH + timedelta(day):%G-W%V}" for day in days.tolist()]
    return [*take(names, which)]


def _states(part: BatchPart, blind: Mapping[int, Any]) -> Any:
    """Return each item's state under the settle rule, ignoring its gold and earlier decisions.

    A state is open, settled, disputed or `kept`. `kept` means that the item is confident enough to
    stay settled if it already was, but not to become settled.
    """
    block, settling = part.table.block, part.table.model.settling
    if not settling:
        return np.full(block.item_count, "open", object)
    calibration = part.calibrated.calibration
    estimates, confidences = [*part.outcomes.estimates()], part.outcomes.confidences()
    for row, it in blind.items():
        estimates[row], [confidences[row]] = (
            it.estimate,
            calibration.corrected(np.array([it.confidence])),
        )
    listed = estimates, confidences.tolist(), block.counts.tolist()
    judged = zip(settling.judge(calibration, *listed), *listed, strict=True)
    found = [
        "kept" if state != "settled" and settling.rule_for(estimate).keeps(confidence, n) else state
        for state, estimate, confidence, n in judged
    ]
    return np.array(found, object)


def _rows(sums: _Sums, measures: Measures, question: Question) -> Iterator[dict[str, Any]]:
    audited, items = len(sums.audited), int(sums.predicted[:, 0].sum())
    for name, column, samples in _samples(sums, measures, is_grouped=bool(question.by)):
        is_of_truths, (lowest, highest) = column > 0, measures.bounds(column)
        weight, unit = totals.weight_of_predictions(samples[None]), 1.0
        if math.isinf(highest):
            unit = float(np.std(samples[None].truths - samples[None].predictions)) if audited else 0
        means = {
            group: totals.mean_of(it, weight, unit, is_of_truths=is_of_truths)
            for group, it in samples.items()
        }
        listed = [(group, mean, lowest, highest) for group, mean in means.items()]
        if question.compare and {*question.compare} <= means.keys():
            first, second = question.compare
            difference = means[first].less(means[second])
            listed.append((f"{first} - {second}", difference, lowest - highest, highest - lowest))
        for group, mean, *bounds in listed:
            row = _row(name, group, mean, *bounds, is_final=sums.given >= question.size)
            if question.width:
                is_known = row["low"] is not None
                wanted = mean, question.width, audited, items, is_of_truths
                row["more"] = totals.audit_for_width(*wanted) if is_known else None
            yield row


def _samples(
    sums: _Sums, measures: Measures, *, is_grouped: bool
) -> Iterator[tuple[str, int, dict[str | None, Sample]]]:
    """Yield the name, column index and data of each quantity to report, such as accuracy.

    The data is a `Sample` for each group of items, and one for all items under the key None.
    """
    shape = len(sums.audited), len(measures.names)
    predictions = np.array([it.predictions for it in sums.audited]).reshape(shape)
    truths = np.array([it.truths for it in sums.audited]).reshape(shape)
    groups = np.array([it.group for it in sums.audited], object)

    def by_group(column: int, counted: Floats, weights: Floats) -> dict[str | None, Sample]:
        rows: dict[str | None, Floats] = {None: counted.sum(axis=0)}
        rows |= dict(zip(sums.groups, counted, strict=True)) if is_grouped else {}
        known = predictions[:, column], truths[:, column]
        return {
            group: Sample(
                count,
                summed / count,
                *known,
                weights if group is None else weights * (groups == group),
            )
            for group, (count, summed) in rows.items()
            if count
        }

    for column, name in enumerate(measures.names if len(sums.groups) else ()):
        yield name, column, by_group(column, sums.predicted[:, [0, 1 + column]], np.ones(shape[0]))
        if not column and sums.settled[:, 0].any():
            belonging = {"settled": 1.0, "kept": sums.share_kept}
            weights = np.array([belonging.get(it.state, 0.0) for it in sums.audited])
            yield f"settled_{name}", column, by_group(column, sums.settled, weights)


def _row(
    measure: str, group: str | None, mean: Mean, lowest: float, highest: float, *, is_final: bool
) -> dict[str, Any]:
    half = float(mean.half_width(is_final=is_final))
    value = min(max(float(mean.value), lowest), highest)
    low, high = max(value - half, lowest), min(value + half, highest)
    if math.isinf(half):
        low = high = None  # type: ignore[assignment]
    return dict(zip(COLUMNS, (measure, group, value, low, high, round(mean.n)), strict=True))


def _notes(sums: _Sums, question: Question) -> Iterator[str]:
    if not sums.audited:
        yield f"{NO_AUDIT} Until then, these figures are the method's own claims."
    if sums.given < question.size:
        yield (
            f"{sums.given:,} of the {question.size:,} items that were drawn have been audited. "
            "The intervals are wider until all have been."
        )
    if sums.left_out:
        yield (
            f"These figures leave out {sums.left_out:,} items that came after every audited one. "
            "Draw a larger audit to cover them."
        )
