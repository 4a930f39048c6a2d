"""Wide tables whose columns' names have two parts, such as `label_2` or `ann_fluency`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from livetally.io.column_names import is_name_for
from livetally.io.formats.base import Top
from livetally.io.layouts.odd_columns import is_question, is_rater, is_summary
from livetally.io.layouts.shapes import is_id
from livetally.records.fields import is_missing

_NUMBERED = re.compile(r"(\D*?)[\W_]*(\d+)(?:\.0)?[\W_]*(\D*)")
_BREAK = re.compile(r"[\W_]+")
_PAIRS_COMPARED = 200


class Slot(NamedTuple):
    """A wide table's column of answers, with its annotator and any question that it answers."""

    column: str
    annotator: str
    is_named_in_row: bool = False  # and then `annotator` is the column that has the names
    question: str = ""


def numbered_slots(names: Sequence[str], top: Top) -> list[Slot]:
    """Pair columns such as `worker_1` and `label_1`. Returns an empty list if none pair up."""
    by_stem: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if parts := _NUMBERED.fullmatch(name.strip()):
            by_stem[f"{parts[1]} {parts[3]}".strip()][parts[2]] = name
    for stem, people in by_stem.items():
        last = _BREAK.split(stem)[-1]
        is_people = is_name_for("annotator", stem) or is_id(f" {last}") or last.lower() == "name"
        if len(people) < 2 or not is_people or not _differ_in_each_row([*people.values()], top):
            continue
        others = {
            it: own for it, own in by_stem.items() if it != stem and own.keys() == people.keys()
        }
        asked = [it for it in others if is_name_for("value", it)] or [
            it for it in others if not is_summary(_BREAK.split(it)[-1])
        ]
        return [
            Slot(name, people[number], True, question * (len(asked) > 1))
            for question in asked
            for number, name in others[question].items()
        ]
    return []


def _differ_in_each_row(names: Sequence[str], top: Top) -> bool:
    rows = ([str(row[it]) for it in names if not is_missing(row.get(it))] for row in top.sample)
    return 10 * sum(len({*it}) < len(it) for it in rows) <= len(top.sample)


def slots_by_question(names: Sequence[str], top: Top) -> list[Slot]:
    """Split column names such as `ann_fluency` into an annotator and a question.

    Returns an empty list unless the columns cover nearly every combination of the two.
    """
    words = {name: _BREAK.split(name.strip()) for name in names}
    if len(names) < 4 or min(map(len, words.values())) < 2:
        return []
    longest = max(map(len, words.values()))
    for cut in (*range(1, longest), *range(-1, -longest, -1)):
        grid = {("_".join(it[:cut]), "_".join(it[cut:])): name for name, it in words.items()}
        firsts, seconds = ([*dict.fromkeys(it)] for it in zip(*grid, strict=True))
        if min(len(firsts), len(seconds)) < 2 or len(grid) < len(names):
            continue
        if 5 * len(grid) < 4 * len(firsts) * len(seconds):
            continue
        flipped = {(second, first): name for (first, second), name in grid.items()}
        best = max(grid, flipped, key=lambda it: _likeness_of_questions(it, top))
        if _likeness_of_questions(best, top)[0] >= 0:
            return [Slot(name, who, question=question) for (who, question), name in best.items()]
    return []


def _likeness_of_questions(grid: Mapping[tuple[str, str], str], top: Top) -> tuple[int, float]:
    """Score the guess that column names such as `ann_fluency` put the annotator first.

    `grid` maps the two halves of each name, guessed to be (annotator, question), to the column. The
    first score is for how the names look, and the second for how often one question's columns
    agree.
    """
    people, questions = ([*dict.fromkeys(it)] for it in zip(*grid, strict=True))
    are_people = [
        all(is_rater(it) or len(it) == 1 or it.isdigit() for it in own)
        for own in (people, questions)
    ]
    named = are_people[0] + any(map(is_question, questions)) - 3 * are_people[1]
    pairs = [
        (grid[first, question], grid[second, question])
        for question, (first, second) in product(questions, combinations(people[:20], 2))
        if {(first, question), (second, question)} <= grid.keys()
    ][:_PAIRS_COMPARED]
    same = [
        str(row[first]).strip() == str(row[second]).strip()
        for (first, second), row in product(pairs, top.sample)
        if not (is_missing(row.get(first)) or is_missing(row.get(second)))
    ]
    return named - any(map(is_question, people)), sum(same) / max(len(same), 1)
