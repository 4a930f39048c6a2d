"""Matching of a table's columns to the fields of a record.

Names match in any case and with any punctuation. `_NAMES` lists each field's usual names in groups,
best first. If two columns match in the same group, the user is asked to choose.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from livetally.errors import InputError, quoted
from livetally.io.options import ReadOptions
from livetally.memo import Memo
from livetally.records import OPTIONS
from livetally.records.circumstances import CIRCUMSTANCES
from livetally.records.comparisons import SIDES

ANSWER_COLUMNS = ("item", "annotator", "value")
GOLD_COLUMNS = ("item", "value")
NAMED_BY_OPTIONS = (*ANSWER_COLUMNS, "time", *SIDES)

# Groups of names, best first. Two columns from one group are ambiguous. People and items may
# have "id" after their names.
_NAMES = {
    "item": (
        "item",
        "task subject example instance sample hit unit",
        "image img question document doc object file filename",
        "id url imageurl",
        "uid uuid idx",
        "subjectids",
    ),
    "annotator": (
        "annotator",
        "worker rater labeler labeller coder judge volunteer player contributor completedby",
        "user participant reviewer respondent",
        "username annotatorname workername",
    ),
    "value": (
        "value",
        "label answer response annotation segmentation embedding vote judgment judgement",
        "labels class category choice rating score ranking box boxes bbox mask",
        "estimate agglabel output",
        "labelid classid categoryid choiceid",
    ),
    "time": ("time", "timestamp", "updatedat", "submittedat submittime createdat", "datetime"),
    "date": ("date",),  # the time if there is no other, or the day of a time such as 10:05
    "retract": ("retract",),
    "familiarity": ("familiarity",),
    "confidence": ("confidence",),
    "seconds": ("seconds",),
    "suggested": ("suggested",),
    "metadata": ("metadata",),
    "features": ("features",),
    "is_gold": ("isgold",),
    "is_audit": ("isaudit",),
    "id": ("id", "annotationid"),
}
_OF_COMPARISONS = {
    "left": ("left", "leftid modela"),
    "right": ("right", "rightid modelb"),
    "item": ("item",),  # of a competitor's own record
    "value": ("value", "winner", *_NAMES["value"][1:]),
    "context": ("context", "prompt", "question", "query", "task", "example", "sample", "instance"),
    "style": ("style",),
    # A column of ticks for each result, in place of the value.
    "left_won": ("winnermodela winnera winnerleft leftwon leftwins",),
    "right_won": ("winnermodelb winnerb winnerright rightwon rightwins",),
    "drawn": ("winnertie tie draw",),
}
_STYLE_COLUMNS = [
    (re.compile(pattern, re.IGNORECASE), other)
    for pattern, other in (
        (r"left[\W_]+(.+)", "right{}"),
        (r"(.+?)[\W_]+left", "{}right"),
        (r"model[\W_]?a[\W_]+(.+)", "modelb{}"),
        (r"a[\W_]+(.+)", "b{}"),
        (r"(.+?)[\W_]+a", "{}b"),
    )
]
_NO_STYLES = (
    "id",
    "model",
    "winner",
    "winnermodel",
    "won",
    "wins",
    "response",
    "conversation",
    "answer",
    "text",
    "url",
)
_OF_TEXT = {"value": (*_NAMES["value"], "transcription transcript translation", "text")}
_TRUTH = "truth groundtruth truelabel truevalue goldlabel"
_QUESTIONS = re.compile(
    r"(question|criterion|criteria|aspect|dimension|attribute|metric|rubric|facet)(name|id)?"
)
_PUNCTUATION = re.compile(r"[\s_.\-\ufeff]+")
_KEYS = Memo[str, str](lambda name: _PUNCTUATION.sub("", name.casefold()))


def column_key(name: str) -> str:
    """Normalise a column's name for matching.

    >>> column_key(" Worker_ID ")
    'workerid'
    """
    return _KEYS[name]


def is_truth(name: str) -> bool:
    return column_key(name) in (*_TRUTH.split(), "gold")


def names_questions(name: str) -> bool:
    """Return whether a name is a usual one for a column that says which question a row answers."""
    return bool(_QUESTIONS.fullmatch(column_key(name)))


def column_named(name: str, header: Iterable[str]) -> str | None:
    """Find the column with this name, preferring an exact match to one that ignores case.

    Punctuation is ignored along with case.
    """
    exact = [it for it in header if it.strip() == name.strip()]
    return next(iter(exact or [it for it in header if column_key(it) == column_key(name)]), None)


def item_columns(located: Mapping[str, str]) -> list[str]:
    """Return the columns that together make the item's id, given a map from fields to columns."""
    return [name for field, name in located.items() if field.partition(":")[0] == "item"]


