"""Learning from the items' features."""

import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import livetally
from livetally import InputError, RecordWarning, SettingsError, SkippedRecordsWarning, Tally
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.resync import ResyncPart
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.mapreduce.parts import Parts
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings
from tests.records import answer, assert_same_fit, assert_same_results, audit, rows_of

KINDS = ["binary", "categorical", "ordinal", "multilabel", "number"]
ITEMS = [f"i{n}" for n in range(600)]
ANSWERED = ITEMS[:500]


@cache
def crowd(kind):
    """Returns answers, features and the truth. Each answer sees the item through its own noise."""
    rng = np.random.default_rng(KINDS.index(kind))
    hidden = rng.normal(size=(len(ITEMS), 3))
    table = hidden @ rng.normal(size=(3, 12)) + rng.normal(size=(len(ITEMS), 12)) / 2
    value_of = {
        "binary": lambda it: "ny"[int(it[0] > 0)],
        "categorical": lambda it: "abc"[it.argmax()],
        "ordinal": lambda it: str(int(np.clip(round(it[0] + 2), 0, 4))),
        "multilabel": lambda it: [label for label, x in zip("abc", it, strict=True) if x > 0.3],
        "number": lambda it: float(100 + 10 * it[0]),
    }[kind]
    answers = [
        answer(item, f"p{who}", value_of(hidden[at] + rng.normal(size=3)))
        for at, item in enumerate(ANSWERED)
        for who in rng.choice(10, 2, replace=False)
    ]
    return (
        answers,
        dict(zip(ITEMS, table, strict=True)),
        dict(zip(ITEMS, map(value_of, hidden), strict=True)),
    )


def as_records(features):
    return [{"item": item, "features": it.tolist()} for item, it in features.items()]


def mean_error(states, truth):
    def error(estimate, true):
        if isinstance(true, float):
            return abs(estimate - true)
        return len({*estimate} ^ {*true}) if isinstance(true, list) else estimate != true

    return np.mean([error(it["estimate"], truth[it["item"]]) for it in states])


@pytest.mark.parametrize("kind", KINDS)
def test_features_cut_the_error_and_estimate_unanswered_items(kind):
    answers, features, truth = crowd(kind)
    plain, result = livetally.fit(answers, kind), livetally.fit(answers, kind, features=features)
    answered, predicted = (
        [it for it in result.items if it["predicted"] == alone] for alone in (0, 1)
    )
    assert mean_error(answered, truth) < 0.8 * mean_error(plain.items, truth)
    assert {(it["item"], it["n"]) for it in predicted} == {(it, 0) for it in ITEMS[500:]}
    assert mean_error(predicted, truth) < mean_error(plain.items, truth)
    assert (result.content["used"], result.content["predicted"], plain.content) == (True, 100, None)
    assert f"They changed {result.content['changed']} estimates" in result.notes[-1]
    assert pickle.loads(pickle.dumps(result)).items == result.items


@pytest.mark.parametrize("length", [5, 700])
@pytest.mark.parametrize("kind", KINDS)
def test_noise_is_turned_off(kind, length):
    answers, *_ = crowd(kind)
    noise = dict(zip(ITEMS, np.random.default_rng(0).normal(size=(600, length)), strict=True))
    result = livetally.fit(answers, kind, features=noise)
    assert result.items == livetally.fit(answers, kind).items
    assert "are not used, since they do not predict" in result.notes[-1]


@pytest.mark.parametrize(
    ("kind", "method", "options"),
    [
        ("ordinal", "majority", {}),
        ("multilabel", "majority", {"threshold": 0.3}),
        ("binary", None, {}),
    ],
)
def test_an_item_with_no_features_keeps_the_methods_own_result(kind, method, options):
    answers, features, _ = crowd(kind)
    plain, result = (
        livetally.fit(answers, kind, method, options=options, features=it)
        for it in (None, {item: features[item] for item in ITEMS[100:500]})
    )
    assert result.content["used"]
    without = [[it for it in own.items if it["item"] in ITEMS[:100]] for own in (plain, result)]
    assert [(it["estimate"], it["confidence"]) for it in without[0]] == [
        (it["estimate"], it["confidence"]) for it in without[1]
    ]


