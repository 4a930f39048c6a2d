"""Drawing audits, what they do to confidence and settling, and the totals that they give."""

import random
import warnings
from collections import Counter
from statistics import fmean

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

from benchmarks.decisions import read
from livetally import (
    InputError,
    RecordWarning,
    SettingsError,
    Tally,
    aggregate,
    rate_annotators,
    sample,
    totals,
)
from livetally.decisions.totals import Sample, mean_of, weight_of_predictions
from livetally.engine.batch.fit import Fit
from livetally.engine.batch.part import BatchPart
from livetally.engine.batch.totals import Question, totals_of
from livetally.engine.model import Model
from livetally.engine.store.merge import collect
from livetally.engine.store.snapshot import Snapshot
from livetally.kinds import KINDS
from livetally.mapreduce.parts import Parts
from livetally.records.parsing import parse_record
from livetally.settings import Settings
from livetally.simulation import simulate
from tests.records import answer, audit, gold, rows_of


def biased_crowd(items=600, misled=0.3, seed=0):
    """All the annotators take some of the items that pass for failures."""
    rng = random.Random(seed)
    truth = {f"i{n}": "pass" if rng.random() < (0.8, 0.4)[n % 2] else "fail" for n in range(items)}
    records = []
    for n, (item, label) in enumerate(truth.items()):
        seen = "fail" if rng.random() < misled else label
        for j in rng.sample(range(12), 6):
            said = seen if rng.random() < 0.9 else rng.choice(["pass", "fail"])
            records.append(answer(item, f"p{j}", said, language=("en", "fr")[n % 2]))
    return records, truth


RECORDS, TRUTH = biased_crowd()
AUDIT = {item: TRUTH[item] for item in sample(RECORDS, 150)}


def by_measure(rows):
    return {(row["measure"], row["group"]): row for row in rows}


def passing(language=None):
    chosen = {it["item"] for it in RECORDS if language in (None, it["language"])}
    return fmean(TRUTH[item] == "pass" for item in chosen)


def test_a_draw_is_uniform_and_the_same_in_any_order_and_a_larger_one_adds_to_it():
    first = sample(RECORDS, 50)
    assert sample(RECORDS[::-1], 50) == first != sample(RECORDS, 50, seed=1)
    assert sample(RECORDS, 80) == first + sample(RECORDS, 80, audit=dict.fromkeys(first, "pass"))
    few = RECORDS[:60]
    counts = Counter(item for seed in range(300) for item in sample(few, 2, seed=seed))
    assert len(counts) == 10
    assert 35 < min(counts.values()) <= max(counts.values()) < 85
    assert len(sample(few, 99)) == 10