def is_name_for(field: str, name: str) -> bool:
    """Return whether `name` is a usual column name for a record's field, such as "item".

    For the field "value", it is enough that the name's last word is a usual one.

    >>> is_name_for("item", "subject_ids"), is_name_for("value", "Fluency score")
    (True, True)
    """
    stem = re.sub(r"ids?$", "", column_key(name)) or "id"
    last = _PUNCTUATION.split(name.strip().casefold())[-1]
    usual = " ".join(_NAMES[field]).split()
    return stem in usual or (field == "value" and last in usual)


def find_columns(
    header: Sequence[str], options: ReadOptions, *, gold: bool, kind: str = ""
) -> dict[str, str]:
    """Map each field of a record to its column in the header. Fields with no column are left out.

    An empty `kind` means that the kind is not yet known. Columns that could reveal the kind, such
    as `left`, `right` and `options`, are then looked for too.
    """
    of_options = {OPTIONS: (OPTIONS,)} if kind in ("", "choice") else {}
    if kind == "text":
        return _find(header, options, gold, _NAMES | _OF_TEXT)
    if kind not in ("", "pairwise"):
        return _find(header, options, gold, _NAMES | of_options)
    sides = _find(header, options, gold, {side: _OF_COMPARISONS[side] for side in SIDES})
    sides = {side: sides[side] for side in SIDES} if {*SIDES} <= sides.keys() else {}
    if not (kind and sides):
        found = _find(header, options, gold, _NAMES | of_options)
        if not sides or {*GOLD_COLUMNS} <= found.keys():
            return found | sides
    found = _find(header, options, gold, _OF_COMPARISONS | _NAMES | _OF_COMPARISONS)
    by_key, styles = {column_key(name): name for name in header}, styles_in(header)
    if options.context_column:
        found.pop("context", None)
    for at, key in enumerate(map(column_key, options.context_column)):
        if key and key in by_key:
            found[f"context:{at}"] = by_key[key]
    for name in (it for it in options.style if it in styles):
        found[f"left:{name}"], found[f"right:{name}"] = styles[name]
    return found


