"""The manual's own kind, installed as a user would install it; and kinds that misbehave."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from livetally import SettingsError, SkippedRecordsWarning, aggregate
from livetally.kinds import KINDS
from livetally.kinds.custom import custom_kind
from livetally.settings import Settings
from livetally_stream import Client
from livetally_stream.control.projects import Projects
from livetally_stream.errors import StorageError
from scripts.local_service import LIVETALLY, http_role
from tests.records import answer

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "angle"


@pytest.fixture
def install(monkeypatch):
    def install(**functions):
        monkeypatch.setitem(KINDS, "mine", custom_kind("mine", SimpleNamespace(**functions)))

    return install


def test_the_manual_shows_the_example_as_it_is():
    page = (ROOT / "docs" / "guides" / "own-kind.md").read_text()
    assert all((EXAMPLE / name).read_text() in page for name in ("angle.py", "pyproject.toml"))


@pytest.mark.system
def test_the_example_works_in_batch_and_in_the_service(redis_installed, tmp_path, monkeypatch):
    source, site = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "-t", site, source], check=True)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    offsets = {"ahead": 2, "behind": -2, "true": 0, "astray": 150}
    rows = [f"{i},{p},{(i + off) % 360}" for i in range(0, 360, 30) for p, off in offsets.items()]
    (file := tmp_path / "bearings.csv").write_text("\n".join(["item,annotator,value", *rows]))

    def livetally(*arguments):
        return subprocess.check_output([*LIVETALLY, *arguments], text=True)

    batch = livetally("aggregate", file, "--kind", "angle", "--format", "jsonl").splitlines()
    for state in map(json.loads, batch):
        assert abs((state["estimate"] - int(state["item"]) + 180) % 360 - 180) < 0.5
    with http_role(tmp_path / "log", "serve", "--data", tmp_path / "data") as (_, url):
        livetally("send", file, "--kind", "angle", "--project", "p", "--url", url, "--wait")
        with Client(url) as client:
            live = [state["estimate"] for state in client.items("p")]
    assert live == [json.loads(line)["estimate"] for line in batch]


def test_a_value_that_the_functions_cannot_take_is_refused(install):
    install(aggregate=lambda values, weights: max(values), similarity=lambda a, b: 1 - abs(a - b))
    records = [answer("i", p, value) for p, value in enumerate(["0.5", "north", [1], 2**70])]
    with pytest.warns(SkippedRecordsWarning, match="(?s)3 records.*'north' is not a valid mine"):
        assert aggregate(records, "mine")[0]["estimate"] == 0.5


def test_a_parse_of_ones_own_gets_the_raw_value(install):
    install(parse=str.lower, aggregate=lambda values, _: values[0], similarity=str.__eq__)
    states = aggregate([answer("i", "p", "Cat"), answer("j", "p", "12")], "mine")
    assert [state["estimate"] for state in states] == ["cat", "12"]


def test_the_service_parses_a_value_once(install, driver):
    percent = {"parse": lambda raw: float(raw) / 100, "similarity": lambda a, b: 1 - abs(a - b)}
    install(aggregate=lambda values, _: values[0], **percent)
    driver.create("mine", None).send([answer("i", "p", "50")])
    assert driver.items()[0]["estimate"] == 0.5


def test_text_that_looks_like_a_number_stays_text_if_the_functions_need_text(install):
    install(aggregate=lambda values, _: values[0], similarity=lambda a, b: a.lower() == b.lower())
    assert aggregate([answer("i", "p", "1984")], "mine", strict=True)[0]["estimate"] == "1984"


def test_functions_that_fail_on_a_pair_or_edit_their_arguments_stop_nothing(install, caplog):
    def merge(values, weights):
        values[0].append("edited")
        return [max(column) for column in zip(*values, strict=True)]

    install(aggregate=merge, similarity=lambda a, b: 1 / (a == b))
    [state] = aggregate([answer("i", p, v) for p, v in enumerate([[1], [1], [2, 3, 4]])], "mine")
    assert (state["estimate"], state["n"]) == ([1], 3)
    assert "aggregate failed" in caplog.text
    assert "similarity failed" in caplog.text


def test_both_functions_are_needed():
    with pytest.raises(SettingsError, match="no function similarity"):
        custom_kind("mine", SimpleNamespace(aggregate=max))


def test_a_process_without_the_kind_still_runs_the_other_projects(install, service):
    install(aggregate=lambda values, weights: values[0], similarity=lambda a, b: a == b)
    service.projects.declare("custom", Settings("mine"))
    service.projects.declare("plain", Settings("number"))
    del KINDS["mine"]
    elsewhere = Projects(service.log)
    assert [project.name for project in elsewhere.refresh()] == ["plain"]
    for use in (elsewhere.get, lambda name: elsewhere.declare(name, Settings("number"))):
        with pytest.raises(StorageError, match="cannot run project custom: unknown kind 'mine'"):
            use("custom")
    KINDS["mine"] = None  # for monkeypatch to remove


def test_a_package_may_take_the_name_of_a_built_in_kind(tmp_path):
    (tmp_path / "mine.py").write_text("aggregate = lambda *_: 'mine'\nsimilarity = lambda *_: 1")
    (about := tmp_path / "mine-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: mine\nVersion: 1")
    (about / "entry_points.txt").write_text("[livetally.kinds]\ntext = mine")
    done = subprocess.run(
        [*LIVETALLY, "aggregate", "-", "--kind", "text"],
        input="item,annotator,value\ni,p,a\ni,q,a\n",
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("item,estimate,confidence,n,tie\ni,mine,")