def test_no_item_vouches_for_itself():
    """A feature of its own would let a model learn an item's wrong label by heart."""
    answers, features, _ = crowd("categorical")
    marked = {item: np.append(it, 9.0 * (item == "i0")) for item, it in features.items()}
    others = [it for it in answers if it["item"] != "i0"]
    priors = []
    for label in "abc":
        tally = Tally(classes=[*"abc"], auto_resync=False)
        tally.add([*as_records(marked), *others, answer("i0", "lone", label)])
        tally.resync()
        [state] = tally.add({"item": "i0", "annotator": "lone", "retract": True})
        priors.append([*state["probabilities"].values()])
    assert np.ptp(priors, axis=0).max() < 0.02


def test_known_values_turn_off_features_that_do_harm():
    """The features give away a habit of most annotators, and nothing of the truth."""
    rng = np.random.default_rng(0)
    truth, habit = rng.integers(2, size=(2, 3000))
    said = np.where(rng.random(3000) < 0.4, habit, truth)
    answers = [answer(at, at % 5, value) for at, value in enumerate(said.tolist())]
    features = dict(enumerate(habit[:, None] + rng.normal(size=(3000, 2)) / 100))
    result = livetally.fit(answers, features=features, audit=dict(enumerate(truth[:400].tolist())))
    assert result.content["score_with"] < result.content["score_without"]
    assert "make the estimates of the items of known value worse" in str(result.notes)
    assert not result.content["used"]


@pytest.mark.parametrize("method", [None, "majority"])
@pytest.mark.parametrize("kind", KINDS)
def test_parts_and_a_tally_give_the_same_results(kind, method):
    answers, features, truth = crowd(kind)
    method = "median" if method and kind == "number" else method
    known = [audit(item, truth[item]) for item in ITEMS[470:530]]
    records = [*as_records({it: features[it] for it in ITEMS[20:]}), *answers, *known]
    model = Model(Settings(kind, method, settle={"confidence": 0.7, "min_answers": 0}))
    items = collect(Intake(model.kind).edits(enumerate(records), Skipped("", strict=True)))
    groups = [ITEMS[:20], ITEMS[20:300], [], ITEMS[300:500], ITEMS[500:]]
    split = Parts.in_process(ResyncPart([{it: items[it] for it in own}]) for own in groups)
    whole = Fit.of(model, ResyncPart([items]))
    assert whole.calibration.used_content
    assert_same_fit(Fit(model, split), whole)

    tally = Tally(kind, method)
    for start in range(0, len(records), 400):
        tally.add(records[start : start + 400])
    tally.resync()
    assert_same_results(tally.items(), livetally.aggregate(records, kind, method), 1e-6, 1e-6)
    assert "features" not in str(tally.items())


def test_an_unanswered_item_settles_only_if_the_rule_allows_it_and_an_audit_supports_it():
    answers, features, truth = crowd("binary")

    def settled(min_answers, known):
        rule = {"confidence": 0.85, "min_answers": min_answers}
        found = livetally.fit(answers, features=features, settle=rule, audit=known).items
        return [it for it in found if it.get("predicted") and it["state"] == "settled"]

    known = {item: truth[item] for item in ITEMS[:200]}
    coin = {item: "ny"[at % 2] for at, item in enumerate(known)}
    assert settled(0, None) == settled(1, known) == settled(0, coin) == []
    found = settled(0, known)
    assert len(found) > 30
    assert mean_error(found, truth) < 0.15


