"""Short ways to write records and to compare results."""

import csv
import io

import pytest
from hypothesis import strategies as st

from livetally.kinds.boxes import Boxes
from livetally.settings import Settings

FIELDS = ("estimate", "confidence", "n", "tie")


def answer(item, annotator, value, **more):
    return {"item": item, "annotator": annotator, "value": value, **more}


def retraction(item, annotator, **more):
    return {"item": item, "annotator": annotator, "retract": True, **more}


def audit(item, value=None, **more):
    """With no value, its withdrawal."""
    return {"item": item, "audit": True, "value": value, "retract": value is None, **more}


def gold(item, value=None, **more):
    """With no value, its withdrawal."""
    return {"item": item, "gold": True, "value": value, "retract": value is None, **more}


def without_states(table):
    """An export's CSV, less its last two columns, which `aggregate` lacks."""
    header, *rows = csv.reader(io.StringIO(table))
    assert header[-2:] == ["state", "is_gold"]
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows(
        it[:-2] for it in [header, *rows]
    )
    return out.getvalue()


def results(states):
    estimated = (state for state in states if state["estimate"] is not None)
    return {state["item"]: tuple(state[field] for field in FIELDS) for state in estimated}


def flat(value):
    if isinstance(value, dict):
        return flat(sorted(value.items()))
    if isinstance(value, list | tuple):
        return ["[", *(leaf for part in value for leaf in flat(part)), "]"]
    return [value]


def assert_same_results(found, wanted, tolerance=1e-9, estimate_tolerance=None):
    found, wanted = results(found), results(wanted)
    assert found.keys() == wanted.keys()
    for item, (estimate, *fields) in wanted.items():
        near = pytest.approx(flat(estimate), abs=estimate_tolerance or tolerance)
        assert flat(found[item][0]) == near, item
        assert found[item][1:] == pytest.approx(tuple(fields), abs=tolerance), item


@st.composite
def histories(draw, values):
    """Answers, revisions, retractions, gold, metadata and deletions, each at a time of its own."""
    places = st.tuples(st.sampled_from("abcd"), st.sampled_from("uvwxyz"))
    ids = st.sampled_from(["1", "2", "3", "4", "5", "6"])
    answers = st.builds(
        lambda place, value, id: answer(*place, value, id=id),
        places,
        st.sampled_from(values),
        st.none() | ids,
    )
    retractions = places.map(lambda place: retraction(*place))
    by_id = ids.map(lambda id: {"id": id, "retract": True})
    known = st.builds(gold, st.sampled_from("abcd"), st.sampled_from(values) | st.none())
    about_items = st.builds(
        lambda item, fields: {"item": item, **fields},
        st.sampled_from("abcd"),
        st.sampled_from([{"delete": True}, {"metadata": {}}, {"metadata": {"a": 1}}]),
    )
    rare = {8: retractions, 9: by_id, 10: known, 11: about_items}
    edits = st.integers(0, 11).flatmap(lambda n: rare.get(n, answers))
    records = draw(st.lists(edits, min_size=8, max_size=40))
    times = draw(st.permutations(range(len(records))))
    return [{**record, "time": time} for record, time in zip(records, times, strict=True)]


def in_batches(records, rng):
    while records:
        size = rng.randint(1, 6)
        yield records[:size]
        records = records[size:]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def returning(value):
    """Return a step of a batch that reduces nothing, and gives this value."""

    def program(*_):
        yield from ()
        return value

    return program


def assert_same_fit(found, wanted):
    """Everything that a batch gives is the same to 1e-6."""

    def everything(fit):
        annotators = [*fit.annotator_rows()]
        confusions = [fit.review_of(row["annotator"], ())[1] for row in annotators]
        rows = [[*fit.item_rows()], annotators, [*fit.answer_rows()], confusions, fit.set_aside()]
        return flat([*rows, fit.agreement, fit.sweeps, fit.converged, fit.annotation_count])

    pairs = zip(everything(found), everything(wanted), strict=True)
    unequal = [pair for pair in pairs if pair[0] != pair[1]]  # few, and `approx` is slow
    apart = [pair for pair in unequal if pair[0] != pytest.approx(pair[1], abs=1e-6)]
    assert not apart, apart[:10]


def objects_in(answers, counts):
    return Boxes(Settings(kind="boxes")).column(answers, counts).matched(0.0)