def test_a_top_up_gives_new_items_their_share_first():
    old = RECORDS[: len(RECORDS) // 2]
    audited = dict.fromkeys(sample(old, 60), "pass")
    more = sample(RECORDS, 110, audit=audited)
    assert sum(int(item[1:]) >= 300 for item in more) >= 45


def test_an_audit_pins_its_item_and_can_be_withdrawn_or_replaced_by_gold():
    tally = Tally(classes=["a", "b"])
    records = [answer("i", "p", "a"), audit("i", "b"), gold("i", "b"), audit("i", "b"), audit("i")]
    states = [tally.add(record)[0] for record in records]
    assert [(it["estimate"], "gold" in it, "audit" in it) for it in states] == [
        *[("a", False, False), ("b", True, True), ("b", True, False)],
        *[("b", True, True), ("a", False, False)],
    ]


@pytest.mark.parametrize("count", [1, 200])
def test_an_answer_that_is_marked_as_an_audit_stays_an_answer_with_a_warning(count):
    with pytest.warns(RecordWarning, match="not as an audit"):
        states = aggregate([answer(n, "expert", "a", audit=True) for n in range(count)])
    assert not any("gold" in it for it in states)


@pytest.mark.parametrize(("misled", "settles"), [(0, True), (0.3, False)])
def test_items_settle_only_as_far_as_the_audit_shows_that_the_rule_is_kept(misled, settles):
    records, truth = biased_crowd(misled=misled)
    tally = Tally(classes=["pass", "fail"], settle={"confidence": 0.9}, auto_resync=False)
    tally.add([audit(item, truth[item]) for item in AUDIT] + records)
    tally.resync()
    settled = [it for it in tally.items() if it["state"] == "settled" and "gold" not in it]
    assert len(settled) > 400 if settles else len(settled) < 250
    assert sum(it["estimate"] != truth[it["item"]] for it in settled) <= 0.1 * len(settled)


def test_an_annotators_audited_accuracy_shows_what_their_quality_cannot():
    for row in rate_annotators(RECORDS, audit=AUDIT, gold={"i0": TRUTH["i0"]}):
        own = [it for it in RECORDS if it["annotator"] == row["annotator"] and it["item"] in AUDIT]
        right = sum(it["value"] == AUDIT[it["item"]] for it in own)
        wanted = binomtest(right, len(own)).proportion_ci(method="wilson")
        assert (row["audit_n"], row["audit_accuracy"]) == (
            len(own),
            pytest.approx(right / len(own)),
        )
        assert (row["audit_low"], row["audit_high"]) == pytest.approx(tuple(wanted), abs=1e-4)
    assert {it["audit_low"] for it in rate_annotators(RECORDS)} == {None}


def test_totals_correct_a_count_that_is_biased():
    states = aggregate(RECORDS)
    found = by_measure(totals(RECORDS, audit=AUDIT, settle={"confidence": 0.7}))
    share, accuracy = found["share:pass", None], found["accuracy", None]
    assert (
        fmean(it["estimate"] == "pass" for it in states) < share["low"] < passing() < share["high"]
    )
    assert (
        accuracy["low"]
        < fmean(it["estimate"] == TRUTH[it["item"]] for it in states)
        < accuracy["high"]
    )
    assert share["value"] + found["share:fail", None]["value"] == pytest.approx(1)
    assert 0 < found["settled_accuracy", None]["n"] < share["n"] == 150


def test_with_no_audit_there_are_no_intervals_and_a_warning_says_why():
    with pytest.warns(UserWarning, match="cannot be seen"):
        rows = totals(RECORDS)
    assert {(it["low"], it["high"], it["n"]) for it in rows} == {(None, None, 0)}


def test_a_whole_audit_gives_the_exact_share():
    share = by_measure(totals(RECORDS, audit=TRUTH))["share:pass", None]
    assert [share[it] for it in ("low", "value", "high")] == pytest.approx([passing()] * 3)


def test_groups_are_the_same_from_records_a_table_and_a_file_and_can_be_compared(cli, tmp_path):
    asked = {"audit": AUDIT, "by": "language", "compare": ("en", "fr")}
    rows = totals(RECORDS, **asked)
    found = by_measure(rows)
    true = {"en": passing("en"), "fr": passing("fr"), "en - fr": passing("en") - passing("fr")}
    for group, share in true.items():
        assert found["share:pass", group]["low"] < share < found["share:pass", group]["high"]
    assert found["share:pass", "en - fr"]["low"] > 0

    table = pd.DataFrame(RECORDS)
    assert totals(table, **asked)["low"].tolist() == pytest.approx([it["low"] for it in rows])
    table.to_csv(answers := tmp_path / "answers.csv", index=False)
    pd.Series(AUDIT, name="value").rename_axis("item").to_csv(known := tmp_path / "audit.csv")
    options = ["--audit", known, "--by", "language", "--compare", "en", "fr"]
    cli("totals", answers, *options, "-o", out := tmp_path / "totals.parquet")
    assert pq.read_table(out).to_pylist() == [pytest.approx(row) for row in rows]
    drawn = rows_of(cli("sample", answers, "--size", 160, "--audit", known).stdout)
    assert [row["item"] for row in drawn] == sample(RECORDS, 160)[150:]


def test_weeks_go_by_an_items_first_answer():
    dated = [
        it | {"time": f"2026-03-{2 + at % 6 + 7 * (at // 6 % 2):02}"}
        for at, it in enumerate(RECORDS)
    ]
    groups = {row["group"] for row in totals(dated, audit=AUDIT, by="week")}
    assert groups == {None, "2026-W10", "2026-W11"}


def test_the_items_that_it_says_to_add_bring_the_interval_near_the_width():
    share = by_measure(totals(RECORDS, audit=AUDIT, width=0.08))["share:pass", None]
    larger = {item: TRUTH[item] for item in sample(RECORDS, 150 + share["more"])}
    share = by_measure(totals(RECORDS, audit=larger))["share:pass", None]
    assert share["high"] - share["low"] == pytest.approx(0.08, rel=0.15)


def test_items_that_came_after_the_audit_are_left_out_and_named():
    newer = [answer(f"new{n}", "p1", "pass") for n in range(400)]
    with pytest.warns(UserWarning, match=r"leave out 4\d\d items"):
        share = by_measure(totals(RECORDS + newer, audit=AUDIT))["share:pass", None]
    assert share["low"] < passing() < share["high"]


@pytest.mark.parametrize(
    ("asked", "error", "cause"),
    [
        ({"by": "colour"}, InputError, "no item has 'colour'"),
        ({"by": "annotator"}, InputError, "only by what describes whole items"),
        ({"by": "language", "compare": ["en", "de"]}, InputError, "no group 'de'"),
        ({"compare": ["en", "fr"]}, SettingsError, "the field that they are by"),
        ({"width": 0}, SettingsError, "above 0"),
    ],
)
def test_a_bad_question_is_refused(asked, error, cause):
    with pytest.raises(error, match=cause):
        totals(RECORDS[:600], **asked)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "pairwise"])
