"""The exact batch, with no server."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from livetally.decisions.audits import check_can_audit, draw
from livetally.engine.answer_table import AnswerTable
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.batch.totals import Question, totals_of
from livetally.engine.leaderboard.chances import COLUMNS as CHANCE_COLUMNS
from livetally.engine.leaderboard.chances import chances_between
from livetally.engine.model import Model
from livetally.engine.store.standing import StandingAnswers, standing_answers
from livetally.errors import quoted
from livetally.io.item_columns import values_by_item
from livetally.io.readers import frames
from livetally.io.readers.clues import Clue, clues_in, counted_clues
from livetally.io.readers.inference import ValueCounts, guess_kind
from livetally.io.writers import BACKUP_COLUMNS, columns_for
from livetally.records import Edit
from livetally.records.edits import Edits
from livetally.records.fields import is_missing
from livetally.records.intake import Intake, Skipped
from livetally.records.metadata import metadata_text
from livetally.reliability import FEWEST_SHARED, measure_agreement
from livetally.settings import Settings

ITEM_COLUMNS = ("item", "estimate", "confidence", "n", "tie")
ANNOTATOR_COLUMNS = (
    *("annotator", "quality", "n", "quality_low", "quality_high"),
    *("flag", "reason", "gold_n", "gold_accuracy"),
    *("audit_n", "audit_accuracy", "audit_low", "audit_high"),
)
WEIGHT_COLUMNS = ("item", "annotator", "value", "weight", "agreement")

# The kinds that may be inferred although their values are plain text.
_OF_PLAIN_VALUES = ("pairwise", "choice", "text", "taxonomy")


class _Keywords(TypedDict, total=False):
    classes: Sequence[object] | None
    positive: object
    options: Mapping[str, object] | None
    aliases: Mapping[Any, object] | None
    use_confidence: bool | None
    starting_quality: Any
    gold: Any
    audit: Any
    columns: Mapping[str, Any] | None
    wide: bool
    strict: bool


def aggregate(
    data: Any,
    kind: str | None = None,
    method: str | None = None,
    *,
    classes: Sequence[object] | None = None,
    positive: object = None,
    options: Mapping[str, object] | None = None,
    aliases: Mapping[Any, object] | None = None,
    use_confidence: bool | None = None,
    starting_quality: Any = None,
    gold: Any = None,
    audit: Any = None,
    columns: Mapping[str, Any] | None = None,
    wide: bool = False,
    probabilities: bool = False,
    strict: bool = False,
) -> Any:
    """Estimate every item. Records give a list of dicts; a table gives a table of its own type,
    which has `probabilities` only if they are asked for.

    With no `kind`, it is inferred; single labels are categorical. `columns` names a
    table's unusual ones, as in {"item": "photo"}, and a `wide` table has one for each annotator.
    `gold` holds known values: a mapping by item, or records or a table with `item` and `value`.
    `audit` holds, in the same form, those of items that were drawn at random, as by `sample`.
    `aliases` maps labels to the classes that they mean. `starting_quality` is a mapping by
    annotator, or what `rate_annotators` gave for other data.
    Unusable records are skipped with a `SkippedRecordsWarning`, or raise `InputError` if `strict`.

    >>> [state] = aggregate([
    ...     {"item": "img-7", "annotator": "p1", "value": "cat"},
    ...     {"item": "img-7", "annotator": "p2", "value": "dog"},
    ...     {"item": "img-7", "annotator": "p3", "value": "cat"},
    ... ])
    >>> state["item"], state["estimate"], state["n"]
    ('img-7', 'cat', 3)
    """
    fit = _fit_data(
        data,
        kind,
        method,
        classes=classes,
        positive=positive,
        options=options,
        aliases=aliases,
        use_confidence=use_confidence,
        starting_quality=starting_quality,
        gold=gold,
        audit=audit,
        columns=columns,
        wide=wide,
        strict=strict,
    )
    if frames.is_table(data) and not probabilities:
        [plain] = fit.parts.map(lambda part: part.outcomes.columns())
        if plain:
            return frames.table_like(data, plain)
    names = (*ITEM_COLUMNS, "probabilities") if probabilities else ITEM_COLUMNS
    return frames.like(data, [*fit.item_rows()], columns_for(names, fit.model.kind.name))


def rate_annotators(
    data: Any, kind: str | None = None, method: str | None = None, **keywords: Unpack[_Keywords]
) -> Any:
    """Run the same batch as `aggregate`, and give each annotator's quality and flag instead."""
    fit = _fit_data(data, kind, method, **keywords)
    return frames.like(
        data, [*fit.annotator_rows()], columns_for(ANNOTATOR_COLUMNS, fit.model.kind.name)
    )


def weigh_annotations(
    data: Any, kind: str | None = None, method: str | None = None, **keywords: Unpack[_Keywords]
) -> Any:
    """Run the same batch as `aggregate`, and give each answer in force with its weight instead."""
    fit = _fit_data(data, kind, method, **keywords)
    return frames.like(data, [*fit.answer_rows()], columns_for(WEIGHT_COLUMNS, fit.model.kind.name))


