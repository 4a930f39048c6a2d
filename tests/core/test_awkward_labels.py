"""Whatever settings and labels are accepted can be counted, and read back from a backup."""

import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from livetally import SettingsError, SkippedRecordsWarning, Tally
from livetally.engine.model import Model
from livetally.errors import InputError
from livetally.kinds import KINDS
from livetally.kinds.labelled import Labelled
from livetally.settings import Settings
from tests.properties import examples
from tests.records import answer, gold

PIECES = ["a", "A", "b", "/", "/", "\\", " ", "[", "]", '"', "1", ".0", "{", "ß", "\u00a8", "no"]
LABELS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


def value_of(kind, label):
    return {
        "multilabel": [label],
        "tags": [label, "b"],
        "spans": [{"start": 0, "end": 1, "label": label}],
        "segments": [[0, 1, label]],
        "points": [{"point": [0, 1], "label": label}],
        "labelled-boxes": [{"box": [0, 0, 1, 1], "label": label}],
    }.get(kind, label)


@pytest.mark.parametrize("kind", [name for name, it in KINDS.items() if issubclass(it, Labelled)])
@examples(30)
@given(labels=st.lists(LABELS, min_size=4, max_size=6, unique=True), has_classes=st.booleans())
def test_no_accepted_label_stops_the_counting(kind, labels, has_classes):
    has_classes |= kind in ("binary", "ordinal")
    settings = {"classes": labels[1:3] if has_classes else None, "aliases": dict([labels[:2]])}
    try:
        tally, parser = Tally(kind, **settings), Model(Settings(kind, **settings)).kind
    except SettingsError:
        return
    values, stored = [value_of(kind, label) for label in labels], []
    for value in values:
        try:
            stored.append(parser.parse(value))
        except InputError:
            continue
        assert parser.verbatim().parse(stored[-1]) == stored[-1]
    with warnings.catch_warnings(action="ignore", category=SkippedRecordsWarning):
        tally.add([answer(item, at, it) for item in "ij" for at, it in enumerate(values)])
        tally.add(gold("j", values[0]))
    tally.resync()
    assert [state["n"] for state in tally.items()] == ([len(stored)] * 2 if stored else [])


def test_a_tally_counts_empty_answers_before_it_has_seen_any_label():
    [state] = Tally("multilabel").add(answer("i", "p", []))
    assert (state["estimate"], state["n"]) == ([], 1)
