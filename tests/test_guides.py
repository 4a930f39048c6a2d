"""The code of the tutorial and the guides, run as a reader would run it."""

import csv
import json
import random
import re
import sqlite3
import sys
from contextlib import ExitStack, closing

import pytest
import redis

from livetally.simulation import simulate
from livetally_stream import Client
from livetally_stream.config import DEFAULT_URL
from scripts.local_service import eventually, http_role, redis_server, role, running
from tests.pages import ROOT, blocks, run_blocks
from tests.records import rows_of


@pytest.fixture
def follow(url, client, project, tmp_path):
    """Runs a page on the shared service, under another name for the page's project."""

    def run_page(page, name):
        names = {DEFAULT_URL: url} | {
            form.format(name): form.format(project)
            for form in ('"{}"', "--project {}", "/projects/{}")
        }
        return run_blocks(blocks(page, names), tmp_path, url)

    return run_page


def read(path):
    return rows_of(path.read_text())


def test_the_tutorial_prints_what_it_says(follow, tmp_path):
    printed, text = follow("docs/tutorial.md", "pets"), (ROOT / "docs/tutorial.md").read_text()
    for line in ("decision 1 is settled fox", "decision 2 is corrected dog"):
        assert f"`{line}`" in text
        assert any(it.endswith(line) for it in printed)
    assert "\n".join((tmp_path / "estimates.csv").read_text().splitlines()[:3]) in text
    for row in rows_of("\n".join(printed[:3])):
        assert f"gets {float(row['accuracy']):.0%}" in text
    assert len(read(tmp_path / "results.csv")) == 301


@pytest.mark.parametrize("page", ["docs/guides/game.md", "tests/stored/0.1.0-recipe.md"])
def test_a_game_retires_an_item(follow, page):
    assert any(line.startswith("retire") for line in follow(page, "clouds"))


def test_a_labelling_team_gets_an_interval_that_holds_its_accuracy(follow, tmp_path):
    printed = follow("docs/guides/labelling-team.md", "reviews")
    [line] = [it for it in printed if it.startswith("accuracy:")]
    _, low, high = map(int, re.findall(r"(\d+)%", line))
    truth = {row["item"]: row["value"] for row in read(tmp_path / "truth.csv")}
    estimated = [row for row in read(tmp_path / "labels.csv") if not row["is_gold"]]
    right = sum(row["estimate"] == truth[row["item"]] for row in estimated)
    assert low <= 100 * right / len(estimated) <= high
    work = {row["annotator"]: row for row in read(tmp_path / "work.csv")}
    assert (work["ann"]["answers"], float(work["ann"]["seconds"])) == ("20", 180)


def test_a_citizen_science_export_gives_a_retirement_list(follow, exports, tmp_path):
    (tmp_path / "classifications.csv").symlink_to(exports / "zooniverse_survey.csv")
    follow("docs/guides/citizen-science.md", "survey")
    species = read(tmp_path / "species.csv")
    assert {"open", "settled"} <= {row["state"] for row in species}
    labels = {label for row in species for label in json.loads(row["estimate"])}
    assert ("GIRAFFE" in labels, "GRFF" in labels) == (True, False)


def test_the_guide_to_notebooks_runs(tmp_path):
    assert run_blocks(blocks("docs/guides/notebook.md"), tmp_path)


def test_the_guide_to_features_runs(follow, client, project):
    follow("docs/guides/features.md", "photos")
    assert client.status(project)["content"]["predicted"] == 100


def test_the_guide_to_rules_runs(follow):
    printed = follow("docs/guides/rules.md", "birds")
    assert [line.split(" since")[0].split(":")[0] for line in printed] == [
        "would pause bob",
        "would ban bob",
        "bob is banned",
        "pause cyd",
        "1 item for cyd",
    ]


def test_the_guide_to_privacy_runs(follow, client, project):
    assert follow("docs/guides/privacy.md", "moths") == [
        "2 answers",
        "['ann@example.org', 'visitor-7f3a']",
        "['bob@example.org']",
    ]
    assert [(it["item"], it["n"]) for it in client.items(project)] == [("photo-2", 1)]


def test_a_stock_producer_and_consumer_meet_through_the_service(kafka, project, tmp_path):
    with ExitStack() as stack:
        where = ["--kafka", kafka, "--redis", stack.enter_context(redis_server(tmp_path))]
        _, url = stack.enter_context(http_role(tmp_path / "serve.log", "serve", *where))
        stack.callback(stack.enter_context(Client(url)).delete_project, project)
        names = {"127.0.0.1:9092": kafka, DEFAULT_URL: url, "pets": project}
        printed = run_blocks(blocks("docs/guides/kafka.md", names)[:-1], tmp_path)
    assert "img-7 cat" in printed[-1]