def test_every_kind_has_totals_and_the_same_in_parts(kind):
    crowd = simulate(kind, items=40, annotators=8, answers=3)
    drawn = {item: crowd.truth[item] for item in sample(crowd.annotations, 20, kind)}
    rows = totals(crowd.annotations, kind, audit=drawn, settle={"confidence": 0.5})
    assert rows[0]["measure"] in ("accuracy", "similarity")
    assert all(it["low"] <= it["value"] <= it["high"] for it in rows if it["n"] > 1)
    if kind == "number":
        assert rows[-1]["low"] < fmean(crowd.truth.values()) < rows[-1]["high"]

    model = Model(Settings(kind, settle={"confidence": 0.5}))
    records = enumerate([*crowd.annotations, *(audit(*it) for it in drawn.items())])
    items = collect(parse_record(it, model.kind, (at, 0, 0, 0)) for at, it in records)
    names = sorted(items)
    snapshots = (Snapshot.of({it: items[it] for it in own}) for own in (names[:9], [], names[9:]))
    parts = Parts.in_process([BatchPart(it.answers, it.annotators) for it in snapshots])
    assert totals_of(Fit(model, parts), Question()).rows == [
        pytest.approx(it, abs=1e-6) for it in rows
    ]


def test_a_pairwise_project_and_an_empty_one_have_no_totals():
    with pytest.raises(SettingsError, match="pairwise"):
        totals(simulate("pairwise", items=5).annotations)
    with warnings.catch_warnings(action="ignore"):
        assert totals([], "binary") == []


@pytest.mark.parametrize("share", [0.03, 0.3])
def test_intervals_cover_even_for_someone_who_stops_when_one_misses(share):
    rng, items, size, misses = np.random.default_rng(0), 5000, 120, 0
    truths = (rng.random(items) < share).astype(float)
    predictions = np.clip(0.5 * truths + rng.normal(0.2, 0.2, items), 0, 1)
    for _ in range(300):
        drawn, is_missed = rng.choice(items, size, replace=False), False
        for n in range(5, size + 1, 5):
            known = predictions[drawn[:n]], truths[drawn[:n]], np.ones(n)
            seen = Sample(items, predictions.mean(), *known)
            mean = mean_of(seen, weight_of_predictions(seen), 1.0, is_of_truths=True)
            is_missed |= abs(mean.value - truths.mean()) > mean.half_width(is_final=n == size)
        misses += is_missed
    assert misses <= 0.06 * 300


def test_the_report_gives_totals_or_says_what_cannot_be_seen(cli, tmp_path):
    pd.DataFrame(RECORDS).to_csv(answers := tmp_path / "answers.csv", index=False)
    pd.Series(AUDIT, name="value").rename_axis("item").to_csv(known := tmp_path / "audit.csv")
    page, out = tmp_path / "report.html", tmp_path / "out.parquet"
    cli("aggregate", answers, "--report", page)
    assert "cannot be seen" in page.read_text()
    cli("aggregate", answers, "--report", page, "--audit", known, "--probabilities", "-o", out)
    assert "Share of pass" in page.read_text()
    assert "cannot be seen" not in page.read_text()
    row = pq.read_table(out).to_pylist()[0]
    assert dict(row["probabilities"])[row["estimate"]] == row["confidence"]


def test_an_audit_that_comes_before_its_answers_lets_nothing_settle_unchecked():
    def state_after(*first):
        tally = Tally(classes=[*"abcdefgh"], settle={"confidence": 0.9})
        tally.add([*first])
        return tally.add([answer("new", j, "a") for j in range(3)])[0]["state"]

    assert state_after() == "settled"
    assert state_after(*(audit(item, "a") for item in range(150))) == "open"


def test_an_audit_judges_estimates_that_owe_nothing_to_their_own_true_values():
    """Changing an audited item's value must not change the estimate that it is compared with."""
    crowd = simulate("categorical", items=60, annotators=40, answers=3, seed=1)
    audited = sorted(crowd.truth)[:20]

    def blind_estimate(value):
        known = {it: crowd.truth[it] for it in audited} | {audited[0]: value}
        records = [*crowd.annotations, *(audit(*it) for it in known.items())]
        model = Model(Settings("categorical", classes=(*sorted({*crowd.truth.values()}),)))
        edits = (parse_record(it, model.kind, (1, 0, 0, n)) for n, it in enumerate(records))
        snapshot = Snapshot.of(collect(edits), ())
        Fit.of(model, part := BatchPart(snapshot.answers, snapshot.annotators))
        return part.calibrated.blind[[*part.table.items].index(audited[0])].confidence

    assert len({round(blind_estimate(it), 9) for it in {*crowd.truth.values()}}) == 1


def test_accuracy_is_not_flattered_where_annotators_are_hard_to_rate(datasets):
    rows, truth = read(datasets / "web")
    table, gaps = pd.DataFrame([it for it in rows if it["item"] in truth]), []
    for seed in range(3):
        known = {it: truth[it] for it in sample(table, 400, "categorical", seed=seed)}
        claimed = totals(table, "categorical", "dawid-skene", audit=known)["value"][0]
        others = aggregate(table, "categorical", "dawid-skene", audit=known)
        others = others[~others["item"].isin(known)]
        gaps.append(claimed - (others["estimate"] == others["item"].map(truth)).mean())
    assert abs(np.mean(gaps)) < 0.02