def agreement(
    data: Any,
    kind: str | None = None,
    level: str | None = None,
    *,
    min_overlap: int = FEWEST_SHARED,
    classes: Sequence[object] | None = None,
    aliases: Mapping[Any, object] | None = None,
    columns: Mapping[str, Any] | None = None,
    wide: bool = False,
    strict: bool = False,
) -> dict[str, Any]:
    """Measure how far the annotators agree, beyond chance. The data is as for `aggregate`.

    `level` is nominal, ordinal or interval, and by default the kind's own. The result has
    `krippendorff_alpha` and `fleiss_kappa`, each with its 95% interval; `classes`, with Fleiss's
    kappa for each; and `pairs`, with Cohen's for annotators who share `min_overlap` items.

    >>> said = {"ann": "aabb", "bob": "aaba"}
    >>> found = agreement(
    ...     {"item": item, "annotator": name, "value": value}
    ...     for name, values in said.items() for item, value in enumerate(values)
    ... )
    >>> round(found["krippendorff_alpha"]["value"], 3), round(found["fleiss_kappa"]["value"], 3)
    (0.533, 0.467)
    """
    model, standing, skipped = _read(
        data,
        kind,
        None,
        classes=classes,
        aliases=aliases,
        columns=columns,
        wide=wide,
        strict=strict,
    )
    for its in skipped:
        its.warn(stacklevel=2)
    return measure_agreement(model, standing.answers, standing.annotators, level, min_overlap)


def chances(scores: Any) -> Any:
    """Give the chance that each competitor beats each other, from what `aggregate` gave for them.

    `wins` is the chance of winning one more comparison. `is_better` is the chance that the true
    score is the higher. Competitors in different groups get no row.

    >>> votes = [{"left": "oat", "right": "rye", "value": it} for it in ["oat"] * 9 + ["rye"] * 3]
    >>> best = chances(aggregate(votes))[0]
    >>> best["item"], best["opponent"], round(best["wins"], 1), round(best["is_better"], 1)
    ('oat', 'rye', 0.7, 0.9)
    """
    states = scores if frames.is_table(scores) else frames.records(scores)
    return frames.like(scores, [*chances_between(frames.table_as_dicts(states))], CHANCE_COLUMNS)


def sample(
    data: Any, size: int, kind: str | None = None, *, seed: int = 0, **keywords: Unpack[_Keywords]
) -> list[str]:
    """Draw items at random for an audit of this size. The data is as for `aggregate`.

    The same items and seed give the same draw. Items that are already in `audit` count towards the
    size, and are not drawn again.

    >>> sample([{"item": it, "annotator": "ann", "value": "cat"} for it in "abcdef"], 2)
    ['c', 'f']
    """
    model, standing, skipped = _read(data, kind, None, **keywords)
    for its in skipped:
        its.warn(stacklevel=2)
    return draw_from(model, standing, size, seed)


def totals(
    data: Any,
    kind: str | None = None,
    method: str | None = None,
    *,
    settle: Mapping[str, object] | None = None,
    by: str | None = None,
    compare: Sequence[str] = (),
    width: float | None = None,
    size: int = 0,
    **keywords: Unpack[_Keywords],
) -> Any:
    """Estimate accuracy, and each class's share or a number's mean, with 95% intervals.

    The intervals need an `audit`. `by` groups the items by a column, by a field of their metadata
    or by "week", and `compare` adds the difference of two groups. With a `width`, each row says how
    many `more` items must be audited to reach it. Give the `size` that was drawn if you look before
    the audit is finished. The other arguments are `aggregate`'s, and `Tally`'s settle rule.

    >>> answers = [{"item": it, "annotator": "ann", "value": "ab"[it < 30]} for it in range(100)]
    >>> audit = {item: "ab"[int(item) < 50] for item in sample(answers, 60)}
    >>> [(it["measure"], it["low"] < 0.5 < it["high"]) for it in totals(answers, audit=audit)]
    [('accuracy', False), ('share:a', True), ('share:b', True)]
    """
    data = data if frames.is_table(data) else [*frames.records(data)]
    model, standing, skipped = _read(data, kind, method, settle, **keywords)
    fit = _fit(model, BatchPart(*standing[:2]), skipped, strict=keywords.get("strict", False))
    metadata = standing.metadata
    if by and frames.is_table(data):
        cells = frames.column_by_item(data, by, keywords.get("columns"), model.kind.name)
        metadata |= dict(values_by_item(cells, by))
    elif by:
        given = (it for it in data if isinstance(it, Mapping) and not is_missing(it.get(by)))
        metadata |= dict(values_by_item(((str(it.get("item")).strip(), it) for it in given), by))
    question = Question(by, [*map(metadata_text, compare)], width, size)
    rows, notes = totals_of(fit, question, metadata)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return frames.like(data, rows, question.columns)


def draw_from(model: Model, standing: StandingAnswers, size: int, seed: int) -> list[str]:
    """Draw an audit from the items that have answers."""
    check_can_audit(compares=model.kind.compares)
    table = AnswerTable(model, standing.answers, standing.annotators)
    return draw(table.block.ids, {table.items[at] for at in table.audited}, size, seed)