@pytest.mark.timeout(600)
def test_a_stock_consumer_acts_once_through_a_crash_and_a_flushed_redis(kafka, project, tmp_path):
    names = {"127.0.0.1:9092": kafka, "pets": project, '"ledger"': repr(project)}
    _, code = blocks("docs/guides/kafka.md", names)[-1]
    crowd = simulate("categorical", items=400, annotators=30, answers=8, classes=["cat", "dog"])
    records = random.Random(0).sample(crowd.annotations, len(crowd.annotations))
    rounds = iter([records[at : at + 100] for at in range(0, len(records), 100)])

    def ledger():
        with closing(sqlite3.connect(tmp_path / "ledger.sqlite3")) as db:
            has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'ledger'").fetchone()
            return db.execute("SELECT * FROM ledger").fetchall() if has_table else []

    def send(count):
        for _ in range(count):
            client.send(project, next(rounds))

    def is_up_to_date():
        stored = {(it["item"], it["decision"]) for it in client.items(project) if "decision" in it}
        return stored and stored <= {row[:2] for row in ledger()}

    def resync():
        eventually(lambda: client.resync(project, wait=True, timeout=200), "a resync", 200)
        eventually(is_up_to_date, "the consumer", 200)

    with ExitStack() as stack:
        where = ["--kafka", kafka, "--redis", url := stack.enter_context(redis_server(tmp_path))]
        _, api = stack.enter_context(
            http_role(tmp_path / "api.log", "api", *where, "--partitions", 3)
        )
        client = stack.enter_context(Client(api))
        rule = {"confidence": 0.9, "max_answers": 8}
        client.create_project(project, "categorical", classes=["cat", "dog"], settle=rule)
        stack.callback(client.delete_project, project)
        victim, *_ = (
            stack.enter_context(role(tmp_path / f"{number}.log", name, *where))
            for number, name in enumerate(["worker", "worker", "resync"])
        )
        stack.enter_context(running([sys.executable, "-c", code], tmp_path / "own.log", tmp_path))
        send(16)
        resync()
        send(4)
        victim.process.kill()
        send(4)
        resync()

        before = ledger()
        with closing(redis.Redis.from_url(url)) as server:
            server.flushall()
        resync()
        assert ledger() == before
        send(8)
        resync()
        states = {it["item"]: it for it in client.items(project)}

    last = {}
    for item, number, change, estimate in ledger():
        earlier, gist = last.get(item, (0, ("reopened", None)))
        is_settled = change in ("settled", "corrected")
        last[item] = number, ("settled", json.loads(estimate)) if is_settled else (change, None)
        assert number == earlier + 1
        assert last[item][1] != gist
    settled = {item: gist[1] for item, (_, gist) in last.items() if gist[0] == "settled"}
    assert settled == {
        item: it["estimate"] for item, it in states.items() if it["state"] == "settled"
    }
    assert 0 < len(before) < len(ledger())


def test_the_pass_rate_has_an_interval_that_holds_the_truth(datasets, tmp_path):
    (tmp_path / "annotations.csv").symlink_to(datasets / "llm_judges" / "annotations.csv")
    grades = {row["item"]: row["value"] for row in read(datasets / "llm_judges" / "truth.csv")}
    count, draw, correct, command = blocks(page := "docs/guides/evaluate-models.md")[:4]

    run_blocks([count, draw], tmp_path)
    drawn = [row["item"] for row in read(tmp_path / "audit.csv")]
    with (tmp_path / "audit.csv").open("w") as file:
        csv.writer(file).writerows([("item", "value"), *((item, grades[item]) for item in drawn)])
    printed = run_blocks([count, correct, command], tmp_path)
    counted, rate, low, high = map(int, re.findall(r"(\d+)%", "".join(printed)))
    assert counted < low <= 100 * sum(int(it) >= 2 for it in grades.values()) / len(grades) <= high
    assert high - low <= 14
    for line in printed:
        assert f"`{line}`" in (ROOT / page).read_text()
    totals = {row["measure"]: row for row in read(tmp_path / "totals.csv")}
    assert round(100 * float(totals["share:pass"]["value"])) == rate


def test_an_arena_has_the_same_leader_in_python_and_in_the_service(url, client, project, tmp_path):
    names = {DEFAULT_URL: url, "project arena": f"project {project}", "/arena/": f"/{project}/"}
    imports = ("python", "import pandas as pd\nimport livetally")
    arena = blocks("docs/guides/evaluate-models.md", names)[4:]
    printed = run_blocks([imports, *arena], tmp_path, url)
    assert printed[1].split()[1] == json.loads(printed[-1])["items"][0]["item"]
