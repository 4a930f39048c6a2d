"""`livetally.fit`, and the functions that give one part of its result."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypeVar, Unpack, overload

from livetally.batch.arguments import Options, jobs, listing_options
from livetally.batch.job import Job
from livetally.batch.result import Fitted, Result
from livetally.engine.leaderboard.chances import COLUMNS as CHANCE_COLUMNS
from livetally.engine.leaderboard.chances import chances_between
from livetally.errors import SettingsError
from livetally.io.formats.tables_in_memory import is_table
from livetally.io.readers import python_data
from livetally.io.readers.python_data import TableType, flags_as_arguments
from livetally.reliability import FEWEST_SHARED, measure_agreement

Frame = TypeVar("Frame")
Rows: TypeAlias = list[dict[str, Any]]
Path: TypeAlias = str | PathLike[str]
PathsOrRecords: TypeAlias = Path | Sequence[Path] | Sequence[Mapping[str, Any]]


@overload
def fit(
    data: PathsOrRecords,
    kind: str | None = None,
    method: str | None = None,
    **options: Unpack[Options],
) -> Result[Rows]: ...
@overload
def fit(
    data: Frame, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Result[Frame]: ...
@listing_options
def fit(
    data: Any, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Result[Any]:
    """Estimate every item and rate every annotator, in one batch.

    `data` is a path or several, a pandas, Polars or Arrow table, or records. A path may be any file
    or folder that `livetally aggregate` reads. With no `kind`, it is inferred.

    The options are the command's, with `_` for `-`. One that can be repeated takes a list.
    `gold` holds known values: a mapping by item, a path, or records or a table with `item` and
    `value`. `audit` holds, in the same form, those of items that were drawn at random. `features`
    holds each item's numbers, such as an embedding: a mapping by item, a path or a table. `settle`
    is a confidence, or a whole rule such as {"confidence": 0.9, "max_answers": 7}. `aliases` maps
    labels to the classes that they mean, and `options` are the method's. `starting_quality` is a
    mapping by annotator, or another result's `annotators`. `columns={"item": "photo"}` is another
    way to say `item_column="photo"`.

    Unusable records are skipped with a `SkippedRecordsWarning`, or raise `InputError` if `strict`.

    >>> result = fit([
    ...     {"item": 7, "annotator": "p1", "value": "cat"},
    ...     {"item": 7, "annotator": "p2", "value": "dog"},
    ...     {"item": 7, "annotator": "p3", "value": "cat"},
    ... ])
    >>> [(it["item"], it["estimate"], it["n"]) for it in result.items]
    [(7, 'cat', 3)]
    >>> result.confusion["p2"]
    {'cat': {'dog': 1}}
    """
    return _result(data, kind, method, options, is_whole=True)


@listing_options
def aggregate(
    data: Any, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Any:
    """Return the `items` of `fit`, with their ids as text.

    >>> [state] = aggregate({"item": 7, "annotator": "p1", "value": "cat"})
    >>> state["item"], state["estimate"], state["n"]
    ('7', 'cat', 1)
    """
    return _result(data, kind, method, options).items


@listing_options
def rate_annotators(
    data: Any, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Any:
    """Return the `annotators` of `fit`, with their ids as text."""
    return _result(data, kind, method, options).annotators


@listing_options
def weigh_annotations(
    data: Any, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Any:
    """Return the `answers` of `fit`, with their ids as text."""
    return _result(data, kind, method, options).answers


@listing_options
def totals(
    data: Any,
    kind: str | None = None,
    method: str | None = None,
    *,
    by: str | None = None,
    compare: Sequence[str] = (),
    width: float | None = None,
    size: int = 0,
    **options: Unpack[Options],
) -> Any:
    """Estimate accuracy, and each class's share or a number's mean, with 95% intervals.

    The intervals need an `audit`. `by` groups the items by a column, by a field of their metadata
    or by "week", and `compare` adds the difference of two groups. With a `width`, each row says how
    many `more` items must be audited to reach it. Give the `size` that was drawn if you look before
    the audit is finished. The other arguments are `fit`'s.

    >>> answers = [{"item": it, "annotator": "ann", "value": "ab"[it < 30]} for it in range(100)]
    >>> audit = {item: "ab"[int(item) < 50] for item in sample(answers, 60)}
    >>> [(it["measure"], it["low"] < 0.5 < it["high"]) for it in totals(answers, audit=audit)]
    [('accuracy', False), ('share:a', True), ('share:b', True)]
    """
    return _result(data, kind, method, options).totals(by, compare, width, size)


@listing_options
def agreement(
    data: Any,
    kind: str | None = None,
    level: str | None = None,
    *,
    min_overlap: int = FEWEST_SHARED,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Measure how far the annotators agree, beyond chance. The data is as for `fit`.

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
    with flags_as_arguments():
        job = _only(jobs(data, kind, None, options))
        answers, annotators, *_ = job.standing()
    job.listener.warn(stacklevel=2)
    return measure_agreement(job.model, answers, annotators, level, min_overlap)


@listing_options
def sample(
    data: Any, size: int, kind: str | None = None, *, seed: int = 0, **options: Unpack[Options]
) -> list[str]:
    """Draw items at random for an audit of this size. The data is as for `fit`.

    The same items and seed give the same draw. Items that are already in `audit` count towards the
    size, and are not drawn again.

    >>> sample([{"item": it, "annotator": "ann", "value": "cat"} for it in "abcdef"], 2)
    ['c', 'f']
    """
    with flags_as_arguments():
        job = _only(jobs(data, kind, None, options))
        drawn = job.draw(size, seed)
    job.listener.warn(stacklevel=2)
    return drawn


def chances(scores: Any) -> Any:
    """Give the chance that each competitor beats each other, from what `aggregate` gave for them.

    `wins` is the chance of winning one more comparison. `is_better` is the chance that the true
    score is the higher. Competitors in different groups get no row.

    >>> votes = [{"left": "oat", "right": "rye", "value": it} for it in ["oat"] * 9 + ["rye"] * 3]
    >>> best = chances(aggregate(votes))[0]
    >>> best["item"], best["opponent"], round(best["wins"], 1), round(best["is_better"], 1)
    ('oat', 'rye', 0.7, 0.9)
    """
    states = python_data.table_as_dicts(scores if is_table(scores) else python_data.records(scores))
    return TableType.of(scores).of_rows([*chances_between(states)], CHANCE_COLUMNS)


def _result(
    data: Any, kind: str | None, method: str | None, options: Options, *, is_whole: bool = False
) -> Result[Any]:
    with flags_as_arguments():
        listed = [*jobs(data, kind, method, options)]
        questions = {job.name: Fitted(job, is_whole=is_whole) for job in listed}
    for job in listed:
        job.listener.warn(stacklevel=3)
    return Result(questions, TableType.of(data), options.get("probabilities", False))


def _only(listed: Iterable[Job]) -> Job:
    job, *others = listed
    if others:
        raise SettingsError("this takes one question at a time")
    return job
