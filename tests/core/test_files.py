"""`aggregate`, `replay` and `simulate` on the command line."""

import json
import re

import pytest

from livetally import aggregate
from tests.records import answer, rows_of

TABLE = "item,annotator,value\n007,p1,café\n007,p2,café\n007,p3,dog\n8,p1,dog\n"


@pytest.fixture
def crowd(cli, file, tmp_path):
    return file(cli("simulate", "--items", 300, "--truth", tmp_path / "truth.csv").stdout)


def test_aggregate_prints_what_the_library_gives(cli, file):
    result = cli("aggregate", file(TABLE))
    assert result.stdout.startswith("item,estimate,confidence,n,tie\n007,café,0.")
    assert result.stderr.splitlines()[:-1] == [
        "kind: binary, since the values are two labels; --kind names another",
        "classes found (2): ['café', 'dog']",
    ]
    lines = cli("aggregate", file(TABLE), "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == aggregate(rows_of(TABLE))


@pytest.mark.parametrize("command", ["aggregate", "replay"])
@pytest.mark.parametrize("content", ["", "item,annotator,value\n"])
def test_a_file_with_no_rows_is_refused(cli, file, command, content):
    result = cli(command, file(content), status=1)
    assert not result.stdout
    assert "it holds no answers" in result.stderr


def test_bad_rows_are_reported_by_line_and_the_rest_are_used(cli, file):
    path = file(
        b'item,annotator,value\n"a\nb",p1,x\nc,p1,\nd,p1,x,y\ne,p1,\xe9\n"f"g,p1,x\nh,\xc3\xa9,x\n'
        b"h,p1,x\n"
    )
    result = cli("aggregate", path, "--encoding", "utf-8")
    assert [row["item"] for row in rows_of(result.stdout)] == ["a\nb", "h"]
    assert re.findall(r"line (\d): (\w+ \w+)", result.stderr)[:2] == [
        ("4", "value is"),
        ("5", "4 cells"),
    ]
    assert re.search(r"skipped 4 records.*line 6: .*not valid UTF-8.*line 7", result.stderr, re.S)
    strict = cli("aggregate", path, "--strict", "--encoding", "utf-8", status=1)
    assert "line 4: value is missing" in strict.stderr
    assert "UTF-8 with a stray byte" in cli("aggregate", path, status=1).stderr


def test_a_broken_json_line_is_skipped(cli, file):
    result = cli("aggregate", file('{"item": \n' + json.dumps(answer("i", "p", "x"))))
    assert "line 1: not valid JSON" in result.stderr
    assert len(rows_of(result.stdout)) == 1


def test_retractions_in_a_table(cli, file):
    table = "item,annotator,value,retract\ni,p1,a,\ni,p2,b,false\ni,p1,,TRUE\n"
    [row] = rows_of(cli("aggregate", file(table)).stdout)
    assert (row["estimate"], row["n"]) == ("b", "1")


def test_ban_and_annotators(cli, file, tmp_path):
    out = tmp_path / "annotators.csv"
    result = cli("aggregate", file(TABLE), "--ban", "p1", "--ban", "p2", "--annotators", out)
    assert [(row["item"], row["estimate"]) for row in rows_of(result.stdout)] == [("007", "dog")]
    assert [(row["annotator"], row["n"]) for row in rows_of(out.read_text())] == [("p3", "1")]


def test_text_never_becomes_a_formula(cli, file):
    [row] = rows_of(cli("aggregate", file("item,annotator,value\n=1+1,p,-1\n")).stdout)
    assert (row["item"], row["estimate"]) == ("'=1+1", "-1")


def test_weighting_beats_the_vote_on_a_simulated_crowd(cli, crowd, tmp_path):
    truth = {row["item"]: row["value"] for row in rows_of((tmp_path / "truth.csv").read_text())}

    def right(*options):
        rows = rows_of(cli("aggregate", crowd, *options).stdout)
        return sum(row["estimate"] == truth[row["item"]] for row in rows)

    vote = right("--method", "majority")
    assert right() > vote
    assert right("--method", "coherence") > vote
    assert right("--method", "coherence", "--set", "variant=paper") > vote


@pytest.mark.parametrize("resync", ["auto", "never"])
def test_replay_reports_its_true_agreement(cli, crowd, resync):
    result = cli("replay", crowd, "--shuffle", 1, "--resync", resync)
    pairs = zip(rows_of(result.stdout), rows_of(cli("aggregate", crowd).stdout), strict=True)
    agreement = sum(live["estimate"] == batch["estimate"] for live, batch in pairs) / 300
    assert f"agreement with the batch: {agreement:.2%}" in result.stderr
    assert 0.9 < agreement < (1 if resync == "never" else 1.01)


@pytest.mark.parametrize("seed", range(4))
def test_shuffling_keeps_which_repeat_is_later(cli, file, seed):
    path = file("item,annotator,value\ni,p,a\ni,p,b\ni,p,c\nj,p,a\n")
    assert rows_of(cli("replay", path, "--shuffle", seed).stdout)[0]["estimate"] == "c"


def test_simulation_follows_its_seed(cli):
    first, again, other = (
        cli("simulate", "--kind", "binary", "--seed", n).stdout for n in (1, 1, 2)
    )
    assert first == again != other
    assert "from 0 to 1" in cli("simulate", "--cheaters", "nan", status=1).stderr


@pytest.mark.parametrize(
    ("name", "accuracy"), [("rte", 0.92), ("dog", 0.83), ("millionaire", 0.921)]
)
def test_accuracy_on_real_crowds(cli, datasets, name, accuracy):
    rows = rows_of(cli("aggregate", datasets / name / "annotations.csv").stdout)
    estimates = {row["item"]: row["estimate"] for row in rows}
    truth = rows_of((datasets / name / "truth.csv").read_text())
    assert sum(estimates.get(row["item"]) == row["value"] for row in truth) / len(truth) > accuracy