def styles_in(header: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Find pairs of columns that measure the same trait of a comparison's left and right sides.

    >>> styles_in(["model_a", "model_b", "left_chars", "right_chars", "Words A", "Words B"])
    {'chars': ('left_chars', 'right_chars'), 'Words': ('Words A', 'Words B')}
    """
    by_key, found = {column_key(name): name for name in header}, {}
    for name, (pattern, other) in product(header, _STYLE_COLUMNS):
        if (parts := pattern.fullmatch(name.strip())) and column_key(parts[1]) not in _NO_STYLES:
            found[parts[1]] = name, by_key.get(other.format(column_key(parts[1])), "")
    return {style: both for style, both in found.items() if both[1]}


def _find(
    header: Sequence[str], options: ReadOptions, gold: bool, names: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    ignored = {*map(column_key, options.ignore_column)}
    free = [name for name in header if column_key(name) not in ignored]
    found: dict[str, str] = {}
    for field, name in _named(options).items():
        if column := _only(field, [it for it in header if it.strip() == name.strip()]) or _only(
            field, [it for it in header if column_key(it) == column_key(name)]
        ):
            found[field] = column
    if len(item_columns(found)) < len([*filter(None, options.item_column)]):
        found = {field: it for field, it in found.items() if not field.startswith("item")}
    if gold and (truth := _truth_column(free)):
        found["value"] = truth
    for field, groups in names.items():
        if field in found or (gold and field in ("annotator", "id", "confidence", *CIRCUMSTANCES)):
            continue
        candidates = [name for name in free if name not in found.values()]
        if gold and field == "value":
            groups = (groups[0], "gold", *groups[1:])
        if column := next(_matches(field, groups, candidates), None):
            found[field] = column
    if column_key(found.get("item", "")) != "item":  # in others' tables it may name a class
        found.pop("features", None)
    return found


def find_column(field: str, header: Sequence[str], options: ReadOptions) -> str | None:
    """Find one field's column, without failing if the columns of other fields are ambiguous."""
    return _find(header, options, False, {field: _NAMES[field]}).get(field)


def find_item(header: Sequence[str], options: ReadOptions) -> list[str]:
    """Find the item's columns, without failing if the columns of other fields are ambiguous."""
    return item_columns(_find(header, options, False, {"item": _NAMES["item"]}))


def has_only_sides(header: Sequence[str], options: ReadOptions) -> bool:
    """Return whether a table has columns for left and right competitors, and none for an item."""
    names = {field: _OF_COMPARISONS[field] for field in SIDES}
    if not {*SIDES} <= _find(header, options, False, names).keys():
        return False
    return find_column("item", header, options) is None


def columns_besides_values(header: Sequence[str], options: ReadOptions) -> list[str]:
    """Return the columns of the item, the annotator and every other field except the value."""
    names = {field: groups for field, groups in _NAMES.items() if field != "value"}
    return [*_find(header, options, False, names).values()]


def missing_fields(found: Mapping[str, str], *, gold: bool, kind: str = "") -> list[str]:
    """Return the fields that a table needs, and that have no column."""
    _, *needed = GOLD_COLUMNS if gold else ANSWER_COLUMNS
    has_sides = {*SIDES} <= found.keys() or (kind == "pairwise" and not gold)
    if has_sides:  # votes need no annotator, and ticks can stand for the value
        needed = [] if {"left_won", "right_won"} <= found.keys() else ["value"]
    return [field for field in (*(SIDES if has_sides else ["item"]), *needed) if field not in found]


def locate_columns(
    header: Sequence[str], options: ReadOptions, *, gold: bool, kind: str = ""
) -> dict[str, str]:
    """Map a record's fields to their columns. Raise InputError if a required field has none."""
    found = find_columns(header, options, gold=gold, kind=kind)
    if not gold:
        check_named(header, options)
    if missing := missing_fields(found, gold=gold, kind=kind):
        flags = " and ".join(f"--{field}-column" for field in missing)
        raise InputError(
            f"no column holds the {' or the '.join(missing)} among {quoted([*header])}; "
            f"name {'them' if missing[1:] else 'it'} with {flags}"
            + ("" if gold else _other_layouts(missing))
        )
    return found


def _other_layouts(missing: Sequence[str]) -> str:
    if missing == ["annotator"]:
        return (
            ", or give a file for each annotator, or say whose this is with --answered-by, or say "
            "--annotator-column '' if each row is someone else's answer"
        )
    if not missing[1:]:
        return ""
    return (
        ", or add --wide if each annotator has a column, --raters-in-rows if each has a row, "
        "--counts if each class has a column of votes, or --no-header if the first row is data"
    )


def check_named(header: Sequence[str], options: ReadOptions) -> None:
    """Raise InputError if an option names a column that the table lacks."""
    if unknown := [it for it in options.style if it not in styles_in(header)]:
        raise InputError(
            f"--style names {quoted(unknown[0])}, which needs columns such as left_{unknown[0]} "
            f"and right_{unknown[0]}; the columns are {quoted([*header])}"
        )
    contexts = [("context", name) for name in options.context_column if name]
    for field, name in [*_named(options).items(), *contexts]:
        if column_named(name, header) is None:
            raise InputError(
                f"--{field.partition(':')[0]}-column names {quoted(name)}, but the columns are "
                f"{quoted([*header])}"
            )


def _named(options: ReadOptions) -> dict[str, str]:
    """Map fields to the columns that the user named. Extra item columns are `item:1`, `item:2`…"""
    names = {field: getattr(options, f"{field}_column") for field in NAMED_BY_OPTIONS}
    del names["item"]
    names = {
        f"item:{at}" if at else "item": it for at, it in enumerate(options.item_column)
    } | names
    return {field: name for field, name in names.items() if name}


def _truth_column(header: Sequence[str]) -> str | None:
    """Find the column of true values, such as `ground_truth`.

    A column named `gold` is accepted only if the table also has a column of annotators. In other
    tables it may be a yes-or-no flag that marks a row as gold.
    """
    has_answers = any(_matches("annotator", _NAMES["annotator"], header))
    return next(_matches("value", [_TRUTH + " gold" * has_answers], header), None)


def _matches(field: str, groups: Sequence[str], header: Sequence[str]) -> Iterator[str]:
    for group in groups:
        names = group.split()
        spelled = [name for name in header if column_key(name) in names]
        with_id = [name for name in header if column_key(name) in (f"{it}id" for it in names)]
        ids = with_id if field in ("item", "annotator", "context") else []
        # Beside `question_id`, `question` is its wording. Our own names always win.
        if column := _only(field, (spelled or ids) if group == field else (ids or spelled)):
            yield column


def _only(field: str, columns: Sequence[str]) -> str | None:
    """Return the one candidate column, or None. Raise InputError if there are several."""
    if len(columns) < 2:
        return next(iter(columns), None)
    if len({name.strip() for name in columns}) == 1:
        raise InputError(f"{len(columns)} columns are named {columns[0].strip()}; keep one")
    if field not in NAMED_BY_OPTIONS and len({*map(column_key, columns)}) == 1:
        return min(columns, key=lambda name: name != field)
    flag = f"--{field}-column" if field in NAMED_BY_OPTIONS else "--ignore-column"
    raise InputError(f"any of {quoted([*columns])} could hold the {field}; choose with {flag}")
