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
    """Estimate every item and rate every annotator from all the answers, and return a `Result`.

    It needs no server, and none of pandas, Polars or Arrow. See docs/guides/notebook.md.

    >>> result = fit([
    ...     {"item": 7, "annotator": "p1", "value": "cat"},
    ...     {"item": 7, "annotator": "p2", "value": "dog"},
    ...     {"item": 7, "annotator": "p3", "value": "cat"},
    ... ])
    >>> [(it["item"], it["estimate"], it["n"]) for it in result.items]
    [(7, 'cat', 3)]
    >>> result.confusion["p2"]
    {'cat': {'dog': 1}}

    Args:
        data: The answers: a pandas, Polars or Arrow table, records, or one or more paths. A path
            may be any file or folder that `livetally aggregate` reads.
        kind: The kind of answer. By default, it is inferred. See docs/reference/kinds.md.
        method: The method that estimates the items. By default, it is the kind's own.
        options: The method's options, as a mapping.
        classes: The labels that an answer may have. Records with any other label are skipped.
        positive: For the binary kind, the class that counts as positive.
        aliases: A mapping from other labels to the classes that they count as.
        use_confidence: Whether to weigh each label by the `confidence` that came with it. By
            default, labels are weighed.
        starting_quality: What is known of annotators beforehand: a mapping by annotator, a path, or
            another result's `annotators`.
        settle: A settle rule, which adds each item's `state`. Give a confidence, or a whole rule
            such as `{"confidence": 0.9, "max_answers": 7}`.
        gold: Known values: a mapping or a Series by item, a path, or records or a table with `item`
            and `value`.
        audit: Known values of items that were drawn at random, in any form that `gold` takes.
        features: Numbers that describe each item, such as an embedding: a mapping of lists by item,
            a path or a table. A pandas table may be indexed by item.
        ban: An annotator, or a list of annotators, whose answers are left out.
        question: The question to read from data that has several, a list of questions, or `"all"`.
        probabilities: Whether to add each label's probability to a table of items.
        strict: Whether a bad record raises `InputError`. By default, bad records are skipped with a
            `SkippedRecordsWarning`.
        columns: A mapping from fields to the columns that hold them. `columns={"item": "photo"}` is
            another way to say `item_column="photo"`.

    Each of the commands' options for reading a file is a keyword too, with `_` for `-`, as in
    `item_column`. An option that can be repeated takes a list. See docs/reference/commands.md.
    """
    return _result(data, kind, method, options, is_whole=True)


@listing_options
def aggregate(
    data: Any, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Any:
    """Estimate every item, and return the table `Result.items`, with its ids as text.

    It takes the arguments of `fit`.

    >>> [state] = aggregate({"item": 7, "annotator": "p1", "value": "cat"})
    >>> state["item"], state["estimate"], state["n"]
    ('7', 'cat', 1)
    """
    return _result(data, kind, method, options).items


@listing_options
def rate_annotators(
    data: Any, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Any:
    """Rate every annotator, and return the table `Result.annotators`, with its ids as text.

    It takes the arguments of `fit`.
    """
    return _result(data, kind, method, options).annotators


@listing_options
def weigh_annotations(
    data: Any, kind: str | None = None, method: str | None = None, **options: Unpack[Options]
) -> Any:
    """Weigh every answer, and return the table `Result.answers`, with its ids as text.

    It takes the arguments of `fit`.
    """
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

    It returns a table with the columns `measure`, `group`, `value`, `low`, `high` and `n`. The
    intervals need an `audit`, and anything that the totals cannot show comes as a `UserWarning`.
    See docs/reference/audits.md.

    >>> answers = [{"item": it, "annotator": "ann", "value": "ab"[it < 30]} for it in range(100)]
    >>> audit = {item: "ab"[int(item) < 50] for item in sample(answers, 60)}
    >>> [(it["measure"], it["low"] < 0.5 < it["high"]) for it in totals(answers, audit=audit)]
    [('accuracy', False), ('share:a', True), ('share:b', True)]

    Args:
        by: A column, or a field of the items' metadata, whose values each get their own rows.
            `"week"` groups items by the ISO week of their first answer.
        compare: Two groups of `by`. Adds rows for the first minus the second.
        width: The width of interval that you want. Adds the column `more`, which says about how
            many more items to audit.
        size: The size of the audit that was drawn, if some of it is still unanswered.

    The other arguments are those of `fit`.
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
    """Measure how far the annotators agree, beyond chance. It runs no method.

    It returns a dict with the `level`, the numbers of `items` and `answers` that count, and
    `krippendorff_alpha` and `fleiss_kappa`. Each measure is a dict of its `value` and its 95%
    interval, `low` and `high`. The list `classes` has Fleiss's kappa for each `class`, and the list
    `pairs` has Cohen's kappa for the annotators `first` and `second`. Their entries also have a
    count `n`.

    >>> said = {"ann": "aabb", "bob": "aaba"}
    >>> found = agreement(
    ...     {"item": item, "annotator": name, "value": value}
    ...     for name, values in said.items() for item, value in enumerate(values)
    ... )
    >>> round(found["krippendorff_alpha"]["value"], 3), round(found["fleiss_kappa"]["value"], 3)
    (0.533, 0.467)

    Args:
        level: The level of measurement: `"nominal"`, `"ordinal"` or `"interval"`. By default, it
            follows from the kind.
        min_overlap: The number of items that two annotators must share to be in `pairs`.

    The other arguments are those of `fit`.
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
    """Draw items at random for an audit, and return their ids.

    >>> sample([{"item": it, "annotator": "ann", "value": "cat"} for it in "abcdef"], 2)
    ['c', 'f']

    Args:
        size: The size of the whole audit. Items that are already in `audit` count towards it, and
            are not drawn again.
        seed: The seed of the draw. The same items and seed give the same draw.

    The other arguments are those of `fit`.
    """
    with flags_as_arguments():
        job = _only(jobs(data, kind, None, options))
        drawn = job.draw(size, seed)
    job.listener.warn(stacklevel=2)
    return drawn


def chances(scores: Any) -> Any:
    """Return a table of the chance that each competitor beats each other.

    `scores` is what `aggregate` returned for comparisons, with up to 1,000 competitors. Each row
    has an `item` and an `opponent` of the same group. `wins` is the chance that the item wins one
    more comparison, and `is_better` is the chance that its true score is the higher.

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
    """Fit every question in the data, issue any warnings, and return the `Result`.

    With `is_whole`, the result also keeps the ids' original types, and the answers, which it needs
    in order to be pickled.
    """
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
