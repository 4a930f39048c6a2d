"""`aggregate`, `replay` and `simulate` on the command line."""

import csv
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livetally import InputError, aggregate
from livetally.readers import read_records
from livetally.writers import write_csv
from tests.records import answer

TABLE = "item,annotator,value\n007,p1,café\n007,p2,café\n007,p3,dog\n8,p1,dog\n"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def read(content):
    return list(read_records(io.BufferedReader(io.BytesIO(content))))


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "answers"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def crowd(cli, file, tmp_path):
    return file(cli("simulate", "--items", 300, "--truth", tmp_path / "truth.csv").stdout)


def test_aggregate_prints_what_the_library_gives(cli, file):
    result = cli("aggregate", file(TABLE))
    assert result.stdout.startswith("item,estimate,confidence,n,tie\n007,café,0.")
    assert result.stderr == "classes found (2): ['café', 'dog']\n"
    lines = cli("aggregate", file(TABLE), "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == aggregate(rows_of(TABLE))


@pytest.mark.parametrize(
    "content",
    [
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        "\n,,\n" + TABLE.replace("\n", "\n\n,,\n"),
        TABLE.replace("item,annotator,value", '"Item","ANNOTATOR",Value,note').strip(),
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        "\n".join(map(json.dumps, rows_of(TABLE))),
    ],
)
def test_the_same_table_saved_another_way_gives_the_same_result(cli, file, content):
    wanted = cli("aggregate", file(TABLE)).output
    assert cli("aggregate", file(content)).output == wanted
    assert cli("aggregate", "-", stdin=file(content).read_bytes()).output == wanted


@pytest.mark.parametrize("command", ["aggregate", "replay"])
@pytest.mark.parametrize("content", ["", "item,annotator,value\n"])
def test_a_file_with_no_rows_gives_an_empty_result(cli, file, command, content):
    assert cli(command, file(content)).stdout == "item,estimate,confidence,n,tie\n"


def test_bad_rows_are_reported_by_line_and_the_rest_are_used(cli, file):
    path = file(
        b'item,annotator,value\n"a\nb",p1,x\nc,p1,\nd,p1,x,y\ne,p1,\xe9\n"f"g,p1,x\nh,p1,x\n'
    )
    result = cli("aggregate", path)
    assert [row["item"] for row in rows_of(result.stdout)] == ["a\nb", "h"]
    assert re.findall(r"line (\d): (\w+ \w+)", result.stderr)[:2] == [
        ("4", "value is"),
        ("5", "4 cells"),
    ]
    assert re.search(r"skipped 4 records.*line 6: .*not valid UTF-8.*line 7", result.stderr, re.S)
    assert "line 4: value is missing" in cli("aggregate", path, "--strict", status=1).stderr


def test_a_broken_json_line_is_skipped(cli, file):
    result = cli("aggregate", file('{"item": \n' + json.dumps(answer("i", "p", "x"))))
    assert "line 1: not valid JSON" in result.stderr
    assert len(rows_of(result.stdout)) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("task,worker,value\n1,2,3\n", "line 1: no column named item or annotator"),
        ("item,annotator,value,Value\n", "2 columns are named value"),
        ('item,annotator,value\na,"p1,x\nb,p2,x\n', "line 2: a quote opens here"),
        (b"PK\x03\x04....", "xlsx"),
    ],
)
def test_an_unusable_file_is_refused_by_name(cli, file, content, cause):
    result = cli("aggregate", file(content), status=1)
    assert re.search(f"answers: .*{cause}", result.stderr)
    assert result.stdout == ""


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


@settings(max_examples=300)
@given(st.sampled_from([b"", b"item,annotator,value\n", b"{", b"\xff\xfe"]), st.binary())
def test_any_bytes_are_read_or_refused_clearly(start, rest):
    try:
        outcomes = [record for _, record in read(start + rest)]
    except InputError as error:
        outcomes = [error]
    assert all(str(outcome) for outcome in outcomes if isinstance(outcome, InputError))


@settings(max_examples=200)
@given(st.text("a1,;\"'=+-@\r\n\x00é ").filter(lambda text: text.strip() == text != ""))
def test_what_is_written_reads_back(text):
    out, record = io.StringIO(), answer(text, text, text)
    write_csv([record], list(record), out)
    assert read(out.getvalue().encode()) == [(2, record)]


@pytest.mark.parametrize(
    ("name", "accuracy"), [("rte", 0.92), ("dog", 0.83), ("millionaire", 0.91)]
)
def test_accuracy_on_real_crowds(cli, datasets, name, accuracy):
    rows = rows_of(cli("aggregate", datasets / name / "annotations.csv").stdout)
    estimates = {row["item"]: row["estimate"] for row in rows}
    truth = rows_of((datasets / name / "truth.csv").read_text())
    assert sum(estimates.get(row["item"]) == row["value"] for row in truth) / len(truth) > accuracy
