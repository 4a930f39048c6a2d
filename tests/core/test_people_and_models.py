"""Probabilities as answers, confidences, starting qualities and aliases."""

import json
import random

import pandas as pd
import pytest

from livetally import InputError, SettingsError, Tally, aggregate, rate_annotators
from livetally.engine.explain.audit import audit
from livetally.kinds import KINDS, methods_for
from livetally.simulation import simulate
from tests.records import answer, assert_same_results, gold, retraction

METHODS = methods_for(KINDS["binary"])
MODELS_AND_A_PERSON = [
    answer("a", "model-a", "cat", confidence=0.51),
    answer("a", "model-b", "dog", confidence=0.99),
    answer("b", "model-a", {"cat": 0.7, "dog": 0.3}),
    answer("b", "p1", "dog"),
]


def estimates(states):
    return {state["item"]: state["estimate"] for state in states}


def hedged_crowd(classes, items=300):
    """Five models, each of which is right as often as it says."""
    rng, records = random.Random(0), []
    truth = {str(item): rng.choice(classes) for item in range(items)}
    for item, label in truth.items():
        for model in range(5):
            sure = round(rng.choice([1 / len(classes) + 0.02] * 2 + [0.95]), 3)
            said = label if rng.random() < sure else rng.choice([*{*classes} - {label}])
            records.append(answer(item, model, said, confidence=sure))
    return records, truth


@pytest.mark.parametrize("positive", ["cat", "dog"])
@pytest.mark.parametrize("method", METHODS)
def test_the_surer_answer_wins(method, positive):
    states = aggregate(MODELS_AND_A_PERSON, "binary", method, positive=positive)
    assert [(it["estimate"], it["tie"]) for it in states] == [("dog", False)] * 2


def test_it_wins_live_and_in_the_service(run):
    states = run(MODELS_AND_A_PERSON, ("cat", "dog"), kind="binary", positive="cat")
    assert estimates(states.values()) == {"a": "dog", "b": "dog"}


@pytest.mark.parametrize("classes", [2, 4, 25])
@pytest.mark.parametrize("method", ["auto", "dawid-skene", "majority", "mace", "bwa"])
def test_true_confidences_raise_the_accuracy(method, classes):
    records, truth = hedged_crowd([f"c{number}" for number in range(classes)])

    def right(**keywords):
        return len(estimates(aggregate(records, None, method, **keywords)).items() & truth.items())

    assert right() > right(use_confidence=False) + 10


@pytest.mark.parametrize("method", METHODS)
def test_probabilities_keep_the_sums_exact(method):
    records, _ = hedged_crowd(["a", "b"], items=12)
    records += [answer(item, "even", {"a": 0.5, "b": 0.5}) for item in ("0", "1", "alone")]
    tally = Tally("binary", method, classes=["a", "b"])
    for record in records:
        tally.add(record)
    project = tally._project
    assert audit(project, project.stored, project.answer_counts) == []
    tally.resync()
    assert_same_results(tally.items(), aggregate(records, "binary", method), tolerance=0)
    assert tally.item("alone")["confidence"] < 0.8  # no more than the commoner class's share
    tally.add([retraction(record["item"], record["annotator"]) for record in records])
    assert not any(it.any() for it in project.statistics([*project.answer_counts]))


def test_other_kinds_and_gold_ignore_a_confidence():
    assert aggregate([answer("i", "p", 3, confidence=0.2)], "number")[0]["estimate"] == 3
    [state] = aggregate([answer("i", "p", "a"), gold("i", "b") | {"confidence": 0.1}])
    assert (state["estimate"], state["confidence"]) == ("b", 1)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({}, "add up to 0"),
        ({"cat": 0.9, "dog": 0.9}, "add up to 1.8"),
        ({"cat": 70, "dog": 30}, "probability of 'cat' must be from 0 to 1"),
        ({"cat": "likely"}, "probability of 'cat' must be from 0 to 1"),
        ({"cat": 0.5, "fox": 0.5}, "'fox' is not one of the classes"),
    ],
)
def test_bad_probabilities_are_refused_with_their_cause(value, cause):
    with pytest.raises(InputError, match=cause):
        aggregate([answer("i", "p", value)], "binary", classes=["cat", "dog"], strict=True)


@pytest.mark.parametrize("spell", [json.dumps, repr])
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_table_of_probabilities_reads_as_the_records_do(cli, spell, separator):
    table = pd.DataFrame(MODELS_AND_A_PERSON)
    table["value"] = [it if isinstance(it, str) else spell(it) for it in table["value"]]
    text = table.to_csv(index=False, sep=separator, decimal=".,"[separator == ";"])
    result = cli("aggregate", "-", "--format", "jsonl", stdin=text)
    assert [*map(json.loads, result.stdout.splitlines())] == aggregate(
        MODELS_AND_A_PERSON, "binary"
    )
    assert aggregate(pd.DataFrame(MODELS_AND_A_PERSON))["estimate"].tolist() == ["dog", "dog"]