def test_live_features_are_a_prior_until_they_are_removed():
    answers, features, truth = crowd("categorical")
    tally = Tally(classes=[*"abc"])
    tally.add([*as_records(features), *answers])
    clear = max((it for it in tally.items() if not it["n"]), key=lambda it: it["confidence"])
    [state] = tally.add({"item": "new", "features": features[clear["item"]]})
    right = truth[clear["item"]]
    assert (state["estimate"], state["predicted"]) == (right, True)
    [state] = tally.add(answer("new", "p1", wrong := "b" if right == "a" else "a"))
    assert (state["estimate"], state["contested"], "predicted" in state) == (right, True, False)
    [state] = tally.add({"item": "new", "metadata": {"text": "New"}})
    assert state["estimate"] == right
    [state] = tally.add({"item": "new", "features": []})
    assert (state["estimate"], state["metadata"]) == (wrong, {"text": "New"})
    [state] = tally.add({"item": clear["item"], "delete": True})
    assert state["state"] == "deleted"
    tally.add({"item": "short", "features": [1, 2]})
    assert tally.item("short")["estimate"] is None


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_registrations_does_not_matter(seed):
    rng = np.random.default_rng(seed)
    edits = [
        {"delete": True},
        {"features": [1]},
        {"features": [2], "metadata": {}},
        {"metadata": {"a": 1}},
    ]
    records = [
        {"item": "i", "time": 10 + int(at), **it}
        for at, it in zip(rng.permutation(4), edits, strict=True)
    ]
    parsed = [*Intake(Model(Settings()).kind).edits(enumerate(records), Skipped("", strict=True))]
    orders = ([parsed[at] for at in rng.permutation(4)] for _ in range(10))
    assert (
        len({str((it.registration, it.features)) for own in orders for it in collect(own).values()})
        == 1
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda table, path: table.to_csv(path, index_label="item"),
        lambda table, path: table.to_csv(path),
        lambda table, path: table.assign(label=1, text="x", class_id=range(600), score="x").to_csv(
            path, sep=";", decimal=","
        ),
        lambda table, path: table.rename(columns=str).rename_axis("id").to_parquet(path),
        lambda table, path: (
            table.apply(list, axis=1).to_frame("embedding").assign(label="a").to_csv(path)
        ),
        lambda table, path: table.apply(np.array, axis=1).rename("vector").to_csv(path),
        lambda table, path: pd.DataFrame(
            {"item": table.index, "features": table.to_numpy().tolist()}
        ).to_json(path, orient="records", lines=True),
    ],
)
@pytest.mark.parametrize("is_large", [False, True])
def test_a_file_of_features_may_be_saved_in_any_way(cli, tmp_path, monkeypatch, save, is_large):
    answers, features, _ = crowd("categorical")
    monkeypatch.setattr("livetally.io.formats._SMALL_BYTES", 0 if is_large else 2**19)
    pd.DataFrame(answers).to_csv(tmp_path / "answers.csv", index=False)
    save(pd.DataFrame(features).T, tmp_path / "features")
    found = cli(
        "aggregate", tmp_path / "answers.csv", "--features", tmp_path / "features", "--strict"
    )
    wanted = livetally.fit(answers, features=features).items
    assert [float(it["confidence"]) for it in rows_of(found.stdout)] == pytest.approx(
        [it["confidence"] for it in wanted], abs=1e-5
    )
    assert [it["predicted"] for it in rows_of(found.stdout)].count("true") == 100


def test_frames_of_features_join_by_integer_ids():
    answers, features, _ = crowd("binary")
    frame = pd.DataFrame(answers).assign(item=lambda it: it["item"].str[1:].astype(int))
    matrix = np.array([*features.values()])
    lists = pl.DataFrame({"item": range(600), "embedding": matrix})
    by_index, by_lists = (
        livetally.fit(frame, features=it).items for it in (pd.DataFrame(matrix), lists)
    )
    assert sorted(by_index["item"]) == [*range(600)]
    pd.testing.assert_frame_equal(by_index, by_lists)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([1, None], "feature 2 must be a number"),
        ([1, float("inf")], "feature 2 must be a number"),
        ([[1, 2]], "feature 1 must be a number"),
        ({"a": 1}, "must be a list of numbers"),
        ([0] * 2049, "may have 2,048 features, not 2,049"),
    ],
)
def test_bad_features_are_refused_with_the_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        Tally(strict=True).add({"item": "i", "features": given})


def test_what_is_not_used_is_reported():
    answers, features, _ = crowd("binary")
    table = pd.DataFrame(features).T.astype(object)
    table.iloc[3, 4] = "n/a"
    with pytest.warns(SkippedRecordsWarning, match="record 3: '4' must be a number, not 'n/a'"):
        livetally.fit(answers, features=table)
    with warnings.catch_warnings(action="error"):
        notes = livetally.fit(answers, features=features | {"i0": [1.0]}).notes
    assert "features of 1 items are ignored" in notes[-1]
    with pytest.warns(RecordWarning, match="its features are ignored"):
        livetally.fit([it | {"features": [1, 2]} for it in answers])
    with pytest.raises(SettingsError, match="take features, and the kind is text"):
        livetally.fit(answers, "text", features=features)
