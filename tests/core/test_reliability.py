"""Agreement coefficients, against published examples and other libraries."""

import csv
import io
import random
from itertools import combinations, permutations

import krippendorff
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.inter_rater import aggregate_raters, cohens_kappa, fleiss_kappa

from livetally import SettingsError, agreement
from livetally.engine.model import Model
from livetally.kinds import KINDS
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.records import answer, gold

# Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability", example C.
FOUR_OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


def records_of(rows):
    cells = ((item, name, cell) for name, row in enumerate(rows) for item, cell in enumerate(row))
    return [answer(*it) for it in cells if it[2] != "."]


def ratings(seed, items=60, annotators=6, missing=0.0):
    rng = np.random.default_rng(seed)
    table = (rng.integers(0, 5, items) + rng.integers(-1, 2, (annotators, items))).clip(0, 4) ** 2
    return np.where(rng.random(table.shape) < missing, np.nan, table)


def long(table):
    return [answer(int(i), int(j), table[j, i]) for j, i in np.argwhere(~np.isnan(table))]


@pytest.mark.parametrize(
    ("level", "published"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
@pytest.mark.parametrize("kind", ["categorical", "number"])
def test_krippendorffs_example(kind, level, published):
    found = agreement(records_of(FOUR_OBSERVERS), kind, level)
    assert round(found["krippendorff_alpha"]["value"], 3) == published
    assert (found["items"], found["answers"]) == (11, 40)


def test_fleisss_example():
    """Fleiss, Levin and Paik (2003), table 18.8: five ratings of ten subjects."""
    counts = ["140", "203", "005", "401", "302", "140", "500", "041", "104", "302"]
    subjects = [
        "".join(label * int(n) for label, n in zip("abc", it, strict=True)) for it in counts
    ]
    found = agreement(records_of(zip(*subjects, strict=True)))
    assert round(found["fleiss_kappa"]["value"], 2) == 0.42
    assert [round(row["value"], 2) for row in found["classes"]] == [0.29, 0.67, 0.35]
    assert [row["n"] for row in found["classes"]] == [20, 12, 18]


def test_cohens_example():
    """Cohen (1960), table 2."""
    table = [[88, 14, 18], [10, 40, 10], [2, 6, 12]]
    pairs = [(a, b) for a in range(3) for b in range(3) for _ in range(table[a][b])]
    [pair] = agreement(records_of(zip(*pairs, strict=True)))["pairs"]
    assert [round(pair[name], 2) for name in ("n", "value", "low", "high")] == [
        200,
        0.49,
        0.38,
        0.6,
    ]


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval"])
@pytest.mark.parametrize("seed", range(3))
def test_alpha_equals_another_librarys(level, seed):
    table = ratings(seed, missing=0.5)
    found = agreement(long(table), level=level)["krippendorff_alpha"]["value"]
    assert found == pytest.approx(krippendorff.alpha(table, level_of_measurement=level))


@pytest.mark.parametrize("seed", range(3))
def test_the_kappas_equal_another_librarys(seed):
    table = ratings(seed)
    found, (counts, labels) = agreement(long(table)), aggregate_raters(table.T)
    assert found["fleiss_kappa"]["value"] == pytest.approx(fleiss_kappa(counts))
    by_class = {float(row["class"]): row["value"] for row in found["classes"]}
    for label, own in zip(labels, counts.T, strict=True):
        assert by_class[label] == pytest.approx(fleiss_kappa(np.column_stack([own, 6 - own])))

    table = ratings(seed, missing=0.4)
    wanted = {}
    for first, second in combinations(range(6), 2):
        both = table[[first, second]][:, ~np.isnan(table[[first, second]]).any(axis=0)]
        if both.shape[1] >= 20:
            crossed = np.histogram2d(*np.sqrt(both), bins=range(6))[0]
            wanted[str(first), str(second)] = cohens_kappa(crossed, return_results=False)
    pairs = agreement(long(table), min_overlap=20)["pairs"]
    assert {(it["first"], it["second"]): it["value"] for it in pairs} == pytest.approx(wanted)
    assert 0 < len(pairs) < 15


def test_the_intervals_hold_the_true_value_95_times_in_100():
    def coefficients(seed, items):
        found = agreement(pd.DataFrame(long(ratings(seed, items, 4, missing=0.2))))
        return found["krippendorff_alpha"], found["fleiss_kappa"], found["classes"][0]

    trials = zip(*(coefficients(seed, 150) for seed in range(1, 201)), strict=True)
    for true, found in zip(coefficients(0, 40_000), trials, strict=True):
        assert 0.9 <= np.mean([it["low"] <= true["value"] <= it["high"] for it in found]) <= 0.985


@pytest.mark.parametrize("kind", [it for it in KINDS if it not in ("ordinal", "pairwise")])
@pytest.mark.parametrize("items", [12, 52])
def test_each_kind_goes_by_its_own_distance(kind, items):
    """With 52 items, most kinds have too many values to compare all with all."""
    records = simulate(kind, items=items, answers=4, cheaters=0.2).annotations
    packing = Model(Settings(kind)).kind
    values = [packing.parse(record["value"]) for record in records]
    if kind in ("keypoints", "points"):  # its unit is learned from all the points
        apart = packing.dissimilarity(packing.column(values, np.full(items, 4)))
    else:
        apart = lambda first, second: 1 - packing.similarity(first, second)  # noqa: E731

    def distance(first, second):
        if kind in ("number", "vector"):
            return np.square(np.subtract(first, second)).sum()
        return apart(first, second)

    panels = (values[at : at + 4] for at in range(0, len(values), 4))
    within = np.mean([distance(*pair) for own in panels for pair in permutations(own, 2)])
    pairs = [*combinations(values, 2)]
    between = np.mean(
        [distance(*it) for it in random.Random(0).sample(pairs, min(len(pairs), 3000))]
    )
    found = agreement(records, kind)["krippendorff_alpha"]
    assert found["value"] == pytest.approx(1 - within / between, abs=0.03 if items == 52 else 1e-9)
    assert found["low"] < found["value"] < found["high"]


def test_order_gold_lone_answers_and_unused_classes_change_nothing():
    records = long(ratings(0, missing=0.3))
    plain = agreement(records)
    more = [*records, gold(0, 1), answer("lone", "0", 4)]
    assert agreement(random.Random(0).sample(more, len(more))) == plain
    wider = agreement(records, classes=[*(row["class"] for row in plain["classes"]), "never"])
    assert wider["classes"].pop() == {"class": "never", "n": 0} | dict.fromkeys(
        ("value", "low", "high")
    )
    assert wider == plain


@pytest.mark.parametrize("rows", [[], ["a"], ["aaa", "aaa"]])
def test_agreement_is_undefined_where_answers_cannot_differ(rows):
    found = agreement(records_of(rows), min_overlap=1)
    coefficients = [found["krippendorff_alpha"], found["fleiss_kappa"], *found["pairs"]]
    assert {it["value"] for it in coefficients} == {None}


def test_words_are_ordered_as_declared_or_refused():
    words = {"1": "awful", "2": "poor", "3": "fair", "4": "good", "5": "best"}
    records = [it | {"value": words[it["value"]]} for it in records_of(FOUR_OBSERVERS)]
    found = agreement(records, level="ordinal", classes=[*words.values()])
    assert round(found["krippendorff_alpha"]["value"], 3) == 0.815
    for level, cause in [
        ("ordinal", "listed in order"),
        ("interval", "numbers"),
        ("x", "no level"),
    ]:
        with pytest.raises(SettingsError, match=cause):
            agreement(records, level=level)


def test_the_command_and_the_service_give_the_librarys_figures(cli, client, project, tmp_path):
    records, classes, pairs = records_of(FOUR_OBSERVERS), tmp_path / "c.csv", tmp_path / "p.parquet"
    wanted = agreement(records, level="ordinal", min_overlap=9)
    options = ["--level", "ordinal", "--min-overlap", 9, "--by-class", classes, "--pairs", pairs]
    printed = cli("agreement", "-", *options, stdin=pd.DataFrame(records).to_csv(index=False))
    header, *rows = csv.reader(io.StringIO(printed.stdout))
    assert header == ["measure", "value", "low", "high"]
    assert [name for name, *_ in rows] == ["krippendorff_alpha", "fleiss_kappa"]
    for name, *cells in rows:
        assert [*map(float, cells)] == pytest.approx([*wanted[name].values()])
    assert pd.read_parquet(pairs).to_dict("records") == wanted["pairs"]
    assert [*pd.read_csv(classes)["n"]] == [row["n"] for row in wanted["classes"]]

    client.create_project(project, "categorical", classes=[*"12345"])
    client.send(project, [*records, answer(0, "vandal", "5")])
    client.ban(project, "vandal")
    assert client.agreement(project, "ordinal", min_overlap=9) == wanted
    assert len(client.agreement(project, min_overlap=1, pairs=2)["pairs"]) == 2


def test_the_service_refuses_a_level_that_the_kind_lacks(api, project):
    api.put(f"/v1/projects/{project}", json={"kind": "box"})
    response = api.get(f"/v1/projects/{project}/agreement", params={"level": "ordinal"})
    assert (response.status_code, "no level 'ordinal'" in response.text) == (422, True)