STARTED = [
    (kind, name)
    for kind in KINDS
    for name, method in methods_for(KINDS[kind]).items()
    if method.takes_starting_quality
]


@pytest.mark.parametrize(("kind", "method"), STARTED)
def test_a_starting_quality_counts_as_so_many_answers(kind, method):
    records = simulate(kind, items=12, annotators=4, answers=3, cheaters=0).annotations

    def quality(worth):
        start = {"player-1": {"quality": 0.3, "worth": worth}}
        tally = Tally(kind, method, starting_quality=start)
        tally.add(records)
        tally.resync()
        assert tally.annotators() == rate_annotators(records, kind, method, starting_quality=start)
        assert audit(tally._project, tally._project.stored, tally._project.answer_counts) == []
        return tally.annotator("player-1")["quality"]

    assert quality(10_000) == pytest.approx(0.3, abs=0.01)
    assert abs(quality(1) - 0.3) > abs(quality(100) - 0.3)


@pytest.mark.parametrize("method", ["auto", "dawid-skene", "ebcc", "mace", "belief-propagation"])
def test_a_reviewer_outweighs_two_newcomers(run, method):
    records = [answer("i", "reviewer", "a"), answer("i", "p", "b"), answer("i", "q", "b")]
    start = {"reviewer": {"quality": 0.99, "worth": 500}}
    assert run(records, ("a", "b"), method=method)["i"]["estimate"] == "b"
    assert run(records, ("a", "b"), method=method, starting_quality=start)["i"]["estimate"] == "a"


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_qualities_carry_over_from_another_projects_file(cli, file, tmp_path, suffix):
    crowd = simulate("categorical", items=150, annotators=10, cheaters=0.4)
    earlier, qualities = pd.DataFrame(crowd.annotations), tmp_path / f"annotators.{suffix}"
    cli("aggregate", "-", "--annotators", qualities, stdin=earlier.to_csv(index=False))
    good = min({*earlier["annotator"]} - crowd.cheaters)
    later = pd.DataFrame([answer("i", good, "a"), answer("i", min(crowd.cheaters), "b")])
    result = cli("aggregate", "-", "--starting-quality", qualities, stdin=later.to_csv(index=False))
    assert result.stdout.splitlines()[1].startswith("i,a,")
    assert aggregate(later, starting_quality=rate_annotators(earlier))["estimate"].tolist() == ["a"]


def test_starting_qualities_on_the_command_line_and_their_faults(cli, file):
    def run(given, status=0):
        table = "item,annotator,value\ni,a=1,x\ni,b,y\n"
        return cli("aggregate", "-", "--starting-quality", given, stdin=table, status=status)

    assert "i,x," in run("a=1=0.95:50").stdout
    assert "bad starting quality for 'b'" in run("b=95", 2).stderr
    assert "line 3: bad starting quality" in run(file("annotator,quality\nb,0.9\nc,\n"), 2).stderr
    assert "needs the columns" in run(file("name,score\nb,0.9\n"), 2).stderr
    with pytest.raises(SettingsError, match="glad takes no starting quality"):
        Tally(method="glad", starting_quality={"b": 0.9})


@pytest.mark.parametrize("classes", [None, ("GIRAFFE", "GRFF", "ZEBRA")])
@pytest.mark.parametrize("kind", ["categorical", "multilabel"])
def test_an_alias_counts_as_its_class(kind, classes):
    def records(*labels):
        values = ([label] if kind == "multilabel" else label for label in labels)
        return [answer("i", name, value) for name, value in enumerate(values)]

    given, meant = records("grff", "GIRAFFE", "ZEBRA"), records("GIRAFFE", "GIRAFFE", "ZEBRA")
    tally = Tally(kind, classes=classes, aliases={"GRFF": "GIRAFFE"})
    tally.add(given)
    tally.resync()
    assert_same_results(tally.items(), aggregate(meant, kind), tolerance=0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"aliases": {"a": "b", "b": "c"}}, "another alias"),
        ({"aliases": {"a": "b", "A": "c"}}, "two meanings"),
        ({"aliases": {"a": "x"}, "classes": ["b", "c"]}, "no class"),
        ({"aliases": {"a": "b"}, "kind": "box"}, "no aliases"),
        ({"use_confidence": True, "kind": "box"}, "cannot have a confidence"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Tally(**settings)