def fit_edits(declared: Model, edits: Iterable[Edit]) -> Fit:
    answers, annotators, *_ = standing_answers([Edits.of(edits).as_stored()])
    return Fit.of(declared, BatchPart(answers, annotators))


def export_columns(of: str, kind: str, *, probabilities: bool) -> Sequence[str]:
    """Return the columns of a live project's table of items, annotators or annotations."""
    if of != "items":
        return ANNOTATOR_COLUMNS if of == "annotators" else BACKUP_COLUMNS
    estimated = columns_for([*ITEM_COLUMNS, *["probabilities"] * probabilities], kind)
    return [*estimated, "state", "is_gold"]


def has_result(state: Mapping[str, Any]) -> bool:
    """Whether the batch has a row for it. An item may be only registered; an annotator, banned."""
    return bool(state["n"] or state.get("gold"))


def set_aside(reasons: Mapping[str, Mapping[str, str]], *, strict: bool) -> Skipped:
    """Report the answers that do not fit their items."""
    skipped = Skipped("item", strict=strict)
    for item, odd in reasons.items():
        for annotator, reason in odd.items():
            skipped.add(f"{quoted(item)}, annotator {quoted(annotator)}", reason)
    return skipped


def _inferred_kind(clues: Iterable[tuple[object, int]], classes: Sequence[object] | None) -> str:
    """Infer the kind as the command does, but leave as labels what could well be classes.

    The caller is not told the choice, and text is not parsed as a file's cells are.
    """
    counts, structured, total, has_fractions = ValueCounts(()), 0, 0, False
    for clue, count in clues:
        counts.add(clue, count)
        value, total = clue.value if isinstance(clue, Clue) else clue, total + count
        structured += count * isinstance(value, list | tuple | Mapping | np.ndarray)
        has_fractions |= isinstance(value, float | np.floating) and float(value) % 1 > 0
    kind = guess_kind(lambda: counts, classes, None).kind
    is_evident = (
        2 * structured > total or kind in _OF_PLAIN_VALUES or (kind == "number" and has_fractions)
    )
    return kind if is_evident else Settings().kind


def _fit_data(
    data: Any, kind: str | None, method: str | None, **keywords: Unpack[_Keywords]
) -> Fit:
    model, standing, skipped = _read(data, kind, method, **keywords)
    part = BatchPart(*standing[:2])
    del standing  # the part has its own answers
    return _fit(model, part, skipped, strict=keywords.get("strict", False), stacklevel=4)


def _fit(
    model: Model, part: BatchPart, skipped: Sequence[Skipped], *, strict: bool, stacklevel: int = 3
) -> Fit:
    fit = Fit.of(model, part)
    for its in (*skipped, set_aside(fit.set_aside(), strict=strict)):
        its.warn(stacklevel=stacklevel)
    if fit.overview and fit.overview.groups > 1:
        warnings.warn(fit.overview.of_groups(), stacklevel=stacklevel)
    return fit


def _read(
    data: Any,
    kind: str | None,
    method: str | None,
    settle: Mapping[str, object] | None = None,
    classes: Sequence[object] | None = None,
    positive: object = None,
    options: Mapping[str, object] | None = None,
    aliases: Mapping[Any, object] | None = None,
    use_confidence: bool | None = None,
    starting_quality: Any = None,
    gold: Any = None,
    audit: Any = None,
    columns: Mapping[str, Any] | None = None,
    wide: bool = False,
    strict: bool = False,
) -> tuple[Model, StandingAnswers, Sequence[Skipped]]:
    """Return the model, the standing answers, and what was skipped."""
    skipped = [bad_records := Skipped("record", strict=strict)]
    kind = kind or "binary" * (positive is not None)
    if frames.is_table(data):
        batches, records = frames.batches(data, columns, wide=wide, kind=kind), []
        clues = (it for batch in batches for it in counted_clues(batch.fields))
        if (
            not kind
            and (kind := _inferred_kind(clues, classes)) in ("choice", "pairwise")
            and any("item" in it.fields.columns for it in batches)
        ):
            batches = frames.batches(
                data, columns, wide=wide, kind=kind
            )  # with options or contexts
    else:
        batches, records = [], [*frames.records(data, columns, wide=wide)]
        kind = kind or _inferred_kind(clues_in(records), classes)
    qualities = frames.table_as_dicts(starting_quality)
    model = Model(
        Settings.of(
            kind, method, classes, positive, options, settle, aliases, use_confidence, qualities
        )
    )
    intake = Intake(model.kind)
    edits = [batch.edits(intake, bad_records) for batch in batches]
    edits.append(intake.parse(records, bad_records).edits().as_stored())
    for role, values in (("gold", gold), ("audit", audit)):
        if values is not None:
            skipped.append(Skipped(f"{role} record", strict=strict))
            known = [*frames.gold_records(values, kind, role)]
            edits.append(intake.parse(known, skipped[-1]).edits().as_stored())
    return model, standing_answers(edits), skipped
