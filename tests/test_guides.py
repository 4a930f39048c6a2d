"""The guides' own code, run as a reader would run it."""

import csv
import os
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import redis

from livetally.simulation import simulate
from livetally_stream import Client
from livetally_stream.config import DEFAULT_URL
from scripts.local_service import eventually, http_role, redis_server, role, running
from tests.records import rows_of

GUIDES = Path(__file__).parent.parent / "docs" / "guides"


def blocks(guide, language):
    return re.findall(rf"```{language}\n(.*?)```", (GUIDES / guide).read_text(), re.S)


def test_the_guide_to_features_runs(url, client, project, tmp_path):
    subprocess.run(
        [sys.executable, "-c", "\n".join(blocks("features.md", "python"))], cwd=tmp_path, check=True
    )
    [commands] = blocks("features.md", "sh")
    script = commands.replace("--project pets", f"--project {project} --url {url}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert client.status(project)["content"]["predicted"] == 100


def test_the_guide_to_rules_runs(url, client, project):
    code = (
        "\n".join(blocks("rules.md", "python")).replace(DEFAULT_URL, url).replace("birds", project)
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert [line.split(" since")[0].split(":")[0] for line in printed] == [
        "would pause bob",
        "would ban bob",
        "bob is banned",
        "pause cyd",
        "1 item for cyd",
    ]


def test_the_guide_to_privacy_runs(url, client, project):
    code = "\n".join(blocks("privacy.md", "python")).replace(DEFAULT_URL, url)
    command = [sys.executable, "-c", code.replace("moths", project)]
    assert subprocess.check_output(command, text=True).splitlines() == [
        "2 answers",
        "['ann@example.org', 'visitor-7f3a']",
        "['bob@example.org']",
    ]
    assert [(it["item"], it["n"]) for it in client.items(project)] == [("photo-2", 1)]


@pytest.mark.timeout(600)
def test_a_stock_consumer_acts_once_through_a_crash_and_a_flushed_redis(kafka, project, tmp_path):
    [code] = blocks("act-on-decisions.md", "python")
    code = (
        code.replace("localhost:9092", kafka)
        .replace("pets", project)
        .replace('"ledger"', repr(project))
    )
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
        last[item] = number, ("settled", estimate) if is_settled else (change, None)
        assert number == earlier + 1
        assert last[item][1] != gist
    settled = {item: gist[1] for item, (_, gist) in last.items() if gist[0] == "settled"}
    assert settled == {
        item: it["estimate"] for item, it in states.items() if it["state"] == "settled"
    }
    assert 0 < len(before) < len(ledger())


def test_the_pass_rate_has_an_interval_that_holds_the_truth(datasets, tmp_path):
    (tmp_path / "annotations.csv").symlink_to(datasets / "llm_judges" / "annotations.csv")
    people = rows_of((datasets / "llm_judges" / "truth.csv").read_text())
    grades = {row["item"]: row["value"] for row in people}
    count, draw, read = blocks("pass-rate.md", "python")

    def run(*command):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, text=True
        )

    run(sys.executable, "-c", count + draw)
    drawn = [row["item"] for row in rows_of((tmp_path / "to-grade.csv").read_text())]
    with (tmp_path / "audit.csv").open("w") as file:
        csv.writer(file).writerows([("item", "value"), *((item, grades[item]) for item in drawn)])
    printed = run(sys.executable, "-c", count + read)
    counted, rate, low, high = map(int, re.findall(r"(\d+)%", printed))
    assert counted < low <= 100 * sum(int(it) >= 2 for it in grades.values()) / len(grades) <= high
    assert high - low <= 14
    for line in printed.splitlines():
        assert f"`{line}`" in (GUIDES / "pass-rate.md").read_text()

    [commands] = blocks("pass-rate.md", "sh")
    totals = {row["measure"]: row for row in rows_of(run("bash", "-ec", commands))}
    assert [row["item"] for row in rows_of((tmp_path / "to-grade.csv").read_text())] == drawn
    assert round(100 * float(totals["share:pass"]["value"])) == rate
