"""The exact batch, with no server."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from livetally.engine.answers import Answers
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.model import Model
from livetally.engine.store.standing import standing_answers
from livetally.errors import quoted
from livetally.io.readers import frames
from livetally.io.readers.clues import Clue, clues_in, counted_clues
from livetally.io.readers.inference import ValueCounts, guess_kind
from livetally.io.writers import columns_for
from livetally.records import Edit
from livetally.records.edits import Edits
from livetally.records.intake import Intake, Skipped
from livetally.reliability import FEWEST_SHARED, measure_agreement
from livetally.settings import Settings

ITEM_COLUMNS = ("item", "estimate", "confidence", "n", "tie")
ANNOTATOR_COLUMNS = (
    *("annotator", "quality", "n", "low", "high"),
    *("flag", "reason", "gold_n", "gold_accuracy"),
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
    columns: Mapping[str, str] | None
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
    columns: Mapping[str, str] | None = None,
    wide: bool = False,
    probabilities: bool = False,
    strict: bool = False,
) -> Any:
    """Estimate every item. Records give a list of dicts; a table gives a table of its own type,
    which has `probabilities` only if they are asked for.

    With no `kind`, it is inferred; single labels are categorical. `columns` names a
    table's unusual ones, as in {"item": "photo"}, and a `wide` table has one for each annotator.
    `gold` holds known values: a mapping by item, or records or a table with `item` and `value`.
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
    return frames.like(data, [*fit.annotator_rows()], ANNOTATOR_COLUMNS)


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
    columns: Mapping[str, str] | None = None,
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
    model, answers, annotators, skipped = _read(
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
    return measure_agreement(model, answers, annotators, level, min_overlap)


def fit_edits(declared: Model, edits: Iterable[Edit]) -> Fit:
    answers, annotators, _ = standing_answers([Edits.of(edits).as_stored()])
    return Fit.of(declared, BatchPart(answers, annotators))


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
    model, answers, annotators, skipped = _read(data, kind, method, **keywords)
    part = BatchPart(answers, annotators)
    del answers  # the part has its own
    fit = Fit.of(model, part)
    for its in (*skipped, set_aside(fit.set_aside(), strict=keywords.get("strict", False))):
        its.warn(stacklevel=3)
    if fit.overview and fit.overview.groups > 1:
        warnings.warn(fit.overview.of_groups(), stacklevel=3)
    return fit


def _read(
    data: Any,
    kind: str | None,
    method: str | None,
    classes: Sequence[object] | None = None,
    positive: object = None,
    options: Mapping[str, object] | None = None,
    aliases: Mapping[Any, object] | None = None,
    use_confidence: bool | None = None,
    starting_quality: Any = None,
    gold: Any = None,
    columns: Mapping[str, str] | None = None,
    wide: bool = False,
    strict: bool = False,
) -> tuple[Model, Answers, Sequence[str], Sequence[Skipped]]:
    """Return the model, the standing answers, their annotators' names, and what was skipped."""
    bad_records, bad_gold = Skipped("record", strict=strict), Skipped("gold record", strict=strict)
    kind = kind or "binary" * (positive is not None)
    if frames.is_table(data):
        batches, records = frames.batches(data, columns, wide=wide, kind=kind), []
        clues = (it for batch in batches for it in counted_clues(batch.fields))
        if not kind and (kind := _inferred_kind(clues, classes)) == "choice":
            batches = frames.batches(data, columns, wide=wide, kind=kind)  # with its options
    else:
        batches, records = [], [*frames.records(data, columns, wide=wide)]
        kind = kind or _inferred_kind(clues_in(records), classes)
    qualities = frames.table_as_dicts(starting_quality)
    model = Model(
        Settings.of(
            kind, method, classes, positive, options, None, aliases, use_confidence, qualities
        )
    )
    intake = Intake(model.kind)
    edits = [batch.edits(intake, bad_records) for batch in batches]
    edits.append(intake.parse(records, bad_records).edits().as_stored())
    known = [*frames.gold_records(() if gold is None else gold, kind)]
    edits.append(intake.parse(known, bad_gold).edits().as_stored())
    answers, annotators, _ = standing_answers(edits)
    return model, answers, annotators, [bad_records, bad_gold]
